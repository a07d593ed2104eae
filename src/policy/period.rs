//! Where days, weeks and months begin.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, Utc};
use chrono_tz::Tz;

use crate::config::Period;
use crate::schedule::start_of_day;

fn first_day(period: Period, zone: Tz, now: DateTime<Utc>) -> NaiveDate {
    let today = now.with_timezone(&zone).date_naive();
    let days_in = match period {
        Period::Day => 0,
        Period::Week => today.weekday().num_days_from_monday(),
        Period::Month => today.day0(),
    };
    today - Days::new(days_in.into())
}

pub fn period_start(period: Period, zone: Tz, now: DateTime<Utc>) -> DateTime<Utc> {
    start_of_day(first_day(period, zone, now), zone)
}

pub fn period_end(period: Period, zone: Tz, now: DateTime<Utc>) -> DateTime<Utc> {
    let first = first_day(period, zone, now);
    let next = match period {
        Period::Day => first + Days::new(1),
        Period::Week => first + Days::new(7),
        Period::Month => first + Months::new(1),
    };
    start_of_day(next, zone)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(period: Period, zone: Tz, now: &str) -> String {
        let now = now.parse().unwrap();
        format!(
            "{:?} {:?}",
            period_start(period, zone, now),
            period_end(period, zone, now)
        )
    }

    #[test]
    fn periods_follow_the_loops_timezone() {
        let (berlin, now) = (Tz::Europe__Berlin, "2027-02-28T23:30:00Z");
        assert_eq!(
            bounds(Period::Day, berlin, now),
            "2027-02-28T23:00:00Z 2027-03-01T23:00:00Z"
        );
        assert_eq!(
            bounds(Period::Week, Tz::UTC, now),
            "2027-02-22T00:00:00Z 2027-03-01T00:00:00Z"
        );
        assert_eq!(
            bounds(Period::Month, berlin, now),
            "2027-02-28T23:00:00Z 2027-03-31T22:00:00Z"
        );
    }

    #[test]
    fn a_day_without_a_midnight_starts_after_the_gap() {
        let day = bounds(Period::Day, Tz::America__Santiago, "2025-09-07T12:00:00Z");
        assert_eq!(day, "2025-09-07T04:00:00Z 2025-09-08T03:00:00Z");
    }
}
