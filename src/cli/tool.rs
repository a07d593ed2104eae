//! `loops tool`: the agent's tools, for scripts.

use std::io::{read_to_string, stdin};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::output::out;
use crate::agent::tools::Tools;
use crate::sandbox;

#[derive(clap::Args)]
pub struct Args {
    /// The tool to call. Without one, the tools of this run are listed
    name: Option<String>,
    /// Its arguments as a JSON object, or - to read them from the standard input
    #[arg(default_value = "{}")]
    json: String,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            Path::new(sandbox::PROGRAM).exists(),
            "`loops tool` works only inside a run: call it from a loop's `run` command"
        );
        let text = super::block_on(self.answer())?;
        out!("{text}")?;
        Ok(ExitCode::SUCCESS)
    }

    async fn answer(self) -> Result<String> {
        let tools = Tools::new()?;
        let Some(name) = self.name else {
            let listed = tools.list().await?.into_iter();
            let lines: Vec<_> = listed
                .map(|tool| format!("{}: {}", tool.name, tool.description))
                .collect();
            return Ok(lines.join("\n"));
        };
        let json = match self.json.as_str() {
            "-" => read_to_string(stdin())?,
            _ => self.json,
        };
        let arguments: Map<String, Value> = serde_json::from_str(&json)
            .context(r#"the arguments must be one JSON object, such as '{"body": "Hello"}'"#)?;
        let outcome = tools.call(&name, arguments.into()).await?;
        ensure!(!outcome.failed, outcome.text);
        Ok(outcome.text)
    }
}
