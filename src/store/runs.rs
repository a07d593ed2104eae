//! Runs: recording them, and finding them again.

use anyhow::Result;
use serde_json::Value;

use super::column::row;
use super::db::tuple;
use super::{Db, LoopRow, Time, Topic};
use crate::config::{Loop, Money, Permissions};
use crate::run::{Asked, Origin, Request, RunId, RunState, Stage};

row! {
    #[derive(Clone, Debug)]
    pub struct Run {
        pub id: RunId,
        pub loop_id: i64,
        pub repository_id: i64,
        pub installation_id: i64,
        /// Unique within the loop: its due time, or the delivery that started it.
        pub key: String,
        /// Runs of one lane overlap. It is the subject of an event's run, else empty.
        pub lane: String,
        pub origin: Origin,
        /// The login of whoever started it.
        pub actor: Option<String>,
        pub state: RunState,
        pub reason: Option<String>,
        /// The mode in force, which a person can change.
        pub permissions: Permissions,
        pub created_at: Time,
        pub due_at: Option<Time>,
        pub ready_at: Option<Time>,
        pub started_at: Option<Time>,
        pub finished_at: Option<Time>,
        /// Counts claims. With `lease_until` it is the lease that every later write checks.
        pub attempt: u32,
        pub lease_until: Option<Time>,
        /// How often its worker died.
        pub deaths: u32,
        /// How often it was put off because GitHub did not answer.
        pub retries: u32,
        /// It waits for other runs to end.
        pub behind: bool,
        pub stage: Option<Stage>,
        pub commit_sha: Option<String>,
        /// It should have a check run. A scheduled run has none until `precheck` lets it go on.
        pub announce: bool,
        /// It changed something outside through a tool, so it is never started again.
        pub acted: bool,
        /// Its proposal is stored, and only publishing is left.
        pub proposed: bool,
        pub cancelled_by: Option<String>,
        pub cost: Money,
        pub in_flight: Money,
        pub input_tokens: u64,
        pub output_tokens: u64,
        /// As it was when the run was admitted.
        pub definition: Loop,
        pub request: Request,
        pub report: String,
        /// The JSON of `publish::Published`.
        pub published: Option<Value>,
    }
}

/// Whether a run counts against limits. One that is skipped only at publishing has done its work.
const COUNTS: &str = "(state <> 'skipped' OR proposed)";

pub struct NewRun<'a> {
    pub of: &'a LoopRow,
    pub installation_id: i64,
    pub key: String,
    pub lane: String,
    pub origin: Origin,
    pub actor: Option<String>,
    pub due_at: Option<Time>,
    pub request: Request,
    /// Why it will not run; else it is queued.
    pub skipped: Option<String>,
}

impl Db {
    /// Gives the first one's id; the others' follow it. A key that the loop has already is left out.
    pub async fn add_runs(&mut self, runs: &[NewRun<'_>], now: Time) -> Result<RunId> {
        let first = self.take_ids("runs", runs.len()).await?;
        let rows = runs.iter().zip(first..).map(|(run, id)| {
            let definition = &run.of.definition;
            let (state, ready_at, finished_at) = match run.skipped {
                Some(_) => (RunState::Skipped, None, Some(now)),
                None => (RunState::Queued, Some(now), None),
            };
            let announce = run.origin != Origin::Schedule && run.skipped.is_none();
            let commit = run
                .request
                .revision
                .as_ref()
                .and_then(|revision| revision.commit.clone());
            tuple(&[
                &id,
                &run.of.id,
                &run.of.repository_id,
                &run.installation_id,
                &run.key,
                &run.lane,
                &run.origin,
                &run.actor,
                &run.request.asked.as_ref().map(Asked::key),
                &definition.runs_on,
                &state,
                &run.skipped,
                &definition.permissions,
                &now,
                &run.due_at,
                &ready_at,
                &finished_at,
                &commit,
                &announce,
                definition,
                &run.request,
            ])
        });
        let sql = "INSERT INTO runs (id, loop_id, repository_id, installation_id, key, lane, origin, actor, asked,
                   runner, state, reason, permissions, created_at, due_at, ready_at, finished_at, commit_sha, announce,
                   definition, request) VALUES {rows} ON CONFLICT (loop_id, key) DO NOTHING";
        self.execute_rows(sql, rows.collect()).await?;
        self.wake(Topic::Work);
        Ok(first)
    }

    pub async fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        self.optional("SELECT * FROM runs WHERE id = $1", &[&id])
            .await
    }

    pub async fn run_by_key(&mut self, loop_id: i64, key: &str) -> Result<Option<Run>> {
        self.optional(
            "SELECT * FROM runs WHERE loop_id = $1 AND key = $2",
            &[&loop_id, &key],
        )
        .await
    }

    /// The runs that one comment started.
    pub async fn runs_asked_by(&mut self, repository_id: i64, asked: &Asked) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE asked = $2 AND repository_id = $1 ORDER BY id";
        self.all(sql, &[&repository_id, &asked.key()]).await
    }

    /// The newest first, without those that were skipped.
    pub async fn latest_runs(&mut self, loop_id: i64, most: u32) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE loop_id = $1 AND state <> 'skipped' ORDER BY id DESC LIMIT $2";
        self.all(sql, &[&loop_id, &most]).await
    }

    /// The newest first.
    pub async fn latest_runs_in_lane(
        &mut self,
        loop_id: i64,
        lane: &str,
        most: u32,
    ) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT * FROM runs WHERE loop_id = $1 AND lane = $2 AND lane <> '' AND {COUNTS}
                   ORDER BY id DESC LIMIT $3"
        );
        self.all(&sql, &[&loop_id, &lane, &most]).await
    }

    /// In one lane, or in all of them.
    pub async fn unfinished_runs(&mut self, loop_id: i64, lane: Option<&str>) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE loop_id = $1 AND finished_at IS NULL";
        let mut runs: Vec<Run> = match lane {
            Some(lane) => {
                self.all(&format!("{sql} AND lane = $2"), &[&loop_id, &lane])
                    .await?
            }
            None => self.all(sql, &[&loop_id]).await?,
        };
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    /// The latest run of any loop in the repository that proposed something on this subject.
    pub async fn last_proposer(&mut self, repository_id: i64, lane: &str) -> Result<Option<Run>> {
        let sql = "SELECT runs.* FROM runs JOIN loops ON loops.id = loop_id WHERE loops.repository_id = $1
                   AND lane = $2 AND lane <> '' AND proposed ORDER BY runs.id DESC LIMIT 1";
        self.optional(sql, &[&repository_id, &lane]).await
    }

    /// How many runs `actor`'s events have started since `since`.
    pub async fn count_runs_by(&mut self, loop_id: i64, actor: &str, since: Time) -> Result<u32> {
        let sql = format!("SELECT COUNT(*) AS value FROM runs WHERE loop_id = $1 AND actor = $2 AND created_at >= $3
             AND origin = 'event' AND {COUNTS}");
        self.one(&sql, &[&loop_id, &actor, &since]).await
    }

    /// Writes back a row that was read in this same transaction.
    pub async fn save_run(&mut self, run: &Run) -> Result<()> {
        let sql = "UPDATE runs SET state = $2, reason = $3, permissions = $4, ready_at = $5, started_at = $6,
                   finished_at = $7, attempt = $8, lease_until = $9, deaths = $10, retries = $11, stage = $12,
                   commit_sha = $13, announce = $14, acted = $15, proposed = $16, cancelled_by = $17, cost = $18,
                   in_flight = $19, report = $20, published = $21, installation_id = $22, behind = $23 WHERE id = $1";
        let Run {
            id,
            state,
            reason,
            permissions,
            ready_at,
            started_at,
            finished_at,
            attempt,
            lease_until,
            ..
        } = run;
        let Run {
            deaths,
            retries,
            stage,
            commit_sha,
            announce,
            acted,
            proposed,
            cancelled_by,
            cost,
            ..
        } = run;
        self.wake(Topic::Progress);
        if ready_at.is_some() {
            self.wake(Topic::Work);
        }
        self.execute(
            sql,
            &[
                id,
                state,
                reason,
                permissions,
                ready_at,
                started_at,
                finished_at,
                attempt,
                lease_until,
                deaths,
                retries,
                stage,
                commit_sha,
                announce,
                acted,
                proposed,
                cancelled_by,
                cost,
                &run.in_flight,
                &run.report,
                &run.published,
                &run.installation_id,
                &run.behind,
            ],
        )
        .await
        .map(drop)
    }

    /// Deletes a part of the history that ended before `time`, and says whether there may be more.
    pub async fn purge_runs_before(&mut self, time: Time) -> Result<bool> {
        let sql =
            "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE finished_at < $1 LIMIT 500)";
        Ok(self.execute(sql, &[&time]).await? > 0)
    }
}
