//! Codex, through `codex exec` and its stream of JSON events.

use std::path::Path;

use serde_json::Value;

use super::launch::{Launch, Said, content_text, items, text};
use super::program::Program;
use super::{DUMMY_KEY, Model, Turn, tools};
use crate::config::AgentKind;
use crate::run::StepKind;
use crate::sandbox::{Bind, Command, GATEWAY_URL, HOME, WORKSPACE};

pub const PROGRAM: Program = Program {
    name: "codex",
    package: "@openai/codex",
    native: "vendor/{arch}-unknown-linux-musl/bin/codex",
};

const INSIDE: &str = "/run/loops/agent";

pub fn launch(program: &Path, turn: &Turn, model: &Model) -> Launch {
    let inside = format!("{INSIDE}/bin/codex");
    // It runs helper programs from its package, where it has one.
    let package = program.ancestors().nth(2);
    let program = match package.filter(|it| it.join("codex-package.json").is_file()) {
        Some(package) => Bind::read_only(package, INSIDE),
        None => Bind::read_only(program, &inside),
    };
    let mut command = Command::new([
        &inside,
        "exec",
        "--json",
        "--skip-git-repo-check",
        "--ignore-rules",
        // Its own sandbox cannot start within ours.
        "--dangerously-bypass-approvals-and-sandbox",
    ]);
    if turn.continues {
        command.words.extend(["resume".into(), "--last".into()]);
    }
    command.words.push("-".into());
    command.stdin = Some(turn.prompt.clone());
    command.env = [("LOOPS_KEY".into(), DUMMY_KEY.into())].into();
    command.files = [(format!("{HOME}/.codex/config.toml"), config(turn, model))].into();

    let mut last_message = String::new();
    Launch {
        kind: AgentKind::Codex,
        program: Some(program),
        command,
        read: Box::new(move |event| read(&event, &mut last_message)),
    }
}

fn config(turn: &Turn, model: &Model) -> String {
    let (model, instructions) = (model.name.as_str(), turn.instructions.as_str());
    let (provider, tools) = (format!("{GATEWAY_URL}/v1"), tools::url());
    let mut config = toml::toml! {
        model = model
        model_provider = "loops"
        developer_instructions = instructions
        check_for_update_on_startup = false
        web_search = "disabled"
        // A login shell would replace the sandbox's PATH.
        allow_login_shell = false

        [analytics]
        enabled = false

        [features]
        plugins = false
        apps = false

        // The gateway does the patient retrying.
        [model_providers.loops]
        name = "loops"
        base_url = provider
        env_key = "LOOPS_KEY"
        wire_api = "responses"
        request_max_retries = 1
        stream_max_retries = 3

        // A call that waits for a person's approval takes long.
        [mcp_servers.loops]
        url = tools
        required = true
        tool_timeout_sec = 86400
        default_tools_approval_mode = "approve"
    };
    // Otherwise the repository's own `.codex` folder could be obeyed.
    let untrusted = toml::toml! { trust_level = "untrusted" };
    let projects = toml::Table::from_iter([(WORKSPACE.into(), untrusted.into())]);
    config.insert("projects".into(), projects.into());
    if let Some(effort) = turn.effort {
        config.insert("model_reasoning_effort".into(), effort.to_string().into());
    }
    config.to_string()
}

fn read(event: &Value, last_message: &mut String) -> Vec<Said> {
    let item = &event["item"];
    let failed = item["status"] == "failed";
    let said = match (text(&event["type"]), text(&item["type"])) {
        ("turn.completed", _) => Some(Said::Answer(std::mem::take(last_message))),
        ("turn.failed", _) => Some(Said::Failed(text(&event["error"]["message"]).into())),
        ("item.started", "command_execution") => {
            Said::text(StepKind::Command, &script(text(&item["command"])))
        }
        ("item.started", "mcp_tool_call") => {
            Some(Said::tool(text(&item["tool"]), &item["arguments"]))
        }
        ("item.completed", "command_execution") => {
            Said::result(StepKind::Command, text(&item["aggregated_output"]), failed)
        }
        ("item.completed", "mcp_tool_call") => {
            let result = content_text(&item["result"]["content"]) + text(&item["error"]["message"]);
            Said::result(StepKind::Tool, &result, failed)
        }
        ("item.completed", "file_change") => {
            let edit = |change: &Value| Said::file(StepKind::Edit, text(&change["path"]));
            return items(&item["changes"]).iter().map(edit).collect();
        }
        ("item.completed", "agent_message") => {
            text(&item["text"]).clone_into(last_message);
            Said::text(StepKind::Message, last_message)
        }
        // These are warnings. Only `turn.failed` ends the turn.
        ("item.completed", "error") => Said::text(StepKind::Note, text(&item["message"])),
        ("error", _) => Said::text(StepKind::Error, text(&event["message"])),
        _ => None,
    };
    said.into_iter().collect()
}

/// What the model wrote, without the `bash -c` that Codex shows around it.
fn script(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, option, script]) if option == "-c" || option == "-lc" => script.clone(),
        _ => command.to_owned(),
    }
}
