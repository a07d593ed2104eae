//! People's own computers, and the runs that wait for them.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::column::{row, stored_as_json};
use super::{Db, Time, Topic};
use crate::run::RunId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositoryIds(pub Vec<i64>);
stored_as_json!(RepositoryIds);

row! {
    #[derive(Clone, Debug)]
    pub struct Runner {
        pub id: i64,
        /// A login, in lower case.
        pub owner: String,
        /// In lower case.
        pub name: String,
        pub repositories: RepositoryIds,
        pub created_at: Time,
        pub seen_at: Option<Time>,
    }
}

impl Runner {
    pub fn offers(&self, repository_id: i64) -> bool {
        self.repositories.0.contains(&repository_id)
    }
}

row! {
    /// A run that is ready for the computer that its loop names.
    pub struct RunForRunner {
        pub id: RunId,
        pub repository_id: i64,
        pub ready_at: Time,
        /// As the loop's `runs-on` has it.
        pub runner: String,
        pub owner: Option<String>,
    }
}

const RUNS_FOR_RUNNERS: &str = "SELECT runs.id, runs.repository_id, ready_at, runner, loops.owner
    FROM runs JOIN loops ON loops.id = loop_id
    WHERE runner IS NOT NULL AND ready_at IS NOT NULL AND ready_at <= $1 AND NOT proposed";

impl Db {
    pub async fn add_runner(
        &mut self,
        owner: &str,
        name: &str,
        token_hash: &str,
        repositories: &RepositoryIds,
        now: Time,
    ) -> Result<()> {
        let id = self.take_ids("runners", 1).await?;
        let sql = "INSERT INTO runners (id, owner, name, token_hash, repositories, created_at) VALUES ($1, $2, $3, $4, $5, $6)";
        let (owner, name, token_hash) = (
            owner.to_lowercase(),
            name.to_lowercase(),
            token_hash.to_owned(),
        );
        self.execute(sql, &[&id, &owner, &name, &token_hash, repositories, &now])
            .await
            .map(drop)
    }

    pub async fn runner(&mut self, id: i64) -> Result<Option<Runner>> {
        self.optional("SELECT * FROM runners WHERE id = $1", &[&id])
            .await
    }

    pub async fn runner_named(&mut self, owner: &str, name: &str) -> Result<Option<Runner>> {
        let sql = "SELECT * FROM runners WHERE owner = $1 AND name = $2";
        self.optional(sql, &[&owner.to_lowercase(), &name.to_lowercase()])
            .await
    }

    pub async fn runner_with_token(&mut self, token_hash: String) -> Result<Option<Runner>> {
        self.optional(
            "SELECT * FROM runners WHERE token_hash = $1",
            &[&token_hash],
        )
        .await
    }

    pub async fn runners(&mut self) -> Result<Vec<Runner>> {
        self.all("SELECT * FROM runners ORDER BY owner, name", &[])
            .await
    }

    pub async fn offer_runner_to(&mut self, id: i64, repositories: &RepositoryIds) -> Result<()> {
        self.wake(Topic::Control);
        self.execute(
            "UPDATE runners SET repositories = $2 WHERE id = $1",
            &[&id, repositories],
        )
        .await
        .map(drop)
    }

    pub async fn see_runner(&mut self, id: i64, now: Time) -> Result<()> {
        self.execute(
            "UPDATE runners SET seen_at = $2 WHERE id = $1",
            &[&id, &now],
        )
        .await
        .map(drop)
    }

    pub async fn delete_runner(&mut self, id: i64) -> Result<()> {
        self.wake(Topic::Control);
        self.execute("DELETE FROM runners WHERE id = $1", &[&id])
            .await
            .map(drop)
    }

    /// The oldest first.
    pub async fn runs_for_runners(&mut self, now: Time) -> Result<Vec<RunForRunner>> {
        self.all(&format!("{RUNS_FOR_RUNNERS} ORDER BY ready_at"), &[&now])
            .await
    }

    /// The oldest first, whether or not their repository is offered.
    pub async fn runs_for_runner(
        &mut self,
        runner: &Runner,
        now: Time,
    ) -> Result<Vec<RunForRunner>> {
        let sql = format!(
            "{RUNS_FOR_RUNNERS} AND lower(loops.owner) = $2 AND lower(runner) = $3 ORDER BY ready_at"
        );
        self.all(&sql, &[&now, &runner.owner, &runner.name]).await
    }
}
