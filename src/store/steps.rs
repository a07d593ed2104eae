//! Transcripts.

use anyhow::Result;

use super::column::row;
use super::db::tuple;
use super::{Db, Time, Topic};
use crate::run::{RunId, Step, StepKind};

row! {
    #[derive(Clone, Debug)]
    pub struct StepRow {
        /// From 1.
        pub number: i64,
        pub at: Time,
        pub kind: StepKind,
        pub title: String,
        pub detail: String,
    }
}

impl Db {
    pub async fn add_steps(&mut self, run: RunId, steps: &[(Time, Step)]) -> Result<()> {
        let last: Option<i64> = self
            .one(
                "SELECT MAX(number) AS value FROM steps WHERE run_id = $1",
                &[&run],
            )
            .await?;
        let rows = steps.iter().zip(last.unwrap_or(0) + 1..);
        let rows = rows.map(|((at, step), number)| {
            tuple(&[&run, &number, at, &step.kind, &step.title, &step.detail])
        });
        self.wake(Topic::Progress);
        self.execute_rows(
            "INSERT INTO steps (run_id, number, at, kind, title, detail) VALUES {rows}",
            rows.collect(),
        )
        .await
    }

    pub async fn steps_after(
        &mut self,
        run: RunId,
        number: i64,
        most: u32,
    ) -> Result<Vec<StepRow>> {
        let sql = "SELECT * FROM steps WHERE run_id = $1 AND number > $2 ORDER BY number LIMIT $3";
        self.all(sql, &[&run, &number, &most]).await
    }

    /// The newest first.
    pub async fn last_steps(&mut self, run: RunId, most: u32) -> Result<Vec<StepRow>> {
        self.all(
            "SELECT * FROM steps WHERE run_id = $1 ORDER BY number DESC LIMIT $2",
            &[&run, &most],
        )
        .await
    }
}
