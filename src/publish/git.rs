//! A proposal's git objects, reached without blocking the runtime.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::task::spawn_blocking;

use super::Publisher;
use super::error::{self, Stop};
use crate::run::Proposal;
use crate::workspace::{Objects, Remote, Repository};

pub struct Git(Arc<Mutex<Objects>>);

impl Git {
    pub async fn open(repository: &Repository, pack: &[u8]) -> Result<Self> {
        let (repository, pack) = (repository.clone(), pack.to_vec());
        let objects = spawn_blocking(move || repository.objects(&pack)).await??;
        Ok(Self(Arc::new(objects.into())))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects) -> T + Send + 'static,
    ) -> Result<T> {
        let objects = self.0.clone();
        Ok(spawn_blocking(move || work(&objects.lock())).await?)
    }
}

impl Publisher {
    /// This node's mirror, with the proposal's base in it. `None` if the proposal changes no file.
    pub(super) async fn mirror_for(
        &self,
        proposal: &Proposal,
    ) -> error::Result<Option<Repository>> {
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
        if !has_base {
            let (mirror, remote) = (
                mirror.clone(),
                self.remote(&self.github.read_token().await?),
            );
            blocking(move || mirror.ensure_commit(&remote, &base))
                .await
                .map_err(|error| {
                    Stop::retry_soon(format!("cannot fetch the run's commit: {error:#}"))
                })?;
        }
        Ok(Some(mirror))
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
