//! The loops' pull requests, their branches and their fates.

use anyhow::Result;

use crate::config::{Loop, Money};
use crate::run::Fate;
use crate::store::column::row;
use crate::store::{Db, LoopRow, Time, Topic};

row! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct OwnPullRequest {
        pub repository_id: i64,
        pub number: u64,
        pub loop_key: String,
        pub key: String,
        pub branch: String,
        pub url: String,
        pub fate: Fate,
        pub withdrawing: bool,
        pub patch_id: String,
        pub title: String,
        pub body_digest: String,
        pub written_by: String,
        pub opened_at: Time,
        pub closed_at: Option<Time>,
        pub feedback: Vec<String>,
        pub feedback_as_of: Option<Time>,
    }
}

impl OwnPullRequest {
    /// Takes in what GitHub says of it.
    pub fn observe(&mut self, open: bool, merged: bool, now: Time) {
        self.withdrawing &= !open || self.fate == Fate::Open;
        self.fate = match (open, merged) {
            (_, true) => Fate::Merged,
            // A merge cannot be undone, so this news is older than ours.
            _ if self.fate == Fate::Merged => Fate::Merged,
            (true, _) => Fate::Open,
            _ if self.withdrawing => Fate::Withdrawn,
            _ => Fate::Rejected,
        };
        self.closed_at = (self.fate != Fate::Open).then(|| self.closed_at.unwrap_or(now));
    }
}

row! {
    /// Over the part of the loop's history that is kept.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct MergeRecord {
        pub open: u32,
        pub merged: u32,
        pub rejected: u32,
        /// Of all its runs, with or without a pull request.
        pub cost: Money,
    }
}

impl MergeRecord {
    pub fn cost_per_merge(&self) -> Option<Money> {
        self.cost.0.checked_div(self.merged.into()).map(Money)
    }
}

const OF_LOOP: &str = "SELECT * FROM pull_requests WHERE repository_id = $1 AND loop_key = $2";

impl Db {
    pub async fn own_pull_request(
        &mut self,
        repository_id: i64,
        number: u64,
    ) -> Result<Option<OwnPullRequest>> {
        let sql = "SELECT * FROM pull_requests WHERE repository_id = $1 AND number = $2";
        self.optional(sql, &[&repository_id, &number]).await
    }

    /// The newest first.
    pub async fn open_pull_requests(
        &mut self,
        repository_id: i64,
        loop_key: &str,
    ) -> Result<Vec<OwnPullRequest>> {
        let sql = format!("{OF_LOOP} AND fate = 'open' ORDER BY number DESC");
        self.all(&sql, &[&repository_id, &loop_key]).await
    }

    /// The last to be closed first.
    pub async fn closed_pull_requests(
        &mut self,
        repository_id: i64,
        loop_key: &str,
        fate: Fate,
        most: u32,
    ) -> Result<Vec<OwnPullRequest>> {
        let sql = format!("{OF_LOOP} AND fate = $3 ORDER BY closed_at DESC, number DESC LIMIT $4");
        self.all(&sql, &[&repository_id, &loop_key, &fate, &most])
            .await
    }

    /// The open and the rejected ones that have this key or this patch; the newest first.
    pub async fn pull_requests_like(
        &mut self,
        repository_id: i64,
        loop_key: &str,
        key: &str,
        patch_id: &str,
    ) -> Result<Vec<OwnPullRequest>> {
        let sql = format!(
            "{OF_LOOP} AND fate IN ('open', 'rejected') AND (key = $3 OR patch_id = $4) ORDER BY number DESC"
        );
        self.all(&sql, &[&repository_id, &loop_key, &key, &patch_id])
            .await
    }

    /// The one that each run of a `single` loop builds on.
    pub async fn standing_pull_request(
        &mut self,
        repository_id: i64,
        definition: &Loop,
    ) -> Result<Option<OwnPullRequest>> {
        if !definition
            .outputs
            .pull_requests
            .as_ref()
            .is_some_and(|output| output.single)
        {
            return Ok(None);
        }
        Ok(self
            .open_pull_requests(repository_id, &definition.name.to_lowercase())
            .await?
            .pop())
    }

    pub async fn save_pull_request(&mut self, pull: &OwnPullRequest) -> Result<()> {
        let sql = "INSERT INTO pull_requests (repository_id, number, loop_key, key, branch, url, fate, withdrawing, patch_id,
                     title, body_digest, written_by, opened_at, closed_at, feedback, feedback_as_of)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
                   ON CONFLICT (repository_id, number) DO UPDATE SET fate = $7, withdrawing = $8, patch_id = $9, title = $10,
                     body_digest = $11, written_by = $12, closed_at = $14, feedback = $15, feedback_as_of = $16";
        let OwnPullRequest {
            repository_id,
            number,
            loop_key,
            key,
            branch,
            url,
            fate,
            withdrawing,
            patch_id,
            ..
        } = pull;
        let OwnPullRequest {
            title,
            body_digest,
            written_by,
            opened_at,
            closed_at,
            feedback,
            feedback_as_of,
            ..
        } = pull;
        self.wake(Topic::Progress);
        self.execute(
            sql,
            &[
                repository_id,
                number,
                loop_key,
                key,
                branch,
                url,
                fate,
                withdrawing,
                patch_id,
                title,
                body_digest,
                written_by,
                opened_at,
                closed_at,
                feedback,
                feedback_as_of,
            ],
        )
        .await?;
        // From here on it counts as open by its own row.
        let sql =
            "UPDATE reservations SET opening_run = NULL WHERE repository_id = $1 AND key = $2";
        self.execute(sql, &[repository_id, written_by])
            .await
            .map(drop)
    }

    /// Changes the row as it is now, and gives it back; `None` if the pull request is no loop's.
    pub async fn change_pull_request(
        &mut self,
        repository_id: i64,
        number: u64,
        change: impl FnOnce(&mut OwnPullRequest) + Send,
    ) -> Result<Option<OwnPullRequest>> {
        let Some(mut pull) = self.own_pull_request(repository_id, number).await? else {
            return Ok(None);
        };
        change(&mut pull);
        self.save_pull_request(&pull).await?;
        Ok(Some(pull))
    }

    /// For a pull request that was closed, merged or reopened. Says whether it is a loop's.
    pub async fn record_pull_request_state(
        &mut self,
        repository_id: i64,
        number: u64,
        open: bool,
        merged: bool,
        now: Time,
    ) -> Result<bool> {
        let changed = self.change_pull_request(repository_id, number, |pull| {
            pull.observe(open, merged, now)
        });
        Ok(changed.await?.is_some())
    }

    pub async fn merge_record(&mut self, row: &LoopRow) -> Result<MergeRecord> {
        let sql = "SELECT COUNT(*) FILTER (WHERE fate = 'open') AS open, COUNT(*) FILTER (WHERE fate = 'merged') AS merged,
                     COUNT(*) FILTER (WHERE fate = 'rejected') AS rejected,
                     (SELECT CAST(COALESCE(SUM(cost), 0) AS BIGINT) FROM runs WHERE loop_id = $3) AS cost
                   FROM pull_requests WHERE repository_id = $1 AND loop_key = $2
                   AND (fate = 'open' OR opened_at >= (SELECT created_at FROM runs WHERE loop_id = $3 ORDER BY id LIMIT 1))";
        self.one(sql, &[&row.repository_id, &row.key, &row.id])
            .await
    }

    pub async fn is_own_commit(
        &mut self,
        repository_id: i64,
        branch: &str,
        sha: &str,
    ) -> Result<bool> {
        let sql = "SELECT at AS value FROM own_commits WHERE repository_id = $1 AND branch = $2 AND sha = $3";
        Ok(self
            .optional::<Time>(sql, &[&repository_id, &branch, &sha])
            .await?
            .is_some())
    }

    pub async fn add_own_commit(
        &mut self,
        repository_id: i64,
        branch: &str,
        sha: &str,
        now: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO own_commits (repository_id, branch, sha, at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        self.execute(sql, &[&repository_id, &branch, &sha, &now])
            .await
            .map(drop)
    }
}
