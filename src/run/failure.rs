//! Why a run did not succeed.

use serde::{Deserialize, Serialize};

/// `reason` is for people: what happened, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub cause: Cause,
    pub reason: String,
}

/// The kinds of failure that the service treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The loop's own commands, its agent, its checks or its limits.
    Work,
    /// The money for this run is used up.
    Budget,
    /// A command stopped when a daily or open cap refused its output: the run is skipped, and has not failed.
    Cap,
    /// The machine or the operator's settings.
    Machine,
    /// A provider or a named MCP server is gone or refuses its credentials: the loop pauses.
    Refused,
    /// GitHub did not answer before anything was spent: the run is tried again.
    Outage,
    Cancelled,
}

impl Cause {
    pub fn because(self, reason: impl Into<String>) -> Failure {
        Failure {
            cause: self,
            reason: reason.into(),
        }
    }
}
