//! Claude Code, through `claude -p` and its stream of JSON events.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::launch::{Launch, Said, content_text, items, text};
use super::program::Program;
use super::{DUMMY_KEY, Model, Turn, tools};
use crate::config::AgentKind;
use crate::run::StepKind;
use crate::sandbox::{Bind, Command, GATEWAY_URL, HOME};

pub const PROGRAM: Program = Program {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    native: "claude",
};

const INSIDE: &str = "/run/loops/agent/claude";

const ENVIRONMENT: [(&str, &str); 9] = [
    ("ANTHROPIC_BASE_URL", GATEWAY_URL),
    ("ANTHROPIC_API_KEY", DUMMY_KEY),
    ("DISABLE_AUTOUPDATER", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    // Nothing would wake the agent for a task that ends after its answer.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    // The gateway does the patient retrying.
    ("CLAUDE_CODE_MAX_RETRIES", "3"),
    // A call that waits for a person's approval takes long.
    ("MCP_TOOL_TIMEOUT", "86400000"),
    ("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "0"),
    ("BASH_MAX_TIMEOUT_MS", "3600000"),
];

pub fn launch(program: &Path, turn: &Turn, model: &Model) -> Launch {
    let instructions = format!("{HOME}/.loops/instructions.md");
    let servers = json!({"mcpServers": {"loops": {"type": "http", "url": tools::url()}}});
    let mut command = Command::new([
        INSIDE,
        "--print",
        "--verbose",
        "--output-format=stream-json",
        // Its own prompts would be answered from inside the sandbox, so they protect nothing.
        "--dangerously-skip-permissions",
        // Without these two, the repository's hooks and MCP servers would run.
        "--setting-sources=",
        "--strict-mcp-config",
        "--disable-slash-commands",
        "--tools=Bash,Read,Edit,Write,Glob,Grep",
        &format!("--mcp-config={servers}"),
        &format!("--model={}", model.name),
        &format!("--append-system-prompt-file={instructions}"),
    ]);
    let effort = turn.effort.map(|effort| format!("--effort={effort}"));
    command.words.extend(effort);
    command
        .words
        .extend(turn.continues.then(|| "--continue".into()));
    command.env = ENVIRONMENT
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    command.files = [(instructions, turn.instructions.clone())].into();
    command.stdin = Some(turn.prompt.clone());

    let mut calls = HashMap::new();
    Launch {
        kind: AgentKind::ClaudeCode,
        program: Some(Bind::read_only(program, INSIDE)),
        command,
        read: Box::new(move |event| read(&event, &mut calls)),
    }
}

/// `calls` holds the kind of each tool call that has no result yet.
fn read(event: &Value, calls: &mut HashMap<String, StepKind>) -> Vec<Said> {
    let blocks = items(&event["message"]["content"]).iter();
    match text(&event["type"]) {
        "assistant" => blocks.filter_map(|block| action(block, calls)).collect(),
        "user" => blocks
            .filter_map(|block| {
                let kind = calls.remove(text(&block["tool_use_id"]))?;
                Said::result(
                    kind,
                    &content_text(&block["content"]),
                    block["is_error"] == true,
                )
            })
            .collect(),
        "system" if event["subtype"] == "init" => items(&event["mcp_servers"])
            .iter()
            .filter(|server| server["status"] != "connected")
            .map(|_| Said::Failed("it could not reach its tools".into()))
            .collect(),
        // `subtype` says "success" even after an error of the provider's.
        "result" if event["is_error"] == false => vec![Said::Answer(text(&event["result"]).into())],
        "result" => {
            let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
            let why = causes.into_iter().find_map(Value::as_str);
            vec![Said::Failed(why.unwrap_or_default().into())]
        }
        _ => Vec::new(),
    }
}

fn action(block: &Value, calls: &mut HashMap<String, StepKind>) -> Option<Said> {
    if block["type"] != "tool_use" {
        return Said::text(StepKind::Message, text(&block["text"]));
    }
    let input = &block["input"];
    let said = match text(&block["name"]) {
        "Bash" => Said::text(StepKind::Command, text(&input["command"]))?,
        "Read" => Said::file(StepKind::Read, text(&input["file_path"])),
        "Glob" | "Grep" => Said::text(StepKind::Read, text(&input["pattern"]))?,
        "Edit" | "Write" => Said::file(StepKind::Edit, text(&input["file_path"])),
        name => Said::tool(name.trim_start_matches("mcp__loops__"), input),
    };
    if let Said::Step(step) = &said {
        calls.insert(text(&block["id"]).into(), step.kind);
    }
    Some(said)
}
