//! The Action: the steps of `action.yml`, the state that jobs share, and the workflow that calls it.

mod installing;
mod jobs;
mod runner;
mod state;
mod workflow;

use chrono::{DateTime, Utc};
use loops::clock::Clock;
use loops::service::action::{self, Options, Summary};
use loops::settings::Settings;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::github::{GitHub, Repo};
use crate::support::model::Model;
use runner::Job;

const PROGRAM: &str = env!("CARGO_BIN_EXE_loops");

/// A repository with a file of loops, and no App.
struct Team {
    github: GitHub,
    repo: Repo,
    model: Model,
}

impl Team {
    async fn with(file: &str) -> Self {
        let github = GitHub::start();
        let repo = github.create_repo("acme/widgets");
        repo.push("writer", &[(".loops.yml", file)]);
        Self {
            github,
            repo,
            model: Model::start([]).await,
        }
    }

    fn job(&self, event: &str, payload: Value) -> Job {
        let job = Job::new(event, &payload)
            .input("program", PROGRAM)
            .token(&self.repo.actions_token());
        job.env(self.model.env()).env([
            (
                "GITHUB_SERVER_URL",
                self.github.url().as_str().trim_end_matches('/'),
            ),
            ("GITHUB_API_URL", self.github.api_url().as_str()),
            ("LOOPS_WRITE_INTERVAL", "0s"),
        ])
    }

    /// The job that the newest event of this name starts, such as `issues.opened`.
    fn job_for(&self, event: &str) -> Job {
        self.job(
            event.split('.').next().unwrap(),
            self.github.last_event(event),
        )
    }

    fn dispatch(&self, name: &str) -> Job {
        self.job("workflow_dispatch", json!({})).input("loop", name)
    }

    /// A scheduled job in this process, where the time can be chosen.
    async fn tick_at(&self, time: DateTime<Utc>) -> Summary {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Settings::new(folder.path().to_owned());
        self.github.configure(&mut settings);
        self.model.configure(&mut settings);
        settings.sandbox.program = Some(PROGRAM.into());
        let options = Options {
            repository: self.repo.full_name(),
            token: self.repo.actions_token().into(),
            app_slug: None,
            key: time.to_string(),
            actor: "writer".into(),
            event: "schedule".into(),
            payload: Default::default(),
            workflow: None,
            run_now: None,
        };
        let summary = action::run(
            options,
            settings,
            Clock::starting_at(time),
            |_| {},
            CancellationToken::new(),
        )
        .await
        .unwrap();
        assert_eq!(summary.errors, [""; 0]);
        summary
    }

    fn state(&self) -> String {
        self.repo.file("refs/loops/state", "state.json").unwrap()
    }
}
