//! The background tasks of a server, and how they start and stop.

use std::fs::File;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use chrono::TimeDelta;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::store::{ChoreKind, Topic};

/// How often the database is asked when no wake-up comes.
pub(super) const POLL: Duration = Duration::from_secs(1);
/// In a flood of wake-ups for work that is not ready, a queue is looked at no more often.
const AFTER_A_VAIN_LOOK: Duration = Duration::from_millis(5);
/// What is under way gets this long to end when the server stops.
const GRACE: Duration = Duration::from_secs(20);
const DELIVERIES_AT_ONCE: usize = 16;
const CHORES_AT_ONCE: usize = 8;

/// One piece of work, taken from a queue.
pub(super) type Task = BoxFuture<'static, Result<()>>;

impl Service {
    /// Runs every background task until `stop`, then hands unfinished runs back and returns.
    pub async fn serve(self: Arc<Self>, stop: CancellationToken) -> Result<()> {
        let _running = self.take_over().await?;
        let mut db = self.store.write().await?;
        let now = self.clock.now();
        db.want_chore(ChoreKind::Tidy, 0, now + TimeDelta::minutes(10))
            .await?;
        if self.settings.app.is_some() {
            db.want_chore(ChoreKind::Recover, 0, now).await?;
        }
        db.commit().await?;
        self.work_until(stop).await;
        Ok(())
    }

    /// The inbox, the scheduler, the workers and the chores.
    pub(super) async fn work_until(self: &Arc<Self>, stop: CancellationToken) {
        tokio::join!(
            self.pump("inbox", Topic::Inbox, DELIVERIES_AT_ONCE, &stop, || self
                .take_delivery()
                .boxed()),
            self.pump("run", Topic::Work, self.settings.workers, &stop, || self
                .take_run(&stop)
                .boxed()),
            self.pump("runner", Topic::Work, usize::MAX, &stop, || self
                .take_runner(&stop)
                .boxed()),
            self.pump("chore", Topic::Chores, CHORES_AT_ONCE, &stop, || self
                .take_chore()
                .boxed()),
            self.repeat("scheduler", &stop, || self.schedule().boxed()),
            self.repeat("upkeep", &stop, || self.upkeep().boxed()),
            self.repeat("listener", &stop, || async {
                self.store.listen().await?;
                std::future::pending().await
            }
            .boxed()),
        );
    }

    /// A server that is alone on its SQLite file need not wait for the leases of its last life.
    async fn take_over(&self) -> Result<Option<File>> {
        if self.settings.database_url.is_some() {
            return Ok(None);
        }
        let lock = File::create(self.settings.data_dir.join("server.lock"))?;
        if lock.try_lock().is_ok() {
            let mut db = self.store.write().await?;
            db.release_background_leases().await?;
            db.commit().await?;
            self.reap(self.clock.now() + TimeDelta::days(365)).await?;
        }
        Ok(Some(
            tokio::task::spawn_blocking(move || lock.lock_shared().map(|()| lock)).await??,
        ))
    }

    /// Takes tasks from one queue, and keeps up to `width` of them going.
    async fn pump<'a>(
        &self,
        name: &'static str,
        topic: Topic,
        width: usize,
        stop: &CancellationToken,
        take: impl Fn() -> BoxFuture<'a, Result<Option<Task>>>,
    ) {
        let mut wake = self.store.watch(topic);
        let (mut tasks, mut woken) = (JoinSet::new(), false);
        while !stop.is_cancelled() {
            wake.mark_unchanged();
            while tasks.try_join_next().is_some() {}
            let has_room = tasks.len() < width;
            if has_room && let Some(Some(task)) = logged(name, take().await) {
                tasks.spawn(caught(task).map(move |result| logged(name, result)));
                woken = false;
                continue;
            }
            if std::mem::take(&mut woken) {
                tokio::time::sleep(AFTER_A_VAIN_LOOK).await;
            }
            tokio::select! {
                _ = wake.changed(), if has_room => woken = true,
                Some(_) = tasks.join_next() => {}
                () = self.clock.tick(POLL) => {}
                () = stop.cancelled() => {}
            }
        }
        // What is cut off here is taken up again when its lease ends.
        let _ = tokio::time::timeout(GRACE, tasks.join_all()).await;
    }

    async fn repeat<'a>(
        &self,
        name: &'static str,
        stop: &CancellationToken,
        turn: impl Fn() -> BoxFuture<'a, Result<()>>,
    ) {
        let forever = async {
            loop {
                if logged(name, caught(turn()).await).is_none() {
                    self.clock.tick(POLL).await;
                }
            }
        };
        stop.run_until_cancelled(forever).await;
    }

    async fn upkeep(&self) -> Result<()> {
        self.reap(self.clock.now()).await?;
        self.expire_approvals().await?;
        self.fail_stranded_runs().await?;
        self.clock.tick(POLL).await;
        Ok(())
    }

    /// Returns once nothing is due or under way, on any node. What waits for a person or a later time does not count.
    pub async fn idle(&self) -> Result<()> {
        loop {
            // A write sees all queues at one instant, so work that moves between them is not missed.
            let mut db = self.store.write().await?;
            let now = self.clock.now();
            let is_due = |time: Option<_>| time.is_some_and(|time| time <= now);
            let busy = db.has_ready_deliveries(now).await?
                || db.count_working_runs().await? > 0
                || (self.settings.workers > 0 && is_due(db.earliest_ready().await?))
                || db.has_due_chores(now).await?
                || is_due(db.earliest_due().await?)
                || !db.expired_approvals(now).await?.is_empty();
            db.commit().await?;
            if !busy {
                return Ok(());
            }
            self.clock.tick(Duration::from_millis(25)).await;
        }
    }
}

/// A panic fails the one piece of work, and no more.
pub(super) async fn caught<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

pub(super) fn logged<T>(task: &'static str, result: Result<T>) -> Option<T> {
    result
        .inspect_err(|error| {
            tracing::error!(
                task,
                error = format!("{error:#}"),
                "a background task failed"
            )
        })
        .ok()
}
