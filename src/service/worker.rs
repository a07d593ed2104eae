//! Sees a claimed run through: execute, store the proposal, publish.

use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::Service;
use super::claim::Claim;
use super::host::RunHost;
use super::leases::{LEASE, RENEW_AFTER, through_outage};
use super::outcome::Ending;
use super::tasks::{POLL, caught, logged};
use crate::config::Permissions;
use crate::execute::execute;
use crate::github;
use crate::publish::{PublishError, Published, Reviewed, Verdict};
use crate::run::{
    ApprovalRequest, Cause, Decision, Failure, Host, Job, Origin, Outcome, Proposal, RunState,
    Stage,
};
use crate::store::{Approval, ApprovalKind, ApprovalState, LeaseLost, Run, Topic};

/// Where a person or a workflow waits, an outage is not ridden out.
const TRIES_WHILE_ATTENDED: u32 = 4;

/// Whatever turns a job into a proposal: this machine, or a connected computer.
pub(super) type Executor =
    Box<dyn FnOnce(Job, Arc<dyn Host>, CancellationToken) -> BoxFuture<'static, Proposal> + Send>;

/// Why a worker lets go of a run.
enum Exit {
    Ended(Ending, Option<Published>),
    NeedsApproval(ApprovalRequest),
    /// The server is stopping.
    HandedBack,
}

impl Service {
    pub(super) fn executor(&self) -> Executor {
        let settings = self.settings.clone();
        Box::new(move |job, host, cancel| execute(job, settings, host, cancel).boxed())
    }

    /// `stop` ends the execution and hands the run back; publishing is left to finish.
    pub(super) async fn work(
        self: Arc<Self>,
        claim: Claim,
        executor: Executor,
        stop: CancellationToken,
    ) -> Result<()> {
        let run = &claim.run;
        let cancel = stop.child_token();
        let working = async {
            let exit = tokio::select! {
                exit = caught(self.see_through(&claim, executor, &cancel).boxed()) => exit,
                never = self.hold_on(run, &cancel) => never,
            };
            self.let_go(run, exit).await
        };
        let result = working
            .instrument(tracing::info_span!(
                "run",
                id = run.id,
                name = run.definition.name
            ))
            .await;
        self.live.lock().remove(&run.id);
        result.or_else(|error| {
            if error.is::<LeaseLost>() {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    /// Renews the lease, and cancels the work when a person asks or the lease is lost.
    async fn hold_on<T>(&self, run: &Run, cancel: &CancellationToken) -> T {
        let mut control = self.store.watch(Topic::Control);
        loop {
            let look = async {
                let held = self.store.held_run(run).await?;
                let now = self.clock.now();
                if held.lease_until < Some(now + LEASE - RENEW_AFTER) {
                    let mut db = self.store.write().await?;
                    db.extend_lease(run, now + LEASE).await?;
                    db.commit().await?;
                }
                anyhow::Ok(held.cancelled_by.is_some())
            };
            let must_stop = look.await.or_else(|error| {
                if error.is::<LeaseLost>() {
                    Ok(true)
                } else {
                    Err(error)
                }
            });
            if logged("lease", must_stop) == Some(true) {
                cancel.cancel();
            }
            tokio::select! {
                _ = control.changed() => {}
                () = self.clock.tick(POLL) => {}
            }
        }
    }

    async fn see_through(
        self: &Arc<Self>,
        claim: &Claim,
        executor: Executor,
        cancel: &CancellationToken,
    ) -> Result<Exit> {
        let proposal = if claim.run.proposed {
            self.store
                .read()
                .await?
                .proposal_with_pack(claim.run.id)
                .await?
        } else {
            let prepared = match cancel
                .run_until_cancelled(self.prepare(claim))
                .await
                .transpose()?
            {
                None => return Ok(Exit::HandedBack),
                Some(Err(ending)) => return Ok(Exit::Ended(ending, None)),
                Some(Ok(prepared)) => prepared,
            };
            let host = RunHost::new(self.clone(), claim.run.clone(), prepared.repositories);
            let mut proposal = host
                .recording(executor(prepared.job, host.clone(), cancel.clone()), cancel)
                .await;
            host.settle().await?;
            proposal.notes.extend(prepared.notes);
            match &proposal.outcome {
                // What a person cancelled keeps its half-done patch; what a stopping server ended starts again.
                Outcome::Failed(_) if cancel.is_cancelled() && self.attendant.is_none() => {
                    let run = self.still_held(&claim.run).await?;
                    if run.cancelled_by.is_none() {
                        return Ok(Exit::HandedBack);
                    }
                    proposal
                }
                Outcome::Failed(failure)
                    if failure.cause == Cause::Outage && proposal.base.is_none() =>
                {
                    return Err(failure.clone().into());
                }
                _ => proposal,
            }
        };
        Box::pin(self.deliver(claim, proposal)).await
    }

    async fn deliver(&self, claim: &Claim, proposal: Proposal) -> Result<Exit> {
        let run = self.still_held(&claim.run).await?;
        let reviewed = self.review(claim, &run, &proposal).await;
        let patch = reviewed.as_ref().map_or("", |reviewed| &reviewed.patch);
        let run = through_outage(|| self.keep(claim, &proposal, patch)).await?;
        match &proposal.outcome {
            _ if run.cancelled_by.is_some() => return Ok(Exit::HandedBack),
            Outcome::Failed(failure) => return Ok(Exit::Ended(failure.clone().into(), None)),
            Outcome::NotNeeded => return Ok(Exit::Ended(Ending::not_needed(), None)),
            Outcome::Done | Outcome::NothingToDo => {}
        }
        let Reviewed { patch, verdict } = reviewed?;
        match verdict {
            Verdict::Ready => {}
            Verdict::Refused(failure) => return Ok(Exit::Ended(failure.into(), None)),
            Verdict::NeedsApproval(summary) => {
                let outputs = proposal
                    .outputs
                    .iter()
                    .map(serde_json::to_string_pretty)
                    .collect::<Result<Vec<_>, _>>()?;
                let mut request = ApprovalRequest {
                    summary,
                    detail: outputs.join("\n"),
                };
                if let Some(attendant) = &self.attendant {
                    request.detail = format!("{patch}{}", request.detail);
                    if let Decision::Denied { why } = attendant.approve(&request).await {
                        let reason = format!(
                            "{}. It was not approved: {why}",
                            request.summary.trim_end_matches('.')
                        );
                        return Ok(Exit::Ended(Ending::cancelled(reason), None));
                    }
                } else {
                    let approvals = self.store.read().await?.approvals_of(run.id).await?;
                    if !approvals.iter().any(|given| {
                        given.kind == ApprovalKind::Publish
                            && given.state == ApprovalState::Approved
                    }) {
                        return self.ask_to_publish(claim, &run, &proposal, request).await;
                    }
                }
            }
        }
        let mut published = match &self.local {
            Some(local) => self.publish_locally(local, claim, &run, &proposal).await?,
            None => {
                self.publisher(&claim.repository)
                    .publish(&run, &proposal)
                    .await?
            }
        };
        published.work_remains |= proposal.met_cap;
        let state = if proposal.outcome == Outcome::Done {
            RunState::Succeeded
        } else {
            RunState::NothingToDo
        };
        Ok(Exit::Ended(Ending::plain(state), Some(published)))
    }

    /// A loop that comes to the same change again and again asks about it once.
    async fn ask_to_publish(
        &self,
        claim: &Claim,
        run: &Run,
        proposal: &Proposal,
        request: ApprovalRequest,
    ) -> Result<Exit> {
        let publisher = self.publisher(&claim.repository);
        if let Some(published) = publisher.foresee(run, proposal).await? {
            return Ok(Exit::Ended(
                Ending::plain(RunState::Succeeded),
                Some(published),
            ));
        }
        if run.origin == Origin::Person {
            return Ok(Exit::NeedsApproval(request));
        }
        let earlier = self
            .store
            .read()
            .await?
            .approval_of_the_same(run, &request.detail)
            .await?;
        let reason = match earlier {
            None => return Ok(Exit::NeedsApproval(request)),
            Some(Approval {
                id,
                decided_by: Some(by),
                ..
            }) => {
                format!("{by} denied the same change, in approval {id}. Run now asks again.")
            }
            Some(Approval { id, .. }) => {
                format!("The same change waits already, in approval {id}.")
            }
        };
        Ok(Exit::Ended(Ending::skipped(reason), None))
    }

    async fn review(&self, claim: &Claim, run: &Run, proposal: &Proposal) -> Result<Reviewed> {
        match self
            .local
            .as_ref()
            .and_then(|local| local.holding(proposal))
        {
            Some(git) => {
                crate::publish::review(git, &self.settings, &claim.repository, run, proposal).await
            }
            None => Ok(self
                .publisher(&claim.repository)
                .review(run, proposal)
                .await?),
        }
    }

    /// Stores the proposal and what the run remembered. From here on, the work is never done again.
    async fn keep(&self, claim: &Claim, proposal: &Proposal, patch: &str) -> Result<Run> {
        let mut db = self.store.write().await?;
        let mut run = db.held_run(&claim.run).await?;
        db.save_proposal(run.id, proposal, patch).await?;
        if !run.proposed {
            let definition = &run.definition;
            let may_remember = definition.memory
                && !run.request.occasion.restricted
                && run.permissions != Permissions::Plan;
            if let Some(notes) = proposal.memory.as_ref().filter(|_| may_remember) {
                db.save_notes(run.loop_id, notes).await?;
            }
            if let (Some(prompt), Some(requirements)) = (&definition.prompt, &proposal.requirements)
            {
                db.save_derived_requirements(run.loop_id, prompt, requirements)
                    .await?;
            }
            run.announce |= proposal.outcome != Outcome::NotNeeded;
            run.commit_sha = proposal.base.clone().or(run.commit_sha);
            (run.proposed, run.retries, run.report) = (true, 0, proposal.report.clone());
            if matches!(proposal.outcome, Outcome::Done | Outcome::NothingToDo) {
                run.stage = Some(Stage::Publish);
            }
            db.save_run(&run).await?;
        }
        db.commit().await?;
        Ok(run)
    }

    async fn let_go(&self, claimed: &Run, exit: Result<Exit>) -> Result<()> {
        let mut db = self.store.write().await?;
        let mut run = db.held_run(claimed).await?;
        match exit {
            Ok(Exit::Ended(ending, published)) => {
                run.published = published.map(serde_json::to_value).transpose()?;
                self.finish(&mut db, run, ending).await?;
            }
            Ok(Exit::NeedsApproval(_)) if run.cancelled_by.is_some() => {
                self.hand_back(&mut db, run).await?
            }
            Ok(Exit::NeedsApproval(request)) => drop(
                self.await_approval(&mut db, run, ApprovalKind::Publish, &request)
                    .await?,
            ),
            Ok(Exit::HandedBack) if self.local.is_some() => {
                self.finish(&mut db, run, Ending::cancelled("Interrupted."))
                    .await?
            }
            Ok(Exit::HandedBack) => self.hand_back(&mut db, run).await?,
            Err(error) => {
                let failure = failure_of(&error, &run);
                // Doing the work again would spend again, so only what is free to repeat is repeated.
                let is_patient = self.attendant.is_none() || run.retries < TRIES_WHILE_ATTENDED;
                let may_repeat = is_patient && (run.proposed || failure.cause == Cause::Outage);
                match self.retry_time(&error, run.retries).filter(|_| may_repeat) {
                    Some(again) => self.put_off(&mut db, run, again, &failure.reason).await?,
                    None => self.finish(&mut db, run, failure.into()).await?,
                }
            }
        }
        db.commit().await
    }
}

/// Our own faults go to the log; the user gets the run's number.
fn failure_of(error: &anyhow::Error, run: &Run) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    match (
        error.downcast_ref::<PublishError>(),
        error.downcast_ref::<github::Error>(),
    ) {
        (Some(PublishError::Failed(failure)), _) => failure.clone(),
        (Some(PublishError::Retry { why, .. }), _) => Cause::Outage.because(why),
        (_, Some(error)) => Cause::Outage.because(format!("{error}.")),
        _ => {
            tracing::error!(error = format!("{error:#}"), "a run met an internal error");
            Cause::Machine.because(format!(
                "Loops met an internal error, and logged it under run {}.",
                run.id
            ))
        }
    }
}
