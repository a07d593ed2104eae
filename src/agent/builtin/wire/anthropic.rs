//! Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Question, append, sum};
use crate::agent::builtin::conversation::{Call, CallResult, Entry, Reply, Stop};
use crate::agent::launch::text;
use crate::agent::tools::Tool;

const INPUT_TOKENS: [&str; 3] = [
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];

pub fn request(question: &Question) -> Value {
    let mut messages: Vec<_> = question.entries.iter().map(message).collect();
    // The last mark writes the cache; the one before it reads what the previous request wrote.
    let cache = json!({"type": "ephemeral"});
    let ours = messages.iter_mut().rev().filter(|it| it["role"] == "user");
    for message in ours.take(2) {
        if let Some(block) = message["content"]
            .as_array_mut()
            .and_then(|it| it.last_mut())
        {
            block["cache_control"] = cache.clone();
        }
    }
    let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema});
    json!({
        "model": question.model,
        "stream": true,
        "max_tokens": 32_000,
        "thinking": {"type": "adaptive"},
        "output_config": question.effort.map(|effort| json!({"effort": effort})),
        "system": [{"type": "text", "text": question.system, "cache_control": cache}],
        "tools": question.tools.iter().map(tool).collect::<Value>(),
        "messages": messages,
    })
}

fn message(entry: &Entry) -> Value {
    let result = |result: &CallResult| {
        json!({
            "type": "tool_result",
            "tool_use_id": result.id,
            "content": result.text,
            "is_error": result.failed,
        })
    };
    let (role, content) = match entry {
        Entry::User(text) => ("user", json!([{"type": "text", "text": text}])),
        Entry::Reply(reply) => ("assistant", json!(reply.native)),
        Entry::Results(results) => ("user", results.iter().map(result).collect()),
    };
    json!({"role": role, "content": content})
}

pub fn reply(events: &[Value]) -> Option<Reply> {
    events.iter().find(|it| it["type"] == "message_stop")?;
    let mut reply = Reply::default();
    let mut blocks = BTreeMap::new();
    let (mut input, mut output) = (0, 0);
    for event in events {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        match text(&event["type"]) {
            "message_start" => input = sum(&event["message"]["usage"], &INPUT_TOKENS),
            "content_block_start" => {
                blocks.insert(index, event["content_block"].as_object()?.clone());
            }
            "content_block_delta" => {
                let block = blocks.get_mut(&index)?;
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if let Some(piece) = delta[field].as_str() {
                        append(block.entry(field).or_insert(Value::Null), piece);
                    }
                }
            }
            "message_delta" => {
                input = input.max(sum(&event["usage"], &INPUT_TOKENS));
                output = sum(&event["usage"], &["output_tokens"]);
                reply.stop = match text(&delta["stop_reason"]) {
                    "max_tokens" | "model_context_window_exceeded" => Stop::OutOfTokens,
                    "refusal" => Stop::Refused,
                    _ => Stop::Complete,
                };
            }
            _ => {}
        }
    }
    reply.tokens = input + output;
    for mut block in blocks.into_values() {
        let streamed = block.remove("partial_json");
        let mut block = Value::Object(block);
        match text(&block["type"]) {
            "text" if text(&block["text"]).trim().is_empty() => continue,
            "text" => reply.text += text(&block["text"]),
            "tool_use" => {
                let call = Call {
                    id: text(&block["id"]).into(),
                    name: text(&block["name"]).into(),
                    arguments: streamed
                        .map_or_else(|| block["input"].to_string(), |it| text(&it).into()),
                };
                block["input"] = call.input().unwrap_or_default().into();
                reply.calls.push(call);
            }
            _ => {}
        }
        reply.native.push(block);
    }
    Some(reply)
}
