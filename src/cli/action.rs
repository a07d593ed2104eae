//! `loops action`: reads a runner's environment, and writes its step summary and outputs.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::block_on;
use super::output::out;
use super::serve::stop_on_signal;
use crate::clock::Clock;
use crate::config::Money;
use crate::service::RunNow;
use crate::service::action::{self, Options, Summary};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {}

/// Without empty variables, which is how a runner passes inputs and secrets that are not set.
struct Environment(BTreeMap<String, String>);

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let environment = Environment(
            variables
                .filter(|(_, value)| !value.trim().is_empty())
                .collect(),
        );
        let options = environment.options()?;
        let folder = tempfile::tempdir_in(environment.required("RUNNER_TEMP")?)?;
        let settings = environment.settings(folder.path())?;
        tracing_subscriber::fmt()
            .with_env_filter("warn,octocrab=off")
            .with_writer(std::io::stdout)
            .with_ansi(false)
            .log_internal_errors(false)
            .init();

        // Until this word is printed again, the runner takes no line of the log for a command.
        let resume = format!("{:032x}", rand::random::<u128>());
        out!("::stop-commands::{resume}")?;
        let log = |line: &str| _ = out!("{line}");
        let summary = block_on(async {
            action::run(options, settings, Clock::default(), log, stop_on_signal()?).await
        });
        _ = out!("::{resume}::");

        let summary = summary.unwrap_or_else(|error| Summary {
            errors: vec![format!("{error:#}")],
            ..Summary::default()
        });
        environment.report(&summary)?;
        Ok(if summary.has_failed() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

impl Environment {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim())
    }

    fn required(&self, name: &str) -> Result<&str> {
        self.get(name).with_context(|| format!("{name} is not set: this command is for action.yml to call, and `loops init --action` writes a workflow that uses it"))
    }

    fn options(&self) -> Result<Options> {
        let event = self.required("GITHUB_EVENT_PATH")?;
        let payload =
            fs::read(event).with_context(|| format!("cannot read the event in {event}"))?;
        let repository = self.required("GITHUB_REPOSITORY")?;
        let issue = self
            .get("INPUT_ISSUE")
            .map(|issue| issue.trim_start_matches('#').parse());
        let issue = issue
            .transpose()
            .ok()
            .context("the input `issue` must be the number of an issue or a pull request")?;
        let now = RunNow {
            issues: issue.into_iter().collect(),
            words: self.get("INPUT_WORDS").map(str::to_owned),
            ..RunNow::default()
        };
        let name = self.get("INPUT_LOOP");
        ensure!(
            name.is_some() || (issue.is_none() && now.words.is_none()),
            "the inputs `issue` and `words` need the input `loop`"
        );
        let workflow = self.get("GITHUB_WORKFLOW_REF").and_then(|address| {
            Some(
                address
                    .strip_prefix(repository)?
                    .trim_start_matches('/')
                    .split_once('@')?
                    .0
                    .to_owned(),
            )
        });
        let key = [
            "GITHUB_RUN_ID",
            "GITHUB_RUN_ATTEMPT",
            "GITHUB_JOB",
            "GITHUB_ACTION",
        ]
        .map(|part| self.get(part).unwrap_or_default());
        Ok(Options {
            repository: repository.to_owned(),
            token: self.required("GITHUB_TOKEN")?.into(),
            app_slug: self.get("INPUT_APP_SLUG").map(str::to_owned),
            key: format!("job-{}", key.join("-")),
            actor: self
                .get("GITHUB_TRIGGERING_ACTOR")
                .map_or_else(|| self.required("GITHUB_ACTOR"), Ok)?
                .to_owned(),
            event: self.required("GITHUB_EVENT_NAME")?.to_owned(),
            payload: serde_json::from_slice(&payload)
                .with_context(|| format!("{event} holds no event"))?,
            workflow,
            run_now: name.map(|name| (name.to_owned(), now)),
        })
    }

    fn settings(&self, folder: &Path) -> Result<Settings> {
        let mut variables = self.0.clone();
        variables.insert(
            "LOOPS_DATA_DIR".into(),
            folder.join("data").to_string_lossy().into_owned(),
        );
        variables.insert(
            "LOOPS_GITHUB_URL".into(),
            self.required("GITHUB_SERVER_URL")?.into(),
        );
        variables.insert(
            "LOOPS_GITHUB_API_URL".into(),
            self.required("GITHUB_API_URL")?.into(),
        );
        let file = folder.join("loops.toml");
        fs::write(
            &file,
            self.0.get("INPUT_SETTINGS").map_or("", String::as_str),
        )?;
        let mut settings = Settings::from_sources(&variables, Some(&file))
            .context("the input `settings` is wrong")?;
        // Where setup-node, setup-python and their like put what they install.
        let tools = self
            .get("RUNNER_TOOL_CACHE")
            .map(Path::new)
            .filter(|tools| tools.is_dir());
        settings.sandbox.tools.extend(tools.map(Path::to_owned));
        Ok(settings)
    }

    fn report(&self, summary: &Summary) -> Result<()> {
        for run in &summary.runs {
            out!(
                "{}: {} (run {}) {}",
                run.name,
                run.state,
                run.id,
                run.links.join(" ")
            )?;
        }
        for (level, texts) in [("warning", &summary.warnings), ("error", &summary.errors)] {
            for text in texts {
                out!(
                    "::{level}::{}",
                    text.replace('%', "%25")
                        .replace('\r', "%0D")
                        .replace('\n', "%0A")
                )?;
            }
        }
        let pull_requests: Vec<_> = summary
            .runs
            .iter()
            .flat_map(|run| &run.pull_requests)
            .collect();
        let cost: Money = summary.runs.iter().map(|run| run.cost_usd).sum();
        // JSON has no line breaks, so no text can begin another output.
        let outputs = format!(
            "runs={}\npull-requests={}\ncost-usd={}\n",
            json!(summary.runs),
            json!(pull_requests),
            json!(cost)
        );
        self.append("GITHUB_OUTPUT", &outputs)?;
        self.append("GITHUB_STEP_SUMMARY", &summary.markdown())
    }

    fn append(&self, variable: &str, text: &str) -> Result<()> {
        let path = self.required(variable)?;
        let file = fs::OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {path}"))
    }
}
