//! What the model does, in words that fit every agent.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Request;

#[derive(Clone, Debug)]
pub enum Act {
    /// Text and no call, which ends an agent's turn.
    Say(String),
    /// Reasoning, which a provider wants back with the results of the same reply's calls.
    Think(String),
    Shell(String),
    /// Paths are relative to the work tree.
    Write {
        path: String,
        content: String,
    },
    /// `old` must be whole lines.
    Edit {
        path: String,
        old: String,
        new: String,
    },
    /// One of the gateway's tools.
    Tool {
        name: String,
        arguments: Value,
    },
    /// A tool by the agent's own name for it, with arguments that need not be JSON.
    Raw {
        name: String,
        arguments: String,
    },
    /// Several of the above in one reply.
    Together(Vec<Act>),
    /// Text that stops at the limit on output.
    RunOut(String),
    /// An error, which asks for no delay before a retry.
    Error {
        status: u16,
        message: String,
    },
    /// A reply whose connection breaks part of the way.
    Cut,
    /// A stream that holds nothing but the word that the provider is overloaded.
    Overloaded,
    /// No answer, ever.
    Hang,
    /// Holds the request until the gate opens, and then answers it with the next act.
    Wait(Gate),
    /// Answers every later request.
    Forever(Box<Act>),
}

impl Act {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(command.into())
    }

    pub fn write(path: &str, content: &str) -> Self {
        let (path, content) = (path.into(), content.into());
        Self::Write { path, content }
    }

    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        let (path, old, new) = (path.into(), old.into(), new.into());
        Self::Edit { path, old, new }
    }

    pub fn tool(name: &str, arguments: Value) -> Self {
        let name = name.into();
        Self::Tool { name, arguments }
    }

    pub fn raw(name: &str, arguments: impl ToString) -> Self {
        let (name, arguments) = (name.into(), arguments.to_string());
        Self::Raw { name, arguments }
    }

    pub fn propose_pull_request(key: &str, title: &str, body: &str) -> Self {
        let arguments = json!({"key": key, "title": title, "body": body});
        Self::tool("propose_pull_request", arguments)
    }

    pub fn finish(outcome: &str, report: &str) -> Self {
        Self::tool("finish", json!({"outcome": outcome, "report": report}))
    }

    pub fn status(status: u16) -> Self {
        Self::error(status, &format!("scripted error {status}"))
    }

    pub fn error(status: u16, message: &str) -> Self {
        let message = message.into();
        Self::Error { status, message }
    }

    pub fn wait(gate: &Gate) -> Self {
        Self::Wait(gate.clone())
    }

    pub fn forever(self) -> Self {
        Self::Forever(Box::new(self))
    }
}

/// Lets a test act while a run is at a known point.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: CancellationToken,
    opened: CancellationToken,
}

impl Gate {
    /// Waits until a request is held here.
    pub async fn reached(&self) {
        self.reached.cancelled().await;
    }

    pub fn open(&self) {
        self.opened.cancel();
    }

    pub(super) async fn pass(&self) {
        self.reached.cancel();
        self.opened.cancelled().await;
    }
}

/// Queues of acts, each for the requests that mention its text. The longest text wins.
#[derive(Default)]
pub struct Script(Vec<(String, VecDeque<Act>)>);

impl Script {
    pub fn add(&mut self, text: &str, acts: impl IntoIterator<Item = Act>) {
        match self.0.iter_mut().find(|(known, _)| known == text) {
            Some((_, queue)) => queue.extend(acts),
            None => self.0.push((text.into(), acts.into_iter().collect())),
        }
    }

    pub fn next(&mut self, request: &Request) -> Act {
        let queues = self.0.iter_mut();
        let fitting = queues.filter(|(text, queue)| !queue.is_empty() && request.mentions(text));
        let Some((_, queue)) = fitting.max_by_key(|(text, _)| text.len()) else {
            return Act::say("Done.");
        };
        match &queue[0] {
            Act::Forever(act) => (**act).clone(),
            _ => queue.pop_front().unwrap(),
        }
    }
}
