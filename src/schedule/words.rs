//! A schedule in plain words.

use std::fmt;

use chrono::{Month, Weekday, WeekdaySet};
use itertools::Itertools;

use super::cron_line::CronDays;
use super::days::{Days, MonthDay};
use super::phrase::WORKING_DAYS;
use super::rule::{ClockChanges, MINUTES_A_DAY, Rule, Schedule};
use crate::wording::listed;

const EVERY_DAY: &str = "every day";

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, times, clock_changes) = match &self.0 {
            Rule::Elapsed { minutes, offset } => {
                // "Every 2 hours" would be the other kind of schedule.
                let counts_from_midnight = MINUTES_A_DAY.is_multiple_of(*minutes);
                return f.write_str(&if counts_from_midnight {
                    every(*minutes, "minute")
                } else {
                    interval(*minutes, *offset)
                });
            }
            Rule::Calendar {
                days,
                times,
                clock_changes,
            } => (days_in_words(days), times, *clock_changes),
        };
        match repeating(times, clock_changes) {
            None => write!(f, "{days} at {}", listed(times.iter().map(clock), "and")),
            Some(times) if days == EVERY_DAY => f.write_str(&times),
            Some(times) => write!(f, "{times}, {days}"),
        }
    }
}

/// The times as a pattern, where that reads better than a list.
fn repeating(times: &[u32], clock_changes: ClockChanges) -> Option<String> {
    let (first, last) = (times.first()?, times.last()?);
    let step = times
        .iter()
        .tuple_windows()
        .map(|(a, b)| b - a)
        .all_equal_value()
        .ok();
    let all_day = step.filter(|step| step * times.len() as u32 == MINUTES_A_DAY && *first < 60);
    let few = times.len() <= 6;
    match (all_day, step) {
        (Some(step), _) if !few || clock_changes == ClockChanges::FollowTheWallClock => {
            Some(interval(step, *first))
        }
        _ if few => None,
        (_, Some(step)) => Some(format!(
            "{} from {} to {}",
            interval(step, 0),
            clock(first),
            clock(last)
        )),
        _ => {
            let hours = times.iter().map(|time| time / 60).dedup().collect_vec();
            let minutes = times
                .iter()
                .map(|time| time % 60)
                .sorted()
                .dedup()
                .collect_vec();
            let is_grid = minutes.len() > 1 && hours.len() * minutes.len() == times.len();
            let minutes = listed(minutes.iter().map(|minute| format!(":{minute:02}")), "and");
            is_grid.then(|| match hours.len() {
                24 => format!("every hour at {minutes}"),
                _ => format!(
                    "at {minutes} in the hours from {}",
                    listed(hours.iter().map(|hour| clock(&(hour * 60))), "and")
                ),
            })
        }
    }
}

fn interval(minutes: u32, offset: u32) -> String {
    match (minutes.is_multiple_of(60), offset) {
        (true, 0) => every(minutes / 60, "hour"),
        (true, _) => format!("{} at :{offset:02}", every(minutes / 60, "hour")),
        (false, 0) => every(minutes, "minute"),
        (false, _) => format!("{} from :{offset:02}", every(minutes, "minute")),
    }
}

fn every(count: u32, unit: &str) -> String {
    if count == 1 {
        format!("every {unit}")
    } else {
        format!("every {count} {unit}s")
    }
}

fn clock(minute: &u32) -> String {
    format!("{:02}:{:02}", minute / 60, minute % 60)
}

fn days_in_words(days: &Days) -> String {
    match days {
        Days::Daily { every: count } => every(*count, "day"),
        Days::Weekly { every: 1, on } => every_week_on(*on),
        Days::Weekly { every: count, on } => {
            format!("{} on {}", every(*count, "week"), day_names(*on, "and"))
        }
        Days::Monthly { every: count, on } => format!(
            "{} on the {}",
            every(*count, "month"),
            listed(on.iter().map(month_day), "and")
        ),
        Days::Cron(days) => cron_days(days),
    }
}

fn cron_days(days: &CronDays) -> String {
    let either = days.midnights.len() > 1;
    let (any_date, any_weekday) = (days.dates.len() == 31, days.weekdays == WeekdaySet::ALL);
    let dates = format!(
        "on the {}",
        listed(days.dates.iter().copied().map(ordinal), "and")
    );
    let names = days
        .months
        .iter()
        .filter_map(|month| Month::try_from(*month as u8).ok());
    let months = (days.months.len() < 12).then(|| listed(names.map(|month| month.name()), "and"));
    let in_months = months
        .as_ref()
        .map_or(String::new(), |months| format!(" in {months}"));
    let on_dates = months.map_or(format!("every month {dates}"), |months| {
        format!("{dates} of {months}")
    });
    match (either, any_date, any_weekday) {
        (true, false, false) => format!(
            "{on_dates}, and {}{in_months}",
            every_week_on(days.weekdays)
        ),
        (true, ..) => format!("{EVERY_DAY}{in_months}"),
        (false, true, _) => format!("{}{in_months}", every_week_on(days.weekdays)),
        (false, false, true) => on_dates,
        (false, false, false) => format!(
            "{on_dates}, if that is a {},",
            day_names(days.weekdays, "or")
        ),
    }
}

fn every_week_on(days: WeekdaySet) -> String {
    match days {
        WeekdaySet::ALL => EVERY_DAY.to_owned(),
        WORKING_DAYS => "every weekday".to_owned(),
        _ => format!("every {}", day_names(days, "and")),
    }
}

fn day_names(days: WeekdaySet, conjunction: &str) -> String {
    listed(days.iter(Weekday::Mon).map(day_name), conjunction)
}

fn day_name(day: Weekday) -> &'static str {
    const NAMES: [&str; 7] = [
        "Monday",
        "Tuesday",
        "Wednesday",
        "Thursday",
        "Friday",
        "Saturday",
        "Sunday",
    ];
    NAMES[day.num_days_from_monday() as usize]
}

fn month_day(day: &MonthDay) -> String {
    match *day {
        MonthDay::Date(date) => ordinal(date),
        MonthDay::LastDay => "last day".to_owned(),
        MonthDay::Nth(nth, weekday) => format!("{} {}", ordinal(nth), day_name(weekday)),
        MonthDay::Last(weekday) => format!("last {}", day_name(weekday)),
    }
}

fn ordinal(date: u32) -> String {
    let suffix = match date {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    format!("{date}{suffix}")
}
