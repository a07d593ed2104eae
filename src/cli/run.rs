//! `loops run`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::output::{out, remark};
use super::serve::stop_on_signal;
use super::terminal::{Terminal, printable};
use crate::run::{Money, Output, RunState};
use crate::service::local::{self, Finished, Options};
use crate::settings::Settings;

/// For the run's files to be removed. What is left after that goes at the next tidying.
const CLEAN_UP_WAIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The loop; may be left out when .loops.yml has only one
    name: Option<String>,
    /// Run on this issue (needs GITHUB_TOKEN)
    #[arg(long, value_name = "N", value_parser = number, conflicts_with = "pr")]
    issue: Option<u64>,
    /// Run on this pull request (needs GITHUB_TOKEN)
    #[arg(long, value_name = "N", value_parser = number)]
    pr: Option<u64>,
    /// Send the result to GitHub with GITHUB_TOKEN, instead of making a local branch
    #[arg(long)]
    publish: bool,
    /// Print one JSON value and nothing else
    #[arg(long)]
    json: bool,
}

fn number(text: &str) -> Result<u64, &'static str> {
    let number = text.trim_start_matches('#').parse().ok();
    number
        .filter(|number| *number > 0)
        .ok_or("give its number, such as 12")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        // With no server, this is the log that holds the cause of an internal error.
        super::output::log("off,loops=error");
        let (runtime, as_json) = (super::runtime()?, self.json);
        let code = match runtime.block_on(self.attend()) {
            Ok(finished) => print(&finished, as_json),
            Err(error) => {
                let reason = format!("{error:#}");
                remark!("error: {}", printable(&reason));
                if as_json {
                    out!("{:#}", not_run(&reason))?;
                }
                Ok(ExitCode::FAILURE)
            }
        };
        runtime.shutdown_timeout(CLEAN_UP_WAIT);
        code
    }

    async fn attend(self) -> Result<Finished> {
        let settings = Settings::load()?;
        let mut tokens = ["GITHUB_TOKEN", "GH_TOKEN"]
            .into_iter()
            .flat_map(std::env::var);
        let options = Options {
            folder: std::env::current_dir()?,
            name: self.name,
            subject: self.issue.or(self.pr),
            publish: self.publish,
            token: tokens
                .find(|token| !token.trim().is_empty())
                .map(|token| token.trim().into()),
        };
        let stop = stop_on_signal()?;
        local::run(
            options,
            settings,
            Arc::new(Terminal::new(stop.clone())),
            stop,
        )
        .await
    }
}

fn print(finished: &Finished, as_json: bool) -> Result<ExitCode> {
    let run = &finished.run;
    let text = match as_json {
        true => format!("{:#}", to_json(finished)),
        false => printable(
            &paragraphs(finished)
                .iter()
                .map(|text| text.trim_end())
                .filter(|text| !text.is_empty())
                .join("\n\n"),
        ),
    };
    let written = out!("{text}");
    let is_good = run.state.is_good();
    if let Some(reason) = run.reason.as_ref().filter(|_| !is_good) {
        remark!("error: {}", printable(reason));
    }
    written?;
    Ok(if is_good {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn notes(finished: &Finished) -> Vec<String> {
    let hosts = &finished.proposal.refused_hosts;
    let refused = (!hosts.is_empty())
        .then(|| format!("The loop's `network` kept it from {}.", hosts.join(", ")));
    finished
        .proposal
        .notes
        .iter()
        .chain(&finished.published.notes)
        .cloned()
        .chain(refused)
        .collect()
}

fn to_json(finished: &Finished) -> Value {
    let Finished {
        run,
        proposal,
        pull_requests,
        outputs,
        published,
        patch,
    } = finished;
    json!({
        "state": run.state,
        "reason": run.reason,
        "report": proposal.report,
        "cost_usd": run.cost,
        "pull_requests": pull_requests,
        "outputs": outputs,
        "published": published.written,
        "checks": proposal.checks,
        "notes": notes(finished),
        "patch": patch.as_ref().map(|path| path.to_string_lossy()),
    })
}

/// With the same fields as [`to_json`].
fn not_run(reason: &str) -> Value {
    json!({
        "state": RunState::Failed,
        "reason": reason,
        "report": "",
        "cost_usd": Money::ZERO,
        "pull_requests": [],
        "outputs": [],
        "published": [],
        "checks": [],
        "notes": [],
        "patch": null,
    })
}

fn paragraphs(finished: &Finished) -> Vec<String> {
    let Finished {
        run,
        proposal,
        pull_requests,
        outputs,
        published,
        patch,
    } = finished;
    let mut paragraphs = vec![proposal.report.clone()];
    paragraphs.extend(outputs.iter().map(output_in_words));

    let mut lines = Vec::new();
    for check in proposal
        .checks
        .iter()
        .unique_by(|check| (&check.name, check.passed))
    {
        lines.push(format!(
            "{}: {}",
            if check.passed { "passed" } else { "failed" },
            check.name.trim_end()
        ));
    }
    lines.extend(notes(finished).iter().map(|note| format!("note: {note}")));
    for local in pull_requests
        .iter()
        .filter(|pull_request| pull_request.url.is_none())
    {
        lines.push(format!(
            "branch: {} ({:.12} {})",
            local.branch, local.commit, local.title
        ));
    }
    for written in &published.written {
        lines.push(format!(
            "{}: {}",
            written.action,
            written.url.as_ref().unwrap_or(&written.title)
        ));
    }
    lines.extend(
        patch
            .iter()
            .map(|path| format!("patch: {}", path.display())),
    );
    let cost = if run.cost == Money::ZERO {
        String::new()
    } else {
        format!(", {}", run.cost)
    };
    lines.push(format!("{}: {}{cost}", run.definition.name, run.state));
    paragraphs.push(lines.join("\n"));
    paragraphs
}

/// Its kind and its short fields on one line, then its text.
fn output_in_words(output: &Output) -> String {
    let Value::Object(mut fields) = json!(output) else {
        return String::new();
    };
    let mut text = |name| {
        fields
            .shift_remove(name)
            .and_then(|value| value.as_str().map(str::to_owned))
            .unwrap_or_default()
    };
    let (kind, body) = (text("kind"), text("body"));
    let given = fields
        .iter()
        .filter(|(_, value)| !value.is_null() && **value != json!([]));
    let details: String = given
        .filter(|(name, _)| *name != "comments")
        .map(|(name, value)| format!(", {name} {value}"))
        .collect();
    let mut words = format!("--- {kind}{details}\n{body}");
    if let Output::Review(review) = output {
        words.extend(
            review
                .comments
                .iter()
                .map(|comment| format!("\n{}:{}: {}", comment.path, comment.line, comment.body)),
        );
    }
    words
}
