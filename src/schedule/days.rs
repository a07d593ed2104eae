//! Which dates a schedule runs on.

use chrono::{Datelike, Months, NaiveDate, NaiveTime, TimeDelta, Weekday, WeekdaySet};

use super::cron_line::CronDays;

#[derive(Clone, Debug)]
pub enum Days {
    Daily { every: u32 },
    Weekly { every: u32, on: WeekdaySet },
    Monthly { every: u32, on: Vec<MonthDay> },
    Cron(CronDays),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MonthDay {
    Date(u32),
    LastDay,
    Nth(u32, Weekday),
    Last(Weekday),
}

impl Days {
    /// The first date from `from` on. Periods are counted from the one that holds `origin`.
    pub fn first_from(&self, from: NaiveDate, origin: NaiveDate) -> Option<NaiveDate> {
        let plus = |date: NaiveDate, days: i64| date.checked_add_signed(TimeDelta::days(days));
        match self {
            Self::Daily { every } => plus(
                origin,
                periods_from((from - origin).num_days(), *every).next()?,
            ),
            Self::Weekly { every, on } => {
                let monday = origin.week(Weekday::Mon).checked_first_day()?;
                periods_from((from - monday).num_days().div_euclid(7), *every)
                    .take(2)
                    .flat_map(|week| {
                        on.iter(Weekday::Mon)
                            .map(move |day| week * 7 + i64::from(day.num_days_from_monday()))
                    })
                    .filter_map(|days| plus(monday, days))
                    .find(|date| *date >= from)
            }
            Self::Monthly { every, on } => {
                // Enough to come round to every month of a leap year, if the step ever does.
                const TRIES: usize = 100;
                let number =
                    |date: NaiveDate| i64::from(date.year()) * 12 + i64::from(date.month0());
                let year_zero = NaiveDate::from_ymd_opt(0, 1, 1)?;
                periods_from(number(from) - number(origin), *every)
                    .take(TRIES)
                    .find_map(|month| {
                        let month = Months::new((number(origin) + month).try_into().ok()?);
                        let first = year_zero.checked_add_months(month)?;
                        on.iter()
                            .filter_map(|day| day.in_month(first))
                            .filter(|date| *date >= from)
                            .min()
                    })
            }
            Self::Cron(days) => {
                let before = from.pred_opt()?.and_time(NaiveTime::MIN).and_utc();
                let next = days
                    .midnights
                    .iter()
                    .filter_map(|midnights| midnights.after(&before).next());
                next.min().map(|midnight| midnight.date_naive())
            }
        }
    }

    pub fn all_from(&self, from: NaiveDate, origin: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        // Not `successors`, which looks for each date before it is asked for.
        let mut from = Some(from);
        std::iter::from_fn(move || {
            let date = self.first_from(from?, origin)?;
            from = date.succ_opt();
            Some(date)
        })
    }
}

/// The multiples of `every`, from `period` on.
fn periods_from(period: i64, every: u32) -> impl Iterator<Item = i64> {
    let first = period + (-period).rem_euclid(every.into());
    (0..).map(move |count| first + count * i64::from(every))
}

impl MonthDay {
    fn in_month(self, first: NaiveDate) -> Option<NaiveDate> {
        let nth = |weekday, n: u32| {
            NaiveDate::from_weekday_of_month_opt(first.year(), first.month(), weekday, n as u8)
        };
        match self {
            Self::Date(day) => first.with_day(day),
            Self::LastDay => first.with_day(first.num_days_in_month().into()),
            Self::Nth(n, weekday) => nth(weekday, n),
            Self::Last(weekday) => nth(weekday, 5).or_else(|| nth(weekday, 4)),
        }
    }
}
