//! Chat Completions, which local servers and routers speak too.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Question, append, sum};
use crate::agent::builtin::conversation::{Call, CallResult, Entry, Reply, Stop};
use crate::agent::launch::{items, text};
use crate::agent::tools::Tool;

pub fn request(question: &Question) -> Value {
    let tool = |tool: &Tool| {
        let function =
            json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
        json!({"type": "function", "function": function})
    };
    let system = json!({"role": "system", "content": question.system});
    let messages = question.entries.iter().flat_map(messages);
    // OpenRouter's name for Claude, which caches only on request.
    let asks_for_cache = question.model.starts_with("anthropic/");
    json!({
        "model": question.model,
        "stream": true,
        "stream_options": {"include_usage": true},
        "reasoning_effort": question.effort,
        "cache_control": asks_for_cache.then(|| json!({"type": "ephemeral"})),
        "tools": question.tools.iter().map(tool).collect::<Value>(),
        "messages": std::iter::once(system).chain(messages).collect::<Value>(),
    })
}

fn messages(entry: &Entry) -> Vec<Value> {
    let result = |result: &CallResult| json!({"role": "tool", "tool_call_id": result.id, "content": result.text});
    match entry {
        Entry::User(text) => vec![json!({"role": "user", "content": text})],
        Entry::Reply(reply) => reply.native.clone(),
        Entry::Results(results) => results.iter().map(result).collect(),
    }
}

pub fn reply(events: &[Value]) -> Option<Reply> {
    let mut reply = Reply::default();
    let mut message = json!({"role": "assistant", "content": ""});
    let mut calls = BTreeMap::<_, (Call, Option<&Value>)>::new();
    let mut reasoning = Vec::new();
    let mut finish = None;
    for event in events {
        let tokens = sum(&event["usage"], &["prompt_tokens", "completion_tokens"]);
        reply.tokens = reply.tokens.max(tokens);
        let choice = &event["choices"][0];
        finish = choice["finish_reason"].as_str().or(finish);
        // Some reasoning models want their reasoning back with the results of their calls.
        for field in ["content", "reasoning_content"] {
            if let Some(piece) = choice["delta"][field].as_str() {
                append(&mut message[field], piece);
            }
        }
        for piece in items(&choice["delta"]["reasoning_details"]) {
            add_reasoning(&mut reasoning, piece);
        }
        for piece in items(&choice["delta"]["tool_calls"]) {
            // A server that sends whole calls may not number them.
            let index = piece["index"].as_u64().unwrap_or(calls.len() as u64);
            let (call, extra) = calls.entry(index).or_default();
            *extra = piece.get("extra_content").or(*extra);
            if call.name.is_empty() {
                let id = piece["id"].as_str().map(str::to_owned);
                call.id = id.unwrap_or_else(|| format!("call_{:x}", rand::random::<u64>()));
                call.name = text(&piece["function"]["name"]).into();
            }
            call.arguments += text(&piece["function"]["arguments"]);
        }
    }
    reply.stop = match finish? {
        "length" => Stop::OutOfTokens,
        "content_filter" => Stop::Refused,
        _ => Stop::Complete,
    };
    reply.text = text(&message["content"]).into();
    if !calls.is_empty() {
        message["tool_calls"] = calls.values().map(native_call).collect();
    }
    if !reasoning.is_empty() {
        message["reasoning_details"] = reasoning.into();
    }
    reply.calls = calls.into_values().map(|(call, _)| call).collect();
    reply.native = vec![message];
    Some(reply)
}

/// OpenRouter streams a block of reasoning in pieces, the signature last, and wants it back whole.
fn add_reasoning(blocks: &mut Vec<Value>, piece: &Value) {
    let goes_on = |last: &&mut Value| {
        let is_alike = last["type"] == piece["type"] && last["index"] == piece["index"];
        is_alike && piece["data"].is_null() && text(&last["signature"]).is_empty()
    };
    let Some((block, fields)) = blocks.last_mut().filter(goes_on).zip(piece.as_object()) else {
        blocks.extend(piece.is_object().then(|| piece.clone()));
        return;
    };
    for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match field.as_str() {
            "text" | "summary" => append(&mut block[field], text(value)),
            _ => block[field] = value.clone(),
        }
    }
}

/// Servers parse earlier calls again, and refuse the whole request over one that is not JSON.
fn native_call((call, extra): &(Call, Option<&Value>)) -> Value {
    let arguments = Value::from(call.input().unwrap_or_default()).to_string();
    let mut native = json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    // Gemini signs its calls there.
    if let Some(extra) = *extra {
        native["extra_content"] = extra.clone();
    }
    native
}
