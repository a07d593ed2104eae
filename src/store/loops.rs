//! The loops in force, and the state of each.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::column::{row, stored_as_json};
use super::db::tuple;
use super::{Db, Time, Topic};
use crate::config::{Loop, Repos};
use crate::policy::Pause;

row! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct LoopRow {
        pub id: i64,
        /// Where it runs.
        pub repository_id: i64,
        /// Where it is written. It differs only for an organisation's `each` loop.
        pub home_id: i64,
        /// Its name in lower case.
        pub key: String,
        pub definition: Loop,
        /// A login, or `org/team`; without the `@`.
        pub owner: Option<String>,
        pub pending: Option<Pending>,
        pub pause: Option<Pause>,
        /// What the owner should know now: the last failure, or why it paused. It may hold a run's text.
        pub notice: Option<String>,
        pub next_due: Option<Time>,
        /// The latest due time that is accounted for.
        pub last_due: Option<Time>,
        /// In a row.
        pub failures: u32,
        pub runs_started: u32,
        /// Of the last good run.
        pub last_commit: Option<String>,
        pub last_time: Option<Time>,
        pub created_at: Time,
        pub removed_at: Option<Time>,
    }
}

/// A change to the file that waits for `/loops accept`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub definition: Loop,
    /// Who made it, if GitHub said.
    pub by: Option<String>,
    /// Somebody who manages the loop made or accepted it.
    pub authorised: bool,
    /// Whose `accept` it waits for, in words.
    pub reason: String,
}
stored_as_json!(Pending, Pause);

impl LoopRow {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// An organisation's `each` loop as it is written. Only its copies run.
    pub fn is_master(&self) -> bool {
        matches!(self.definition.repos, Some(Repos::Each(_)))
    }

    /// Only its name is left: it is new, or was removed by somebody who manages it.
    pub fn is_vacant(&self) -> bool {
        self.definition.prompt.is_none() && self.definition.run.is_none()
    }

    /// Whether schedules and events reach it.
    pub fn is_listening(&self) -> bool {
        self.definition.enabled && self.removed_at.is_none() && !self.is_master()
    }
}

impl Db {
    pub async fn loop_by_id(&mut self, id: i64) -> Result<Option<LoopRow>> {
        self.optional("SELECT * FROM loops WHERE id = $1", &[&id])
            .await
    }

    /// Removed ones too.
    pub async fn loop_named(&mut self, repository_id: i64, name: &str) -> Result<Option<LoopRow>> {
        let sql = "SELECT * FROM loops WHERE repository_id = $1 AND key = $2";
        self.optional(sql, &[&repository_id, &name.to_lowercase()])
            .await
    }

    /// Those that run in the repository now, by name.
    pub async fn loops_of(&mut self, repository_id: i64) -> Result<Vec<LoopRow>> {
        let sql =
            "SELECT * FROM loops WHERE repository_id = $1 AND removed_at IS NULL ORDER BY key";
        self.all(sql, &[&repository_id]).await
    }

    /// Those that the repository's file has defined, wherever they run; removed ones too.
    pub async fn loops_from(&mut self, home_id: i64) -> Result<Vec<LoopRow>> {
        self.all(
            "SELECT * FROM loops WHERE home_id = $1 ORDER BY id",
            &[&home_id],
        )
        .await
    }

    pub async fn loops_of_installation(&mut self, installation_id: i64) -> Result<Vec<LoopRow>> {
        let sql = "SELECT loops.* FROM loops JOIN repositories ON repositories.id = repository_id
                   WHERE installation_id = $1 AND removed_at IS NULL ORDER BY loops.id";
        self.all(sql, &[&installation_id]).await
    }

    /// The copies of organisation loops that run in the installation now.
    pub async fn copies_in(&mut self, installation_id: i64) -> Result<Vec<LoopRow>> {
        let sql = "SELECT loops.* FROM loops JOIN repositories ON repositories.id = repository_id
                   WHERE installation_id = $1 AND home_id <> repository_id AND removed_at IS NULL";
        self.all(sql, &[&installation_id]).await
    }

    pub async fn add_loop(
        &mut self,
        repository_id: i64,
        home_id: i64,
        definition: &Loop,
        now: Time,
    ) -> Result<LoopRow> {
        let id = self.take_ids("loops", 1).await?;
        let sql = "INSERT INTO loops (id, repository_id, home_id, key, definition, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6) RETURNING *";
        self.wake(Topic::Loops);
        self.one(
            sql,
            &[
                &id,
                &repository_id,
                &home_id,
                &definition.name.to_lowercase(),
                definition,
                &now,
            ],
        )
        .await
    }

    /// Writes back a row that was read in this same transaction.
    pub async fn save_loop(&mut self, row: &LoopRow) -> Result<()> {
        let sql = "UPDATE loops SET home_id = $2, definition = $3, owner = $4, pending = $5, pause = $6, notice = $7,
                   next_due = $8, last_due = $9, failures = $10, runs_started = $11, last_commit = $12,
                   last_time = $13, removed_at = $14 WHERE id = $1";
        let LoopRow {
            id,
            home_id,
            definition,
            owner,
            pending,
            pause,
            notice,
            next_due,
            last_due,
            ..
        } = row;
        let LoopRow {
            failures,
            runs_started,
            last_commit,
            last_time,
            removed_at,
            ..
        } = row;
        self.execute(
            sql,
            &[
                id,
                home_id,
                definition,
                owner,
                pending,
                pause,
                notice,
                next_due,
                last_due,
                failures,
                runs_started,
                last_commit,
                last_time,
                removed_at,
            ],
        )
        .await
        .map(drop)
    }

    /// Deletes the loop with its history and memory.
    pub async fn purge_loop(&mut self, id: i64) -> Result<()> {
        // A run that is still ending can no longer settle what it holds, so that counts in full.
        let sql = "UPDATE spend SET held = FALSE WHERE held AND (repository_id, loop_key) IN
                   (SELECT repository_id, key FROM loops WHERE id = $1)";
        self.execute(sql, &[&id]).await?;
        self.wake(Topic::Loops);
        self.execute("DELETE FROM loops WHERE id = $1", &[&id])
            .await
            .map(drop)
    }

    pub async fn purge_loops_removed_before(&mut self, time: Time) -> Result<()> {
        let sql = "DELETE FROM loops WHERE removed_at < $1";
        self.execute(sql, &[&time]).await.map(drop)
    }

    pub async fn earliest_due(&mut self) -> Result<Option<Time>> {
        self.one(
            "SELECT MIN(next_due) AS value FROM loops WHERE next_due IS NOT NULL",
            &[],
        )
        .await
    }

    /// Each with its installation, why its repository is unavailable, and its unfinished run.
    pub async fn due_loops(&mut self, now: Time, most: u32) -> Result<Vec<(LoopRow, DueContext)>> {
        use super::column::FromRow;
        let sql = "SELECT loops.*, installation_id, unavailable,
                     (SELECT MIN(id) FROM runs WHERE loop_id = loops.id AND lane = '' AND finished_at IS NULL
                      AND NOT proposed) AS unfinished
                   FROM loops JOIN repositories ON repositories.id = repository_id
                   WHERE next_due <= $1 ORDER BY next_due LIMIT $2";
        let rows = self.rows(sql, &[&now, &most]).await?;
        rows.iter()
            .map(|row| Ok((LoopRow::from_row(row)?, DueContext::from_row(row)?)))
            .collect()
    }

    /// Saves `last_due` and `next_due` alone, for many loops at once.
    pub async fn save_due_times(&mut self, rows: &[LoopRow]) -> Result<()> {
        let sql = "WITH due (loop_id, was, will) AS (VALUES {rows})
                   UPDATE loops SET last_due = was, next_due = will FROM due WHERE id = loop_id";
        self.execute_rows(
            sql,
            rows.iter()
                .map(|row| tuple(&[&row.id, &row.last_due, &row.next_due]))
                .collect(),
        )
        .await
    }
}

row! {
    pub struct DueContext {
        pub installation_id: i64,
        pub unavailable: Option<String>,
        pub unfinished: Option<i64>,
    }
}
