//! `loops next`.

use std::process::ExitCode;

use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use chrono_tz::Tz;
use itertools::Itertools;

use super::output::out;
use crate::clock::Clock;
use crate::schedule::{self, Schedule, Timetable};

#[derive(clap::Args)]
pub struct Args {
    /// Plain English or five-field cron, like "every weekday at 9am"
    #[arg(required = true)]
    schedule: Vec<String>,
    /// An IANA timezone, like Europe/Berlin
    #[arg(long, default_value = "UTC")]
    timezone: String,
    /// Show times after this one, like 2027-01-05T08:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    after: Option<DateTime<Utc>>,
    /// The loop's first local date, from which intervals are counted
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = schedule::date)]
    starts: Option<NaiveDate>,
    /// How many times to show
    #[arg(short = 'n', long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    count: u32,
    /// Print a JSON array of UTC times
    #[arg(long)]
    json: bool,
}

fn instant(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse()
        .map_err(|_| "write a date, a time and an offset, like 2027-01-05T08:00:00Z")
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let text = self.schedule.join(" ");
        let in_words: Schedule = text.parse()?;
        let timezone = schedule::timezone(&self.timezone)?;
        let timetable = Timetable::new(&[text], timezone, self.starts, None)?;
        timetable.check()?;
        let after = self.after.unwrap_or_else(|| Clock::default().now());
        let times = timetable.times_after(after).take(self.count as usize);

        if self.json {
            let times = times.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
            out!("{}", times.collect::<serde_json::Value>())?;
        } else {
            let lines = times.map(|time| format!("\n  {}", local_time(time, timezone)));
            out!("{in_words} ({timezone}){}", lines.format(""))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn local_time(time: DateTime<Utc>, timezone: Tz) -> String {
    time.with_timezone(&timezone)
        .format("%a %Y-%m-%d %H:%M %Z")
        .to_string()
}
