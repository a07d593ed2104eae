//! What needs a person, and what is coming.

use chrono::TimeDelta;

use super::loops::state_of;
use super::{LARGEST_PAGE, LoopState, Viewer};
use crate::policy::PauseCause;
use crate::run::{RunId, RunState};
use crate::service::ActionResult;
use crate::store::{LoopRow, Repository, Time};

/// How late a run may be before somebody should look.
const LATE: TimeDelta = TimeDelta::minutes(15);
const LANES: u32 = 50;
/// A timeline shows one time at most in each of this many parts.
const SLOTS: i32 = 96;

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Trouble {
    #[strum(to_string = "Waiting for approval")]
    Approval,
    #[strum(to_string = "Waiting to be accepted")]
    Accept,
    Failing,
    #[strum(to_string = "Broken file")]
    File,
    Overdue,
    #[strum(to_string = "Out of budget")]
    Budget,
    #[strum(to_string = "Without an owner")]
    Owner,
    #[strum(to_string = "Held by a budget or a cap")]
    Held,
    Paused,
}

#[derive(Clone, Debug)]
pub struct Concern {
    pub trouble: Trouble,
    pub repository: String,
    /// `None` if it is the repository's.
    pub loop_name: Option<String>,
    pub run: Option<RunId>,
    pub reason: String,
}

/// One loop on the timeline.
pub struct Lane {
    pub repository: String,
    pub name: String,
    pub trigger: String,
    pub next: Time,
    pub times: Vec<Time>,
}

impl Viewer {
    /// Up to a hundred of each source, the most pressing first.
    pub async fn concerns(&self) -> ActionResult<Vec<Concern>> {
        let now = self.service.clock.now();
        let approvals = self.approvals(Some(LARGEST_PAGE), None).await?.items;
        let mut concerns: Vec<_> = approvals
            .into_iter()
            .map(|approval| Concern {
                trouble: Trouble::Approval,
                repository: approval.repository,
                loop_name: Some(approval.loop_name),
                run: Some(approval.run),
                reason: approval.summary,
            })
            .collect();

        let rows = self
            .service
            .store
            .read()
            .await?
            .troubled_loops(&self.visible(), now - LATE, LARGEST_PAGE)
            .await?;
        for (repository, row) in self.placed(rows, |row| row.repository_id).await? {
            concerns.extend(
                trouble_of(&repository, &row, now).map(|(trouble, reason)| Concern {
                    trouble,
                    repository: repository.name,
                    loop_name: Some(row.definition.name),
                    run: None,
                    reason,
                }),
            );
        }

        for (state, until, trouble) in [
            (RunState::Waiting, now, Trouble::Held),
            (RunState::Queued, now - LATE, Trouble::Overdue),
        ] {
            let runs = self
                .service
                .store
                .read()
                .await?
                .oldest_runs(&self.visible(), state, until, LARGEST_PAGE)
                .await?;
            concerns.extend(self.summaries(runs).await?.into_iter().map(|run| {
                Concern {
                    trouble,
                    repository: run.repository,
                    loop_name: Some(run.loop_name),
                    run: Some(run.id),
                    reason: run
                        .reason
                        .unwrap_or_else(|| "No worker has taken this run yet.".into()),
                }
            }));
        }

        concerns.extend(
            self.repositories()
                .await?
                .into_iter()
                .filter_map(|repository| {
                    let reason = repository
                        .file_problem
                        .filter(|_| repository.unavailable.is_none())?;
                    Some(Concern {
                        trouble: Trouble::File,
                        repository: repository.name,
                        loop_name: None,
                        run: None,
                        reason,
                    })
                }),
        );
        concerns.sort_by_key(|concern| concern.trouble);
        Ok(concerns)
    }

    /// The loops that are due soonest, each with its times within `span`.
    pub async fn timeline(&self, span: TimeDelta) -> ActionResult<Vec<Lane>> {
        let now = self.service.clock.now();
        let rows = self
            .service
            .store
            .read()
            .await?
            .coming_loops(&self.visible(), LANES)
            .await?;
        let rows = self.placed(rows, |row| row.repository_id).await?;
        let lanes = rows.into_iter().filter_map(|(repository, row)| {
            let next = row.next_due.filter(|_| repository.unavailable.is_none())?;
            let timetable = row.definition.timetable().ok()?;
            let times = std::iter::successors(Some(next.max(now)), |&time| {
                timetable.next_after(time + span / SLOTS - TimeDelta::seconds(1))
            });
            Some(Lane {
                repository: repository.name,
                trigger: row.definition.trigger_in_words(),
                next,
                times: times.take_while(|&time| time <= now + span).collect(),
                name: row.definition.name,
            })
        });
        Ok(lanes.collect())
    }
}

fn trouble_of(repository: &Repository, row: &LoopRow, now: Time) -> Option<(Trouble, String)> {
    if let Some(pending) = &row.pending {
        return Some((Trouble::Accept, pending.reason.clone()));
    }
    let (state, reason) = state_of(repository, row, now);
    let trouble = match (state, row.pause.as_ref().map(|pause| pause.cause)) {
        (LoopState::Failing, _) | (LoopState::Paused, Some(PauseCause::Failures)) => {
            Trouble::Failing
        }
        (LoopState::Paused, Some(PauseCause::Budget { .. })) => Trouble::Budget,
        (LoopState::Paused, Some(PauseCause::Owner)) => Trouble::Owner,
        (LoopState::Paused, _) => Trouble::Paused,
        (LoopState::On, _) if row.next_due.is_some_and(|due| due < now - LATE) => {
            return Some((
                Trouble::Overdue,
                "It is past its time, and no run was recorded.".into(),
            ));
        }
        (LoopState::On, _) if row.owner.is_none() => {
            return Some((
                Trouble::Owner,
                "Nobody is told when it fails. Name an `owner` in the file.".into(),
            ));
        }
        _ => return None,
    };
    Some((trouble, reason?))
}
