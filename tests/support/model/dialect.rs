//! Turns an act into calls of the tools that the asking agent has.

use itertools::Itertools;
use loops::settings::Protocol;
use serde_json::{Value, json};

use super::{Act, Request};

pub enum Part {
    Text(String),
    Thought(String),
    Call {
        name: String,
        arguments: String,
    },
    /// Codex's calls within a namespace.
    Namespaced {
        name: String,
        arguments: String,
    },
    /// Codex's tools that take free text.
    Custom {
        name: &'static str,
        input: String,
    },
}

impl Part {
    pub fn is_call(&self) -> bool {
        !matches!(self, Self::Text(_) | Self::Thought(_))
    }
}

pub fn parts(act: Act, request: &Request) -> Vec<Part> {
    let offers = |name: &str| {
        let mut tools = request.body["tools"].as_array().into_iter().flatten();
        tools.any(|tool| tool["name"] == name || tool["function"]["name"] == name)
    };
    match act {
        Act::Say(text) | Act::RunOut(text) => vec![Part::Text(text)],
        Act::Think(text) => vec![Part::Thought(text)],
        Act::Cut => vec![Part::Text("This reply will not be".into())],
        Act::Raw { name, arguments } => vec![Part::Call { name, arguments }],
        Act::Together(acts) => acts
            .into_iter()
            .flat_map(|act| parts(act, request))
            .collect(),
        act if offers("Bash") => claude_code(act),
        act if offers("exec_command") => vec![codex(act)],
        act if request.protocol == Protocol::Responses && !offers("edit_file") => {
            vec![in_javascript(codex(act))]
        }
        act => vec![builtin(act)],
    }
}

fn call(name: &str, arguments: Value) -> Part {
    let (name, arguments) = (name.into(), arguments.to_string());
    Part::Call { name, arguments }
}

fn builtin(act: Act) -> Part {
    match act {
        Act::Shell(command) => call("shell", json!({"command": command})),
        Act::Write { path, content } => {
            call("write_file", json!({"path": path, "content": content}))
        }
        Act::Edit { path, old, new } => {
            call("edit_file", json!({"path": path, "old": old, "new": new}))
        }
        Act::Tool { name, arguments } => call(&name, arguments),
        other => panic!("{other:?} is no part of a reply"),
    }
}

fn claude_code(act: Act) -> Vec<Part> {
    match act {
        Act::Shell(command) => vec![call("Bash", json!({"command": command}))],
        Act::Write { path, content } => {
            let path = format!("/workspace/{path}");
            vec![call(
                "Write",
                json!({"file_path": path, "content": content}),
            )]
        }
        // It edits only what it has read.
        Act::Edit { path, old, new } => {
            let path = format!("/workspace/{path}");
            let edit = json!({"file_path": path, "old_string": old, "new_string": new});
            vec![call("Read", json!({"file_path": path})), call("Edit", edit)]
        }
        Act::Tool { name, arguments } => vec![call(&format!("mcp__loops__{name}"), arguments)],
        other => panic!("{other:?} is no part of a reply"),
    }
}

fn codex(act: Act) -> Part {
    let marked = |mark, text: &str| text.lines().map(|line| format!("{mark}{line}\n")).join("");
    let patch = |body: String| Part::Custom {
        name: "apply_patch",
        input: format!("*** Begin Patch\n{body}*** End Patch\n"),
    };
    match act {
        Act::Shell(command) => call(
            "exec_command",
            json!({"cmd": command, "yield_time_ms": 30_000}),
        ),
        Act::Write { path, content } => {
            patch(format!("*** Add File: {path}\n{}", marked('+', &content)))
        }
        Act::Edit { path, old, new } => {
            let (old, new) = (marked('-', &old), marked('+', &new));
            patch(format!("*** Update File: {path}\n@@\n{old}{new}"))
        }
        Act::Tool { name, arguments } => Part::Namespaced {
            name,
            arguments: arguments.to_string(),
        },
        other => panic!("{other:?} is no part of a reply"),
    }
}

/// With its newest models, Codex offers one tool, from whose JavaScript the others are called.
fn in_javascript(part: Part) -> Part {
    let call = match part {
        Part::Call { name, arguments } => format!("{name}({arguments})"),
        Part::Namespaced { name, arguments } => format!("mcp__loops__{name}({arguments})"),
        Part::Custom { name, input } => format!("{name}({})", json!(input)),
        Part::Text(_) | Part::Thought(_) => return part,
    };
    Part::Custom {
        name: "exec",
        input: format!("// @exec: {{\"yield_time_ms\": 120000}}\ntext(await tools.{call});"),
    }
}
