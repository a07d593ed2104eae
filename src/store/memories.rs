//! What a loop remembers from run to run.

use anyhow::Result;

use super::column::row;
use super::{Db, Time};

row! {
    struct Seen {
        fits: bool,
        as_of: Time,
    }
}

impl Db {
    pub async fn notes(&mut self, loop_id: i64) -> Result<String> {
        let sql = "SELECT notes AS value FROM memories WHERE loop_id = $1";
        Ok(self.optional(sql, &[&loop_id]).await?.unwrap_or_default())
    }

    pub async fn save_notes(&mut self, loop_id: i64, notes: &str) -> Result<()> {
        let sql = "INSERT INTO memories (loop_id, notes) VALUES ($1, $2) ON CONFLICT (loop_id) DO UPDATE SET notes = $2";
        self.execute(sql, &[&loop_id, &notes]).await.map(drop)
    }

    pub async fn derived_requirements(
        &mut self,
        loop_id: i64,
        prompt: &str,
    ) -> Result<Option<Vec<String>>> {
        let sql = "SELECT requirements AS value FROM memories WHERE loop_id = $1 AND prompt = $2";
        self.optional(sql, &[&loop_id, &prompt]).await
    }

    pub async fn save_derived_requirements(
        &mut self,
        loop_id: i64,
        prompt: &str,
        requirements: &[String],
    ) -> Result<()> {
        let sql = "INSERT INTO memories (loop_id, prompt, requirements) VALUES ($1, $2, $3)
                   ON CONFLICT (loop_id) DO UPDATE SET prompt = $2, requirements = $3";
        self.execute(sql, &[&loop_id, &prompt, &requirements.to_vec()])
            .await
            .map(drop)
    }

    /// Whether the issue fitted the loop's filter when last seen, and when that was.
    pub async fn last_match(&mut self, loop_id: i64, issue: u64) -> Result<Option<(bool, Time)>> {
        let sql = "SELECT fits, as_of FROM matches WHERE loop_id = $1 AND issue = $2";
        Ok(self
            .optional::<Seen>(sql, &[&loop_id, &issue])
            .await?
            .map(|seen| (seen.fits, seen.as_of)))
    }

    pub async fn save_match(
        &mut self,
        loop_id: i64,
        issue: u64,
        fits: bool,
        as_of: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO matches (loop_id, issue, fits, as_of) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (loop_id, issue) DO UPDATE SET fits = $3, as_of = $4";
        self.execute(sql, &[&loop_id, &issue, &fits, &as_of])
            .await
            .map(drop)
    }

    pub async fn forget_matches(&mut self, loop_id: i64) -> Result<()> {
        self.execute("DELETE FROM matches WHERE loop_id = $1", &[&loop_id])
            .await
            .map(drop)
    }
}
