//! A job to a proposal: setup, precheck, agent, verify, repair.

mod caches;
mod changes;
mod commands;
mod context;
mod folder;
mod overlay;
mod prompts;
mod requirements;
mod secrets;
mod setup;
mod site;
mod split;
mod underway;
mod verify;
mod work;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use folder::tidy;

use crate::config::Selection;
use crate::gateway::Gateway;
use crate::run::{Cause, Failure, Host, Job, Outcome, Past, Progress, Proposal, Stage};
use crate::settings::Settings;
use site::Site;
use underway::Underway;
use work::Work;

/// How long the proposal waits for the run's files to be removed, which then goes on behind it.
const CLEAN_UP_WAIT: Duration = Duration::from_millis(100);

/// Does the job. Whatever goes wrong is in the proposal. After `cancel`, no process of the run is left.
pub async fn execute(
    job: Job,
    settings: Arc<Settings>,
    host: Arc<dyn Host>,
    cancel: CancellationToken,
) -> Proposal {
    let job = within_its_rights(job);
    let mask = secrets::mask(&job, &settings);
    let mut proposal = attempt(job, settings.clone(), host, &cancel)
        .await
        .unwrap_or_else(Proposal::failed);
    if matches!(&proposal.outcome, Outcome::Failed(failure) if failure.cause == Cause::Machine) {
        overlay::doubt(&settings);
    }
    secrets::hide_in(&mut proposal, &mask);
    proposal
}

async fn attempt(
    job: Job,
    settings: Arc<Settings>,
    host: Arc<dyn Host>,
    cancel: &CancellationToken,
) -> Result<Proposal, Failure> {
    let (started, limit) = (Instant::now(), job.definition.timeout);
    let cancelled = || Cause::Cancelled.because("the run was cancelled");

    let underway = Arc::new(Underway::default());
    host.emit(Progress::Stage(Stage::Checkout));
    let open = async {
        let (gateway, site) = tokio::try_join!(
            Gateway::start(&job, &settings, host.clone()),
            Site::open(&job, &settings, &host, underway.clone())
        )?;
        Work::new(site, gateway)
    };
    let mut work = tokio::select! {
        biased;
        () = cancel.cancelled() => return Err(cancelled()),
        () = sleep(limit) => return Err(underway.timed_out(limit)),
        work = Box::pin(open) => work?,
    };

    let gateway = work.gateway.clone();
    // Dropping the work's future kills its sandbox.
    let ended = tokio::select! {
        biased;
        () = cancel.cancelled() => Err(cancelled()),
        failure = gateway.cut_off() => Err(failure),
        () = countdown(limit.saturating_sub(started.elapsed()), gateway.pending_approvals()) => Err(underway.timed_out(limit)),
        ended = Box::pin(work.run()) => gateway.failure().map_or(ended, Err),
    };
    gateway.close().await;
    if ended.is_err() {
        work.keep_half_done().await;
    }
    work.proposal.outcome = ended.unwrap_or_else(Outcome::Failed);
    let proposal = work.conclude().await;
    let _ = timeout(
        CLEAN_UP_WAIT,
        tokio::task::spawn_blocking(move || drop(work)),
    )
    .await;
    Ok(proposal)
}

/// Takes from the job what a restricted run, or one without `memory`, must not have.
fn within_its_rights(mut job: Job) -> Job {
    let definition = &mut job.definition;
    if job.occasion.restricted {
        definition.network = Selection::None;
        definition.mcp = Selection::None;
        definition.memory = false;
        job.past.reports.clear();
    }
    if !definition.memory {
        job.past = Past {
            notes: String::new(),
            results: Vec::new(),
            ..job.past
        };
        for pull_request in &mut job.past.pull_requests {
            pull_request.feedback.clear();
        }
    }
    job
}

/// Ends after `left`, not counting the time in which a call waits for a person.
async fn countdown(mut left: Duration, mut pending: watch::Receiver<usize>) {
    while pending.wait_for(|calls| *calls == 0).await.is_ok() {
        let since = Instant::now();
        let waits = async { pending.wait_for(|calls| *calls > 0).await.is_ok() };
        if timeout(left, waits).await.is_err() {
            return;
        }
        left = left.saturating_sub(since.elapsed());
    }
    sleep(left).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_countdown_stands_still_while_a_person_is_asked() {
        let (asking, idle) = (watch::Sender::new(1), watch::Sender::new(0));
        let mut short = std::pin::pin!(countdown(Duration::from_millis(1), asking.subscribe()));
        tokio::select! {
            biased;
            () = &mut short => panic!("the time ran out during an approval"),
            () = countdown(Duration::from_millis(20), idle.subscribe()) => {}
        }
        asking.send_replace(0);
        short.await;
    }
}
