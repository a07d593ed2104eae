//! Telegram, Slack and a plain webhook, as far as taking a message goes.
//!
//! Faults apply here too: the paths are `/bot…/sendMessage`, `/slack/…` and `/hook/…`.

use loops::config::Visibility;
use loops::settings::{Destination, DestinationKind, Offered};
use serde_json::{Value, json};

use super::GitHub;
use super::call::{Answer, Call, Reply, ok};
use super::routes::{Route, plain};
use super::world::World;

pub const ROUTES: &[Route] = &[
    plain("POST /{bot}/sendMessage", telegram),
    plain("POST /slack/{secret}", slack),
    plain("POST /hook/{secret}", webhook),
];

const SECRET: &str = "4242:only-for-the-stand-in";

#[derive(Clone, Debug)]
pub struct Message {
    /// `telegram`, `slack` or `webhook`.
    pub service: &'static str,
    pub text: String,
    pub body: Value,
}

impl GitHub {
    /// For `Settings::destinations`: `telegram`, `slack` or `webhook`, private and offered to all.
    pub fn destination(&self, service: &str) -> Offered<Destination> {
        let origin = &self.0.site.elsewhere;
        let url = |kind| format!("{origin}/{kind}/{SECRET}").into();
        let kind = match service {
            "telegram" => DestinationKind::Telegram {
                api_url: origin.parse().unwrap(),
                token: SECRET.into(),
                chat: "-1001".to_owned(),
            },
            "slack" => DestinationKind::Slack { url: url("slack") },
            _ => DestinationKind::Webhook { url: url("hook") },
        };
        let visibility = Visibility::Private;
        Offered {
            value: Destination { kind, visibility },
            repos: vec!["*".to_owned()],
        }
    }

    /// Oldest first.
    pub fn messages(&self) -> Vec<Message> {
        self.world().messages.clone()
    }
}

fn keep(world: &mut World, service: &'static str, call: &Call) {
    let text = call.text("text").unwrap_or_default().to_owned();
    let body = call.body.clone();
    world.messages.push(Message {
        service,
        text,
        body,
    });
}

fn telegram(world: &mut World, call: &Call) -> Answer {
    let (status, description) = match call.text("text").unwrap_or_default().encode_utf16().count() {
        _ if call.param("bot") != format!("bot{SECRET}") => (401, "Unauthorized"),
        _ if call.body["chat_id"].is_null() => (400, "Bad Request: chat not found"),
        0 => (400, "Bad Request: message text is empty"),
        4097.. => (400, "Bad Request: message is too long"),
        _ => {
            keep(world, "telegram", call);
            return ok(json!({"ok": true, "result": {"message_id": world.messages.len()}}));
        }
    };
    Err(Reply::json(
        status,
        json!({"ok": false, "error_code": status, "description": description}),
    ))
}

fn slack(world: &mut World, call: &Call) -> Answer {
    if call.text("text").is_none() && call.body["blocks"].is_null() {
        return Err(Reply::text("no_text").with_status(400));
    }
    keep(world, "slack", call);
    Ok(Reply::text("ok"))
}

fn webhook(world: &mut World, call: &Call) -> Answer {
    keep(world, "webhook", call);
    Ok(Reply::empty(204))
}
