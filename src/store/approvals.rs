//! Requests that wait for a person.

use anyhow::Result;
use strum::{Display, EnumString};

use super::column::{row, stored_as_word};
use super::{Db, Run, Time, Topic};
use crate::run::{ApprovalRequest, RunId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum ApprovalKind {
    /// To run on the owner's computer, for somebody else's event.
    Start,
    /// To call a tool, mid-run.
    Tool,
    Publish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Denied,
}
stored_as_word!(ApprovalKind, ApprovalState);

row! {
    #[derive(Clone, Debug)]
    pub struct Approval {
        pub id: i64,
        pub run_id: RunId,
        pub kind: ApprovalKind,
        /// In our own words, so anybody may see it.
        pub summary: String,
        /// For writers' eyes. A publishing approval covers the run's stored proposal and patch.
        pub detail: String,
        pub state: ApprovalState,
        /// `None` if it expired, or its run ended first.
        pub decided_by: Option<String>,
        pub why: Option<String>,
        pub created_at: Time,
        pub expires_at: Time,
    }
}

impl Db {
    pub async fn add_approval(
        &mut self,
        run: RunId,
        kind: ApprovalKind,
        request: &ApprovalRequest,
        now: Time,
        expires_at: Time,
    ) -> Result<Approval> {
        let id = self.take_ids("approvals", 1).await?;
        let sql = "INSERT INTO approvals (id, run_id, kind, summary, detail, state, created_at, expires_at)
                   VALUES ($1, $2, $3, $4, $5, 'pending', $6, $7) RETURNING *";
        self.one(
            sql,
            &[
                &id,
                &run,
                &kind,
                &request.summary,
                &request.detail,
                &now,
                &expires_at,
            ],
        )
        .await
    }

    pub async fn approval(&mut self, id: i64) -> Result<Option<Approval>> {
        self.optional("SELECT * FROM approvals WHERE id = $1", &[&id])
            .await
    }

    pub async fn approvals_of(&mut self, run: RunId) -> Result<Vec<Approval>> {
        self.all(
            "SELECT * FROM approvals WHERE run_id = $1 ORDER BY id",
            &[&run],
        )
        .await
    }

    /// An earlier request, on the same subject, to publish just what `run` proposes: one that a person
    /// denied, or that waits and has not been overtaken.
    pub async fn approval_of_the_same(
        &mut self,
        run: &Run,
        detail: &str,
    ) -> Result<Option<Approval>> {
        let sql = "SELECT approvals.* FROM runs
                   JOIN approvals ON approvals.run_id = runs.id JOIN proposals ON proposals.run_id = runs.id
                   WHERE loop_id = $2 AND lane = $3 AND kind = 'publish' AND detail = $4
                     AND ((approvals.state = 'denied' AND decided_by IS NOT NULL) OR (approvals.state = 'pending' AND NOT EXISTS
                       (SELECT 1 FROM runs AS later
                        WHERE later.loop_id = $2 AND later.id > runs.id AND later.lane = $3 AND later.state = 'succeeded')))
                     AND patch <> '' AND patch = (SELECT patch FROM proposals WHERE run_id = $1)
                   ORDER BY approvals.id DESC LIMIT 1";
        self.optional(sql, &[&run.id, &run.loop_id, &run.lane, &detail])
            .await
    }

    pub async fn pending_approvals(&mut self, repository_id: i64) -> Result<Vec<Approval>> {
        let sql = "SELECT approvals.* FROM approvals JOIN runs ON runs.id = run_id
                   WHERE approvals.state = 'pending' AND repository_id = $1 ORDER BY approvals.id";
        self.all(sql, &[&repository_id]).await
    }

    pub async fn expired_approvals(&mut self, now: Time) -> Result<Vec<Approval>> {
        self.all(
            "SELECT * FROM approvals WHERE state = 'pending' AND expires_at <= $1",
            &[&now],
        )
        .await
    }

    pub async fn save_approval(&mut self, approval: &Approval) -> Result<()> {
        let sql = "UPDATE approvals SET state = $2, decided_by = $3, why = $4 WHERE id = $1";
        self.wake(Topic::Control);
        self.execute(
            sql,
            &[
                &approval.id,
                &approval.state,
                &approval.decided_by,
                &approval.why,
            ],
        )
        .await
        .map(drop)
    }

    /// Denies what the run still waits for, and says whether there was any.
    pub async fn withdraw_approvals(&mut self, run: RunId) -> Result<bool> {
        let sql = "UPDATE approvals SET state = 'denied', why = 'the run ended' WHERE run_id = $1 AND state = 'pending'";
        Ok(self.execute(sql, &[&run]).await? > 0)
    }
}
