//! Records a run that an event or a person asks for: queued, or skipped with the reason.

use anyhow::{Context, Result};
use chrono::TimeDelta;

use super::Service;
use super::outcome::Ending;
use crate::config::{Overlap, Period};
use crate::policy::{self, PauseCause, period_start};
use crate::run::{ApprovalRequest, Origin, RunId};
use crate::store::{ApprovalKind, Db, LoopRow, NewRun, Run, Time};

const RUNS_PER_OUTSIDER_A_DAY: u32 = 3;
/// This ends any chain of bots that answer each other.
const RUNS_PER_SUBJECT_AN_HOUR: u32 = 10;
/// The lane of all pushes. They follow people's work, so no chain runs through them.
pub(super) const PUSHES: &str = "push";

/// Why neither a schedule nor an event may start the loop now. Budgets are looked at when a run is claimed.
pub(super) fn refusal(row: &LoopRow, now: Time) -> Option<String> {
    let paused = row
        .pause
        .clone()
        .filter(|pause| !matches!(pause.cause, PauseCause::Budget { .. }));
    let pause = paused.or_else(|| policy::ended(&row.definition, row.runs_started, now))?;
    Some(format!("The loop is paused. {}", pause.reason))
}

pub(super) fn overlapping(unfinished: RunId) -> String {
    format!("Run {unfinished} was still unfinished. `overlap: allow` lets runs go side by side.")
}

/// What is known of whoever asks, where it matters.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub is_outsider: bool,
    /// The loop runs on its owner's computer, and this is somebody else.
    pub needs_owner: bool,
}

impl Service {
    /// With a key that the loop has already, it gives that run and adds none.
    pub(super) async fn admit(
        &self,
        db: &mut Db,
        mut new: NewRun<'_>,
        standing: Standing,
    ) -> Result<Run> {
        let (row, now) = (new.of, self.clock.now());
        if let Some(run) = db.run_by_key(row.id, &new.key).await? {
            return Ok(run);
        }
        if new.origin == Origin::Event {
            new.skipped = match refusal(row, now) {
                None => too_many(db, &new, standing, now).await?,
                refused => refused,
            };
        }
        let mut replaced = Vec::new();
        if new.skipped.is_none() && row.definition.overlap == Overlap::Skip {
            let mut unfinished = db.unfinished_runs(row.id, Some(&new.lane)).await?;
            unfinished.retain(|run| !run.proposed);
            if new.lane.is_empty() {
                new.skipped = unfinished.first().map(|run| overlapping(run.id));
            } else {
                // What a person asked for is never displaced.
                replaced.extend(
                    unfinished
                        .into_iter()
                        .filter(|run| run.started_at.is_none() && run.origin == Origin::Event),
                );
            }
        }
        // Webhooks come out of order, so which of two commits is the newer is left to the branch.
        if let Some(revision) = &mut new.request.revision
            && replaced
                .iter()
                .any(|older| older.commit_sha != revision.commit)
        {
            revision.commit = None;
        }
        let id = db.add_runs(std::slice::from_ref(&new), now).await?;
        for older in replaced {
            self.finish(
                db,
                older,
                Ending::skipped(format!("Run {id}, for a newer event, took its place.")),
            )
            .await?;
        }
        let run = db.run(id).await?.context("the run was not stored")?;
        tracing::info!(run = id, name = row.name(), state = %run.state, "a run is admitted");
        if standing.needs_owner && new.skipped.is_none() {
            let summary = format!(
                "Start `{}` on its owner's computer, for {}",
                row.name(),
                run.request.occasion.summary
            );
            let request = ApprovalRequest {
                summary,
                detail: format!("{:#}", run.request.occasion.event),
            };
            return self
                .await_approval(db, run, ApprovalKind::Start, &request)
                .await;
        }
        self.want_report(db, &run, now).await?;
        Ok(run)
    }
}

async fn too_many(
    db: &mut Db,
    new: &NewRun<'_>,
    standing: Standing,
    now: Time,
) -> Result<Option<String>> {
    let row = new.of;
    if let Some(actor) = new.actor.as_deref().filter(|_| standing.is_outsider) {
        let today = period_start(Period::Day, row.definition.timezone, now);
        if db.count_runs_by(row.id, actor, today).await? >= RUNS_PER_OUTSIDER_A_DAY {
            return Ok(Some(format!(
                "{actor} has no write access, and has started {RUNS_PER_OUTSIDER_A_DAY} runs today."
            )));
        }
    }
    let latest = db
        .latest_runs_in_lane(row.id, &new.lane, RUNS_PER_SUBJECT_AN_HOUR)
        .await?;
    let this_hour = latest
        .iter()
        .filter(|run| run.created_at > now - TimeDelta::hours(1))
        .count();
    Ok((new.lane != PUSHES && this_hour >= RUNS_PER_SUBJECT_AN_HOUR as usize)
        .then(|| format!("This subject has had {RUNS_PER_SUBJECT_AN_HOUR} runs within an hour. Run now still works.")))
}
