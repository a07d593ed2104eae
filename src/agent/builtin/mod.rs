//! Loops' own agent. It runs inside the sandbox like any other, as a hidden subcommand.

mod conversation;
mod provider;
mod session;
mod wire;
mod workbench;

use std::io::Write;

use anyhow::Result;

use super::Turn;
use super::launch::{Launch, Said};
use crate::config::AgentKind;
use crate::sandbox::{Command, PROGRAM};

/// The hidden subcommand of `loops` that calls [`work`].
pub const SUBCOMMAND: &str = "builtin-agent";

pub(super) fn launch(turn: &Turn) -> Launch {
    let mut command = Command::new([PROGRAM, SUBCOMMAND]);
    command.stdin = Some(serde_json::json!(turn).to_string());
    Launch {
        kind: AgentKind::Builtin,
        program: None,
        command,
        read: Box::new(|event| serde_json::from_value(event).into_iter().collect()),
    }
}

/// Takes a turn from the standard input, and tells of it on the standard output.
pub async fn work() -> Result<()> {
    let turn: Turn = serde_json::from_reader(std::io::stdin().lock())?;
    say(match session::take_turn(turn).await {
        Ok(answer) => Said::Answer(answer),
        Err(error) => Said::Failed(format!("{error:#}")),
    });
    Ok(())
}

fn say(said: impl Into<Option<Said>>) {
    if let Some(said) = said.into() {
        // If nobody listens, the sandbox is about to end.
        let _ = writeln!(std::io::stdout(), "{}", serde_json::json!(said));
    }
}
