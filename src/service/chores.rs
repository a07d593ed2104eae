//! Does the coalesced background work: reports, the status issue, recovery and tidying.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use chrono::TimeDelta;
use futures_util::FutureExt;
use itertools::Itertools;

use super::Service;
use super::leases::LEASE;
use super::tasks::{Task, caught};
use crate::github::Optional;
use crate::store::{Chore, ChoreKind, Repository, Time};

const RECOVER_EVERY: TimeDelta = TimeDelta::minutes(15);
const COMPARE_EVERY: TimeDelta = TimeDelta::hours(6);
/// How far back GitHub delivers again.
const REDELIVERY_WINDOW: TimeDelta = TimeDelta::days(3);
const KEEP_REMOVED_LOOPS: TimeDelta = TimeDelta::days(30);

impl Service {
    pub(super) async fn take_chore(self: &Arc<Self>) -> Result<Option<Task>> {
        let now = self.clock.now();
        if self.store.read().await?.next_chore(now).await?.is_none() {
            return Ok(None);
        }
        let mut db = self.store.write().await?;
        let Some(chore) = db.next_chore(now).await? else {
            return Ok(None);
        };
        db.lease_chore(&chore, now + LEASE).await?;
        db.commit().await?;
        Ok(Some(self.clone().see_to(chore).boxed()))
    }

    async fn see_to(self: Arc<Self>, chore: Chore) -> Result<()> {
        let renew = |until: Time| {
            let (store, chore) = (&self.store, &chore);
            async move {
                let mut db = store.write().await?;
                db.lease_chore(chore, until).await?;
                db.commit().await
            }
        };
        let done = self
            .renewing(caught(Box::pin(self.do_chore(&chore))), renew)
            .await;
        let (mut db, now) = (self.store.write().await?, self.clock.now());
        match done {
            Ok(again) => db.finish_chore(&chore, again, now).await?,
            Err(error) => {
                let again = self.retry_time(&error, chore.attempts);
                tracing::warn!(chore = %chore.kind, target = chore.target, error = format!("{error:#}"), ?again, "a chore failed");
                let is_periodic = matches!(
                    chore.kind,
                    ChoreKind::Recover | ChoreKind::Compare | ChoreKind::Tidy
                );
                match again {
                    Some(again) => db.put_off_chore(&chore, again).await?,
                    None => {
                        db.finish_chore(&chore, is_periodic.then(|| now + RECOVER_EVERY), now)
                            .await?
                    }
                }
            }
        }
        db.commit().await
    }

    /// Gives the time at which it is due again.
    async fn do_chore(&self, chore: &Chore) -> Result<Option<Time>> {
        let (target, now) = (chore.target, self.clock.now());
        match chore.kind {
            ChoreKind::Report => {
                let run = self.store.read().await?.run(target).await?;
                if let Some(run) = run
                    && let Some(repository) = self.available(run.repository_id).await?
                {
                    self.publisher(&repository).report(&run).await?;
                }
            }
            ChoreKind::Status => {
                if let Some(repository) = self.available(target).await? {
                    self.publisher(&repository).status_issue().await?;
                }
            }
            ChoreKind::ReadFile => {
                if let Some(repository) = self.available(target).await? {
                    self.read_file(&repository, None).await?;
                }
            }
            ChoreKind::Reconsider => {
                let mut db = self.store.write().await?;
                let Some(row) = db.loop_by_id(target).await? else {
                    return Ok(None);
                };
                let again = self.reconsider(&mut db, row).await?;
                return db.commit().await.map(|()| again);
            }
            ChoreKind::PullRequests => self.refresh_pull_requests(target).await?,
            ChoreKind::Owners => self.check_owners(target).await?,
            ChoreKind::Compare => {
                self.follow_installation(target, None).await?;
                let is_there = self
                    .store
                    .read()
                    .await?
                    .installation(target)
                    .await?
                    .is_some();
                return Ok(is_there.then_some(now + COMPARE_EVERY));
            }
            ChoreKind::Recover => return self.recover().await.map(|()| Some(now + RECOVER_EVERY)),
            ChoreKind::Tidy => return self.tidy().await.map(|()| Some(now + TimeDelta::hours(1))),
        }
        Ok(None)
    }

    async fn available(&self, id: i64) -> Result<Option<Repository>> {
        Ok(self
            .store
            .read()
            .await?
            .repository(id)
            .await?
            .filter(|repository| repository.unavailable.is_none()))
    }

    async fn refresh_pull_requests(&self, loop_id: i64) -> Result<()> {
        let Some(row) = self.store.read().await?.loop_by_id(loop_id).await? else {
            return Ok(());
        };
        if let Some(repository) = self.available(row.repository_id).await? {
            self.publisher(&repository)
                .refresh_pull_requests(&row.definition)
                .await?;
        }
        Ok(())
    }

    async fn check_owners(&self, installation_id: i64) -> Result<()> {
        let mut rows = self
            .store
            .read()
            .await?
            .loops_of_installation(installation_id)
            .await?;
        rows.retain(|row| row.home_id == row.repository_id && row.pause.is_none());
        for (id, rows) in rows.into_iter().into_group_map_by(|row| row.home_id) {
            let Some(home) = self.available(id).await? else {
                continue;
            };
            for row in rows {
                self.check_owner(&home, &row).await?;
            }
        }
        Ok(())
    }

    /// Has GitHub send again what never reached us. After a start or a gap, compares every installation too.
    async fn recover(&self) -> Result<()> {
        self.bot_login().await?;
        let now = self.clock.now();
        let last = self.store.read().await?.recovered_until().await?;
        let listed = self.github.installations().await?;
        let is_first = !self.has_recovered.load(Ordering::Relaxed);

        // Redeliveries go first, since a push's webhook says who changed the file.
        // An App without a webhook has no list of them.
        let since = last
            .map_or(now, |last| last - RECOVER_EVERY)
            .max(now - REDELIVERY_WINDOW);

        for attempt in self
            .github
            .failed_deliveries(since)
            .await
            .optional()?
            .unwrap_or_default()
        {
            if crate::github::webhook::Hook::is_known(&attempt.event)
                && !self.store.read().await?.has_delivery(&attempt.guid).await?
            {
                match self.github.redeliver(attempt.id).await {
                    Err(error) if !error.is_temporary() => {
                        tracing::warn!(delivery = attempt.guid, %error, "a missed webhook is not sent again")
                    }
                    asked => asked?,
                }
            }
        }

        let mut db = self.store.write().await?;
        let known: Vec<_> = db
            .installations()
            .await?
            .iter()
            .map(|installation| installation.id)
            .collect();
        let listed: Vec<_> = listed.iter().map(|installation| installation.id).collect();
        for id in known.iter().chain(&listed).unique().collect_vec() {
            let is_refused = self.interests.refused.lock().contains(id);
            let is_news = is_first || (known.contains(id) != listed.contains(id) && !is_refused);
            db.want_chore(
                ChoreKind::Compare,
                *id,
                if is_news { now } else { now + COMPARE_EVERY },
            )
            .await?;
        }
        db.set_recovered_until(now).await?;
        db.commit().await?;
        self.has_recovered.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) async fn tidy(&self) -> Result<()> {
        let now = self.clock.now();
        let oldest = now - TimeDelta::days(self.settings.retention_days.into());
        let mut more = true;
        while more {
            let mut db = self.store.write().await?;
            more = db.purge_runs_before(oldest).await?;
            db.commit().await?;
        }
        // Longer than any budget's period.
        let two_months_ago = now - TimeDelta::days(62);
        let mut db = self.store.write().await?;
        db.purge_loops_removed_before(now - KEEP_REMOVED_LOOPS)
            .await?;
        db.purge_deliveries_before(now - TimeDelta::days(8)).await?;
        db.settle_side_spend_before(now - TimeDelta::hours(1))
            .await?;
        db.purge_spend_before(two_months_ago).await?;
        db.purge_writes_before(two_months_ago).await?;
        db.commit().await?;
        let settings = self.settings.clone();
        tokio::task::spawn_blocking(move || crate::execute::tidy(&settings)).await?
    }
}
