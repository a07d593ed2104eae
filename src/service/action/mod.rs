//! One job of the Action: the server's own inbox, scheduler and workers, for one event, until nothing is left.

mod admission;
mod keeper;
mod summary;
mod work;

use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use self::keeper::{Keeper, Turn};
pub use self::summary::{RunSummary, Summary};
use super::{Attendant, RunNow, Service, installations, open_store};
use crate::clock::Clock;
use crate::github::GitHub;
use crate::github::webhook::Hook;
use crate::run::{ApprovalRequest, Decision, Progress};
use crate::settings::Settings;

/// A job cannot wait for a person.
const NO_APPROVALS: &str = "the Action cannot ask for approval, so nothing was published";

/// What the runner says of this job.
pub struct Options {
    /// `owner/name`.
    pub repository: String,
    pub token: SecretString,
    pub app_slug: Option<String>,
    /// No other job, nor another attempt at this one, has the same.
    pub key: String,
    pub actor: String,
    pub event: String,
    pub payload: Map<String, Value>,
    /// The workflow's file in the repository.
    pub workflow: Option<String>,
    /// The loop to run now.
    pub run_now: Option<(String, RunNow)>,
}

/// `settings.data_dir` must be empty, and is of no use afterwards. `log` gets lines for the job's log.
pub async fn run(
    options: Options,
    settings: Settings,
    clock: Clock,
    log: fn(&str),
    stop: CancellationToken,
) -> Result<Summary> {
    let settings = Settings {
        app: None,
        database_url: None,
        public_url: None,
        workers: settings.workers.max(1),
        ..settings
    };
    let mut github = GitHub::anonymous(&settings, clock.clone()).with_token(options.token.clone());
    if let Some(slug) = &options.app_slug {
        github = github.acting_as(slug);
    }
    let details = github.repo(0, 0, &options.repository).details().await;
    let repository = installations::stored(
        0,
        details.with_context(|| format!("cannot read {} with this token", options.repository))?,
    );
    let store = open_store(&settings).await?;
    let attendant = Arc::new(JobLog { log });
    let service = Arc::new(Service {
        attendant: Some(attendant),
        ..Service::new(settings, clock, store, github)
    });

    let mut keeper = Keeper::open(&service, &repository).await?;
    let hook = Hook::from_workflow(&options.event, options.payload.clone())?;
    let mut summary = Summary::default();
    if options.run_now.is_some() || service.has_work(&repository, hook.as_ref()).await? {
        keeper.push(Turn::Take).await?;
        keeper.pull().await?;
        let earlier = service.store.read().await?.last_run_id().await?;
        let admitted = service.admit_for_job(&repository, &options, hook).await;
        keeper.own = service.store.read().await?.run_ids_after(earlier).await?;
        // Whatever went wrong, commands may have been carried out, and other jobs wait for their turn.
        summary
            .errors
            .extend(admitted.err().map(|error| format!("{error:#}")));
        let first = service
            .take_first_runs(&repository, &keeper.own, &stop)
            .await?;
        keeper.push(Turn::Give).await?;

        let worked = service
            .work_off_job(&repository, &mut keeper, first, &stop)
            .await;
        summary
            .errors
            .extend(worked.err().map(|error| format!("{error:#}")));
    }
    service
        .sum_up(&repository, &options, &keeper.own, &mut summary)
        .await?;
    Ok(summary)
}

struct JobLog {
    log: fn(&str),
}

#[async_trait::async_trait]
impl Attendant for JobLog {
    fn see(&self, progress: &Progress) {
        match progress {
            Progress::CheckedOut(commit) => (self.log)(&format!("checked out {commit}")),
            Progress::Stage(stage) => (self.log)(&format!("{stage}...")),
            // Whoever can read the repository can read the log, and a transcript is for writers.
            Progress::Step(_) => {}
        }
    }

    async fn approve(&self, _: &ApprovalRequest) -> Decision {
        Decision::Denied {
            why: NO_APPROVALS.to_owned(),
        }
    }
}
