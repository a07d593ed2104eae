//! The answer to an agent that has called `finish`. Every agent asks its model once more after a tool call,
//! which would cost money, and could fail a run whose work is done.

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde_json::{Value, json};

use crate::settings::Protocol;

const TEXT: &str = "Finished.";

pub fn farewell(protocol: Protocol, model: &str) -> Response {
    let events = events(protocol, model).into_iter().map(|data| {
        let event = match data["type"].as_str() {
            Some(kind) => Event::default().event(kind),
            None => Event::default(),
        };
        event.json_data(data)
    });
    Sse::new(stream::iter(events)).into_response()
}

fn events(protocol: Protocol, model: &str) -> Vec<Value> {
    // Claude Code joins the messages that share an id.
    let id = format!("loops_{:x}", rand::random::<u64>());
    match protocol {
        Protocol::Anthropic => vec![
            json!({"type": "message_start", "message": {
                "id": id, "type": "message", "role": "assistant", "model": model, "content": [],
                "usage": {"input_tokens": 0, "output_tokens": 0},
            }}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": TEXT}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 0}}),
            json!({"type": "message_stop"}),
        ],
        Protocol::Responses => vec![
            json!({"type": "response.output_item.done", "output_index": 0, "item": {
                "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}],
            }}),
            json!({"type": "response.completed", "response": {"id": id}}),
        ],
        Protocol::Chat => vec![
            json!({"id": id, "choices": [{"index": 0, "delta": {"content": TEXT}, "finish_reason": "stop"}]}),
        ],
    }
}
