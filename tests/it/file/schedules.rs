//! The instants that schedules give.

use chrono::{DateTime, Datelike, MappedLocalTime, TimeDelta, TimeZone, Timelike, Utc};
use chrono_tz::Tz;
use itertools::{Itertools, iproduct};
use loops::schedule::{self, Timetable};
use serde::Deserialize;

use super::{assert_says, file_with, loops_in, time};

#[derive(Debug, Deserialize)]
struct Case {
    schedule: String,
    timezone: String,
    starts: Option<chrono::NaiveDate>,
    after: Option<DateTime<Utc>>,
    next: Option<Vec<DateTime<Utc>>>,
}

#[test]
fn every_listed_case_holds() {
    let lines = include_str!("schedule-cases.jsonl").lines();
    let cases: Vec<Case> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(cases.len(), 200);
    for case in cases {
        let next = schedule::timezone(&case.timezone).and_then(|zone| {
            let timetable = Timetable::new(
                std::slice::from_ref(&case.schedule),
                zone,
                case.starts,
                None,
            )?;
            timetable.check()?;
            Ok(timetable
                .times_after(case.after.unwrap_or_default())
                .take(5)
                .collect_vec())
        });
        assert_eq!(next.as_ref().ok(), case.next.as_ref(), "{case:?}: {next:?}");
    }
}

/// Watches the wall clock minute by minute, as a cron daemon does.
fn daemon(
    zone: Tz,
    from: DateTime<Utc>,
    fixed: bool,
    is_due: fn(u32, u32) -> bool,
) -> Vec<DateTime<Utc>> {
    let wall = |time: DateTime<Utc>| time.with_timezone(&zone).naive_local();
    let minute = TimeDelta::minutes(1);
    let fires = |now: &DateTime<Utc>| {
        let repeated = matches!(zone.from_local_datetime(&wall(*now)), MappedLocalTime::Ambiguous(_, second) if second == *now);
        let skipped = (1..)
            .map(|n| wall(*now - minute) + minute * n)
            .take_while(|skipped| *skipped < wall(*now));
        let mut shown = skipped.filter(|_| fixed).chain([wall(*now)]);
        !(fixed && repeated) && shown.any(|shown| is_due(shown.hour(), shown.minute()))
    };
    (1..3 * 24 * 60)
        .map(|n| from + minute * n)
        .filter(fires)
        .collect()
}

#[test]
fn around_every_clock_change_it_agrees_with_a_daemon() {
    type Due = fn(u32, u32) -> bool;
    let lines: [(&str, bool, Due); 4] = [
        ("*/20 * * * *", false, |_, minute| minute % 20 == 0),
        ("30 */2 * * *", false, |hour, minute| {
            hour % 2 == 0 && minute == 30
        }),
        ("15,45 0-3 * * *", true, |hour, minute| {
            hour <= 3 && minute % 30 == 15
        }),
        ("0 0,2,23 * * *", true, |hour, minute| {
            [0, 2, 23].contains(&hour) && minute == 0
        }),
    ];
    let zones = [
        Tz::Europe__Berlin,
        Tz::America__Havana,
        Tz::America__Santiago,
        Tz::Australia__Lord_Howe,
        Tz::Antarctica__Troll,
    ];
    for (zone, (line, fixed, is_due)) in iproduct!(zones, lines) {
        let days = (0..365).map(|day| time("2027-01-01T00:00:00Z") + TimeDelta::days(day));
        let offset = |day: DateTime<Utc>| day.with_timezone(&zone).naive_local() - day.naive_utc();
        let changes = days
            .filter(|day| offset(*day) != offset(*day + TimeDelta::days(1)))
            .collect_vec();
        assert_eq!(changes.len(), 2, "{zone}");
        let timetable = Timetable::new(&[line.to_owned()], zone, None, None).unwrap();
        for from in changes.into_iter().map(|day| day - TimeDelta::days(1)) {
            let expected = daemon(zone, from, fixed, is_due);
            for after in (0..2 * 24 * 6).map(|n| from + TimeDelta::minutes(n * 10)) {
                let next = expected.iter().copied().find(|time| *time > after);
                assert_eq!(
                    timetable.next_after(after),
                    next,
                    "{line} in {zone} after {after}"
                );
            }
        }
    }
}

#[test]
fn a_list_runs_once_at_a_shared_time_and_keeps_to_its_dates() {
    let keys = "run: x\ntimezone: Asia/Tokyo\nschedule: [daily at 0:00, Tuesdays at midnight and 23:30]\nstarts: 2027-01-04\nexpires: 2027-01-05";
    let timetable = loops_in(&file_with(keys))[0].timetable().unwrap();
    let times = timetable
        .times_after(time("2020-01-01T00:00:00Z"))
        .collect_vec();
    assert_eq!(
        times,
        [
            "2027-01-03T15:00:00Z",
            "2027-01-04T15:00:00Z",
            "2027-01-05T14:30:00Z"
        ]
        .map(time)
    );
}

#[test]
fn any_instant_can_be_asked_about() {
    for text in [
        "daily",
        "every 7 minutes",
        "every 100000 months",
        "every 100000 weeks",
        "0 0 29 2 *",
    ] {
        let timetable =
            Timetable::new(&[text.to_owned()], Tz::Pacific__Kiritimati, None, None).unwrap();
        assert_eq!(timetable.next_after(DateTime::<Utc>::MAX_UTC), None);
        assert!(
            timetable
                .next_after(DateTime::<Utc>::MIN_UTC)
                .is_some_and(|time| time.year() >= 1970),
            "{text}"
        );
    }
}

#[test]
fn a_timezone_is_read_in_any_case_and_a_slip_gets_the_name() {
    assert_eq!(schedule::timezone(" europe/berlin"), Ok(Tz::Europe__Berlin));
    for (slip, meant) in [
        ("Europe/Berln", "Europe/Berlin"),
        ("New York", "America/New_York"),
        ("GMT+2", "Europe/Berlin"),
        ("est", "an abbreviation"),
    ] {
        assert_says(schedule::timezone(slip).unwrap_err(), meant);
    }
}
