//! What a job does in its turn: reads the file, handles its event, and admits what is due. No run starts.

use std::sync::Arc;

use anyhow::{Result, bail};
use chrono::TimeDelta;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::Options;
use crate::github::Access;
use crate::github::webhook::Hook;
use crate::run::RunId;
use crate::service::files::File;
use crate::service::outcome::Ending;
use crate::service::tasks::{POLL, Task};
use crate::service::{RunNow, Service};
use crate::store::Repository;

/// A job rides out a hiccup of GitHub's, but no outage.
pub(super) const PATIENCE: TimeDelta = TimeDelta::seconds(10);

impl Service {
    /// Told without a write, so that an idle job leaves no trace.
    pub(super) async fn has_work(
        &self,
        repository: &Repository,
        hook: Option<&Hook>,
    ) -> Result<bool> {
        if self.has_due_loops().await? {
            return Ok(true);
        }
        if let Some(hook) = hook
            && self.is_wanted(hook, &hook.concerns(None)).await?
        {
            return Ok(true);
        }
        let (repo, known) = (
            self.repo(repository),
            self.store.read().await?.file_state(repository.id).await?,
        );
        match repo.branch_head(&repository.default_branch).await? {
            Some(head) if Some(&head) != known.read_at_commit.as_ref() => {
                let content = File::at(&repo, &head).await?.content.ok();
                Ok(known.file_problem.is_some() || content != known.file.map(String::into_bytes))
            }
            _ => Ok(false),
        }
    }

    async fn has_due_loops(&self) -> Result<bool> {
        Ok(self
            .store
            .read()
            .await?
            .earliest_due()
            .await?
            .is_some_and(|due| due <= self.clock.now()))
    }

    pub(super) async fn admit_for_job(
        self: &Arc<Self>,
        repository: &Repository,
        options: &Options,
        hook: Option<Hook>,
    ) -> Result<()> {
        // A push reads the file itself, and knows who changed it.
        if options.event != "push" {
            self.read_file(repository, None).await?;
        }
        if let Some(hook) = hook {
            self.take_in(&options.key, hook).await?;
            self.empty_inbox().await?;
        }
        self.read_file(repository, None).await?;
        while self.has_due_loops().await? {
            self.admit_due().await?;
        }
        if let Some((name, now)) = &options.run_now {
            let mut asker = self.asker(repository, &options.actor).await?;
            // Only a writer, or a token that one has made, can bring these about.
            if ["workflow_dispatch", "repository_dispatch", "schedule"]
                .contains(&options.event.as_str())
            {
                asker.access = asker.access.max(Access::Write);
            }
            self.run_now(
                &asker,
                repository,
                name,
                RunNow {
                    key: Some(options.key.clone()),
                    ..now.clone()
                },
            )
            .await?;
        }
        Ok(())
    }

    async fn empty_inbox(self: &Arc<Self>) -> Result<()> {
        loop {
            if let Some(task) = self.take_delivery().await? {
                task.await?;
                continue;
            }
            let (mut db, now) = (self.store.read().await?, self.clock.now());
            if !db.has_ready_deliveries(now + PATIENCE).await? {
                if db.has_ready_deliveries(now + TimeDelta::days(1)).await?
                    || !db.deliveries_set_aside().await?.is_empty()
                {
                    bail!(
                        "the event could not be handled, for the reason in the log; run the job again"
                    );
                }
                return Ok(());
            }
            drop(db);
            self.clock.tick(POLL).await;
        }
    }

    /// Taken but not begun, so that the state counts them before they spend.
    pub(super) async fn take_first_runs(
        self: &Arc<Self>,
        repository: &Repository,
        own: &[RunId],
        stop: &CancellationToken,
    ) -> Result<Vec<Task>> {
        let mut db = self.store.write().await?;
        let mut definitions = Vec::new();
        for id in own {
            match db.run(*id).await?.filter(|run| !run.state.is_finished()) {
                Some(run) if run.definition.runs_on.is_some() => {
                    self.finish(
                        &mut db,
                        run,
                        Ending::skipped("`runs-on` needs a Loops server; the Action has none."),
                    )
                    .await?;
                }
                run => definitions.extend(run.map(|run| run.definition)),
            }
        }
        db.commit().await?;
        // No webhook has told of the pull requests that were closed since the last job.
        for definition in definitions
            .iter()
            .unique_by(|definition| &definition.name)
            .collect_vec()
        {
            if let Err(error) = self
                .publisher(repository)
                .refresh_pull_requests(definition)
                .await
            {
                tracing::warn!(%error, "the loop's pull requests could not be read");
            }
        }
        let mut tasks = Vec::new();
        while tasks.len() < self.settings.workers
            && let Some(task) = self.take_run(stop).await?
        {
            tasks.push(task);
        }
        Ok(tasks)
    }
}
