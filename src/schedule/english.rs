//! What the clauses of an English schedule mean together.

use chrono::{Weekday, WeekdaySet};
use itertools::Itertools;

use super::days::{Days, MonthDay};
use super::phrase::{self, Phrase};
use super::rule::{ClockChanges, MINUTES_A_DAY, Rule};
use super::tokens::Unit;
use crate::wording::Mistake;

const MORNING: u32 = 9 * 60;

pub fn parse(text: &str) -> Result<Rule, Mistake> {
    let phrase = phrase::parse(text)?;
    let period = phrase.period.unwrap_or((1, Unit::Day));
    if phrase.past_the_hour.is_some() && period.1 != Unit::Hour {
        return Err(Mistake::new(
            "a minute by itself goes only with hours",
            "write `hourly at :15`, or a whole time like `9:15`",
        ));
    }
    if phrase.month_days.is_some() && period.1 != Unit::Month {
        return Err(Mistake::new(
            "a day like `the 15th` or `2nd Friday` can mean more than one schedule",
            "add `of the month`, or write an interval like `every 2 weeks on Friday`",
        ));
    }
    let days = match (period, phrase.weekdays) {
        ((count, Unit::Minute), _) => return within_a_day(&phrase, count, 60),
        ((count, Unit::Hour), _) => return within_a_day(&phrase, count * 60, MINUTES_A_DAY),
        ((every, Unit::Day), None) => Days::Daily { every },
        ((every @ 1, Unit::Day) | (every, Unit::Week), on) => Days::Weekly {
            every,
            on: on.unwrap_or(WeekdaySet::single(Weekday::Mon)),
        },
        ((every, Unit::Month), None) => Days::Monthly {
            every,
            on: phrase.month_days.unwrap_or(vec![MonthDay::Date(1)]),
        },
        ((_, Unit::Day), Some(_)) => {
            return Err(Mistake::new(
                "an interval of days cannot keep to days of the week",
                "write `every 2 weeks on Friday`, or name the days alone",
            ));
        }
        ((_, Unit::Month), Some(_)) => {
            return Err(Mistake::new(
                "a month has several of each day of the week",
                "say which, as in `first Monday of the month`",
            ));
        }
    };
    let times = phrase
        .times
        .unwrap_or(vec![MORNING])
        .into_iter()
        .sorted()
        .dedup()
        .collect();
    Ok(Rule::Calendar {
        days,
        times,
        clock_changes: ClockChanges::RunOnce,
    })
}

/// A step that divides `cycle` (the hour or the day) counts from midnight; any other is elapsed time.
fn within_a_day(phrase: &Phrase, minutes: u32, cycle: u32) -> Result<Rule, Mistake> {
    if phrase.times.is_some() || phrase.morning.is_some() {
        return Err(Mistake::new(
            "an interval of minutes or hours takes no time of day",
            "write `hourly at :15` for a minute of the hour, or cron like `*/30 9-17 * * *` for a part of the day",
        ));
    }
    let offset = phrase.past_the_hour.unwrap_or(0);
    match (cycle.is_multiple_of(minutes), phrase.weekdays) {
        (true, weekdays) => Ok(Rule::Calendar {
            days: weekdays.map_or(Days::Daily { every: 1 }, |on| Days::Weekly { every: 1, on }),
            times: (offset..MINUTES_A_DAY).step_by(minutes as usize).collect(),
            clock_changes: ClockChanges::FollowTheWallClock,
        }),
        (false, None) => Ok(Rule::Elapsed { minutes, offset }),
        (false, Some(_)) => Err(Mistake::new(
            "this interval runs on across days, so it cannot keep to days of the week",
            "use minutes that divide 60 or hours that divide 24, or list the times",
        )),
    }
}
