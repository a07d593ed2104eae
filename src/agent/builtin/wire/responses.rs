//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Question, sum};
use crate::agent::builtin::conversation::{Call, CallResult, Entry, Reply, Stop};
use crate::agent::launch::{content_text, items, text};
use crate::agent::tools::Tool;

pub fn request(question: &Question) -> Value {
    let tool = |tool: &Tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema,
            // Strict mode would make every optional argument a required one.
            "strict": false,
        })
    };
    json!({
        "model": question.model,
        "stream": true,
        // The provider keeps nothing, so the model's reasoning travels with the conversation.
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "reasoning": question.effort.map(|effort| json!({"effort": effort})),
        "prompt_cache_key": question.cache_key,
        "instructions": question.system,
        "tools": question.tools.iter().map(tool).collect::<Value>(),
        "input": question.entries.iter().flat_map(input).collect::<Value>(),
    })
}

fn input(entry: &Entry) -> Vec<Value> {
    let output = |result: &CallResult| json!({"type": "function_call_output", "call_id": result.id, "output": result.text});
    match entry {
        Entry::User(text) => vec![json!({"type": "message", "role": "user", "content": text})],
        Entry::Reply(reply) => reply.native.clone(),
        Entry::Results(results) => results.iter().map(output).collect(),
    }
}

pub fn reply(events: &[Value]) -> Option<Reply> {
    let ends = ["response.completed", "response.incomplete"];
    let response = &events.iter().find(|it| ends.contains(&text(&it["type"])))?["response"];
    let mut reply = Reply {
        tokens: sum(&response["usage"], &["input_tokens", "output_tokens"]),
        stop: match text(&response["incomplete_details"]["reason"]) {
            "" => Stop::Complete,
            "content_filter" => Stop::Refused,
            _ => Stop::OutOfTokens,
        },
        ..Reply::default()
    };
    let done = events
        .iter()
        .filter(|it| it["type"] == "response.output_item.done");
    for item in done.map(|event| &event["item"]) {
        match text(&item["type"]) {
            "message"
                if items(&item["content"])
                    .iter()
                    .any(|it| it["type"] == "refusal") =>
            {
                reply.stop = Stop::Refused;
            }
            "message" => reply.text += &content_text(&item["content"]),
            "function_call" => reply.calls.push(Call {
                id: text(&item["call_id"]).into(),
                name: text(&item["name"]).into(),
                arguments: text(&item["arguments"]).into(),
            }),
            _ => {}
        }
        // An id would refer to what the provider has not stored.
        let mut item = item.as_object()?.clone();
        item.remove("id");
        reply.native.push(item.into());
    }
    Some(reply)
}
