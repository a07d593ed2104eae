//! Publishes one run's proposal, step by step. A step that has ended is not taken again.

use std::ops::Deref;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::error::Result;
use super::git::Git;
use super::preview::preview_output;
use super::review::{Inspected, Inspection, inspect};
use super::text::{Inert, link, marker};
use super::{PublishError, Published, Publisher, Verdict};
use crate::config::Permissions;
use crate::github::Repo;
use crate::run::{Outcome, Proposal, RunId};
use crate::store::{Db, Run};
use crate::workspace;

pub(super) struct Publication<'a> {
    publisher: &'a Publisher,
    pub run: &'a Run,
    pub proposal: &'a Proposal,
    pub loop_key: String,
    pub inert: Inert,
}

impl Deref for Publication<'_> {
    type Target = Publisher;
    fn deref(&self) -> &Publisher {
        self.publisher
    }
}

impl Publisher {
    /// Whether the proposal needs approval, and has it, is for the caller to see to.
    pub async fn publish(&self, run: &Run, proposal: &Proposal) -> Result<Published, PublishError> {
        let git = self.git_for(run, proposal).await?;
        self.publish_with(git, run, proposal).boxed().await
    }

    /// As [`Self::publish`], from a user's own repository rather than a mirror.
    pub async fn publish_from(
        &self,
        git: &workspace::Repository,
        run: &Run,
        proposal: &Proposal,
    ) -> Result<Published, PublishError> {
        let git = Git::over(git, proposal).await?;
        self.publish_with(git, run, proposal).boxed().await
    }

    async fn publish_with(
        &self,
        git: Option<Git>,
        run: &Run,
        proposal: &Proposal,
    ) -> Result<Published, PublishError> {
        let Inspection {
            git,
            changes,
            verdict,
        } = inspect(git, &self.settings, &self.repository, run, proposal).await?;
        if let Verdict::Refused(failure) = verdict {
            return Err(PublishError::Failed(failure));
        }
        if run.permissions == Permissions::Plan {
            let held_back = !changes.is_empty() || !proposal.outputs.is_empty();
            let note = held_back.then(|| Published {
                work_remains: run.definition.permissions != Permissions::Plan,
                ..Published::held_back("Nothing was published, since the run's mode is `plan`.")
            });
            return Ok(note.unwrap_or_default());
        }
        let publication = self.publication(run, proposal).await?;
        let mut published = Published::default();
        let ended = publication
            .take_steps(git.as_ref(), &changes, &mut published)
            .await;
        if ended.is_err() && published != Published::default() {
            publication.record_so_far(&published).await?;
        }
        ended.map(|()| published)
    }

    /// What publishing would tell, if it would write nothing, so that nobody is asked to approve that.
    pub async fn foresee(
        &self,
        run: &Run,
        proposal: &Proposal,
    ) -> Result<Option<Published>, PublishError> {
        let publication = self.publication(run, proposal).await?;
        let continues = run.request.continues.is_some() || publication.options().single;
        if continues || !proposal.outputs.is_empty() {
            return Ok(None);
        }
        let git = self.git_for(run, proposal).await?;
        let Inspection { git, changes, .. } =
            inspect(git, &self.settings, &self.repository, run, proposal).await?;
        let Some(git) = git else {
            return Ok(None);
        };
        let mut published = Published::default();
        for change in &changes {
            let foreseen = publication.foresee_change(&git, change).boxed().await;
            match foreseen.map_err(|stop| self.explain("look at the pull requests", stop))? {
                Some(note) => published.add(note),
                None => return Ok(None),
            }
        }
        Ok(Some(published))
    }

    async fn publication<'a>(
        &'a self,
        run: &'a Run,
        proposal: &'a Proposal,
    ) -> anyhow::Result<Publication<'a>> {
        Ok(Publication {
            publisher: self,
            run,
            proposal,
            loop_key: run.definition.name.to_lowercase(),
            inert: self.inert_for(run).await?,
        })
    }

    pub(super) async fn inert_for(&self, run: &Run) -> anyhow::Result<Inert> {
        let row = self.store.read().await?.loop_by_id(run.loop_id).await?;
        Ok(Inert::for_run(&self.settings, run).mentioning(row.and_then(|row| row.owner)))
    }

    pub(super) fn run_url(&self, run: RunId) -> Option<String> {
        self.settings.link(&format!("runs/{run}"))
    }

    pub(super) fn run_link(&self, run: RunId) -> String {
        link(&format!("run {run}"), self.run_url(run).as_deref())
    }

    pub(super) async fn memo(&self, key: &str) -> anyhow::Result<Option<String>> {
        let write = self
            .store
            .read()
            .await?
            .find_write(self.repository.id, key)
            .await?;
        Ok(write.and_then(|write| write.memo))
    }
}

impl Publication<'_> {
    /// Changes come first, since a comment or a message may speak of them.
    async fn take_steps(
        &self,
        git: Option<&Git>,
        changes: &[Inspected],
        published: &mut Published,
    ) -> Result<(), PublishError> {
        let prefix = marker::of_run(self.run);
        if let Some(git) = git {
            for (index, change) in changes.iter().enumerate() {
                let key = format!("{prefix}change-{index}");
                let work = self.publish_change(&key, git, change).boxed();
                published.add(self.step(&key, "publish the change", work).await?);
            }
        }
        if changes.is_empty() && self.proposal.outcome != Outcome::NotNeeded && self.may_withdraw()
        {
            let withdrawn = self.withdraw(&prefix).boxed().await;
            published.add(withdrawn.map_err(|stop| self.explain("close the pull request", stop))?);
        }
        for (index, output) in self.proposal.outputs.iter().enumerate() {
            let key = format!("{prefix}output-{index}");
            let output = preview_output(&self.inert, self.run, output);
            let work = self.publish_output(&key, &output).boxed();
            published.add(self.step(&key, &output.attempt(), work).await?);
        }
        Ok(())
    }

    /// `attempt` completes "Could not ...".
    pub async fn step(
        &self,
        key: &str,
        attempt: &str,
        work: BoxFuture<'_, Result<Published>>,
    ) -> Result<Published, PublishError> {
        if let Some(memo) = self.memo(key).await? {
            return Ok(serde_json::from_str(&memo).map_err(anyhow::Error::from)?);
        }
        match work.await.map_err(|stop| self.explain(attempt, stop)) {
            Ok(published) => {
                self.remember_step(key, &published).await?;
                Ok(published)
            }
            Err(error) => {
                if matches!(error, PublishError::Failed(_)) {
                    self.release(key).await?;
                }
                Err(error)
            }
        }
    }

    pub async fn remember_step(&self, key: &str, published: &Published) -> anyhow::Result<()> {
        let mut db = self.leased().await?;
        db.save_memo(
            self.repository.id,
            key,
            &serde_json::to_string(published)?,
            self.clock.now(),
        )
        .await?;
        db.commit().await
    }

    /// So that a run which fails halfway still tells what it wrote.
    async fn record_so_far(&self, published: &Published) -> anyhow::Result<()> {
        let mut db = self.store.write().await?;
        let mut run = db.held_run(self.run).await?;
        run.published = Some(serde_json::to_value(published)?);
        db.save_run(&run).await?;
        db.commit().await
    }

    /// A transaction in which the run is still ours.
    pub async fn leased(&self) -> anyhow::Result<Db> {
        let mut db = self.store.write().await?;
        db.held_run(self.run).await?;
        Ok(db)
    }

    /// GitHub, for one write, if the run is still ours.
    pub async fn writer(&self) -> anyhow::Result<&Repo> {
        self.store.held_run(self.run).await?;
        Ok(&self.github)
    }

    /// The pull request whose head the run checked out.
    pub fn checked_out_pull_request(&self) -> Option<u64> {
        self.run.request.revision.as_ref()?.pull_request()
    }

    pub fn base(&self) -> &str {
        self.proposal.base.as_deref().unwrap_or_default()
    }

    /// `body` with the line that says whose it is.
    pub fn signed(&self, body: &str) -> String {
        let (name, run) = (&self.run.definition.name, self.run_link(self.run.id));
        let signed = format!("{body}\n\n<sub>By the loop `{name}`, {run}</sub>");
        signed.trim_start_matches('\n').to_owned()
    }
}
