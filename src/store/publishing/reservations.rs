//! The counts that the daily and open caps are held against.

use anyhow::Result;

use crate::config::OutputKind;
use crate::run::RunId;
use crate::store::column::row;
use crate::store::{Db, Time};

row! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Reservation {
        pub repository_id: i64,
        /// That of the write.
        pub key: String,
        pub loop_key: String,
        pub kind: OutputKind,
        pub at: Time,
        pub opening_run: Option<RunId>,
    }
}

impl Db {
    pub async fn is_reserved(&mut self, repository_id: i64, key: &str) -> Result<bool> {
        let sql = "SELECT at AS value FROM reservations WHERE repository_id = $1 AND key = $2";
        Ok(self
            .optional::<Time>(sql, &[&repository_id, &key])
            .await?
            .is_some())
    }

    pub async fn add_reservation(&mut self, reservation: &Reservation) -> Result<()> {
        let sql = "INSERT INTO reservations (repository_id, key, loop_key, kind, at, opening_run)
                   VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        let Reservation {
            repository_id,
            key,
            loop_key,
            kind,
            at,
            opening_run,
        } = reservation;
        self.execute(sql, &[repository_id, key, loop_key, kind, at, opening_run])
            .await
            .map(drop)
    }

    /// For an output that is known not to have been written.
    pub async fn release_reservation(&mut self, repository_id: i64, key: &str) -> Result<()> {
        let sql = "DELETE FROM reservations WHERE repository_id = $1 AND key = $2";
        self.execute(sql, &[&repository_id, &key]).await.map(drop)
    }

    /// One loop's, or with `None` the whole repository's.
    pub async fn count_reserved(
        &mut self,
        repository_id: i64,
        loop_key: Option<&str>,
        kind: OutputKind,
        since: Time,
    ) -> Result<u32> {
        let sql = "SELECT COUNT(*) AS value FROM reservations
                   WHERE repository_id = $1 AND loop_key = COALESCE($2, loop_key) AND kind = $3 AND at >= $4";
        self.one(sql, &[&repository_id, &loop_key, &kind, &since])
            .await
    }

    /// With those that unfinished runs are about to open.
    pub async fn count_open_pull_requests(
        &mut self,
        repository_id: i64,
        loop_key: &str,
    ) -> Result<u32> {
        let sql = "SELECT (SELECT COUNT(*) FROM pull_requests WHERE repository_id = $1 AND loop_key = $2 AND fate = 'open')
                        + (SELECT COUNT(*) FROM reservations AS held JOIN runs ON runs.id = opening_run
                           WHERE held.repository_id = $1 AND loop_key = $2 AND finished_at IS NULL) AS value";
        self.one(sql, &[&repository_id, &loop_key]).await
    }
}
