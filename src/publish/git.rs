//! A proposal's git objects, reached without blocking the runtime.

use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::task::spawn_blocking;

use super::error::{self, Stop};
use super::{PublishError, Publisher};
use crate::run::{Proposal, Subject};
use crate::store::Run;
use crate::workspace::{Objects, Remote, Repository};

pub struct Git(Arc<Mutex<Objects>>);

impl Git {
    /// A store over `repository`, for the proposal's pack. `None` if the proposal changes no file.
    pub async fn over(repository: &Repository, proposal: &Proposal) -> Result<Option<Self>> {
        if proposal.changes.is_empty() {
            return Ok(None);
        }
        let repository = repository.clone();
        Ok(Some(
            blocking(move || repository.objects(&[])).await?.into(),
        ))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects) -> T + Send + 'static,
    ) -> Result<T> {
        let objects = self.0.clone();
        Ok(spawn_blocking(move || work(&objects.lock())).await?)
    }
}

impl From<Objects> for Git {
    fn from(objects: Objects) -> Self {
        Self(Arc::new(objects.into()))
    }
}

impl Publisher {
    /// The same as [`Git::over`] this node's mirror, once the proposal's base is there.
    pub(super) async fn git_for(
        &self,
        run: &Run,
        proposal: &Proposal,
    ) -> Result<Option<Git>, PublishError> {
        let git = self.fetch_base(run, proposal).await;
        git.map_err(|stop| self.explain("fetch the run's commit", stop))
    }

    async fn fetch_base(&self, run: &Run, proposal: &Proposal) -> error::Result<Option<Git>> {
        let Some(base) = proposal
            .base
            .clone()
            .filter(|_| !proposal.changes.is_empty())
        else {
            return Ok(None);
        };
        let (folder, id, wanted) = (
            self.settings.data_dir.clone(),
            self.repository.id,
            base.clone(),
        );
        let (mirror, has_base) = blocking(move || {
            let mirror = Repository::mirror(&folder, id)?;
            let found = mirror.resolve(&wanted)?;
            Ok((mirror, found.is_some()))
        })
        .await?;
        if has_base {
            return Ok(Git::over(&mirror, proposal).await?);
        }
        let remote = self.remote(&self.github.read_token().await?);
        let subject = run.request.occasion.subject.clone();
        let fetched = blocking(move || {
            let Some(Subject::PullRequest {
                number,
                base_branch,
                fork: true,
                ..
            }) = subject
            else {
                mirror.ensure_commit(&remote, &base)?;
                return mirror.objects(&[]);
            };
            // Other runs read the mirror, so a fork's commits stay out of it.
            let trusted = mirror.fetch(&remote, &format!("refs/heads/{base_branch}"))?;
            let trusted = trusted.context("the pull request's base branch is gone")?;
            let objects = mirror.objects(&[])?;
            objects.fetch_fork(
                &remote,
                &format!("refs/pull/{number}/head"),
                &base,
                &trusted,
            )?;
            Ok(objects)
        });
        match fetched.await {
            Ok(objects) => Ok(Some(objects.into())),
            Err(error) => Err(Stop::retry_soon(format!(
                "cannot fetch the run's commit: {error:#}"
            ))),
        }
    }

    pub(super) fn remote(&self, token: &secrecy::SecretString) -> Remote {
        Remote {
            url: self.github.git_url(),
            token: token.expose_secret().to_owned(),
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    spawn_blocking(work).await?
}
