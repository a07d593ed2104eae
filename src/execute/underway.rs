//! What a run is busy with, so that a timeout can say where the time went.

use std::time::Duration;

use parking_lot::Mutex;

use super::commands::with_last_lines;
use crate::run::{Cause, Failure, Stage};
use crate::sandbox::{Awaited, Tail};
use crate::wording::quoted;

pub struct Underway {
    pub service: Awaited,
    stage: Mutex<Stage>,
    /// One of the loop's own, with its output so far. An agent's commands stay in the transcript.
    command: Mutex<Option<(String, Tail)>>,
}

impl Default for Underway {
    fn default() -> Self {
        Self {
            service: Awaited::default(),
            stage: Mutex::new(Stage::Checkout),
            command: Mutex::default(),
        }
    }
}

impl Underway {
    pub fn enter(&self, stage: Stage) {
        *self.stage.lock() = stage;
    }

    pub fn begin(&self, command: &str) {
        *self.command.lock() = Some((command.to_owned(), Tail::default()));
    }

    pub fn hear(&self, lines: &str) {
        if let Some((_, output)) = &mut *self.command.lock() {
            output.push(lines);
        }
    }

    pub fn end(&self) {
        *self.command.lock() = None;
    }

    pub fn timed_out(&self, limit: Duration) -> Failure {
        const RAISE: &str = "Raise `timeout`, or give the loop a smaller task";
        let stage = *self.stage.lock();
        let (place, output) = match (&*self.service.lock(), &*self.command.lock()) {
            (Some((name, output)), _) => (
                format!(
                    "waiting for the service `{name}`. See that its `ready` command can succeed, or raise `timeout`"
                ),
                output.text(),
            ),
            (None, Some((command, output))) => {
                let key = match stage {
                    Stage::Agent | Stage::Repair => "run".to_owned(),
                    stage => stage.to_string(),
                };
                let command = quoted(command.trim());
                (
                    format!("in the `{key}` command {command}. {RAISE}"),
                    output.text(),
                )
            }
            (None, None) => (format!("in the {stage} stage. {RAISE}"), String::new()),
        };
        let limit = humantime::format_duration(limit);
        let mut reason = format!("the run was stopped at its timeout of {limit}, {place}");
        if !output.trim().is_empty() {
            reason = with_last_lines(format!("{reason}. The output ends with"), &output);
        }
        Cause::Work.because(reason)
    }
}
