//! Takes a run for a worker, with its lease and its money; or says what it waits for.

use std::sync::Arc;

use anyhow::Result;
use chrono::TimeDelta;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::Service;
use super::leases::LEASE;
use super::lifecycle::pause;
use super::outcome::Ending;
use super::tasks::Task;
use crate::config::{Money, Overlap, Period};
use crate::policy::{self, Grant, Limit, Pause, PauseCause, period_end, period_start};
use crate::publish;
use crate::run::{Cause, Origin, RunBudget, RunId, RunState, Stage};
use crate::store::{Db, LoopRow, Repository, Run, Time};

pub(super) const LONGEST_WAIT: TimeDelta = TimeDelta::days(7);
/// For what ends with no word to us: a pull request whose closing we missed.
const LOOK_AGAIN: TimeDelta = TimeDelta::hours(1);

/// A run that this process holds.
pub(super) struct Claim {
    pub run: Run,
    pub row: LoopRow,
    pub repository: Repository,
    pub budget: RunBudget,
}

enum Gate {
    Open(RunBudget),
    /// Another run is in the way, and will end.
    Behind(String),
    /// Out of money or at a cap: a scheduled run is skipped, and any other waits.
    Closed {
        reason: String,
        until: Option<Time>,
    },
    End(Ending),
}

pub(super) fn spent(limit: &Limit) -> Pause {
    let until = limit.ends;
    let reason = format!(
        "It has reached {}, and goes on at {}.",
        limit.name,
        until.format("%Y-%m-%d %H:%M UTC")
    );
    PauseCause::Budget { until }.because(reason)
}

impl Service {
    pub(super) async fn take_run(
        self: &Arc<Self>,
        stop: &CancellationToken,
    ) -> Result<Option<Task>> {
        loop {
            let Some(id) = self
                .store
                .read()
                .await?
                .next_ready_run(self.clock.now())
                .await?
            else {
                return Ok(None);
            };
            if let Some(claim) = self.claim(id).await? {
                return Ok(Some(
                    self.clone()
                        .work(claim, self.executor(), stop.clone())
                        .boxed(),
                ));
            }
        }
    }

    /// `None` if the run is not ready after all; its row then says why.
    pub(super) async fn claim(&self, id: RunId) -> Result<Option<Claim>> {
        let mut db = self.store.write().await?;
        let now = self.clock.now();
        let Some(mut run) = db
            .run(id)
            .await?
            .filter(|run| run.ready_at.is_some_and(|ready| ready <= now))
        else {
            return Ok(None);
        };
        let (Some(mut row), Some(repository)) = (
            db.loop_by_id(run.loop_id).await?,
            db.repository(run.repository_id).await?,
        ) else {
            anyhow::bail!("run {id} has no loop or no repository");
        };
        run.installation_id = repository.installation_id;
        let before = row.clone();
        let gate = self.gate(&mut db, &run, &mut row, &repository).await?;
        if matches!(gate, Gate::Open(_)) && run.started_at.is_none() {
            row.runs_started += 1;
            self.metrics.started(&run, now);
        }
        if row != before {
            self.update_loop(&mut db, row.clone()).await?;
        }
        run.behind = matches!(gate, Gate::Behind(_));
        let (reason, until) = match gate {
            Gate::Open(budget) => {
                (run.state, run.reason, run.ready_at) = (RunState::Running, None, None);
                (run.attempt, run.lease_until) = (run.attempt + 1, Some(now + LEASE));
                run.stage = Some(if run.proposed {
                    Stage::Publish
                } else {
                    Stage::Checkout
                });
                run.started_at.get_or_insert(now);
                if budget.amount > Money::ZERO {
                    db.hold_for_run(&run, budget.amount, now).await?;
                }
                db.save_run(&run).await?;
                db.commit().await?;
                self.live.lock().insert(id);
                return Ok(Some(Claim {
                    run,
                    row,
                    repository,
                    budget,
                }));
            }
            Gate::End(ending) => {
                self.finish(&mut db, run, ending).await?;
                return db.commit().await.map(|()| None);
            }
            Gate::Behind(reason) => (reason, None),
            Gate::Closed { reason, until } => (reason, until),
        };
        let is_news = run.reason.as_ref() != Some(&reason);
        run.ready_at = Some(
            until
                .unwrap_or(now + LOOK_AGAIN)
                .min(run.created_at + LONGEST_WAIT),
        );
        (run.state, run.reason) = (RunState::Waiting, Some(reason));
        db.save_run(&run).await?;
        if is_news {
            self.want_report(&mut db, &run, now).await?;
        }
        db.commit().await.map(|()| None)
    }

    async fn gate(
        &self,
        db: &mut Db,
        run: &Run,
        row: &mut LoopRow,
        repository: &Repository,
    ) -> Result<Gate> {
        let now = self.clock.now();
        let gate = self.first_obstacle(db, run, row, repository).await?;
        Ok(match gate {
            Gate::Closed { reason, .. }
                if run.origin == Origin::Schedule || self.attendant.is_some() =>
            {
                Gate::End(Ending::skipped(reason))
            }
            Gate::Closed { reason, .. } | Gate::Behind(reason)
                if run.created_at + LONGEST_WAIT <= now =>
            {
                Gate::End(Ending::skipped(format!("It waited for 7 days. {reason}")))
            }
            gate => gate,
        })
    }

    async fn first_obstacle(
        &self,
        db: &mut Db,
        run: &Run,
        row: &mut LoopRow,
        repository: &Repository,
    ) -> Result<Gate> {
        let (definition, now) = (&run.definition, self.clock.now());
        let mut budget = RunBudget {
            amount: Money::ZERO,
            name: format!("the run budget of {}", definition.budget.run),
        };
        if let Some(reason) = &repository.unavailable {
            let ending = if run.started_at.is_some() {
                Cause::Machine.because(reason).into()
            } else {
                Ending::skipped(reason)
            };
            return Ok(Gate::End(ending));
        }
        if run.proposed {
            return Ok(Gate::Open(budget));
        }
        if run.origin != Origin::Person && run.started_at.is_none() {
            if !row.definition.enabled {
                return Ok(Gate::End(Ending::skipped("The loop has `enabled: false`.")));
            }
            // The last due time is admitted just before the loop pauses for lack of another.
            let pause = row.pause.clone().filter(|pause| {
                !matches!(pause.cause, PauseCause::Budget { .. } | PauseCause::Ended)
            });
            if let Some(pause) =
                pause.or_else(|| policy::ended(&row.definition, row.runs_started, run.created_at))
            {
                return Ok(Gate::End(Ending::skipped(format!(
                    "The loop is paused. {}",
                    pause.reason
                ))));
            }
        }
        if definition.overlap == Overlap::Skip && !run.lane.is_empty() {
            let others = db.unfinished_runs(row.id, Some(&run.lane)).await?;
            if let Some(other) = others.iter().find(|other| other.lease_until.is_some()) {
                return Ok(Gate::Behind(format!(
                    "It waits for run {}, which has the same subject.",
                    other.id
                )));
            }
        }
        if self.publishes() && run.request.continues.is_none() {
            let allowance =
                publish::allowance(db, &self.settings, repository.id, definition, now).await?;
            if let Some(cap) = allowance.at_cap {
                db.want_chore(
                    crate::store::ChoreKind::PullRequests,
                    row.id,
                    now + LOOK_AGAIN,
                )
                .await?;
                return Ok(Gate::Closed {
                    reason: cap.reason,
                    until: cap.until,
                });
            }
        }
        if !definition.uses_model() {
            return Ok(Gate::Open(budget));
        }
        if let Some(Pause {
            cause: PauseCause::Budget { until },
            reason,
        }) = row.pause.clone().filter(|pause| !pause.is_over(now))
        {
            return Ok(Gate::Closed {
                reason,
                until: Some(until),
            });
        }
        budget.amount = definition.budget.run - run.cost;
        Ok(
            match policy::grant(budget, self.limits(db, run, row).await?) {
                Grant::Granted(budget) => Gate::Open(budget),
                Grant::Held(limit) => Gate::Behind(format!(
                    "It waits for runs that hold what is left of {}.",
                    limit.name
                )),
                Grant::Spent(limit) => {
                    pause(row, spent(&limit));
                    Gate::Closed {
                        reason: spent(&limit).reason,
                        until: Some(limit.ends),
                    }
                }
            },
        )
    }

    /// The installation's ceiling, and the loop's budgets as they are now: a lowered one holds at once.
    pub(super) async fn limits(&self, db: &mut Db, run: &Run, row: &LoopRow) -> Result<Vec<Limit>> {
        let (now, zone, ceiling) = (
            self.clock.now(),
            row.definition.timezone,
            self.settings.dollars_per_day,
        );
        let mut limits = vec![Limit {
            name: format!("the operator's ceiling of {ceiling} a day"),
            amount: ceiling,
            used: db.installation_spend(run.installation_id, now).await?,
            ends: period_end(Period::Day, chrono_tz::UTC, now),
        }];
        for (period, amount) in row.definition.budget.periods().collect::<Vec<_>>() {
            let used = db
                .loop_spend(row.repository_id, &row.key, period_start(period, zone, now))
                .await?;
            limits.push(Limit {
                name: format!("the {period} budget of {amount}"),
                amount,
                used,
                ends: period_end(period, zone, now),
            });
        }
        Ok(limits)
    }
}
