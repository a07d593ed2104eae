//! How a run leaves its worker: ended, handed back, put off, or waiting for a person.

use anyhow::Result;
use chrono::TimeDelta;

use super::Service;
use super::claim::{LONGEST_WAIT, spent};
use super::lifecycle::pause;
use crate::config::Money;
use crate::policy::{self, FAILURES_TO_PAUSE, Grant, PauseCause};
use crate::publish::Published;
use crate::run::{ApprovalRequest, Cause, Failure, RunBudget, RunState};
use crate::store::{Approval, ApprovalKind, ChoreKind, Db, LoopRow, Run, Time, Topic};

/// The figures of the status issue may lag this far, which saves writes. Its notices never do.
const STATUS_LAG: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug)]
pub(super) struct Ending {
    pub state: RunState,
    pub reason: Option<String>,
    pub cause: Option<Cause>,
}

impl Ending {
    pub fn plain(state: RunState) -> Self {
        Self {
            state,
            reason: None,
            cause: None,
        }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::plain(RunState::Skipped)
        }
    }

    pub fn cancelled(reason: impl Into<String>) -> Self {
        Cause::Cancelled.because(reason).into()
    }

    pub fn not_needed() -> Self {
        Self {
            reason: Some("`precheck` found nothing to do.".into()),
            ..Self::plain(RunState::NothingToDo)
        }
    }
}

impl From<Failure> for Ending {
    fn from(Failure { cause, reason }: Failure) -> Self {
        if cause == Cause::Cap {
            // Anybody may read why a run was skipped, so the command's own words stay out.
            return Self::skipped(
                "Its command stopped when a daily or open cap refused an output.",
            );
        }
        let state = if cause == Cause::Cancelled {
            RunState::Cancelled
        } else {
            RunState::Failed
        };
        Self {
            state,
            reason: Some(reason),
            cause: Some(cause),
        }
    }
}

impl Service {
    pub(super) async fn want_report(&self, db: &mut Db, run: &Run, due: Time) -> Result<()> {
        if run.announce || run.request.asked.is_some() {
            db.want_chore(ChoreKind::Report, run.id, due).await?;
        }
        Ok(())
    }

    /// Gives up the lease and settles the money. Calls that were in flight count in full.
    pub(super) async fn release(&self, db: &mut Db, run: &mut Run) -> Result<()> {
        let now = self.clock.now();
        run.ready_at = None;
        if run.lease_until.take().is_some() {
            run.cost += std::mem::take(&mut run.in_flight);
            db.settle_run(run, now).await?;
            db.stir_runs_behind(run, now).await?;
        }
        if db.withdraw_approvals(run.id).await? {
            db.want_chore(ChoreKind::Status, run.repository_id, now)
                .await?;
        }
        Ok(())
    }

    pub(super) async fn finish(&self, db: &mut Db, mut run: Run, ending: Ending) -> Result<()> {
        let now = self.clock.now();
        self.release(db, &mut run).await?;
        (run.state, run.reason, run.finished_at) = (ending.state, ending.reason.clone(), Some(now));
        run.announce |= run.state == RunState::Failed;
        self.metrics.ended(&run);
        tracing::info!(run = run.id, state = %run.state, cost = %run.cost, "a run ended");
        db.save_run(&run).await?;
        self.want_report(db, &run, now).await?;
        if run.proposed {
            db.drop_pack(run.id).await?;
        }
        if run.started_at.is_none() {
            return Ok(());
        }
        if run.announce {
            db.want_chore(ChoreKind::Status, run.repository_id, now + STATUS_LAG)
                .await?;
        }
        let Some(mut row) = db
            .loop_by_id(run.loop_id)
            .await?
            .filter(|row| row.removed_at.is_none())
        else {
            return Ok(());
        };
        let default_branch = db
            .repository(run.repository_id)
            .await?
            .map(|found| format!("refs/heads/{}", found.default_branch));
        count(&mut row, &run, &ending, default_branch);
        if run.cost > Money::ZERO || ending.cause == Some(Cause::Budget) {
            self.pause_if_spent(db, &run, &mut row, ending.cause)
                .await?;
        }
        self.update_loop(db, row).await
    }

    async fn pause_if_spent(
        &self,
        db: &mut Db,
        run: &Run,
        row: &mut LoopRow,
        cause: Option<Cause>,
    ) -> Result<()> {
        let limits = self.limits(db, run, row).await?;
        let wanted = run.definition.budget.run;
        // What a run leaves of a period that cut it off would only fail the next one too.
        let cut_off = limits.iter().filter(|limit| {
            cause == Some(Cause::Budget) && limit.amount - limit.used.spent + run.cost < wanted
        });
        let reached =
            cut_off.max_by_key(|limit| limit.ends).cloned().or_else(|| {
                match policy::grant(
                    RunBudget {
                        amount: wanted,
                        name: String::new(),
                    },
                    limits.clone(),
                ) {
                    Grant::Spent(limit) => Some(limit),
                    _ => None,
                }
            });
        if let Some(limit) = reached {
            pause(row, spent(&limit));
        }
        Ok(())
    }

    /// For a run whose worker stopped: it goes on at publishing, or starts again on what is left of its budget.
    pub(super) async fn hand_back(&self, db: &mut Db, mut run: Run) -> Result<()> {
        if let Some(by) = run.cancelled_by.clone() {
            return self
                .finish(db, run, Ending::cancelled(format!("Cancelled by {by}.")))
                .await;
        }
        if run.acted && !run.proposed {
            let reason = "Its worker stopped after it had acted through a tool, so it is not started again. \
                          See in its steps what it did, then run it again.";
            return self
                .finish(db, run, Cause::Machine.because(reason).into())
                .await;
        }
        self.release(db, &mut run).await?;
        (run.state, run.ready_at) = (RunState::Queued, Some(self.clock.now()));
        db.save_run(&run).await
    }

    pub(super) async fn put_off(
        &self,
        db: &mut Db,
        mut run: Run,
        until: Time,
        why: &str,
    ) -> Result<()> {
        if run.cancelled_by.is_some() {
            return self.hand_back(db, run).await;
        }
        self.release(db, &mut run).await?;
        (run.state, run.ready_at, run.retries) = (RunState::Waiting, Some(until), run.retries + 1);
        run.reason = Some(format!("It will be tried again: {why}"));
        tracing::warn!(run = run.id, why, %until, "a run is put off");
        db.save_run(&run).await?;
        self.want_report(db, &run, self.clock.now()).await
    }

    /// Ends the run at once, or has its worker do so. One that is publishing finishes that first.
    pub(super) async fn stop_run(
        &self,
        db: &mut Db,
        mut run: Run,
        ending: Ending,
        by: &str,
    ) -> Result<()> {
        if run.lease_until.is_none() {
            return self.finish(db, run, ending).await;
        }
        run.cancelled_by = Some(by.to_owned());
        db.wake(Topic::Control);
        db.save_run(&run).await
    }

    /// Only a run that waits to call a tool keeps its worker.
    pub(super) async fn await_approval(
        &self,
        db: &mut Db,
        mut run: Run,
        kind: ApprovalKind,
        request: &ApprovalRequest,
    ) -> Result<Run> {
        let now = self.clock.now();
        let patience = if kind == ApprovalKind::Tool {
            TimeDelta::hours(1)
        } else {
            self.release(db, &mut run).await?;
            LONGEST_WAIT
        };
        let approval = db
            .add_approval(run.id, kind, request, now, now + patience)
            .await?;
        (run.state, run.announce) = (RunState::NeedsApproval, true);
        run.reason = Some(question(&approval));
        db.save_run(&run).await?;
        db.want_chore(ChoreKind::Status, run.repository_id, now)
            .await?;
        self.want_report(db, &run, now).await?;
        Ok(run)
    }
}

/// The reason of a run that waits for `approval`.
pub(super) fn question(approval: &Approval) -> String {
    format!(
        "{}. Answer with `/loops approve {id}` or `/loops deny {id}`.",
        approval.summary.trim_end_matches('.'),
        id = approval.id
    )
}

/// Counts the run's ending towards the loop's streak and its last good run.
fn count(row: &mut LoopRow, run: &Run, ending: &Ending, default_branch: Option<String>) {
    let reason = ending.reason.as_deref().unwrap_or_default();
    let resume = format!("`/loops resume {}`", row.name());
    if run.state.is_good() {
        row.failures = 0;
        if row.pause.is_none() && row.pending.is_none() {
            row.notice = None;
        }
        // One that `precheck` ended has looked at nothing, and `/loops revise` at one pull request.
        // The next must still see what came since, and also what led to work that was held back.
        let has_looked = ending.reason.is_none() && run.request.continues.is_none();
        if has_looked && !Published::of(run).work_remains && run.started_at >= row.last_time {
            row.last_time = run.started_at;
            let reference = run
                .request
                .revision
                .as_ref()
                .map(|revision| &revision.reference);
            if reference.is_none() || reference == default_branch.as_ref() {
                row.last_commit.clone_from(&run.commit_sha);
            }
        }
    } else if run.state == RunState::Failed {
        row.failures += 1;
        if ending.cause == Some(Cause::Refused) {
            pause(row, PauseCause::Refused.because(format!("A service that run {} needs is gone or refuses its credentials. Mend that, then {resume}.", run.id)));
        } else if row.failures >= FAILURES_TO_PAUSE {
            pause(
                row,
                PauseCause::Failures.because(format!(
                    "It failed {FAILURES_TO_PAUSE} times in a row. Mend it, then {resume}."
                )),
            );
        }
        let paused = row
            .pause
            .as_ref()
            .map(|pause| format!("Paused. {}\n\n", pause.reason))
            .unwrap_or_default();
        row.notice = Some(format!("{paused}Run {} failed: {reason}", run.id));
    }
}
