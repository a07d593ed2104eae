//! Events, and their way to the App: one after the other, signed, and never tried again unasked.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::watch;

use super::site::{Account, Time, random_hex};
use super::world::World;
use super::{GitHub, Webhooks, contract, serve};

const ALWAYS_SENT: [&str; 5] = [
    "github_app_authorization",
    "installation",
    "installation_repositories",
    "installation_target",
    "ping",
];

#[derive(Default)]
pub struct Outbox {
    /// All that happened, whether the App hears of it or not.
    pub events: Vec<Event>,
    pub attempts: Vec<Attempt>,
    queue: VecDeque<(usize, Webhooks)>,
    held: Vec<usize>,
    /// Those in the queue and the one under way.
    unfinished: watch::Sender<usize>,
}

#[derive(Clone)]
pub struct Event {
    pub guid: String,
    pub name: String,
    pub payload: Value,
    /// False for what a test made up.
    described: bool,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: u64,
    pub guid: String,
    /// `issues.opened`, `push`.
    pub event: String,
    /// 0 if there was no answer.
    pub status: u16,
    pub redelivery: bool,
    pub at: Time,
    pub(super) index: usize,
}

/// The value of `X-Hub-Signature-256`.
pub fn sign(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    format!(
        "sha256={}",
        hex::encode(mac.chain_update(body).finalize().into_bytes())
    )
}

impl Event {
    fn full_name(&self) -> String {
        match self.payload["action"].as_str() {
            Some(action) => format!("{}.{action}", self.name),
            None => self.name.clone(),
        }
    }

    /// With the fields that GitHub's description requires.
    fn completed(&self, world: &Mutex<World>) -> Value {
        let mut payload = self.payload.clone();
        let validate = world.lock().site.validate && self.described;
        if validate && let Err(problem) = contract::complete_payload(&self.name, &mut payload) {
            let violation = format!("the webhook {}: {problem}", self.full_name());
            world.lock().violations.push(violation);
        }
        if world.lock().switches.unknown_fields {
            serve::add_unknown_fields(&mut payload);
        }
        payload
    }
}

impl Outbox {
    pub fn enqueue(&mut self, event: usize, how: Webhooks) {
        let copies = match how {
            Webhooks::Held => return self.held.push(event),
            Webhooks::Lost => 0,
            Webhooks::Twice => 2,
            _ => 1,
        };
        self.queue.extend(std::iter::repeat_n((event, how), copies));
        self.unfinished.send_modify(|count| *count += copies);
    }
}

impl World {
    /// Sends the events that the repository has gathered.
    pub fn announce(&mut self, repository: u64) {
        for (name, mut payload) in std::mem::take(&mut self.repository(repository).events) {
            self.address(repository, &mut payload);
            if name == "push" {
                // This one payload has its times as numbers.
                let repository = self.repository(repository);
                payload["repository"]["created_at"] = repository.created_at.timestamp().into();
                payload["repository"]["pushed_at"] = repository.pushed_at.timestamp().into();
            }
            self.send(name, payload);
        }
    }

    /// Adds what says where an event happened.
    pub fn address(&mut self, repository: u64, payload: &mut Value) {
        let installation = self.installation_on(repository).map(|it| it.id);
        let repository = self.repository(repository);
        payload["repository"] = repository.json();
        let owner = repository.owner.clone();
        self.address_to(&owner, installation, payload);
    }

    /// Sends an event that belongs to an account and to none of its repositories.
    pub fn announce_for(&mut self, account: &Account, name: &str, mut payload: Value) {
        let installation = self
            .installations
            .iter()
            .find(|it| it.account.id == account.id);
        self.address_to(account, installation.map(|it| it.id), &mut payload);
        self.send(name, payload);
    }

    fn address_to(&self, owner: &Account, installation: Option<u64>, payload: &mut Value) {
        if owner.organization {
            payload["organization"] = json!({"id": owner.id, "login": owner.login});
        }
        if let Some(id) = installation {
            payload["installation"] = json!({"id": id, "node_id": format!("MDI_{id}")});
        }
    }

    pub fn send(&mut self, name: &str, payload: Value) {
        let installation = payload["installation"]["id"]
            .as_u64()
            .and_then(|id| self.installation(id));
        let listening = installation.is_some_and(|it| it.suspended_at.is_none());
        let subscribed = self.app.events.iter().any(|event| event == name);
        let wanted = ALWAYS_SENT.contains(&name) || (listening && subscribed);
        self.record(name, payload, true, wanted);
    }

    fn record(&mut self, name: &str, payload: Value, described: bool, wanted: bool) {
        self.outbox.events.push(Event {
            guid: random_hex(),
            name: name.to_owned(),
            payload,
            described,
        });
        if wanted && self.app.webhook_url.is_some() {
            self.outbox
                .enqueue(self.outbox.events.len() - 1, self.switches.webhooks);
        }
    }
}

pub async fn deliver(world: Arc<Mutex<World>>) {
    // With no roots to load, which takes long; the receivers are plain HTTP.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.timeout(Duration::from_secs(10)).build().unwrap();
    let mut unfinished = world.lock().outbox.unfinished.subscribe();
    while unfinished.wait_for(|&count| count > 0).await.is_ok() {
        let (index, how) = world.lock().outbox.queue.pop_front().unwrap();
        let event = world.lock().outbox.events[index].clone();
        let status = match how {
            Webhooks::Dropped => 502,
            _ => post(&client, &world, &event, how).await,
        };
        let mut world = world.lock();
        let attempt = Attempt {
            // These ids need all of 64 bits.
            id: 3_700_000_000_000_000_000 + world.site.next_id(),
            event: event.full_name(),
            guid: event.guid,
            status,
            redelivery: world.outbox.attempts.iter().any(|it| it.index == index),
            at: world.site.now(),
            index,
        };
        world.outbox.attempts.push(attempt);
        world.outbox.unfinished.send_modify(|count| *count -= 1);
    }
}

async fn post(client: &reqwest::Client, world: &Mutex<World>, event: &Event, how: Webhooks) -> u16 {
    let json = event.completed(world).to_string();
    let app = world.lock().app.clone();
    let (media_type, body) = match how {
        Webhooks::FormEncoded => (
            "application/x-www-form-urlencoded",
            serde_urlencoded::to_string([("payload", json)]).unwrap(),
        ),
        _ => ("application/json", json),
    };
    let mut request = client
        .post(app.webhook_url.as_deref().unwrap_or_default())
        .header("content-type", media_type)
        .header("user-agent", "GitHub-Hookshot/stand-in")
        .header("x-github-event", &event.name)
        .header("x-github-delivery", &event.guid)
        .header("x-github-hook-installation-target-type", "integration")
        .header("x-github-hook-installation-target-id", app.id());
    let secret = match how {
        Webhooks::Unsigned => None,
        Webhooks::BadlySigned => Some("another secret"),
        _ => app.webhook_secret.as_deref(),
    };
    if let Some(secret) = secret {
        request = request.header("x-hub-signature-256", sign(secret, body.as_bytes()));
    }
    let response = request.body(body).send().await;
    response.map_or(0, |response| response.status().as_u16())
}

impl GitHub {
    /// The App's webhook address. A manifest sets it too.
    pub fn send_webhooks_to(&self, url: &str) {
        self.world().app.webhook_url = Some(url.to_owned());
    }

    /// Waits until every webhook so far has had its attempt, but for those that are held.
    pub async fn delivered(&self) {
        let mut unfinished = self.world().outbox.unfinished.subscribe();
        unfinished.wait_for(|&count| count == 0).await.unwrap();
    }

    /// Oldest first.
    pub fn deliveries(&self) -> Vec<Attempt> {
        self.world().outbox.attempts.clone()
    }

    /// Rises with every request, event and delivery.
    pub fn activity(&self) -> usize {
        let world = self.world();
        world.requests.len() + world.outbox.events.len() + world.outbox.attempts.len()
    }

    /// Sends those that were held, and those from now on.
    pub fn release_webhooks(&self) {
        let mut world = self.world();
        world.switches.webhooks = Webhooks::Sent;
        for event in std::mem::take(&mut world.outbox.held) {
            world.outbox.enqueue(event, Webhooks::Sent);
        }
    }

    pub fn release_webhooks_reversed(&self) {
        self.world().outbox.held.reverse();
        self.release_webhooks();
    }

    /// Sends the newest event of this name (`issues` or `issues.opened`) again, under its old id.
    pub fn redeliver(&self, name: &str) {
        let event = self.newest(name);
        self.world().outbox.enqueue(event, Webhooks::Sent);
    }

    /// The payload of the newest event of this name, whether the App was sent it or not.
    pub fn last_event(&self, name: &str) -> Value {
        let index = self.newest(name);
        let event = self.world().outbox.events[index].clone();
        event.completed(&self.0.world)
    }

    fn newest(&self, name: &str) -> usize {
        let named = |event: &Event| event.name == name || event.full_name() == name;
        let newest = self.world().outbox.events.iter().rposition(named);
        newest.unwrap_or_else(|| panic!("no `{name}` event has happened"))
    }

    /// Sends any payload as it is, unchecked.
    pub fn send_webhook(&self, event: &str, payload: Value) {
        self.world().record(event, payload, false, true);
    }
}
