//! Why a loop is paused.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::config::Loop;

/// A loop pauses itself at this many failures in a row.
pub const FAILURES_TO_PAUSE: u32 = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub cause: PauseCause,
    /// In our own words, with what to do about it; anybody may see it.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PauseCause {
    Person,
    Failures,
    /// `expires`, `max-runs`, or a schedule with no future time. An edit can lift it.
    Ended,
    /// A provider or an MCP server is gone or refuses its credentials.
    Refused,
    /// Its repository is archived, removed or suspended.
    Gone,
    /// It has no owner with write access, or its owner has yet to accept it.
    Owner,
    /// It lifts by itself when the period ends.
    Budget {
        until: DateTime<Utc>,
    },
}

impl PauseCause {
    pub fn because(self, reason: impl Into<String>) -> Pause {
        Pause {
            cause: self,
            reason: reason.into(),
        }
    }
}

impl Pause {
    pub fn is_over(&self, now: DateTime<Utc>) -> bool {
        matches!(self.cause, PauseCause::Budget { until } if until <= now)
    }
}

/// Why the loop's life is over at `time`, if it is.
pub fn ended(definition: &Loop, runs_started: u32, time: DateTime<Utc>) -> Option<Pause> {
    let today = time.with_timezone(&definition.timezone).date_naive();
    let reason = match (definition.expires, definition.max_runs) {
        (Some(last_day), _) if last_day < today => {
            format!("It expired on {last_day}. Change `expires` to go on.")
        }
        (_, Some(most)) if runs_started >= most => {
            format!("It has had its {most} of `max-runs`. Raise that to go on.")
        }
        _ => return None,
    };
    Some(PauseCause::Ended.because(reason))
}
