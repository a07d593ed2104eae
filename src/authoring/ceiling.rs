//! The most that a loop can spend in a calendar month.

use chrono::{DateTime, Datelike, Months, NaiveDate, Utc};
use itertools::Itertools;

use crate::config::{Budget, Loop, Money, Period, Repos};

/// A year of an hourly loop. A busier one is reckoned from its busiest day.
const MOST_TIMES: usize = 9_000;

/// In a sentence.
pub fn monthly_ceiling(definition: &Loop, now: DateTime<Utc>) -> String {
    if !definition.uses_model() {
        return "Nothing: it uses no model".to_owned();
    }
    let budget = &definition.budget;
    let per_run = format!("up to {} a run", budget.run);
    let by_limits = limited(budget)
        .into_iter()
        .chain(
            definition
                .max_runs
                .map(|runs| times(budget.run, runs as usize)),
        )
        .min();
    let by_schedule = (definition.on.is_empty() && !definition.schedule.is_empty())
        .then(|| busiest_month(definition, now))
        .filter(|(spend, _)| by_limits.is_none_or(|limit| *spend < limit));
    let each = match definition.repos {
        Some(Repos::Each(_)) => " in each repository",
        _ => "",
    };
    match (by_schedule, by_limits) {
        (Some((spend, runs)), _) => {
            let runs = if runs == 1 {
                "1 run".to_owned()
            } else {
                format!("{runs} runs")
            };
            format!("At most {spend} a month{each} ({runs}, {per_run}), and more only by Run now")
        }
        (None, Some(limit)) => format!("At most {limit} a month{each} ({per_run})"),
        (None, None) if definition.on.is_empty() => {
            format!("Up to {} each time that somebody runs it", budget.run)
        }
        (None, None) => format!(
            "No monthly limit of its own: {per_run}, as often as its events come. `budget.month` sets one"
        ),
    }
}

/// What the budgets of the periods allow, however often it runs.
fn limited(budget: &Budget) -> Option<Money> {
    let in_a_month = |period| match period {
        Period::Day => 31,
        // A month that starts on a Sunday touches six weeks.
        Period::Week => 6,
        Period::Month => 1,
    };
    budget
        .periods()
        .map(|(period, limit)| times(limit, in_a_month(period)))
        .min()
}

/// The spend and the number of runs of the dearest month, in the year from the next run on.
fn busiest_month(definition: &Loop, now: DateTime<Utc>) -> (Money, usize) {
    let Ok(timetable) = definition.timetable() else {
        return (Money::ZERO, 0);
    };
    let mut dates = timetable
        .times_after(now)
        .map(|time| time.with_timezone(&definition.timezone).date_naive())
        .peekable();
    let end = dates
        .peek()
        .and_then(|first| first.checked_add_months(Months::new(12)));
    let dates = dates.take_while(|date| Some(*date) < end).take(MOST_TIMES);
    let days: Vec<(usize, NaiveDate)> = dates.dedup_with_count().collect();
    let runs_of = |days: &[(usize, NaiveDate)]| days.iter().map(|(runs, _)| runs).sum::<usize>();

    let budget = &definition.budget;
    if runs_of(&days) == MOST_TIMES {
        let runs = 31 * days.iter().map(|(runs, _)| *runs).max().unwrap_or_default();
        return (times(budget.run, runs), runs);
    }
    let within = |limit: Option<Money>, spend: Money| limit.map_or(spend, |limit| spend.min(limit));
    let spend_of = |month: &[(usize, NaiveDate)]| {
        let weeks = month.chunk_by(|(_, a), (_, b)| a.iso_week() == b.iso_week());
        let day = |(runs, _): &(usize, NaiveDate)| within(budget.day, times(budget.run, *runs));
        weeks
            .map(|week| within(budget.week, week.iter().map(day).sum()))
            .sum()
    };
    let months = days.chunk_by(|(_, a), (_, b)| (a.year(), a.month()) == (b.year(), b.month()));
    months
        .map(|month| (spend_of(month), runs_of(month)))
        .max()
        .unwrap_or_default()
}

fn times(amount: Money, count: usize) -> Money {
    Money(amount.0.saturating_mul(count as i64))
}
