//! Five-field cron, as Debian reads it.
//!
//! The `cron` crate numbers weekdays from 1 and joins the two day fields with "and", so it is
//! given plain lists of numbers, never the user's text.

use std::collections::BTreeSet;

use chrono::{Month, Weekday, WeekdaySet};
use itertools::{Itertools, iproduct};

use super::days::Days;
use super::rule::{ClockChanges, Rule, USUAL_ORIGIN};
use super::tokens::weekday;
use crate::wording::{Mistake, quoted};

const ALIASES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

#[derive(Clone, Debug)]
pub struct CronDays {
    pub dates: BTreeSet<u32>,
    pub months: BTreeSet<u32>,
    pub weekdays: WeekdaySet,
    /// A day runs if any of these holds its midnight: one when both day fields must match, two when either may.
    pub midnights: Vec<cron::Schedule>,
}

/// Whether `text` is an attempt at cron rather than at English.
pub fn is_meant(text: &str) -> bool {
    let is_field = |word: &&str| {
        !word.ends_with(',')
            && word
                .chars()
                .all(|c| c.is_ascii_digit() || ",-/".contains(c))
    };
    let numeric = text
        .split_whitespace()
        .take_while(|word| *word != ",")
        .take_while(is_field)
        .count();
    text.starts_with('@') || text.contains('*') || numeric >= 3
}

pub fn parse(text: &str) -> Result<Rule, Mistake> {
    if text.starts_with('@') {
        let alias = ALIASES
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(text));
        let unknown = || Mistake::unknown(text, "a cron alias", &ALIASES.map(|(alias, _)| alias));
        return parse(alias.ok_or_else(unknown)?.1);
    }
    let Some([minute, hour, date, month, day]) = text.split_whitespace().collect_array() else {
        return Err(Mistake::new(
            format!(
                "cron has five fields, and {} has {}",
                quoted(text),
                text.split_whitespace().count()
            ),
            "write minute, hour, day of month, month and day of week, as in `30 9 * * 1-5`",
        ));
    };
    let (minutes, hours) = (MINUTE.read(minute)?, HOUR.read(hour)?);
    let (dates, months) = (DATE.read(date)?, MONTH.read(month)?);
    let weekdays: WeekdaySet = WEEKDAY
        .read(day)?
        .into_iter()
        .filter_map(|day| Weekday::try_from((day as u8 + 6) % 7).ok())
        .collect();

    let numbers = |set: &BTreeSet<u32>, of: usize| {
        if set.len() == of {
            "*".to_owned()
        } else {
            set.iter().join(",")
        }
    };
    let on_dates = numbers(&dates, 31);
    let on_weekdays = numbers(
        &weekdays
            .iter(Weekday::Sun)
            .map(|day| day.number_from_sunday())
            .collect(),
        7,
    );
    let alternatives = if date.starts_with('*') || day.starts_with('*') {
        vec![(on_dates.as_str(), on_weekdays.as_str())]
    } else {
        vec![(on_dates.as_str(), "*"), ("*", on_weekdays.as_str())]
    };
    let midnights = alternatives
        .into_iter()
        .map(|(dates, weekdays)| {
            format!("0 0 0 {dates} {} {weekdays}", numbers(&months, 12)).parse()
        })
        .try_collect()
        .map_err(|error: cron::error::Error| {
            Mistake::new(format!("{} is not cron", quoted(text)), error.to_string())
        })?;

    let days = Days::Cron(CronDays {
        dates,
        months,
        weekdays,
        midnights,
    });
    if days.first_from(USUAL_ORIGIN, USUAL_ORIGIN).is_none() {
        return Err(Mistake::new(
            format!("{} never runs", quoted(text)),
            "choose a day that the month has",
        ));
    }
    let wildcard = minute.starts_with('*') || hour.starts_with('*');
    Ok(Rule::Calendar {
        days,
        times: iproduct!(&hours, &minutes)
            .map(|(hour, minute)| hour * 60 + minute)
            .collect(),
        clock_changes: if wildcard {
            ClockChanges::FollowTheWallClock
        } else {
            ClockChanges::RunOnce
        },
    })
}

struct Field {
    name: &'static str,
    least: u32,
    most: u32,
    named: fn(&str) -> Option<u32>,
}

const MINUTE: Field = Field {
    name: "minute",
    least: 0,
    most: 59,
    named: |_| None,
};
const HOUR: Field = Field {
    name: "hour",
    least: 0,
    most: 23,
    named: |_| None,
};
const DATE: Field = Field {
    name: "day of month",
    least: 1,
    most: 31,
    named: |_| None,
};
const MONTH: Field = Field {
    name: "month",
    least: 1,
    most: 12,
    named: |name| Some(name.parse::<Month>().ok()?.number_from_month()),
};
const WEEKDAY: Field = Field {
    name: "day of week",
    least: 0,
    most: 7,
    named: |name| Some(weekday(&name.to_lowercase())?.num_days_from_sunday()),
};

impl Field {
    fn read(&self, text: &str) -> Result<BTreeSet<u32>, Mistake> {
        text.split(',')
            .map(|item| self.item(item))
            .flatten_ok()
            .collect()
    }

    fn item(&self, item: &str) -> Result<impl Iterator<Item = u32>, Mistake> {
        let Self {
            name,
            least,
            most,
            named,
        } = *self;
        let refuse =
            |help: String| Mistake::new(format!("{} is not a cron {name}", quoted(item)), help);
        let value = |text: &str| {
            let value = text
                .parse()
                .ok()
                .or_else(|| named(text))
                .filter(|value| (least..=most).contains(value));
            value.ok_or_else(|| {
                refuse(format!(
                    "use {least} to {most}, `*`, a list, a range or a step"
                ))
            })
        };
        let (range, step) = item
            .split_once('/')
            .map_or((item, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (least, most),
            Some((first, last)) => match (value(first)?, value(last)?) {
                // Sunday ends a week as well as starting one.
                (first @ 1.., 0) if name == WEEKDAY.name => (first, most),
                (first, last) if first <= last => (first, last),
                (first, last) => {
                    return Err(refuse(format!(
                        "a range runs upwards; write `{first}-{most},{least}-{last}`"
                    )));
                }
            },
            None if step.is_some() => {
                return Err(refuse(format!(
                    "a step follows `*` or a range, as in `{}-{most}/2`",
                    value(range)?
                )));
            }
            None => (value(range)?, value(range)?),
        };
        let step = step.map_or(Some(1), |step| step.parse().ok().filter(|step| *step > 0));
        Ok((first..=last)
            .step_by(step.ok_or_else(|| refuse("a step is a number from 1 up".to_owned()))?))
    }
}
