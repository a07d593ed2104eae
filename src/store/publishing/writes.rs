//! The intent to create something, and what came of it.

use anyhow::Result;

use crate::store::column::row;
use crate::store::{Db, Time};

row! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Write {
        pub repository_id: i64,
        pub key: String,
        pub created_at: Time,
        pub held_until: Option<Time>,
        pub in_doubt: bool,
        /// An issue's number; else the id.
        pub remote_id: Option<u64>,
        pub url: Option<String>,
        pub digest: Option<String>,
        pub memo: Option<String>,
        pub standing: bool,
    }
}

impl Db {
    pub async fn find_write(&mut self, repository_id: i64, key: &str) -> Result<Option<Write>> {
        let sql = "SELECT * FROM writes WHERE repository_id = $1 AND key = $2";
        self.optional(sql, &[&repository_id, &key]).await
    }

    pub async fn standing_writes(&mut self, repository_id: i64) -> Result<Vec<Write>> {
        let sql = "SELECT * FROM writes WHERE repository_id = $1 AND standing ORDER BY key";
        self.all(sql, &[&repository_id]).await
    }

    /// Saves all but the memo, which is anybody's to set while the write is held.
    pub async fn save_write(&mut self, write: &Write) -> Result<()> {
        let sql = "INSERT INTO writes (repository_id, key, created_at, held_until, in_doubt, remote_id, url, digest, standing)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (repository_id, key) DO UPDATE
                   SET held_until = $4, in_doubt = $5, remote_id = $6, url = $7, digest = $8, standing = $9";
        let Write {
            repository_id,
            key,
            created_at,
            held_until,
            in_doubt,
            remote_id,
            url,
            digest,
            standing,
            ..
        } = write;
        self.execute(
            sql,
            &[
                repository_id,
                key,
                created_at,
                held_until,
                in_doubt,
                remote_id,
                url,
                digest,
                standing,
            ],
        )
        .await
        .map(drop)
    }

    pub async fn save_memo(
        &mut self,
        repository_id: i64,
        key: &str,
        memo: &str,
        now: Time,
    ) -> Result<()> {
        let sql =
            "INSERT INTO writes (repository_id, key, memo, created_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (repository_id, key) DO UPDATE SET memo = $3";
        self.execute(sql, &[&repository_id, &key, &memo, &now])
            .await
            .map(drop)
    }

    pub async fn forget_write(&mut self, repository_id: i64, key: &str) -> Result<()> {
        let sql = "DELETE FROM writes WHERE repository_id = $1 AND key = $2";
        self.execute(sql, &[&repository_id, &key]).await.map(drop)
    }

    /// Forgets what only unfinished runs and today's caps need. Rejections stay.
    pub async fn purge_writes_before(&mut self, time: Time) -> Result<()> {
        for sql in [
            "DELETE FROM writes WHERE created_at < $1 AND NOT standing",
            "DELETE FROM reservations WHERE at < $1",
            // The last commit of a branch that was not merged stays, since a later run may use the branch again.
            "DELETE FROM own_commits AS own WHERE at < $1 AND (
               at < (SELECT MAX(at) FROM own_commits WHERE repository_id = own.repository_id AND branch = own.branch)
               OR NOT EXISTS (SELECT 1 FROM pull_requests
                              WHERE repository_id = own.repository_id AND branch = own.branch AND fate <> 'merged'))",
        ] {
            self.execute(sql, &[&time]).await?;
        }
        Ok(())
    }
}
