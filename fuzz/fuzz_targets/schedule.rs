//! A schedule's runs only move forward, in any timezone.

#![no_main]

use chrono::DateTime;
use chrono_tz::TZ_VARIANTS;
use loops::schedule::{Schedule, Timetable};

libfuzzer_sys::fuzz_target!(|input: (u16, u32, &str)| {
    let (zone, seconds, text) = input;
    let Ok(schedule) = text.parse::<Schedule>() else {
        return;
    };
    assert!(!schedule.to_string().is_empty());
    let zone = TZ_VARIANTS[usize::from(zone) % TZ_VARIANTS.len()];
    let timetable = Timetable::new(&[text.to_owned()], zone, None, None).unwrap();
    let mut last = DateTime::from_timestamp(seconds.into(), 0).unwrap();
    for time in timetable.times_after(last).take(5) {
        assert!(time > last);
        last = time;
    }
});
