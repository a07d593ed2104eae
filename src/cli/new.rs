//! `loops new`.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::block_on;
use super::editing::{Local, ask, project};
use super::output::{out, remark};
use super::terminal::printable;
use crate::authoring::{DRAFT_BUDGET, Drafted, LoopsFile, Preview, Task, draft};
use crate::clock::Clock;
use crate::gateway::Model;
use crate::run::RunBudget;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// What the loop should do, and when
    #[arg(required = true)]
    text: Vec<String>,
    /// Add it without asking
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let local = Local::read()?;
        let (file, name) = block_on(converse(&local.file, self.text.join(" ")))?;
        let file = project().fill_in(file, &name)?;
        out!("{}", printable(file.snippet(&name)?.text()))?;
        out!(
            "{}",
            Preview::new(local.file.loops(), file.loops(), Clock::default().now())
        )?;

        let path = local.path.display();
        if !self.yes {
            let answer = ask(&format!("Add it to {path}? [y/N]"))?.unwrap_or_default();
            if !["y", "yes"].contains(&answer.to_lowercase().as_str()) {
                remark!("Nothing was changed. `--yes` adds a loop without asking.");
                return Ok(ExitCode::FAILURE);
            }
        }
        local.save(&file)?;
        out!("Added `{name}` to {path}. Try it with `loops run {name}`.")?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Puts the model's questions to the person, if there is one, until it has drafted the loop.
async fn converse(file: &LoopsFile, mut wish: String) -> Result<(LoopsFile, String)> {
    let budget = RunBudget {
        amount: DRAFT_BUDGET,
        name: format!("the drafting budget of {DRAFT_BUDGET}"),
    };
    let model = &Model::usual(&Settings::load()?, budget)?;
    loop {
        remark!("Drafting...");
        let put =
            |system: String, request: String| async move { model.ask(&system, &request).await };
        let question =
            match draft(file, Task::New { wish: &wish }, Clock::default().now(), put).await? {
                Drafted::Words(question) => printable(&question),
                Drafted::Change { file, name, remark } => {
                    remark!(
                        "{}\n",
                        format!(
                            "{}\nThe draft cost {}.",
                            printable(&remark),
                            model.spend().spent
                        )
                        .trim()
                    );
                    return Ok((file, name));
                }
            };
        let answer = if std::io::stdin().is_terminal() {
            ask(&format!("{question}\n>"))?
        } else {
            None
        };
        let Some(answer) = answer.filter(|answer| !answer.is_empty()) else {
            bail!(
                "nothing was changed; describe the loop again, with the answer to this:\n{question}"
            );
        };
        wish += &format!("\n\nYou asked: {question}\nThe answer: {answer}");
    }
}
