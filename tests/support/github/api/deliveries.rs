//! The last three days' attempts to deliver webhooks.

use chrono::TimeDelta;

use super::app::require_jwt;
use super::prelude::*;
use crate::support::github::{Attempt, Webhooks};

pub const ROUTES: &[Route] = &[
    plain("GET /app/hook/deliveries", list),
    plain("GET /app/hook/deliveries/{delivery_id}", get),
    plain(
        "POST /app/hook/deliveries/{delivery_id}/attempts",
        redeliver,
    ),
];

/// Newest first.
fn kept(world: &World) -> impl Iterator<Item = &Attempt> {
    let oldest = world.site.now() - TimeDelta::days(3);
    world
        .outbox
        .attempts
        .iter()
        .rev()
        .filter(move |attempt| attempt.at >= oldest)
}

fn named<'a>(world: &'a World, call: &Call) -> Result<&'a Attempt, Reply> {
    require_jwt(call)?;
    kept(world)
        .find(|it| it.id == call.number("delivery_id"))
        .ok_or_else(not_found)
}

fn attempt_json(world: &World, attempt: &Attempt) -> Value {
    let event = &world.outbox.events[attempt.index];
    json!({
        "id": attempt.id,
        "guid": attempt.guid,
        "delivered_at": stamp(attempt.at),
        "redelivery": attempt.redelivery,
        "status": match attempt.status {
            0 => "failed to connect to host".to_owned(),
            200..300 => "OK".to_owned(),
            status => format!("Invalid HTTP Response: {status}"),
        },
        "status_code": attempt.status,
        "event": event.name,
        "action": event.payload["action"],
        "installation_id": event.payload["installation"]["id"],
        "repository_id": event.payload["repository"]["id"],
    })
}

fn list(world: &mut World, call: &Call) -> Answer {
    require_jwt(call)?;
    let cursor = call
        .query("cursor")
        .and_then(|it| it.strip_prefix("v1_")?.parse().ok());
    let outcome = |it: &Attempt| {
        if (200..400).contains(&it.status) {
            "success"
        } else {
            "failure"
        }
    };
    let mut rest = kept(world)
        .filter(|it| it.id <= cursor.unwrap_or(u64::MAX) && call.wants("status", outcome(it)));
    let page = rest
        .by_ref()
        .take(call.per_page())
        .map(|it| attempt_json(world, it));
    let reply = Reply::json(200, page.collect());
    Ok(match rest.next() {
        Some(next) => reply.with_header(
            "link",
            call.link("next", "cursor", &format!("v1_{}", next.id)),
        ),
        None => reply,
    })
}

fn get(world: &mut World, call: &Call) -> Answer {
    let attempt = named(world, call)?;
    let request = json!({"request": {"payload": world.outbox.events[attempt.index].payload}});
    ok(merged(attempt_json(world, attempt), request))
}

fn redeliver(world: &mut World, call: &Call) -> Answer {
    let event = named(world, call)?.index;
    world.outbox.enqueue(event, Webhooks::Sent);
    Ok(Reply::json(202, json!({})))
}
