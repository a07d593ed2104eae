//! Works through the stored webhooks. Handling one twice does no harm.

use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use tracing::Instrument;

use super::Service;
use super::files::Push;
use super::installations::Choice;
use super::leases::LEASE;
use super::tasks::{Task, caught};
use crate::github;
use crate::github::webhook::{Concern, Hook, Payload};
use crate::policy::topic_key;
use crate::store::{ChoreKind, Delivery, Repository, Time};

impl Service {
    pub(super) async fn take_delivery(self: &Arc<Self>) -> Result<Option<Task>> {
        let now = self.clock.now();
        if self.store.read().await?.next_delivery(now).await?.is_none() {
            return Ok(None);
        }
        let mut db = self.store.write().await?;
        let Some(delivery) = db.next_delivery(now).await? else {
            return Ok(None);
        };
        db.lease_delivery(&delivery.id, now + LEASE).await?;
        db.commit().await?;
        let span = tracing::info_span!("delivery", id = delivery.id);
        Ok(Some(
            self.clone().work_off(delivery).instrument(span).boxed(),
        ))
    }

    async fn work_off(self: Arc<Self>, delivery: Delivery) -> Result<()> {
        let renew = |until: Time| {
            let (store, id) = (&self.store, &delivery.id);
            async move {
                let mut db = store.write().await?;
                db.lease_delivery(id, until).await?;
                db.commit().await
            }
        };
        let handled = self
            .renewing(caught(Box::pin(self.handle(&delivery))), renew)
            .await;
        let mut db = self.store.write().await?;
        match handled {
            Ok(()) => db.settle_delivery(&delivery).await?,
            Err(error) => {
                let again = self.retry_time(&error, delivery.attempts);
                if again.is_none() && error.downcast_ref() == Some(&github::Error::NotFound) {
                    tracing::info!("a webhook's subject is gone");
                    db.settle_delivery(&delivery).await?;
                    return db.commit().await;
                }
                let problem = format!("{error:#}");
                tracing::warn!(problem, ?again, "a webhook could not be handled");
                db.fail_delivery(&delivery, &problem, again).await?;
            }
        }
        db.commit().await
    }

    async fn handle(&self, delivery: &Delivery) -> Result<()> {
        let hook: Hook = serde_json::from_str(&delivery.payload)?;
        // One that fails does not keep the others from being seen to.
        let mut handled = Ok(());
        for concern in hook.concerns(self.app_id()) {
            handled = handled.and(Box::pin(self.handle_concern(delivery, &hook, concern)).await);
        }
        handled
    }

    async fn handle_concern(
        &self,
        delivery: &Delivery,
        hook: &Hook,
        concern: Concern,
    ) -> Result<()> {
        let payload = &hook.payload;
        let installation_id = payload.installation.id;
        match concern {
            Concern::Installation => {
                self.follow_installation(installation_id, Choice::told_by(hook))
                    .await?;
            }
            Concern::People => {
                let mut db = self.store.write().await?;
                db.want_chore(ChoreKind::Owners, installation_id, self.clock.now())
                    .await?;
                db.commit().await?;
            }
            Concern::Events(names) if payload.projects_v2_item.is_some() => {
                self.on_project_item(&delivery.id, hook, &names).await?;
            }
            concern => {
                if let Some(repository) = self
                    .served_repository(payload, concern != Concern::File)
                    .await?
                {
                    Box::pin(self.handle_in(&repository, delivery, hook, concern)).await?;
                }
            }
        }
        Ok(())
    }

    async fn handle_in(
        &self,
        repository: &Repository,
        delivery: &Delivery,
        hook: &Hook,
        concern: Concern,
    ) -> Result<()> {
        let (id, payload) = (&delivery.id, &hook.payload);
        match concern {
            Concern::File => {
                let push = Push {
                    by: &payload.sender.login,
                    before: &payload.before,
                    after: &payload.after,
                };
                self.read_file(repository, Some(push)).await
            }
            Concern::Commands(asked, commands) => {
                self.on_commands(repository, payload, &asked, commands, delivery.received_at)
                    .await
            }
            Concern::Button(button) => self.on_button(repository, id, payload, &button).await,
            Concern::OwnPullRequest => self.on_own_pull_request(repository, payload).await,
            Concern::Preview => {
                let Some((number, head)) = payload
                    .item()
                    .and_then(|item| Some((item.number, item.head.as_ref()?)))
                else {
                    return Ok(());
                };
                self.preview_pull_request(repository, number, &head.sha)
                    .await
            }
            Concern::Events(names) => self.on_events(repository, id, hook.clone(), &names).await,
            Concern::Installation | Concern::People => Ok(()),
        }
    }

    /// The payload's repository, unless nothing runs there. Webhooks come out of order, so what is
    /// not known yet, or known otherwise, is asked of GitHub first.
    async fn served_repository(
        &self,
        payload: &Payload,
        needs_loops: bool,
    ) -> Result<Option<Repository>> {
        let Some(place) = &payload.repository else {
            return Ok(None);
        };
        let installation_id = payload.installation.id;
        let is_served = |known: &Repository| {
            known.installation_id == installation_id && known.unavailable.is_none()
        };
        let look_up = || async {
            let known = self.store.read().await?.repository(place.id).await?;
            anyhow::Ok(known.filter(is_served))
        };
        let mut known = look_up().await?;
        let is_current = |known: &Repository| {
            known.name == place.full_name && known.default_branch == place.default_branch
        };
        if !known.as_ref().is_some_and(is_current) && self.settings.app.is_some() {
            self.follow_installation(installation_id, None).await?;
            known = look_up().await?;
        }
        if let Some(repository) = &known
            && needs_loops
            && self
                .store
                .read()
                .await?
                .file_state(repository.id)
                .await?
                .read_at
                .is_none()
        {
            self.read_file(repository, None).await?;
        }
        Ok(known)
    }

    async fn on_own_pull_request(&self, repository: &Repository, payload: &Payload) -> Result<()> {
        let Some(item) = payload.item() else {
            return Ok(());
        };
        if let Some(deleted) = item
            .head
            .as_ref()
            .and_then(|head| head.name.strip_prefix("loops-file/delete-"))
            && item.merged
            && item.user.login == self.bot_login().await?
        {
            return self.purge_deleted_loop(repository, payload, deleted).await;
        }
        // Closing and reopening can arrive in either order, but a merge is final.
        let item = if item.merged {
            item.clone()
        } else {
            self.repo(repository).item(item.number).await?
        };
        let now = self.clock.now();
        let mut db = self.store.write().await?;
        if db
            .record_pull_request_state(
                repository.id,
                item.number,
                item.state == "open",
                item.merged,
                now,
            )
            .await?
        {
            db.stir_waiting_runs(repository.installation_id, now)
                .await?;
        }
        db.commit().await
    }

    /// The merge of `/loops delete` takes the loop's history at once. `key` begins with the loop's name.
    async fn purge_deleted_loop(
        &self,
        repository: &Repository,
        payload: &Payload,
        key: &str,
    ) -> Result<()> {
        let Some((item, base)) = payload
            .item()
            .and_then(|item| Some((item, item.base.as_ref()?)))
        else {
            return Ok(());
        };
        // The merge's push may not have arrived yet.
        let merge = Push {
            by: &payload.sender.login,
            before: &base.sha,
            after: &item.merge_commit_sha,
        };
        self.read_file(repository, Some(merge)).await?;
        let mut db = self.store.write().await?;
        let mut removed = db.loops_from(repository.id).await?;

        removed.retain(|row| row.is_vacant() && key.starts_with(&topic_key(&row.key)));
        let longest = removed.iter().map(|row| row.key.len()).max();
        for row in removed.iter().filter(|row| Some(row.key.len()) == longest) {
            db.purge_loop(row.id).await?;
        }
        db.commit().await
    }
}
