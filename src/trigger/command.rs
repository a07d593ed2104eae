//! Slash commands.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    /// `name` is the first word unless that is an issue; `words` is the rest.
    Run {
        name: Option<String>,
        issues: Vec<u64>,
        words: Option<String>,
    },
    List,
    Status {
        name: String,
    },
    Help,
    Pause {
        name: String,
    },
    Resume {
        name: String,
    },
    Accept {
        name: String,
    },
    Cancel {
        run: Option<i64>,
    },
    Approve {
        id: i64,
    },
    Deny {
        id: i64,
        why: Option<String>,
    },
    Permissions {
        run: i64,
        mode: String,
    },
    New {
        text: String,
    },
    Edit {
        name: String,
        text: String,
    },
    Remember {
        name: String,
        text: String,
    },
    Delete {
        name: String,
    },
    Fix {
        run: i64,
    },
    Revise {
        text: String,
    },
    /// Addressed to us, but not understood. `problem` says how to write it.
    Mistyped {
        problem: String,
    },
}

/// The commands in a comment, outside quotes and code.
pub fn commands_in(_comment: &str) -> Vec<Command> {
    todo!()
}
