//! Keeping hold of work, backing off from it, and taking it from workers that died.

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;

use super::Service;
use super::outcome::Ending;
use super::tasks::{POLL, logged};
use crate::github;
use crate::publish::PublishError;
use crate::run::Cause;
use crate::store::{LeaseLost, Run, Time};

pub(super) const LEASE: TimeDelta = TimeDelta::seconds(30);
pub(super) const RENEW_AFTER: Duration = Duration::from_secs(8);
/// With `backoff`, this rides out an outage of about four hours.
pub(super) const MOST_TRIES: u32 = 25;

pub(super) fn backoff(tries: u32) -> TimeDelta {
    TimeDelta::seconds(1 << tries.min(10)).min(TimeDelta::minutes(15))
}

/// Tries a repeatable step on the database again, so that its restart does not cost a run its work.
pub(super) async fn through_outage<T, F>(step: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for _ in 0..3 {
        match step().await {
            Err(error) if !error.is::<LeaseLost>() => tokio::time::sleep(POLL).await,
            result => return result,
        }
    }
    step().await
}

impl Service {
    /// When to try again after `error`; `None` if that will not help.
    pub(super) fn retry_time(&self, error: &anyhow::Error, tries: u32) -> Option<Time> {
        let now = self.clock.now();
        let soonest = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(github::Error::RateLimited { until }), _) => *until,
            // A new token can be refused for its first seconds, and a new commit be missing.
            (Some(error), _) if !error.is_temporary() && tries >= 3 => return None,
            (_, Some(PublishError::Failed(_))) => return None,
            (_, Some(PublishError::Retry { after, .. })) => now + *after,
            _ => now,
        };
        (tries < MOST_TRIES).then(|| soonest.max(now + backoff(tries)))
    }

    /// The run as it is now, or [`LeaseLost`].
    pub(super) async fn still_held(&self, run: &Run) -> Result<Run> {
        through_outage(|| self.store.held_run(run)).await
    }

    /// Does `work`, and calls `renew` with the lease's new end for as long as that takes.
    pub(super) async fn renewing<T, F>(
        &self,
        work: impl Future<Output = T>,
        renew: impl Fn(Time) -> F,
    ) -> T
    where
        F: Future<Output = Result<()>>,
    {
        let renewals = async {
            loop {
                self.clock.tick(RENEW_AFTER).await;
                logged("lease", renew(self.clock.now() + LEASE).await);
            }
        };
        tokio::select! {
            done = work => done,
            never = renewals => never,
        }
    }

    /// Takes back the runs whose lease ends by `time`, unless this process is working on them.
    pub(super) async fn reap(&self, time: Time) -> Result<()> {
        let is_dead = |id| !self.live.lock().contains(&id);
        if !self
            .store
            .read()
            .await?
            .runs_leased_until(time)
            .await?
            .iter()
            .any(|run| is_dead(run.id))
        {
            return Ok(());
        }
        let mut db = self.store.write().await?;
        for mut run in db
            .runs_leased_until(time)
            .await?
            .into_iter()
            .filter(|run| is_dead(run.id))
        {
            tracing::warn!(run = run.id, "a run's worker died");
            run.deaths += u32::from(!run.proposed);
            if self.local.is_some() {
                let ending = Ending::from(Cause::Cancelled.because("`loops run` was killed."));
                self.finish(&mut db, run, ending).await?;
            } else if run.deaths > 1 {
                let reason = "Its worker died twice. Look for a crash or a lack of memory in the server's log.";
                self.finish(&mut db, run, Cause::Machine.because(reason).into())
                    .await?;
            } else {
                self.hand_back(&mut db, run).await?;
            }
        }
        db.commit().await
    }
}
