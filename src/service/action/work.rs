//! Works until the job's runs have ended and are reported.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::TimeDelta;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::admission::PATIENCE;
use super::keeper::{Keeper, Turn};
use crate::service::Service;
use crate::service::outcome::Ending;
use crate::service::tasks::{POLL, Task, caught, logged};
use crate::store::{ChoreKind, Repository, Run, Topic};

/// How often a job that is working looks at the shared state, and one that waits for another job.
const LOOK_WHILE_WORKING: Duration = Duration::from_secs(10);
const LOOK_WHILE_WAITING: Duration = Duration::from_secs(2);

impl Service {
    pub(super) async fn work_off_job(
        self: &Arc<Self>,
        repository: &Repository,
        keeper: &mut Keeper<'_>,
        first: Vec<Task>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let (mut runs, mut chores): (JoinSet<_>, _) =
            (first.into_iter().map(caught).collect(), JoinSet::new());
        let mut new_chores = self.store.watch(Topic::Chores);
        let mut looked = Instant::now();
        loop {
            while runs.len() < self.settings.workers
                && !stop.is_cancelled()
                && let Some(task) = self.take_run(stop).await?
            {
                runs.spawn(caught(task));
            }
            while let Some(task) = self.take_chore_but_status().await? {
                chores.spawn(caught(task));
            }
            if runs.is_empty() && (stop.is_cancelled() || self.unfinished(keeper).await?.is_empty())
            {
                break;
            }
            tokio::select! {
                Some(ended) = runs.join_next() => ended??,
                Some(ended) = chores.join_next() => ended??,
                _ = new_chores.changed() => {}
                () = self.clock.tick(POLL) => {}
            }
            let is_waiting = runs.is_empty() && chores.is_empty();
            if looked.elapsed()
                > if is_waiting {
                    LOOK_WHILE_WAITING
                } else {
                    LOOK_WHILE_WORKING
                }
            {
                logged("state", self.keep_in_step(keeper, is_waiting).await);
                looked = Instant::now();
            }
        }
        for run in self.unfinished(keeper).await? {
            let mut db = self.store.write().await?;
            self.finish(&mut db, run, Ending::cancelled("Its job was cancelled."))
                .await?;
            db.commit().await?;
        }
        // A cancelled job has only seconds left, and the state matters more than the reports.
        keeper.push(Turn::Leave).await?;
        chores
            .join_all()
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        self.finish_chores().await?;
        self.keep_status_issue(repository, keeper).await
    }

    async fn unfinished(&self, keeper: &Keeper<'_>) -> Result<Vec<Run>> {
        let (mut db, mut runs) = (self.store.read().await?, Vec::new());
        for id in &keeper.own {
            runs.extend(db.run(*id).await?.filter(|run| !run.state.is_finished()));
        }
        Ok(runs)
    }

    /// Shows that the job is alive, and obeys a `/loops cancel` that another job was given.
    async fn keep_in_step(&self, keeper: &mut Keeper<'_>, is_waiting: bool) -> Result<()> {
        keeper.push(Turn::Leave).await?;
        if is_waiting {
            keeper.pull().await?;
        }
        for id in &keeper.own {
            let Some(by) = keeper.shared.cancelled_by(*id) else {
                continue;
            };
            let mut db = self.store.write().await?;
            if let Some(run) = db.run(*id).await?.filter(|run| !run.state.is_finished()) {
                self.stop_run(
                    &mut db,
                    run,
                    Ending::cancelled(format!("Cancelled by {by}.")),
                    by,
                )
                .await?;
            }
            db.commit().await?;
        }
        Ok(())
    }

    async fn take_chore_but_status(self: &Arc<Self>) -> Result<Option<Task>> {
        let (mut db, now) = (self.store.write().await?, self.clock.now());
        if let Some(status) = db.next_chore_of(ChoreKind::Status, now).await? {
            db.put_off_chore(&status, now + TimeDelta::days(1)).await?;
        }
        db.commit().await?;
        self.take_chore().await
    }

    async fn finish_chores(self: &Arc<Self>) -> Result<()> {
        loop {
            match self.take_chore_but_status().await? {
                Some(task) => task.await?,
                None if self
                    .store
                    .read()
                    .await?
                    .has_due_chores(self.clock.now() + PATIENCE)
                    .await? =>
                {
                    self.clock.tick(POLL / 10).await
                }
                None => return Ok(()),
            }
        }
    }

    /// All jobs share the one status issue, so each takes its turn when there is something to tell.
    async fn keep_status_issue(
        &self,
        repository: &Repository,
        keeper: &mut Keeper<'_>,
    ) -> Result<()> {
        let mut db = self.store.read().await?;
        let is_wanted = db
            .next_chore_of(ChoreKind::Status, self.clock.now() + TimeDelta::days(2))
            .await?
            .is_some();
        let has_notice = db
            .loops_of(repository.id)
            .await?
            .iter()
            .any(|row| row.notice.is_some());
        drop(db);
        let takes_turn = is_wanted && has_notice;
        keeper
            .push(if takes_turn { Turn::Take } else { Turn::Leave })
            .await?;
        if !is_wanted {
            return Ok(());
        }
        keeper.pull().await?;
        let publisher = self.publisher(&self.repository(repository.id).await?);
        logged(
            "status issue",
            publisher.status_issue().await.map_err(Into::into),
        );
        keeper
            .push(if takes_turn { Turn::Give } else { Turn::Leave })
            .await
    }
}
