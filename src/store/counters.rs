//! Named numbers of the whole database: the next ids, and a few times.

use anyhow::Result;

use super::{Db, Time};

impl Db {
    /// Takes `count` ids from the counter `name`, and gives the first.
    pub(super) async fn take_ids(&mut self, name: &str, count: usize) -> Result<i64> {
        let count = i64::try_from(count)?;
        let sql = "INSERT INTO counters (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = counters.value + $2 RETURNING value";
        Ok(self.one::<i64>(sql, &[&name, &count]).await? - count + 1)
    }

    pub(super) async fn noted_time(&mut self, name: &str) -> Result<Option<Time>> {
        self.optional("SELECT value FROM counters WHERE name = $1", &[&name])
            .await
    }

    pub(super) async fn note_time(&mut self, name: &str, time: Time) -> Result<()> {
        let sql = "INSERT INTO counters (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute(sql, &[&name, &time]).await.map(drop)
    }
}
