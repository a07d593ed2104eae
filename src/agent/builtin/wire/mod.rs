//! The three model protocols: a conversation to a request, and a stream's events to a reply.

mod anthropic;
mod chat;
mod responses;

use serde_json::Value;

use super::conversation::{Entry, Reply};
use crate::agent::tools::Tool;
use crate::config::Effort;
use crate::settings::Protocol;

pub struct Question<'a> {
    pub model: &'a str,
    pub effort: Option<Effort>,
    /// Sends the requests of one conversation to the same cache.
    pub cache_key: &'a str,
    pub system: &'a str,
    pub entries: &'a [Entry],
    pub tools: &'a [Tool],
}

/// The path and the body.
pub fn request(protocol: Protocol, question: &Question) -> (&'static str, Value) {
    let (path, mut body) = match protocol {
        Protocol::Anthropic => ("/v1/messages", anthropic::request(question)),
        Protocol::Responses => ("/v1/responses", responses::request(question)),
        Protocol::Chat => ("/v1/chat/completions", chat::request(question)),
    };
    // Some servers refuse a null or an empty list of tools, where they take a missing field.
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| {
            !value.is_null() && value.as_array().is_none_or(|it| !it.is_empty())
        });
    }
    (path, body)
}

/// `None` if the events lack their end.
pub fn reply(protocol: Protocol, events: &[Value]) -> Option<Reply> {
    match protocol {
        Protocol::Anthropic => anthropic::reply(events),
        Protocol::Responses => responses::reply(events),
        Protocol::Chat => chat::reply(events),
    }
}

/// The message of an error, as a body or as an event, in any of the protocols.
pub fn error(json: &Value) -> Option<String> {
    let event = Some(json).filter(|json| json["type"] == "error");
    let mut places = [&json["error"], &json["response"]["error"]]
        .into_iter()
        .chain(event);
    let error = places.find(|error| !error.is_null())?;
    let message = error["message"].as_str().or(error.as_str());
    // A router says only that its provider refused, and passes on that one's words.
    Some(match (message, error["metadata"]["raw"].as_str()) {
        (Some(message), Some(raw)) => format!("{message}: {raw}"),
        (Some(message), None) => message.to_owned(),
        (None, _) => error.to_string(),
    })
}

/// Adds a streamed piece to a text field.
fn append(field: &mut Value, piece: &str) {
    match field {
        Value::String(text) => text.push_str(piece),
        _ => *field = piece.into(),
    }
}

fn sum(usage: &Value, fields: &[&str]) -> u64 {
    fields.iter().filter_map(|name| usage[name].as_u64()).sum()
}
