//! Background work that is coalesced: asked for many times, it is done once, on one node.

use anyhow::Result;
use strum::{Display, EnumString};

use super::column::{row, stored_as_word};
use super::{Db, Time, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum ChoreKind {
    /// Bring a run's check run and comment up to date.
    Report,
    /// Bring a repository's status issue up to date.
    Status,
    /// Lift or set a loop's pause, since a period or its life has ended.
    Reconsider,
    /// Check that the owners of an installation's loops still have write access.
    Owners,
    /// Ask GitHub whether a loop that is at its cap still has so many open pull requests.
    PullRequests,
    /// Read a repository's `.loops.yml`.
    ReadFile,
    /// Compare one installation with GitHub.
    Compare,
    /// Ask for missed deliveries, and find the installations to compare.
    Recover,
    /// Purge old history and free disk.
    Tidy,
}
stored_as_word!(ChoreKind);

row! {
    #[derive(Clone, Debug)]
    pub struct Chore {
        pub kind: ChoreKind,
        pub target: i64,
        pub version: i64,
        pub attempts: u32,
    }
}

impl Db {
    /// Asks for the chore to be done by `due`. One that is backing off keeps its time.
    pub async fn want_chore(&mut self, kind: ChoreKind, target: i64, due: Time) -> Result<()> {
        // Versions start from the time, so that a worker that comes late takes no new chore for its own.
        let sql = "INSERT INTO chores (kind, target, due_at, version) VALUES ($1, $2, $3, $3)
                   ON CONFLICT (kind, target) DO UPDATE SET version = chores.version + 1,
                   due_at = CASE WHEN chores.due_at < $3 OR chores.attempts > 0 THEN chores.due_at ELSE $3 END";
        self.wake(Topic::Chores);
        self.execute(sql, &[&kind, &target, &due]).await.map(drop)
    }

    /// Reports come first, since people are watching them.
    pub async fn next_chore(&mut self, now: Time) -> Result<Option<Chore>> {
        let sql =
            "SELECT * FROM chores WHERE due_at <= $1 AND (lease_until IS NULL OR lease_until <= $1)
                   ORDER BY kind = 'report' DESC, due_at LIMIT 1";
        self.optional(sql, &[&now]).await
    }

    pub async fn next_chore_of(&mut self, kind: ChoreKind, now: Time) -> Result<Option<Chore>> {
        self.optional(
            "SELECT * FROM chores WHERE kind = $1 AND due_at <= $2 LIMIT 1",
            &[&kind, &now],
        )
        .await
    }

    /// Being worked on or not.
    pub async fn has_due_chores(&mut self, now: Time) -> Result<bool> {
        Ok(self
            .optional::<i64>(
                "SELECT target AS value FROM chores WHERE due_at <= $1 LIMIT 1",
                &[&now],
            )
            .await?
            .is_some())
    }

    pub async fn lease_chore(&mut self, chore: &Chore, until: Time) -> Result<()> {
        let sql = "UPDATE chores SET lease_until = $3 WHERE kind = $1 AND target = $2";
        self.execute(sql, &[&chore.kind, &chore.target, &until])
            .await
            .map(drop)
    }

    /// It is next due `again`, or never. It stays due if it was asked for meanwhile, or if another
    /// worker took it over, since then older news may have been written over newer.
    pub async fn finish_chore(
        &mut self,
        chore: &Chore,
        again: Option<Time>,
        now: Time,
    ) -> Result<()> {
        let Chore {
            kind,
            target,
            version,
            ..
        } = chore;
        let sql = "DELETE FROM chores WHERE kind = $1 AND target = $2 AND version = $3";
        let is_done = self.execute(sql, &[kind, target, version]).await? > 0;
        let sql =
            "UPDATE chores SET lease_until = NULL, attempts = 0 WHERE kind = $1 AND target = $2";
        self.execute(sql, &[kind, target]).await?;
        match if is_done { again } else { Some(now) } {
            Some(due) => self.want_chore(*kind, *target, due).await,
            None => Ok(()),
        }
    }

    /// For a run on somebody's own checkout, which reports nothing to GitHub.
    pub async fn forget_chores_but(&mut self, kind: ChoreKind) -> Result<()> {
        self.execute("DELETE FROM chores WHERE kind <> $1", &[&kind])
            .await
            .map(drop)
    }

    pub async fn put_off_chore(&mut self, chore: &Chore, until: Time) -> Result<()> {
        self.want_chore(chore.kind, chore.target, until).await?;
        let sql = "UPDATE chores SET lease_until = NULL, due_at = $3, attempts = attempts + 1 WHERE kind = $1 AND target = $2";
        self.execute(sql, &[&chore.kind, &chore.target, &until])
            .await
            .map(drop)
    }
}
