//! Rate limits, and the conditional requests that do not count against them.

use std::collections::VecDeque;

use sha2::{Digest, Sha256};

use super::call::{Call, Content, Reply};
use super::world::World;

#[derive(Default)]
pub struct Usage {
    used: u32,
    /// In seconds since the epoch, as `writes` are.
    reset: i64,
    writes: VecDeque<i64>,
}

pub fn primary(status: u16, limit: u32, reset: i64) -> Reply {
    let reply = Reply::error(status, "API rate limit exceeded for this installation.");
    with_headers(reply, "core", limit, limit, reset)
}

pub fn secondary(status: u16, retry_after: Option<u64>) -> Reply {
    let message =
        "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
    match retry_after {
        Some(seconds) => Reply::error(status, message).with_header("retry-after", seconds),
        None => Reply::error(status, message),
    }
}

fn with_headers(reply: Reply, resource: &str, limit: u32, used: u32, reset: i64) -> Reply {
    reply
        .with_header("x-ratelimit-limit", limit)
        .with_header("x-ratelimit-remaining", limit.saturating_sub(used))
        .with_header("x-ratelimit-used", used)
        .with_header("x-ratelimit-reset", reset)
        .with_header("x-ratelimit-resource", resource)
}

/// Answers by `handle`, if the limits allow the call.
pub fn within(
    world: &mut World,
    call: &mut Call,
    handle: fn(&mut World, &mut Call) -> Reply,
) -> Reply {
    let (Some(holder), Some(hourly)) = (call.caller.holder(), world.switches.rate_limit) else {
        let reply = handle(world, call);
        return conditional(call, reply);
    };
    let (resource, limit, window) = match call.path.as_str() {
        "/graphql" => ("graphql", hourly, 3600),
        path if path.starts_with("/search/") => ("search", 30, 60),
        _ => ("core", hourly, 3600),
    };
    let (key, now) = (
        format!("{holder:?} {resource}"),
        world.site.now().timestamp(),
    );
    let usage = world.usage.entry(key.clone()).or_default();
    if usage.reset <= now {
        (usage.used, usage.reset) = (0, now + window);
    }
    if usage.used >= limit {
        let reply = Reply::error(403, "API rate limit exceeded for this installation.");
        return with_headers(reply, resource, limit, limit, usage.reset);
    }
    if let Some(cap) = world.switches.writes_per_minute.filter(|_| !call.is_read()) {
        usage.writes.retain(|&time| time > now - 60);
        if usage.writes.len() >= cap {
            return secondary(403, None);
        }
        usage.writes.push_back(now);
    }

    let reply = handle(world, call);
    let reply = conditional(call, reply);
    let usage = world.usage.entry(key).or_default();
    usage.used += u32::from(reply.status != 304);
    with_headers(reply, resource, limit, usage.used, usage.reset)
}

fn conditional(call: &Call, reply: Reply) -> Reply {
    if !call.is_read() || reply.status != 200 {
        return reply;
    }
    let digest = match &reply.content {
        Content::Json(body) => Sha256::digest(body.to_string()),
        Content::Bytes(bytes) => Sha256::digest(bytes),
    };
    let etag = format!("W/\"{}\"", hex::encode(digest));
    match call.header("if-none-match") == Some(&etag) {
        true => Reply::empty(304).with_header("etag", etag),
        false => reply.with_header("etag", etag),
    }
}
