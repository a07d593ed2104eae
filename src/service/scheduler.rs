//! Turns due times into runs. Each is run, skipped or missed, in the transaction that moves it on.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::Service;
use super::admit::{overlapping, refusal};
use crate::config::Overlap;
use crate::run::{Occasion, Origin, Request};
use crate::store::{DueContext, LoopRow, NewRun, Time, Topic};

/// Webhooks get their turn at the database between batches.
const BATCH: u32 = 256;
const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// The due times of one loop that have come.
#[derive(Clone, Copy)]
struct Due {
    first: Time,
    /// The one that is run.
    latest: Time,
    /// How many came before `latest`, and the last of them.
    missed: Option<(u64, Time)>,
    next: Option<Time>,
}

impl Due {
    fn of(row: &LoopRow, first: Time, now: Time) -> Self {
        let mut due = Self {
            first,
            latest: first,
            missed: None,
            next: None,
        };
        let Ok(timetable) = row.definition.timetable() else {
            return due;
        };
        for time in timetable.times_after(first) {
            if time > now {
                due.next = Some(time);
                break;
            }
            due.missed = Some((due.missed.map_or(1, |(count, _)| count + 1), due.latest));
            due.latest = time;
        }
        due
    }
}

impl Service {
    /// Admits what is due, or else sleeps until something may be.
    pub(super) async fn schedule(&self) -> Result<()> {
        let mut changes = self.store.watch(Topic::Loops);
        let earliest = self.store.read().await?.earliest_due().await?;
        let Ok(wait) = earliest.map_or(Ok(LOOK_AGAIN), |due| (due - self.clock.now()).to_std())
        else {
            return self.admit_due().await;
        };
        tokio::select! {
            () = self.clock.tick(wait.min(LOOK_AGAIN)) => {}
            _ = changes.changed() => {}
        }
        Ok(())
    }

    /// One batch of the loops that are due.
    pub(super) async fn admit_due(&self) -> Result<()> {
        let mut db = self.store.write().await?;
        let now = self.clock.now();
        let (mut rows, contexts): (Vec<_>, Vec<_>) =
            db.due_loops(now, BATCH).await?.into_iter().unzip();
        // Loops that are due together mostly share a schedule.
        let mut known = HashMap::new();
        let dues: Vec<Due> = rows
            .iter()
            .map(|row| {
                let (definition, first) = (&row.definition, row.next_due.unwrap_or(now));
                let timing = (
                    &definition.schedule,
                    definition.timezone,
                    definition.starts,
                    definition.expires,
                    first,
                );
                *known
                    .entry(timing)
                    .or_insert_with(|| Due::of(row, first, now))
            })
            .collect();
        let runs = itertools::izip!(&rows, &contexts, &dues)
            .flat_map(|(row, context, due)| runs_for(row, context, *due, now));
        db.add_runs(&runs.collect::<Vec<_>>(), now).await?;
        for (row, due) in rows.iter_mut().zip(&dues) {
            (row.last_due, row.next_due) = (Some(due.latest), due.next);
        }
        db.save_due_times(&rows).await?;
        for row in rows.into_iter().filter(|row| row.next_due.is_none()) {
            self.update_loop(&mut db, row).await?;
        }
        db.commit().await
    }
}

fn runs_for<'a>(
    row: &'a LoopRow,
    context: &DueContext,
    due: Due,
    now: Time,
) -> impl Iterator<Item = NewRun<'a>> + use<'a> {
    let run = |time: Time, skipped| NewRun {
        of: row,
        installation_id: context.installation_id,
        key: format!("due:{}", time.timestamp()),
        lane: String::new(),
        origin: Origin::Schedule,
        actor: None,
        due_at: Some(time),
        request: Request {
            occasion: Occasion {
                summary: "its schedule".into(),
                ..Occasion::default()
            },
            ..Request::default()
        },
        skipped,
    };
    let local = |time: Time| {
        time.with_timezone(&row.definition.timezone)
            .format("%Y-%m-%d %H:%M %Z")
    };
    let missed = due.missed.map(|(count, last)| {
        let times = match count {
            1 => format!("the due time {}", local(last)),
            _ => format!(
                "{count} due times, from {} to {},",
                local(due.first),
                local(last)
            ),
        };
        run(
            due.first,
            Some(format!("Missed {times} while Loops was not running.")),
        )
    });
    let overlap = || {
        context
            .unfinished
            .filter(|_| row.definition.overlap == Overlap::Skip)
            .map(overlapping)
    };
    let skipped = context
        .unavailable
        .clone()
        .or_else(|| refusal(row, now))
        .or_else(overlap);
    missed.into_iter().chain([run(due.latest, skipped)])
}
