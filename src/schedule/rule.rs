//! One schedule, whichever way it was written, and its next instant.

use std::str::FromStr;

use chrono::{DateTime, MappedLocalTime, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use itertools::Itertools;

use super::days::Days;
use super::zone::{first_instant, start_of_day};
use super::{cron_line, english};
use crate::wording::{Mistake, quoted};

pub const MINUTES_A_DAY: u32 = 24 * 60;
/// The fewest minutes between two runs.
pub const LEAST_GAP: u32 = 5;
/// The Monday from which periods are counted when there is no `starts`.
pub const USUAL_ORIGIN: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).expect("a valid date");

/// One schedule. It is displayed in plain words.
#[derive(Clone, Debug)]
pub struct Schedule(pub(super) Rule);

#[derive(Clone, Debug)]
pub enum Rule {
    Calendar {
        days: Days,
        /// Minutes after midnight, in order.
        times: Vec<u32>,
        clock_changes: ClockChanges,
    },
    /// An exact interval from `offset` minutes after the origin's midnight.
    Elapsed { minutes: u32, offset: u32 },
}

/// What becomes of a time that a change of the clocks skips or repeats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockChanges {
    RunOnce,
    FollowTheWallClock,
}

impl FromStr for Schedule {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        const LONGEST: usize = 500;
        let text = text.trim();
        if text.chars().nth(LONGEST).is_some() {
            return Err(Mistake::new(
                format!("the schedule is longer than {LONGEST} characters"),
                "split it into a list of schedules",
            ));
        }
        let rule = if cron_line::is_meant(text) {
            cron_line::parse(text)?
        } else {
            english::parse(text)?
        };
        match rule.short_gap() {
            Some(gap) => Err(too_close(&format!("{} has", quoted(text)), gap.into())),
            None => Ok(Self(rule)),
        }
    }
}

pub fn too_close(subject: &str, minutes: i64) -> Mistake {
    let unit = if minutes == 1 { "minute" } else { "minutes" };
    Mistake::new(
        format!("{subject} runs {minutes} {unit} apart"),
        format!("leave at least {LEAST_GAP} minutes between runs"),
    )
}

impl Rule {
    /// The minutes between two runs that are too close, if there are any.
    fn short_gap(&self) -> Option<u32> {
        let (days, times) = match self {
            Self::Elapsed { minutes, .. } => return Some(*minutes).filter(|gap| *gap < LEAST_GAP),
            Self::Calendar { days, times, .. } => (days, times),
        };
        let within_a_day = times
            .iter()
            .tuple_windows()
            .map(|(a, b)| b - a)
            .find(|gap| *gap < LEAST_GAP);
        within_a_day.or_else(|| {
            // Years of a dense pattern and decades of a sparse one: enough to meet every way that its days can fall.
            let dates = days.all_from(USUAL_ORIGIN, USUAL_ORIGIN).take(200);
            let overnight = times.first()? + MINUTES_A_DAY - times.last()?;
            (overnight < LEAST_GAP && dates.tuple_windows().any(|(a, b)| a.succ_opt() == Some(b)))
                .then_some(overnight)
        })
    }

    pub fn next_after(
        &self,
        after: DateTime<Utc>,
        timezone: Tz,
        origin: NaiveDate,
    ) -> Option<DateTime<Utc>> {
        let (days, times, clock_changes) = match self {
            Self::Calendar {
                days,
                times,
                clock_changes,
            } => (days, times, *clock_changes),
            Self::Elapsed { minutes, offset } => {
                let first = start_of_day(origin, timezone).timestamp() + i64::from(*offset) * 60;
                let step = i64::from(*minutes) * 60;
                return DateTime::from_timestamp(
                    first + ((after.timestamp() - first).div_euclid(step) + 1) * step,
                    0,
                );
            }
        };

        // If the clocks are about to go back, earlier times on the wall are still to come.
        let soon = after.checked_add_signed(TimeDelta::hours(3))?;
        let wall = |time: DateTime<Utc>| time.with_timezone(&timezone).naive_local();
        let from = wall(after).min(wall(soon).checked_sub_signed(soon - after)?);
        let walls = days.all_from(from.date(), origin).flat_map(|date| {
            let at = move |minute: &u32| {
                date.and_time(NaiveTime::MIN) + TimeDelta::minutes((*minute).into())
            };
            times[times.partition_point(|minute| at(minute) < from)..]
                .iter()
                .map(at)
        });

        let mut second_pass = None;
        for wall in walls {
            let first_pass = match (clock_changes, timezone.from_local_datetime(&wall)) {
                (_, MappedLocalTime::Single(time)) => time.to_utc(),
                (ClockChanges::RunOnce, _) => first_instant(wall, timezone),
                (ClockChanges::FollowTheWallClock, MappedLocalTime::None) => continue,
                (ClockChanges::FollowTheWallClock, MappedLocalTime::Ambiguous(first, second)) => {
                    second_pass =
                        second_pass.or(Some(second.to_utc()).filter(|time| *time > after));
                    first.to_utc()
                }
            };
            if first_pass > after {
                return Some(second_pass.map_or(first_pass, |second| first_pass.min(second)));
            }
        }
        second_pass
    }
}
