//! The queue of runs, and the leases on them.

use anyhow::Result;

use super::column::row;
use super::db::Params;
use super::{Db, Run, Store, Time, Topic};
use crate::run::{Proposal, RunId, Spend};

/// Another worker has the run now, or it has ended. Whoever gets this must write no more.
#[derive(Debug, thiserror::Error)]
#[error("this worker no longer holds the run")]
pub struct LeaseLost;

const HELD: &str = "id = $1 AND attempt = $2 AND lease_until IS NOT NULL";

impl Store {
    /// [`Db::held_run`], outside a transaction.
    pub async fn held_run(&self, run: &Run) -> Result<Run> {
        self.read().await?.held_run(run).await
    }
}

row! {
    struct StoredProposal {
        proposal: Proposal,
        pack: Vec<u8>,
    }
}

impl Db {
    /// The run as it is now, or [`LeaseLost`].
    pub async fn held_run(&mut self, run: &Run) -> Result<Run> {
        let sql = format!("SELECT * FROM runs WHERE {HELD}");
        Ok(self
            .optional(&sql, &[&run.id, &run.attempt])
            .await?
            .ok_or(LeaseLost)?)
    }

    /// The ready run that a server should take next: publishing first, then by whose installation and
    /// repository have the least going on, then what a person is waiting for, then the oldest.
    pub async fn next_ready_run(&mut self, now: Time) -> Result<Option<RunId>> {
        let sql = "WITH busy AS MATERIALIZED (SELECT installation_id, repository_id FROM runs WHERE lease_until IS NOT NULL)
                   SELECT id AS value FROM runs WHERE ready_at <= $1 AND (runner IS NULL OR proposed)
                   ORDER BY proposed DESC,
                     (SELECT COUNT(*) FROM busy WHERE busy.installation_id = runs.installation_id),
                     (SELECT COUNT(*) FROM busy WHERE busy.repository_id = runs.repository_id),
                     origin = 'person' DESC, id
                   LIMIT 1";
        self.optional(sql, &[&now]).await
    }

    pub async fn earliest_ready(&mut self) -> Result<Option<Time>> {
        let sql = "SELECT ready_at AS value FROM runs WHERE ready_at IS NOT NULL AND (runner IS NULL OR proposed)
                   ORDER BY ready_at LIMIT 1";
        self.optional(sql, &[]).await
    }

    /// Lets the installation's waiting runs be looked at again, since what held them may be over.
    pub async fn stir_waiting_runs(&mut self, installation_id: i64, now: Time) -> Result<()> {
        self.stir("retries = 0", &[&installation_id, &now]).await
    }

    /// The same for those that `run` can have held up, which leaves other loops' backlogs alone.
    pub async fn stir_runs_behind(&mut self, run: &Run, now: Time) -> Result<()> {
        let params: Params = &[&run.installation_id, &now, &run.loop_id];
        self.stir("retries = 0 AND loop_id = $3", params).await
    }

    async fn stir(&mut self, also: &str, params: Params<'_>) -> Result<()> {
        let sql = format!(
            "UPDATE runs SET ready_at = $2
             WHERE ready_at > $2 AND installation_id = $1 AND state = 'waiting' AND (behind OR {also})"
        );
        if self.execute(&sql, params).await? > 0 {
            self.wake(Topic::Work);
        }
        Ok(())
    }

    /// The runs whose lease ends by `time`.
    pub async fn runs_leased_until(&mut self, time: Time) -> Result<Vec<Run>> {
        self.all("SELECT * FROM runs WHERE lease_until <= $1", &[&time])
            .await
    }

    /// How many runs a worker is busy with, not counting those that wait for a person.
    pub async fn count_working_runs(&mut self) -> Result<u32> {
        self.one("SELECT COUNT(*) AS value FROM runs WHERE lease_until IS NOT NULL AND state = 'running'", &[]).await
    }

    pub async fn extend_lease(&mut self, run: &Run, until: Time) -> Result<()> {
        let sql = format!("UPDATE runs SET lease_until = $3 WHERE {HELD}");
        held(self.execute(&sql, &[&run.id, &run.attempt, &until]).await?)
    }

    /// `run` is the row as it was claimed, and `spend` all that this attempt has added since.
    pub async fn record_spend(&mut self, run: &Run, spend: Spend) -> Result<()> {
        let sql = format!(
            "UPDATE runs SET cost = $3, in_flight = $4, input_tokens = $5, output_tokens = $6 WHERE {HELD}"
        );
        let cost = run.cost + spend.spent;
        let input = run.input_tokens.saturating_add(spend.input_tokens);
        let output = run.output_tokens.saturating_add(spend.output_tokens);
        held(
            self.execute(
                &sql,
                &[
                    &run.id,
                    &run.attempt,
                    &cost,
                    &spend.in_flight,
                    &input,
                    &output,
                ],
            )
            .await?,
        )
    }

    pub async fn save_proposal(
        &mut self,
        run: RunId,
        proposal: &Proposal,
        patch: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO proposals (run_id, proposal, patch, pack) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (run_id) DO UPDATE SET proposal = $2, patch = $3, pack = $4";
        self.execute(sql, &[&run, proposal, &patch, &proposal.pack])
            .await
            .map(drop)
    }

    /// Without its pack.
    pub async fn proposal(&mut self, run: RunId) -> Result<Option<Proposal>> {
        self.optional(
            "SELECT proposal AS value FROM proposals WHERE run_id = $1",
            &[&run],
        )
        .await
    }

    pub async fn proposal_with_pack(&mut self, run: RunId) -> Result<Proposal> {
        let sql = "SELECT proposal, pack FROM proposals WHERE run_id = $1";
        let StoredProposal { proposal, pack } = self.one(sql, &[&run]).await?;
        Ok(Proposal { pack, ..proposal })
    }

    pub async fn patch(&mut self, run: RunId) -> Result<Option<String>> {
        self.optional(
            "SELECT patch AS value FROM proposals WHERE run_id = $1 AND patch <> ''",
            &[&run],
        )
        .await
    }

    /// A run that has ended needs only its patch.
    pub async fn drop_pack(&mut self, run: RunId) -> Result<()> {
        self.execute(
            "UPDATE proposals SET pack = $2 WHERE run_id = $1",
            &[&run, &Vec::<u8>::new()],
        )
        .await
        .map(drop)
    }

    /// Unfinished runs by state, then the other queues.
    pub async fn queue_lengths(&mut self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT state AS queue, COUNT(*) AS length FROM runs WHERE finished_at IS NULL GROUP BY state
                   UNION ALL SELECT 'webhooks', COUNT(*) FROM deliveries WHERE ready_at IS NOT NULL
                   UNION ALL SELECT 'webhooks-set-aside', COUNT(*) FROM deliveries WHERE ready_at IS NULL AND problem IS NOT NULL
                   UNION ALL SELECT 'chores', COUNT(*) FROM chores";
        self.rows(sql, &[])
            .await?
            .iter()
            .map(|row| Ok((row.get("queue")?, row.get("length")?)))
            .collect()
    }

    /// Frees every lease on deliveries and chores, for a server that knows it is the only one.
    pub async fn release_background_leases(&mut self) -> Result<()> {
        self.execute(
            "UPDATE deliveries SET lease_until = NULL WHERE lease_until IS NOT NULL",
            &[],
        )
        .await?;
        self.execute(
            "UPDATE chores SET lease_until = NULL WHERE lease_until IS NOT NULL",
            &[],
        )
        .await
        .map(drop)
    }
}

fn held(rows_changed: u64) -> Result<()> {
    if rows_changed == 0 {
        Err(LeaseLost.into())
    } else {
        Ok(())
    }
}
