//! When a loop runs.

use itertools::Itertools;

use super::Loop;
use crate::schedule::{self, Schedule, Timetable};
use crate::trigger::EventName;
use crate::wording::listed;

impl Loop {
    pub fn timetable(&self) -> Result<Timetable, schedule::Error> {
        Timetable::new(&self.schedule, self.timezone, self.starts, self.expires)
    }

    /// Like "every weekday at 09:00 (Europe/Berlin); when an issue is opened, if no:label".
    pub fn trigger_in_words(&self) -> String {
        let mut parts = Vec::new();
        if !self.schedule.is_empty() {
            let in_words = |text: &String| {
                text.parse::<Schedule>()
                    .map_or(text.clone(), |schedule| schedule.to_string())
            };
            parts.push(format!(
                "{} ({})",
                self.schedule.iter().map(in_words).join(", and "),
                self.timezone
            ));
        }
        if !self.on.is_empty() {
            let events = listed(self.on.iter().map(EventName::in_words), "or");
            parts.push(match &self.filter {
                None => format!("when {events}"),
                Some(filter) if self.on == [EventName::IssueMatches] => {
                    format!("when {events} {filter}")
                }
                Some(filter) => format!("when {events}, if {filter}"),
            });
        }
        if parts.is_empty() {
            parts.push("only on request".to_owned());
        }
        let from = self
            .starts
            .map(|date| format!(", from {date}"))
            .unwrap_or_default();
        let until = self
            .expires
            .map(|date| format!(", until {date}"))
            .unwrap_or_default();
        format!("{}{from}{until}", parts.join("; "))
    }
}
