//! Runs an agent that tells of its work in lines of JSON, and judges how it ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;

use super::Emit;
use crate::config::AgentKind;
use crate::run::{Cause, Failure, Step, StepKind, shorten};
use crate::sandbox::{self, Bind, Command, Ending, Event, Running, Spec, Stream, Tail};

/// After its result, an agent has this long to save its conversation and exit.
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

pub struct Launch {
    pub kind: AgentKind,
    /// The agent's program, if it is not Loops itself.
    pub program: Option<Bind>,
    pub command: Command,
    pub read: Reader,
}

/// Tells what one line of the agent's output means.
pub type Reader = Box<dyn FnMut(Value) -> Vec<Said> + Send>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Said {
    Step(Step),
    Answer(String),
    Failed(String),
}

impl Said {
    /// Nothing, if `text` is blank.
    pub fn text(kind: StepKind, text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Self::Step(Step::of(kind, text)))
    }

    pub fn tool(name: &str, arguments: &Value) -> Self {
        Self::Step(Step::new(StepKind::Tool, name, &format!("{arguments:#}")))
    }

    /// The contents of files are left out: they are in the repository and the diff.
    pub fn result(of: StepKind, text: &str, failed: bool) -> Option<Self> {
        match of {
            _ if failed => Self::text(StepKind::Error, text),
            StepKind::Command | StepKind::Tool => Self::text(StepKind::Output, text),
            _ => None,
        }
    }

    pub fn file(kind: StepKind, path: &str) -> Self {
        let inside = path.strip_prefix(sandbox::WORKSPACE);
        let relative = inside.and_then(|rest| rest.strip_prefix('/'));
        Self::Step(Step::of(kind, relative.unwrap_or(path)))
    }
}

impl Launch {
    pub async fn follow(mut self, spec: &Spec, emit: Emit<'_>) -> Result<String, Failure> {
        let kind = self.kind;
        let failed = |how: String| Cause::Work.because(format!("the agent ({kind}) {how}"));
        let mut spec = spec.clone();
        spec.binds.extend(self.program);
        let mut running = sandbox::start(&spec, self.command).await?;

        let mut complaints = Tail::default();
        loop {
            let line = match running.next().await? {
                Event::Line(Stream::Stdout, line) => line,
                Event::Line(Stream::Stderr, line) => {
                    complaints.push(&line);
                    continue;
                }
                Event::Ended(ending @ Ending::Exited(_)) => {
                    let complaints = shorten(&complaints.text(), 2000);
                    let how = format!("{ending} without a result\n{complaints}");
                    return Err(failed(how.trim_end().into()));
                }
                Event::Ended(ending) => return Err(failed(ending.to_string())),
            };
            let Ok(event) = serde_json::from_str(&line) else {
                complaints.push(&line);
                continue;
            };
            for said in (self.read)(event) {
                match said {
                    Said::Step(step) => emit(Step::new(step.kind, &step.title, &step.detail)),
                    Said::Failed(why) => {
                        return Err(failed(format!("failed: {}", shorten(&why, 2000))));
                    }
                    Said::Answer(text) => {
                        return match timeout(TIME_TO_EXIT, ending(&mut running)).await {
                            Ok(Some(stop @ Ending::Stopped(_))) => Err(failed(stop.to_string())),
                            _ => Ok(text),
                        };
                    }
                }
            }
        }
    }
}

async fn ending(running: &mut Running) -> Option<Ending> {
    loop {
        if let Event::Ended(ending) = running.next().await.ok()? {
            return Some(ending);
        }
    }
}

/// A JSON string's text, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array's items, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of content that is a string or a list of blocks, as in MCP and the model protocols.
pub fn content_text(content: &Value) -> String {
    let blocks = items(content).iter().filter_map(|block| {
        let places = [&block["text"], &block["resource"]["text"], &block["uri"]];
        let is_binary = matches!(text(&block["type"]), "image" | "audio" | "resource");
        places
            .into_iter()
            .find_map(Value::as_str)
            .or(is_binary.then_some("[binary data, left out]"))
    });
    let texts: Vec<_> = blocks.chain(content.as_str()).collect();
    texts.join("\n")
}
