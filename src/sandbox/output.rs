//! What comes out of a sandbox.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Without its line end. A line of many megabytes comes in parts.
    Line(Stream, String),
    Ended(Ending),
}

/// Displayed, it completes a sentence that starts with the command: "exited with code 2".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// As in a shell, death by a signal is 128 plus its number.
    Exited(i32),
    Stopped(Limit),
    /// The command never ran, for this reason: a service did not get ready, say.
    NotStarted(String),
}

impl Ending {
    pub fn success(&self) -> bool {
        *self == Self::Exited(0)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Stopped(limit) => write!(f, "was stopped at the sandbox's {limit}"),
            Self::NotStarted(reason) => write!(f, "did not start: {reason}"),
        }
    }
}

/// A limit that was reached, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Memory(u64),
    Processes(u64),
    Disk(u64),
    Output(u64),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, bytes) = match *self {
            Self::Processes(count) => return write!(f, "limit of {count} processes"),
            Self::Memory(bytes) => ("memory", bytes),
            Self::Disk(bytes) => ("disk", bytes),
            Self::Output(bytes) => ("output", bytes),
        };
        write!(f, "{name} limit of {}", bytesize::ByteSize(bytes))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    pub ending: Ending,
    /// The end of the standard output.
    pub stdout: String,
    /// The end of both streams, in the order of arrival.
    pub output: String,
}

/// The last lines of a stream, in bounded memory.
#[derive(Debug, Default)]
pub struct Tail(String);

impl Tail {
    const BYTES: usize = 64 << 10;

    pub fn push(&mut self, line: &str) {
        self.0.push_str(line);
        self.0.push('\n');
        if self.0.len() > 2 * Self::BYTES {
            self.0 = self.text();
        }
    }

    /// Up to 64 KiB. It starts at a line's start where it can, so that no secret is cut in two.
    pub fn text(&self) -> String {
        let start = self.0.len().saturating_sub(Self::BYTES);
        let end = &self.0[self.0.ceil_char_boundary(start)..];
        match end.split_once('\n') {
            Some((_, whole)) if start > 0 && !whole.is_empty() => whole.to_owned(),
            _ => end.to_owned(),
        }
    }
}
