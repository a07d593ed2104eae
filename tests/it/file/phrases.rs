//! Schedules that the rules allow or refuse, beyond the listed cases.

use chrono_tz::Tz;
use itertools::{Itertools, iproduct};
use loops::schedule::{Schedule, Timetable};

use super::{assert_says, time};

fn in_words(text: &str) -> String {
    text.parse::<Schedule>()
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .to_string()
}

const DAYS: [(&str, &str); 32] = [
    ("everyday", "every day"),
    ("each 1 days", "every day"),
    ("every other morning", "every 2 days"),
    ("every eleven days", "every 11 days"),
    ("on the weekend", "every Saturday and Sunday"),
    ("every day Mon–Fri", "every weekday"),
    (
        "weekdays and Sat",
        "every Monday, Tuesday, Wednesday, Thursday, Friday and Saturday",
    ),
    (
        "from Friday to Monday",
        "every Monday, Friday, Saturday and Sunday",
    ),
    (
        "Mon - Tue, and on Thurs.",
        "every Monday, Tuesday and Thursday",
    ),
    ("Mon/Wed & Fri", "every Monday, Wednesday and Friday"),
    ("every Sunday and every Weds", "every Wednesday and Sunday"),
    ("Tuesday mornings", "every Tuesday"),
    ("weekly on weekdays", "every weekday"),
    ("on Fridays every 3 weeks", "every 3 weeks on Friday"),
    (
        "every 2 week Sat-Sun",
        "every 2 weeks on Saturday and Sunday",
    ),
    (
        "each other Tue and Thu",
        "every 2 weeks on Tuesday and Thursday",
    ),
    (
        "every other week on the weekends",
        "every 2 weeks on Saturday and Sunday",
    ),
    ("monthly 15th", "every month on the 15th"),
    ("every month, on the first", "every month on the 1st"),
    (
        "the 1st, 11th and the 21st of month",
        "every month on the 1st, 11th and 21st",
    ),
    ("the 15th day of each month", "every month on the 15th"),
    ("on the 2nd every month", "every month on the 2nd"),
    (
        "the 15th and last day of the month",
        "every month on the 15th and last day",
    ),
    (
        "first and last day of the month",
        "every month on the 1st and last day",
    ),
    (
        "first and third Mondays of the month",
        "every month on the 1st Monday and 3rd Monday",
    ),
    (
        "every last Fri of every month",
        "every month on the last Friday",
    ),
    (
        "4th Sun of every other month",
        "every 2 months on the 4th Sunday",
    ),
    (
        "last day of every three months",
        "every 3 months on the last day",
    ),
    (
        "every 6 months on the 3rd of the month",
        "every 6 months on the 3rd",
    ),
    (
        "monthly on the last day of the month",
        "every month on the last day",
    ),
    (
        "monthly on the last day of every month",
        "every month on the last day",
    ),
    ("every twelve months", "every 12 months on the 1st"),
];

const TIMES: [(&str, &str); 9] = [
    ("at 5", "05:00"),
    ("7PM", "19:00"),
    ("9.30 a.m", "09:30"),
    ("at 12 noon", "12:00"),
    ("00:00", "00:00"),
    ("at 8 o'clock", "08:00"),
    ("at 6, 12 and at 18", "06:00, 12:00 and 18:00"),
    ("noon and midnight", "00:00 and 12:00"),
    ("9am and 9:00", "09:00"),
];

#[test]
fn any_days_go_with_any_times_in_either_order() {
    for ((days, days_read), (times, times_read)) in iproduct!(DAYS, TIMES) {
        let expected = format!("{days_read} at {times_read}");
        for phrase in [
            format!("{days} {times}"),
            format!("{days}, {times}"),
            format!("{times} {days}"),
        ] {
            assert_eq!(in_words(&phrase), expected, "{phrase}");
        }
        assert_eq!(in_words(days), format!("{days_read} at 09:00"));
        assert_eq!(
            in_words(&expected),
            expected,
            "the words are a schedule too"
        );
    }
}

#[test]
fn intervals_and_cron_are_put_in_words() {
    for (text, expected) in [
        ("every 15min.", "every 15 minutes"),
        ("every other hour", "every 2 hours"),
        ("every 120 minutes", "every 120 minutes"),
        ("every 5 hr :30", "every 5 hours at :30"),
        ("at :10 hourly", "every hour at :10"),
        (
            "every 30 minutes on weekdays",
            "every 30 minutes, every weekday",
        ),
        ("@WEEKLY", "every Sunday at 00:00"),
        (
            "0 6 * * fri-sun",
            "every Friday, Saturday and Sunday at 06:00",
        ),
        ("15 */6 * * *", "every 6 hours at :15"),
        (
            "*/15 9-17 * * 1-5",
            "every 15 minutes from 09:00 to 17:45, every weekday",
        ),
        ("5,25 * * * *", "every hour at :05 and :25"),
        ("0 9 1 jan,jul *", "on the 1st of January and July at 09:00"),
        (
            "0 9 13 * 5",
            "every month on the 13th, and every Friday at 09:00",
        ),
        (
            "0 9 */15 * 1",
            "every month on the 1st, 16th and 31st, if that is a Monday, at 09:00",
        ),
        ("0 9 1-31 6 1", "every day in June at 09:00"),
    ] {
        assert_eq!(in_words(text), expected);
    }
}

#[test]
fn the_minute_of_an_elapsed_interval_moves_every_run() {
    let timetable = Timetable::new(
        &["every 5 hours at :30".into()],
        Tz::UTC,
        "2027-03-01".parse().ok(),
        None,
    )
    .unwrap();
    let times = timetable
        .times_after(time("2027-01-01T00:00:00Z"))
        .take(2)
        .collect_vec();
    assert_eq!(
        times,
        ["2027-03-01T00:30:00Z", "2027-03-01T05:30:00Z"].map(time)
    );
}

#[test]
fn a_refusal_says_what_to_write() {
    for (text, expected) in [
        ("every wendesday", "did you mean `wednesday`?"),
        ("every 2nd Wednesday", "add `of the month`"),
        ("on the 15th", "add `of the month`"),
        ("monthly on Monday", "first Monday of the month"),
        ("fifth Monday of the month", "first to fourth"),
        ("monthly on the 1st, 15", "a day or a time"),
        ("every other weekday", "more than one schedule"),
        ("every 3 days on Monday", "cannot keep to days of the week"),
        ("every 90 minutes on weekdays", "divide 60"),
        ("hourly at 9am", "takes no time of day"),
        ("daily at :15", "goes only with hours"),
        ("hourly at :60", "no minute 60"),
        ("Monday at 9am and Friday at 5pm", "a list of schedules"),
        ("daily weekly", "how often twice"),
        ("daily at", "makes no sense from `at`"),
        ("Monday and", "makes no sense from `and`"),
        ("Monday to", "makes no sense"),
        ("every", "makes no sense"),
        ("daily at 0am", "no hour 0"),
        ("daily at 9:5", "`9:5`"),
        ("daily at 9am PST", "as `timezone`"),
        ("nightly", "give the time"),
        ("every evening at 7", "leave that word out"),
        ("every 30 seconds", "every 5 minutes"),
        ("every 99999999999 days", "`99999999999`"),
        ("daily at 23:58 and 0:01", "3 minutes apart"),
        (
            "first and last day of the month at 23:58 and 0:01",
            "3 minutes apart",
        ),
        ("0 22-2 * * *", "`22-23,0-2`"),
        ("5/20 * * * *", "`5-59/"),
        ("0 0 L * *", "not a cron day of month"),
        ("0 0 31 4,6 *", "never runs"),
        ("0 9 1 1", "five fields"),
        ("@reboot", "`@hourly`"),
    ] {
        assert_says(text.parse::<Schedule>().expect_err(text), expected);
    }
}
