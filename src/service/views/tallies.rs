//! A loop's last thirty days, counted.

use std::collections::HashMap;

use anyhow::Result;
use chrono::{Days, NaiveDate, NaiveTime};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Money;
use crate::run::RunState;
use crate::store::{Db, Time};

const DAYS: u64 = 30;
const MOST_KEPT: usize = 2000;

/// The runs that ended on one day, in UTC.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Day {
    pub date: NaiveDate,
    /// Those that succeeded or found nothing to do.
    pub good: u32,
    pub failed: u32,
    pub cancelled: u32,
    pub skipped: u32,
    #[schemars(with = "f64")]
    pub cost_usd: Money,
}

/// A day that is over never changes, so only today is counted at each request.
#[derive(Default)]
pub struct Tallies(Mutex<HashMap<(i64, NaiveDate), Vec<Day>>>);

impl Tallies {
    /// The oldest first, and today last.
    pub(super) async fn days(&self, db: &mut Db, loop_id: i64, now: Time) -> Result<Vec<Day>> {
        let today = now.date_naive();
        let kept = self.0.lock().get(&(loop_id, today)).cloned();
        let mut days = match kept {
            Some(days) => days,
            None => {
                let days = count(db, loop_id, today - Days::new(DAYS - 1), DAYS - 1).await?;
                let mut kept = self.0.lock();
                if kept.len() >= MOST_KEPT {
                    kept.clear();
                }
                kept.insert((loop_id, today), days.clone());
                days
            }
        };
        days.extend(count(db, loop_id, today, 1).await?);
        Ok(days)
    }
}

async fn count(db: &mut Db, loop_id: i64, first: NaiveDate, length: u64) -> Result<Vec<Day>> {
    let mut days: Vec<_> = (0..length)
        .map(|day| Day {
            date: first + Days::new(day),
            ..Day::default()
        })
        .collect();
    let from = first.and_time(NaiveTime::MIN).and_utc();
    for tally in db.tallies(loop_id, from, from + Days::new(length)).await? {
        let day = &mut days[usize::try_from(tally.day - i64::from(first.to_epoch_days()))?];
        day.cost_usd += tally.cost;
        *match tally.state {
            RunState::Failed => &mut day.failed,
            RunState::Cancelled => &mut day.cancelled,
            RunState::Skipped => &mut day.skipped,
            _ => &mut day.good,
        } += tally.runs;
    }
    Ok(days)
}
