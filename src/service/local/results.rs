//! What becomes of a local run's proposal: branches, a patch, or writes to GitHub.

use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Checkout;
use crate::publish::{self, PublishError, Published};
use crate::run::{Cause, Output, Proposal, RunState};
use crate::service::claim::Claim;
use crate::service::{Service, create_private_folder};
use crate::store::Run;
use crate::workspace;

pub struct Finished {
    pub run: Run,
    /// Its report as it would be posted, and its checks, notes and refused hosts.
    pub proposal: Proposal,
    /// The changes that became pull requests, or else local branches.
    pub pull_requests: Vec<PullRequest>,
    /// With each text as it was, or would be, posted.
    pub outputs: Vec<Output>,
    /// What `--publish` wrote, and the notes of publishing.
    pub published: Published,
    /// Where the changes are kept if they are in no branch.
    pub patch: Option<PathBuf>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct PullRequest {
    pub title: String,
    pub branch: String,
    pub commit: String,
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Checkout {
    /// The user's repository, unless the run was on a pull request whose head they have not fetched.
    pub(in crate::service) fn holding(
        &self,
        proposal: &Proposal,
    ) -> Option<&workspace::Repository> {
        let is_here = |base: &String| matches!(self.git.resolve(base), Ok(Some(_)));
        proposal
            .base
            .as_ref()
            .is_none_or(is_here)
            .then_some(&self.git)
    }
}

impl Service {
    pub(in crate::service) async fn publish_locally(
        &self,
        local: &Checkout,
        claim: &Claim,
        run: &Run,
        proposal: &Proposal,
    ) -> Result<Published> {
        let git = local.holding(proposal);
        if local.publish {
            let publisher = self.publisher(&claim.repository);
            return Ok(match git {
                Some(git) => publisher.publish_from(git, run, proposal).await?,
                None => publisher.publish(run, proposal).await?,
            });
        }
        if let Some((git, base)) = git
            .zip(proposal.base.as_ref())
            .filter(|_| !proposal.changes.is_empty())
        {
            let objects = git.objects(&proposal.pack)?;
            for change in publish::preview(&self.settings, run, proposal).changes {
                let Some(branch) = change.branch else {
                    continue;
                };
                let written = objects
                    .write_branch(&branch, base, &change.tree, &change.message)
                    .map_err(|error| {
                        PublishError::Failed(Cause::Work.because(format!("{error:#}")))
                    })?;
                let (title, body) = (change.title, change.body);
                local.branches.lock().push(PullRequest {
                    title,
                    branch: written.name,
                    commit: written.commit,
                    body,
                    url: None,
                });
            }
        }
        Ok(Published::default())
    }

    pub(super) async fn gather(&self, run: Run) -> Result<Finished> {
        let mut db = self.store.read().await?;
        let mut proposal = db.proposal(run.id).await?.unwrap_or_default();
        let published: Published = run
            .published
            .clone()
            .map(serde_json::from_value)
            .transpose()?
            .unwrap_or_default();
        let preview = publish::preview(&self.settings, &run, &proposal);
        let inert = publish::text::Inert::for_run(&self.settings, &run);
        proposal.report = match run.definition.run {
            Some(_) => inert.plain(&proposal.report),
            None => inert.markdown(&proposal.report, publish::text::BODY),
        };
        let mut pull_requests = self
            .local
            .iter()
            .flat_map(|local| local.branches.lock().clone())
            .collect_vec();
        pull_requests.extend(published.written.iter().filter_map(|written| {
            let change = preview
                .changes
                .iter()
                .find(|change| change.branch == written.branch);
            Some(PullRequest {
                title: written.title.clone(),
                branch: written.branch.clone()?,
                commit: written.commit.clone()?,
                body: change.map(|change| change.body.clone()).unwrap_or_default(),
                url: written.url.clone(),
            })
        }));
        let mut patch = None;
        if pull_requests.len() < proposal.changes.len()
            && let Some(text) = db.patch(run.id).await?
        {
            let folder = self.settings.data_dir.join("patches");
            create_private_folder(&folder)?;
            let path = folder.join(format!("{}-{}.patch", run.definition.name, run.id));
            std::fs::write(&path, text)
                .with_context(|| format!("cannot write {}", path.display()))?;
            patch = Some(path);
        }
        let outputs = if run.state == RunState::Succeeded {
            preview.outputs
        } else {
            Vec::new()
        };
        Ok(Finished {
            run,
            proposal,
            pull_requests,
            outputs,
            published,
            patch,
        })
    }
}
