//! The dashboard's sessions.

use anyhow::Result;

use super::{Db, Time};

impl Db {
    /// Clears out the expired ones too.
    pub async fn add_session(
        &mut self,
        id: &str,
        token: Vec<u8>,
        now: Time,
        expires_at: Time,
    ) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE expires_at <= $1", &[&now])
            .await?;
        let sql = "INSERT INTO sessions (id, token, expires_at) VALUES ($1, $2, $3)";
        self.execute(sql, &[&id, &token, &expires_at])
            .await
            .map(drop)
    }

    pub async fn session_token(&mut self, id: &str, now: Time) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT token AS value FROM sessions WHERE id = $1 AND expires_at > $2";
        self.optional(sql, &[&id, &now]).await
    }

    pub async fn delete_session(&mut self, id: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE id = $1", &[&id])
            .await
            .map(drop)
    }
}
