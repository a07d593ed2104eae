//! The commands that talk to a running server.

mod client;
mod print;

use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use self::client::{Client, Connection};
use crate::cli::output::remark;
use crate::cli::terminal::printable;
use crate::run::{RunId, RunState};
use crate::service::views::{
    LoopDetail, LoopQuery, LoopSummary, Paged, RunDetail, RunQuery, RunSummary, StepQuery, Steps,
};
use crate::web::api::{Denial, Start};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List a server's loops
    List {
        /// Only this repository's
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// List a server's runs, the newest first
    Runs {
        /// Only this loop's: NAME, or OWNER/REPOSITORY/NAME
        name: Option<String>,
        /// Only this repository's
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        /// Only those in this state, such as `failed`
        #[arg(long, value_parser = state)]
        state: Option<RunState>,
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
        #[command(flatten)]
        connection: Connection,
    },
    /// Print a run's steps
    Logs {
        run: RunId,
        /// Go on until the run ends, and exit 1 unless it went well
        #[arg(short, long)]
        follow: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Run a server's loop now
    Start {
        #[command(flatten)]
        target: Target,
        /// Instructions for this run only
        words: Vec<String>,
        /// An issue or pull request to run on; give it again for more runs
        #[arg(long = "issue", visible_alias = "pr", value_name = "NUMBER")]
        issues: Vec<u64>,
        /// Print the steps until the run ends, and exit 1 unless it went well
        #[arg(short, long, conflicts_with = "json")]
        follow: bool,
    },
    /// Pause a server's loop
    Pause(Target),
    /// Resume a server's loop
    Resume(Target),
    /// Cancel a run on a server
    Cancel {
        run: RunId,
        #[command(flatten)]
        connection: Connection,
    },
    /// Approve what a run waits for
    Approve {
        /// The approval's id, which `loops logs` shows
        id: i64,
        #[command(flatten)]
        connection: Connection,
    },
    /// Deny what a run waits for
    Deny {
        /// The approval's id, which `loops logs` shows
        id: i64,
        why: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// NAME, or OWNER/REPOSITORY/NAME
    name: String,
    /// The loop's repository, if several have one of that name
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

fn state(text: &str) -> Result<RunState, String> {
    serde_json::from_value(json!(text.to_lowercase())).map_err(|error| error.to_string())
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        match super::block_on(self.carry_out()) {
            Ok(true) => Ok(ExitCode::SUCCESS),
            Ok(false) => Ok(ExitCode::FAILURE),
            // Whoever reads, `head` perhaps, has had enough.
            Err(error)
                if error
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
            {
                Ok(ExitCode::SUCCESS)
            }
            Err(error) => Err(error),
        }
    }

    /// Says whether every run that it followed went well.
    async fn carry_out(self) -> Result<bool> {
        match self {
            Self::List { repo, connection } => {
                let client = connection.open()?;
                let query = LoopQuery {
                    repository: repo,
                    ..LoopQuery::default()
                };
                let loops: Vec<LoopSummary> = client.list("loops", &query, usize::MAX).await?;
                client.show(&loops, || print::loops(&loops))?;
            }
            Self::Runs {
                name,
                repo,
                state,
                limit,
                connection,
            } => {
                let client = connection.open()?;
                let mut query = RunQuery {
                    repository: repo,
                    state,
                    ..RunQuery::default()
                };
                if let Some(name) = name {
                    let (repository, name) = client.locate(&name, query.repository).await?;
                    (query.repository, query.loop_name) = (Some(repository), Some(name));
                }
                let runs: Vec<RunSummary> = client.list("runs", &query, limit).await?;
                client.show(&runs, || print::runs(&runs))?;
            }
            Self::Logs {
                run,
                follow,
                connection,
            } => return logs(&connection.open()?, run, follow).await,
            Self::Start {
                target,
                words,
                issues,
                follow,
            } => {
                let (client, path) = target.open().await?;
                let started: Paged<RunSummary> = client
                    .post(
                        &format!("{path}/runs"),
                        &Start {
                            issues,
                            words: sentence(&words),
                        },
                    )
                    .await?;
                client.show(&started.items, || {
                    started.items.iter().map(print::outcome).join("\n")
                })?;
                let mut went_well = true;
                for run in started.items.iter().filter(|_| follow) {
                    went_well &= logs(&client, run.id, true).await?;
                }
                return Ok(went_well);
            }
            Self::Pause(target) => target.switch("pause").await?,
            Self::Resume(target) => target.switch("resume").await?,
            Self::Cancel { run, connection } => {
                act(
                    connection,
                    &format!("runs/{run}/cancel"),
                    &json!({}),
                    "Cancelled",
                )
                .await?
            }
            Self::Approve { id, connection } => {
                act(
                    connection,
                    &format!("approvals/{id}/approve"),
                    &json!({}),
                    "Approved",
                )
                .await?
            }
            Self::Deny {
                id,
                why,
                connection,
            } => {
                act(
                    connection,
                    &format!("approvals/{id}/deny"),
                    &Denial {
                        why: sentence(&why),
                    },
                    "Denied",
                )
                .await?;
            }
        }
        Ok(true)
    }
}

impl Target {
    async fn open(self) -> Result<(Client, String)> {
        let client = self.connection.open()?;
        let (repository, name) = client.locate(&self.name, self.repo).await?;
        Ok((
            client,
            format!(
                "loops/{}",
                crate::github::segments(&format!("{repository}/{name}"))
            ),
        ))
    }

    async fn switch(self, verb: &str) -> Result<()> {
        let (client, path) = self.open().await?;
        let after: LoopDetail = client.post(&format!("{path}/{verb}"), &json!({})).await?;
        let LoopSummary {
            repository,
            name,
            state,
            ..
        } = &after.summary;
        client.show(&after, || format!("{name} in {repository} is {state}."))
    }
}

fn sentence(words: &[String]) -> Option<String> {
    (!words.is_empty()).then(|| words.join(" "))
}

async fn act(
    connection: Connection,
    path: &str,
    body: &impl serde::Serialize,
    done: &str,
) -> Result<()> {
    let client = connection.open()?;
    let run: RunDetail = client.post(path, body).await?;
    client.show(&run, || {
        format!(
            "{done}: run {} of {}.",
            run.summary.id, run.summary.loop_name
        )
    })
}

async fn logs(client: &Client, id: RunId, follow: bool) -> Result<bool> {
    let mut query = StepQuery::default();
    let mut all = Vec::new();
    loop {
        let Steps {
            run,
            status,
            steps,
            done,
        } = client.get(&format!("runs/{id}/steps"), &query).await?;
        let last = done || !follow && steps.is_empty();
        query.after = steps.last().map(|step| step.number).or(query.after);
        if client.json {
            all.extend(steps);
        } else if !steps.is_empty() {
            print::line(&steps.iter().map(print::step).join("\n"))?;
        }
        if last {
            let detail: RunDetail = client.get(&format!("runs/{id}"), &()).await?;
            client.show(&json!({"run": detail, "steps": all}), || {
                print::ending(&detail)
            })?;
            return Ok(!follow || run.state.is_good());
        }
        if follow
            && query.seen.replace(status.clone()) != Some(status)
            && run.state == RunState::NeedsApproval
        {
            let detail: RunDetail = client.get(&format!("runs/{id}"), &()).await?;
            remark!("{}", printable(&print::waiting(&detail).join("\n")));
        }
    }
}
