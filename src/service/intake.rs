//! Takes a webhook in: verifies it, drops it if nothing cares, and else has it on disk before the answer.

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::sync::{mpsc, oneshot};

use super::Service;
use crate::clock::Clock;
use crate::github::webhook::{Concern, Hook, Payload, is_signed};
use crate::store::{NewDelivery, ROWS_IN_A_STATEMENT, Store, Time};

pub struct Webhook<'a> {
    pub event: &'a str,
    pub delivery: &'a str,
    pub signature: &'a str,
    pub content_type: &'a str,
    pub body: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// On disk: 202.
    Kept,
    /// Nothing cares about it: 200.
    Dropped,
    /// 401.
    BadSignature,
    /// Signed, but without an event name or a delivery id: 400.
    Malformed,
}

type Entry = (NewDelivery, oneshot::Sender<Result<(), String>>);

/// Webhooks that arrive together share one commit, and so one sync of the disk.
pub(super) struct Intake {
    queue: mpsc::Sender<Entry>,
    last_signed: Mutex<Option<Time>>,
}

impl Intake {
    pub fn start(store: Store, clock: Clock) -> Self {
        let (queue, mut entries) = mpsc::channel::<Entry>(ROWS_IN_A_STATEMENT);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while entries.recv_many(&mut batch, ROWS_IN_A_STATEMENT).await > 0 {
                let (deliveries, answers): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
                let stored = store.add_deliveries(&deliveries, clock.now()).await;
                let stored = stored.map_err(|error| format!("{error:#}"));
                for answer in answers {
                    let _ = answer.send(stored.clone());
                }
            }
        });
        Self {
            queue,
            last_signed: Mutex::default(),
        }
    }

    async fn keep(&self, delivery: NewDelivery) -> Result<Received> {
        let (answer, stored) = oneshot::channel();
        self.queue
            .send((delivery, answer))
            .await
            .ok()
            .context("the inbox is closed")?;
        stored.await?.map_err(|error| anyhow!(error))?;
        Ok(Received::Kept)
    }
}

impl Service {
    pub async fn receive(&self, webhook: Webhook<'_>) -> Result<Received> {
        let secret = self
            .settings
            .app
            .as_ref()
            .map(|app| app.webhook_secret.expose_secret());
        if !secret
            .is_some_and(|secret| is_signed(secret.as_bytes(), webhook.body, webhook.signature))
        {
            return Ok(Received::BadSignature);
        }
        *self.intake.last_signed.lock() = Some(self.clock.now());
        if webhook.event.is_empty() || !(1..=200).contains(&webhook.delivery.len()) {
            return Ok(Received::Malformed);
        }
        if !Hook::is_known(webhook.event) {
            return Ok(Received::Dropped);
        }
        match Payload::read(webhook.content_type, webhook.body) {
            Ok(payload) => {
                self.take_in(
                    webhook.delivery,
                    Hook {
                        event: webhook.event.to_owned(),
                        payload,
                    },
                )
                .await
            }
            Err(error) => {
                let problem = format!("this `{}` payload cannot be read: {error}", webhook.event);
                tracing::warn!(
                    delivery = webhook.delivery,
                    problem,
                    "a webhook is set aside"
                );
                let start = &webhook.body[..webhook.body.len().min(64 * 1024)];
                let aside = NewDelivery {
                    id: webhook.delivery.to_owned(),
                    installation_id: 0,
                    lane: String::new(),
                    reconfigures: false,
                    payload: String::from_utf8_lossy(start).into_owned(),
                    problem: Some(problem),
                };
                self.intake.keep(aside).await
            }
        }
    }

    /// Puts a webhook that is known to be GitHub's into the inbox, if anything cares.
    pub(super) async fn take_in(&self, id: &str, hook: Hook) -> Result<Received> {
        let concerns = hook.concerns(self.app_id());
        if !self.is_wanted(&hook, &concerns).await? {
            return Ok(Received::Dropped);
        }
        let installation_id = hook.payload.installation.id;
        let repository = hook.payload.repository.as_ref().map(|place| place.id);
        let lane = match (concerns.first(), repository) {
            // These can wait for a model, and `/loops cancel` must not queue behind them.
            (Some(Concern::Commands(_, commands)), Some(id))
                if commands.iter().any(super::commands::is_authoring) =>
            {
                format!("authoring-{id}")
            }
            (Some(Concern::Installation | Concern::People), _) | (_, None) => {
                format!("installation-{installation_id}")
            }
            (_, Some(id)) => format!("repository-{id}"),
        };
        let delivery = NewDelivery {
            id: id.to_owned(),
            installation_id,
            lane,
            reconfigures: matches!(
                concerns.first(),
                Some(Concern::Installation | Concern::File)
            ),
            payload: serde_json::to_string(&hook)?,
            problem: None,
        };
        self.intake.keep(delivery).await
    }

    pub(super) fn app_id(&self) -> Option<i64> {
        self.settings.app.as_ref().map(|app| app.id.cast_signed())
    }

    /// When a signed webhook last reached this node, kept or not.
    pub fn last_webhook(&self) -> Option<Time> {
        *self.intake.last_signed.lock()
    }
}
