//! The tools that the model can call: our own, and the gateway's.

mod files;
mod search;
mod shell;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::files::{EditFile, ReadFile, WriteFile};
use self::search::{Grep, ListFiles};
use self::shell::Shell;
use super::conversation::{Call, CallResult};
use super::say;
use crate::agent::launch::{Said, text};
use crate::agent::tools::{Tool, Tools};
use crate::run::{StepKind, shorten};

/// What one call may add to the conversation.
const RESULT_BYTES: usize = 30_000;

pub struct Workbench {
    gateway: Tools,
    tools: Vec<Tool>,
    finished: bool,
}

impl Workbench {
    pub async fn open() -> Result<Self> {
        let mut tools = vec![
            describe::<ReadFile>("read_file"),
            describe::<ListFiles>("list_files"),
            describe::<Grep>("grep"),
            describe::<EditFile>("edit_file"),
            describe::<WriteFile>("write_file"),
            describe::<Shell>("shell"),
        ];
        let gateway = Tools::new()?;
        tools.extend(gateway.list().await.context("listing its tools")?);
        Ok(Self {
            gateway,
            tools,
            finished: false,
        })
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Whether the model has given its report, after which it need say no more.
    pub fn has_finished(&self) -> bool {
        self.finished
    }

    /// The calls of one reply, in order.
    pub async fn carry_out(&mut self, calls: &[Call]) -> Vec<CallResult> {
        let mut results: Vec<CallResult> = Vec::new();
        for call in calls {
            let follows_failure = results.iter().any(|result| result.failed);
            results.push(self.carry_out_one(call, follows_failure).await);
        }
        results
    }

    /// A mistake of the model's becomes a result that tells it so.
    async fn carry_out_one(&mut self, call: &Call, follows_failure: bool) -> CallResult {
        let input = call.input().map(Value::from);
        let kind = announce(&call.name, input.as_ref().unwrap_or(&Value::Null));
        let result = match input {
            // The model hears nothing after `finish`, and wrote its report without knowing of the failure.
            Ok(_) if call.name == "finish" && follows_failure => Err(anyhow!(
                "not finished, since an earlier call of this reply failed; see to that, then call `finish` again"
            )),
            Ok(input) => self.dispatch(&call.name, input).await,
            Err(error) => Err(error).context("the arguments are not a whole JSON object"),
        };
        let failed = result.is_err();
        let text = result.unwrap_or_else(|error| format!("{error:#}"));
        say(Said::result(kind, &text, failed));
        self.finished |= call.name == "finish" && !failed;
        let text = if text.trim().is_empty() {
            "[no output]"
        } else {
            &text
        };
        CallResult {
            id: call.id.clone(),
            // A tool that bounds itself ends with advice, which needs room too.
            text: shorten(text, RESULT_BYTES + 1000),
            failed,
        }
    }

    async fn dispatch(&self, name: &str, input: Value) -> Result<String> {
        match name {
            "read_file" => arguments::<ReadFile>(input)?.run(),
            "list_files" => arguments::<ListFiles>(input)?.run(),
            "grep" => arguments::<Grep>(input)?.run(),
            "edit_file" => arguments::<EditFile>(input)?.run(),
            "write_file" => arguments::<WriteFile>(input)?.run(),
            "shell" => arguments::<Shell>(input)?.run().await,
            _ => {
                let outcome = self.gateway.call(name, input).await?;
                ensure!(!outcome.failed, outcome.text);
                Ok(outcome.text)
            }
        }
    }
}

fn announce(name: &str, input: &Value) -> StepKind {
    let (kind, subject) = match name {
        "read_file" => (StepKind::Read, "path"),
        "grep" => (StepKind::Read, "pattern"),
        "list_files" => (StepKind::Read, "glob"),
        "edit_file" | "write_file" => (StepKind::Edit, "path"),
        "shell" => (StepKind::Command, "command"),
        _ => (StepKind::Tool, ""),
    };
    say(match (kind, subject) {
        (StepKind::Tool, _) => Some(Said::tool(name, input)),
        (_, "path") => Some(Said::file(kind, text(&input[subject]))),
        _ => Said::text(kind, input[subject].as_str().unwrap_or(name)),
    });
    kind
}

fn arguments<T: DeserializeOwned>(input: Value) -> Result<T> {
    serde_json::from_value(input).context("wrong arguments")
}

/// The model reads the documentation of `T` and of its fields.
fn describe<T: JsonSchema>(name: &str) -> Tool {
    let settings = SchemaSettings::default().with(|it| it.meta_schema = None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    Tool {
        name: name.into(),
        description: text(&schema.remove("description").unwrap_or_default()).into(),
        schema: schema.into(),
    }
}

/// The lines that fit in one result, and whether more were left out.
fn fitting(lines: impl Iterator<Item = String>) -> (Vec<String>, bool) {
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for line in lines {
        bytes += line.len() + 1;
        if bytes > RESULT_BYTES {
            return (kept, true);
        }
        kept.push(line);
    }
    (kept, false)
}

fn clip(line: &str, bytes: usize) -> String {
    let end = line.floor_char_boundary(bytes);
    let more = if end < line.len() { " [line cut]" } else { "" };
    format!("{}{more}", &line[..end])
}
