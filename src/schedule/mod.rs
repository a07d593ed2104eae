//! English or cron, and a timezone, to instants.

mod cron_line;
mod days;
mod english;
mod phrase;
mod rule;
mod timetable;
mod tokens;
mod words;
mod zone;

pub use crate::wording::Mistake as Error;
pub use rule::Schedule;
pub use timetable::Timetable;
pub use zone::{date, start_of_day, timezone};
