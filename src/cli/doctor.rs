//! `loops doctor`: whether this machine and its settings are fit to run loops.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::Result;
use futures_util::future::join_all;
use serde::Serialize;

use super::output::out;
use crate::agent::{self, Agent};
use crate::clock::Clock;
use crate::config::{AgentKind, Loop};
use crate::gateway::{ModelChoice, test_key};
use crate::github::{EVENTS, GitHub, PERMISSIONS};
use crate::sandbox::{self, Machine};
use crate::settings::{AppCredentials, Settings};
use crate::{service, wording};

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Finding {
    subject: String,
    status: Status,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Status {
    Ok,
    /// Something is missing that not every loop needs.
    Note,
    Problem,
}

impl Status {
    fn of(self, subject: impl Display, detail: impl Display) -> Finding {
        Finding {
            subject: subject.to_string(),
            status: self,
            detail: format!("{detail:#}"),
        }
    }

    /// This status if `result` is an error.
    fn unless(self, subject: impl Display, result: Result<impl Display, impl Display>) -> Finding {
        match result {
            Ok(detail) => Self::Ok.of(subject, detail),
            Err(error) => self.of(subject, error),
        }
    }
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let findings = match Settings::load() {
            Ok(settings) => super::block_on(async { Ok(examine(&settings).await) })?,
            Err(error) => vec![Status::Problem.of("settings", error)],
        };
        if self.json {
            out!("{}", serde_json::to_string_pretty(&findings)?)?;
        } else {
            for it in &findings {
                out!("{:<8} {}: {}", it.status, it.subject, it.detail)?;
            }
        }
        let fit = findings.iter().all(|it| it.status != Status::Problem);
        Ok(if fit {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

async fn examine(settings: &Settings) -> Vec<Finding> {
    let file = settings.file.as_ref();
    let file = file.map_or("no loops.toml".into(), |file| file.display().to_string());
    let data = settings.data_dir.display();
    let mut findings = vec![
        Status::Ok.of("settings", format!("{file}; data in {data}")),
        // This comes first, because it creates the data folder with the right mode.
        Status::Problem.unless("database", database(settings).await),
    ];
    let (machine, models, app) = tokio::join!(machine(settings), models(settings), app(settings));
    findings.extend([machine, models, app].into_iter().flatten());
    findings
}

async fn database(settings: &Settings) -> Result<&'static str> {
    service::open_store(settings).await?.ping().await?;
    Ok(match settings.database_url {
        Some(_) => "PostgreSQL answers, and its schema is current",
        None => "SQLite opens, and its schema is current",
    })
}

async fn machine(settings: &Settings) -> Vec<Finding> {
    let machine = agent::machine(settings);
    let abilities = match sandbox::probe(&machine, &settings.data_dir).await {
        Ok(abilities) => abilities,
        Err(error) => return vec![Status::Problem.of("sandbox", error)],
    };
    let no_overlay = "the data folder's file system has none, so each run copies its checkout";
    let no_cgroup = "a watchdog alone holds them here. As a systemd service with `Delegate=yes`, \
                     Loops has the kernel hold them too";
    let mut findings = vec![
        Status::Ok.of("sandbox", "it starts"),
        Status::Note.unless(
            "overlays",
            abilities.overlay.then_some("they work").ok_or(no_overlay),
        ),
        Status::Note.unless(
            "limits",
            abilities
                .cgroup
                .then_some("cgroups hold them")
                .ok_or(no_cgroup),
        ),
    ];
    let missing = machine.tools.iter().filter(|folder| !folder.exists());
    findings.extend(missing.map(|folder| {
        Status::Problem.of(
            "tool folders",
            format!("{} does not exist", folder.display()),
        )
    }));
    for kind in [AgentKind::Builtin, AgentKind::ClaudeCode, AgentKind::Codex] {
        let if_missing = if kind == settings.agent {
            Status::Problem
        } else {
            Status::Note
        };
        let version = version(kind, &machine, settings).await;
        findings.push(if_missing.unless(format!("agent {kind}"), version));
    }
    findings
}

async fn version(kind: AgentKind, machine: &Machine, settings: &Settings) -> Result<String> {
    let agent = Agent::find(kind, machine)?;
    let folder = tempfile::tempdir_in(&settings.data_dir)?;
    Ok(agent.version(machine, folder.path()).await?)
}

async fn models(settings: &Settings) -> Vec<Finding> {
    // With no provider at all, loops with `run` still work.
    let if_none = if settings.providers.is_empty() {
        Status::Note
    } else {
        Status::Problem
    };
    let usual = ModelChoice::new(&Loop::default(), settings);
    let usual = usual.map(|it| format!("{}/{}", it.provider, it.model));
    let keys = settings.providers.iter().map(async |(name, provider)| {
        let works = test_key(name, provider)
            .await
            .map(|()| "it answers, and lets Loops in");
        Status::Problem.unless(format!("provider {name}"), works)
    });
    let mut findings = join_all(keys).await;
    findings.push(if_none.unless("default model", usual));
    findings
}

async fn app(settings: &Settings) -> Vec<Finding> {
    let Some(credentials) = &settings.app else {
        let none = "there is none yet. `loops serve` prints a link that creates it; `loops run` needs none";
        return vec![Status::Note.of("GitHub App", none)];
    };
    let findings = ask_github(settings, credentials).await;
    findings.unwrap_or_else(|error| vec![Status::Problem.of("GitHub App", error)])
}

async fn ask_github(settings: &Settings, credentials: &AppCredentials) -> Result<Vec<Finding>> {
    let github = GitHub::anonymous(settings, Clock::default()).as_app(credentials)?;
    let (app, installations) = tokio::try_join!(github.app(), github.installations())?;
    let page = &app.html_url;

    let unheard = EVENTS
        .iter()
        .filter(|it| !app.events.iter().any(|event| event == *it));
    let mut lacking = lacking_permissions(&app.permissions);
    lacking.extend(unheard.map(|event| format!("the event `{event}`")));
    let complete = format!(
        "{} has every permission and event that Loops needs",
        app.slug
    );
    let fix = format!("Add that in the App's settings, from {page}");
    let mut findings = vec![judge("GitHub App", &lacking, &complete, &fix)];

    if installations.is_empty() {
        let none = format!("there are none yet. Install the App from {page}");
        findings.push(Status::Note.of("installations", none));
    }
    for installation in installations {
        let account = installation.account.map(|account| account.login);
        let subject = format!("installation on {}", account.unwrap_or_default());
        let lacking = lacking_permissions(&installation.permissions);
        let fix = "An owner of the account must accept the App's permissions";
        findings.push(match installation.suspended_at {
            Some(_) => Status::Note.of(subject, "it is suspended, so its loops do not run"),
            None => judge(&subject, &lacking, "it has accepted the permissions", fix),
        });
    }
    Ok(findings)
}

fn lacking_permissions(granted: &BTreeMap<String, String>) -> Vec<String> {
    let lacks = |(name, level): &&(&str, &str)| {
        granted
            .get(*name)
            .is_none_or(|has| has == "read" && *level != "read")
    };
    let lacking = PERMISSIONS.iter().filter(lacks);
    lacking
        .map(|(name, level)| format!("the permission `{name}: {level}`"))
        .collect()
}

fn judge(subject: &str, lacking: &[String], complete: &str, fix: &str) -> Finding {
    if lacking.is_empty() {
        return Status::Ok.of(subject, complete);
    }
    Status::Problem.of(
        subject,
        format!("it lacks {}. {fix}", wording::listed(lacking, "and")),
    )
}
