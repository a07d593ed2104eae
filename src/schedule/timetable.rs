//! All the schedules of a loop, in its timezone and between its dates.

use chrono::{DateTime, Datelike, NaiveDate, TimeDelta, Utc};
use chrono_tz::Tz;
use itertools::Itertools;

use super::rule::{LEAST_GAP, USUAL_ORIGIN, too_close};
use super::{Schedule, start_of_day};
use crate::wording::Mistake;

#[derive(Clone, Debug)]
pub struct Timetable {
    schedules: Vec<Schedule>,
    timezone: Tz,
    origin: NaiveDate,
    /// Runs lie strictly between these two.
    opens: DateTime<Utc>,
    closes: DateTime<Utc>,
}

impl Timetable {
    /// `starts` and `expires` are local dates, both included.
    pub fn new(
        schedules: &[String],
        timezone: Tz,
        starts: Option<NaiveDate>,
        expires: Option<NaiveDate>,
    ) -> Result<Self, Mistake> {
        let midnight = |date| start_of_day(date, timezone);
        Ok(Self {
            schedules: schedules.iter().map(|text| text.parse()).try_collect()?,
            timezone,
            origin: starts.unwrap_or(USUAL_ORIGIN),
            opens: starts.map_or(DateTime::UNIX_EPOCH, midnight) - TimeDelta::seconds(1),
            closes: expires
                .and_then(|date| date.succ_opt())
                .map_or(DateTime::<Utc>::MAX_UTC, midnight),
        })
    }

    /// The first run strictly after `after`. Schedules that share an instant run once.
    pub fn next_after(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let is_writable = |time: &DateTime<Utc>| time.year() <= 9999;
        let after = Some(after.max(self.opens)).filter(is_writable)?;
        let next = self
            .schedules
            .iter()
            .filter_map(|schedule| schedule.0.next_after(after, self.timezone, self.origin));
        next.min()
            .filter(|time| *time < self.closes && is_writable(time))
    }

    pub fn times_after(&self, after: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        std::iter::successors(self.next_after(after), |time| self.next_after(*time))
    }

    /// Refuses what no schedule shows by itself: one that `starts` keeps from ever running, or
    /// several whose runs crowd each other. It costs more than `new`, so it is for a file's first reading.
    pub fn check(&self) -> Result<(), Mistake> {
        // Two days of the densest schedule, or years of a usual one.
        const RUNS_COMPARED: usize = 600;
        // In UTC, so that a change of the clocks is not held against the schedules.
        let before = start_of_day(self.origin, Tz::UTC) - TimeDelta::seconds(1);
        let next = |schedule: &Schedule, after| schedule.0.next_after(after, Tz::UTC, self.origin);
        if let Some(idle) = self
            .schedules
            .iter()
            .find(|schedule| next(schedule, before).is_none())
        {
            return Err(Mistake::new(
                format!("\"{idle}\" never runs when counted from {}", self.origin),
                "choose a day that those months have, or another `starts`",
            ));
        }
        if self.schedules.len() < 2 {
            return Ok(());
        }
        let runs = self.schedules.iter().map(|schedule| {
            std::iter::successors(next(schedule, before), move |time| next(schedule, *time))
        });
        let mut gaps = runs
            .kmerge()
            .take(RUNS_COMPARED)
            .tuple_windows()
            .map(|(a, b)| (b - a).num_minutes());
        match gaps.find(|gap| (1..LEAST_GAP.into()).contains(gap)) {
            Some(gap) => Err(too_close("together these schedules have", gap)),
            None => Ok(()),
        }
    }
}
