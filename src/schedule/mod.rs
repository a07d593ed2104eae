//! English or cron, and a timezone, to instants.

use chrono::{DateTime, NaiveDate, Utc};
use chrono_tz::Tz;

/// Why a schedule or a timezone was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {help}")]
pub struct Error {
    pub message: String,
    pub help: String,
}

/// One schedule. It is displayed in plain words.
#[derive(Clone, Debug)]
pub struct Schedule;

impl std::str::FromStr for Schedule {
    type Err = Error;
    fn from_str(_text: &str) -> Result<Self, Error> {
        todo!()
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, _f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

pub fn timezone(_name: &str) -> Result<Tz, Error> {
    todo!()
}

#[derive(Clone, Debug)]
pub struct Timetable;

impl Timetable {
    pub fn new(
        _schedules: &[String],
        _timezone: Tz,
        _starts: Option<NaiveDate>,
        _expires: Option<NaiveDate>,
    ) -> Result<Self, Error> {
        todo!()
    }

    pub fn next_after(&self, _after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        todo!()
    }

    pub fn times_after(&self, after: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        std::iter::successors(self.next_after(after), |time| self.next_after(*time))
    }
}

/// The first instant of a local date.
pub fn start_of_day(_date: NaiveDate, _timezone: Tz) -> DateTime<Utc> {
    todo!()
}
