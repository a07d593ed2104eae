//! A run on a connected computer, as the server's worker sees it: a job goes out, and a proposal comes back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, to_value};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::link::{Link, Request, ToRunner, ToServer};
use super::server::the_computer;
use super::untrusted;
use crate::config::Repos;
use crate::run::{Cause, Failure, Host, Job, Mask, Money, Proposal, Revision};
use crate::service::Service;
use crate::store::{Repository, Runner};
use crate::wording::quoted;
use crate::workspace::MAX_PACK_BYTES;

/// More than one sandbox's connections can make.
const MOST_OPEN_CALLS: usize = 256;
/// A cancelled computer has this long to say what it spent. Otherwise all that it set aside counts.
const LAST_WORDS: Duration = Duration::from_millis(1500);

pub(super) struct RemoteRun {
    pub service: Arc<Service>,
    pub runner: Runner,
    pub link: Link<ToRunner, ToServer>,
    pub repository: Repository,
    pub attempt: u32,
}

impl RemoteRun {
    /// The worker hands back a run that fails after `cancel`, so cancelling it here asks for another attempt.
    pub async fn execute(
        mut self,
        mut job: Job,
        host: Arc<dyn Host>,
        cancel: CancellationToken,
    ) -> Proposal {
        let (service, runner) = (self.service.clone(), self.runner.clone());
        let computer = the_computer(&runner.owner, &runner.name);
        let repository_id = self.repository.id;
        let outgoing = self.link.outgoing.clone();
        let given_up = async {
            cancel.cancelled().await;
            let _ = outgoing.try_send(ToRunner::Cancel);
            tokio::time::sleep(LAST_WORDS).await;
        };
        let exchange = async {
            if matches!(job.definition.repos, Some(Repos::Across(_))) {
                return Err(Cause::Work.because("A connected computer reads one repository, so `runs-on` cannot go with `repos: across`."));
            }
            let base = self.pin(&mut job.checkout.revision).await?;
            match self.exchange(job, &base, host).await {
                Ok(Some(proposal)) => Ok(proposal),
                Ok(None) => {
                    if self.attempt == 1 {
                        cancel.cancel();
                    }
                    Err(Cause::Machine.because(format!("{computer} lost its connection during the run, which had been started again once already.")))
                }
                Err(error) => Err(Cause::Machine.because(format!(
                    "{computer} sent what Loops cannot accept: {error:#}."
                ))),
            }
        };
        let result = tokio::select! {
            () = given_up => Err(Cause::Cancelled.because("The run was cancelled.")),
            failure = service.withdrawal(&runner, Some(repository_id)) => Err(failure),
            result = exchange => result,
        };
        result.unwrap_or_else(Proposal::failed)
    }

    /// The server chooses the commit. On a base of its own choosing, a computer could bring in changes that no check sees.
    async fn pin(&mut self, revision: &mut Revision) -> Result<String, Failure> {
        if let Some(commit) = &revision.commit {
            return Ok(commit.clone());
        }
        let repo = self.service.repo(&self.repository);
        let branch = revision.reference.trim_start_matches("refs/heads/");
        let head = match revision.pull_request() {
            Some(number) => repo.pull(number).await.map(|pull| Some(pull.head.sha)),
            None => repo.branch_head(branch).await,
        };
        let head = head.map_err(|error| Cause::Outage.because(format!("{error}.")))?;
        let head = head.ok_or_else(|| {
            Cause::Work.because(format!("The repository has no branch {}.", quoted(branch)))
        })?;
        Ok(revision.commit.insert(head).clone())
    }

    /// `None` if the connection ends first.
    async fn exchange(
        &mut self,
        job: Job,
        base: &str,
        host: Arc<dyn Host>,
    ) -> Result<Option<Proposal>> {
        let answers = Answers {
            host,
            budget: job.budget.amount,
            mask: Mask::new(self.service.settings.known_secrets()),
        };
        let answers = Arc::new(answers);
        if self
            .link
            .outgoing
            .send(ToRunner::Job(job.into()))
            .await
            .is_err()
        {
            return Ok(None);
        }
        let (mut calls, mut pack) = (JoinSet::new(), Vec::new());
        while let Some(message) = self.link.next().await? {
            match message {
                ToServer::Progress(progress) => {
                    answers.host.emit(untrusted::progress(progress, base))
                }
                ToServer::Call { id, request } => {
                    while calls.try_join_next().is_some() {}
                    ensure!(
                        calls.len() < MOST_OPEN_CALLS,
                        "over {MOST_OPEN_CALLS} calls at once"
                    );
                    let (answers, outgoing) = (answers.clone(), self.link.outgoing.clone());
                    // Older totals must never overwrite newer ones.
                    let keeps_its_place = matches!(request, Request::RecordSpend(_));
                    let answering = async move {
                        let result = answers.answer(request).await;
                        let _ = outgoing.send(ToRunner::Reply { id, result }).await;
                    };
                    if keeps_its_place {
                        answering.await;
                    } else {
                        calls.spawn(answering);
                    }
                }
                ToServer::Pack(part) => {
                    BASE64_STANDARD
                        .decode_vec(part, &mut pack)
                        .context("a pack that is not Base64")?;
                    ensure!(
                        pack.len() <= MAX_PACK_BYTES,
                        "a pack of over {} MiB",
                        MAX_PACK_BYTES >> 20
                    );
                }
                ToServer::Done(proposal) => {
                    return untrusted::proposal(Proposal { pack, ..*proposal }, base).map(Some);
                }
            }
        }
        Ok(None)
    }
}

struct Answers {
    host: Arc<dyn Host>,
    budget: Money,
    /// The computer does not know the operator's secrets, so it cannot hide them itself.
    mask: Mask,
}

impl Answers {
    async fn answer(&self, request: Request) -> Result<Value, String> {
        let answer = self
            .ask_host(request)
            .await
            .map(|value| self.mask.hide_in_json(value));
        answer.map_err(|error| self.mask.hide(&format!("{error:#}")))
    }

    async fn ask_host(&self, request: Request) -> Result<Value> {
        let host = &self.host;
        Ok(match request {
            Request::RecordSpend(spend) => to_value(
                host.record_spend(untrusted::spend(spend, self.budget))
                    .await?,
            )?,
            Request::Permissions => to_value(host.permissions().await?)?,
            Request::ReadGithub(read) => to_value(host.read_github(read).await?)?,
            Request::McpTools => to_value(host.mcp_tools().await)?,
            Request::CallMcp(tool, arguments) => host.call_mcp(&tool, arguments).await?,
            Request::AskApproval(request) => {
                to_value(host.ask_approval(untrusted::approval(request)?).await?)?
            }
        })
    }
}
