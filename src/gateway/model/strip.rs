//! Takes out of a request what cannot be metered, or would have the provider fetch for the agent.

use serde_json::{Map, Value, json};

use crate::settings::Protocol;

/// Fields that bring in context held by the provider, run things there, or change the price.
const FIELDS: &[&str] = &[
    // Anthropic
    "billing_policy",
    "container",
    "fallbacks",
    "inference_geo",
    "mcp_servers",
    "resumption",
    "speed",
    "thread",
    // OpenAI
    "audio",
    "background",
    "conversation",
    "modalities",
    "n",
    "prediction",
    "previous_response_id",
    "prompt",
    "service_tier",
    "web_search_options",
    // OpenRouter, xAI, vLLM and llama.cpp
    "best_of",
    "models",
    "n_predict",
    "plugins",
    "preset",
    "provider",
    "route",
    "search_parameters",
];

/// Anthropic's dated tools that the client runs itself.
const CLIENT_TOOL_PREFIXES: [&str; 4] = ["bash_2", "text_editor_2", "computer_2", "memory_2"];

const LEFT_OUT: &str = "[Loops left out a linked file. Only inline data reaches the model.]";

/// What a request's length says nothing about. A small file can hold a large image or many pages.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surcharges {
    pub images: u64,
    pub documents: u64,
    pub caches_for_an_hour: bool,
}

/// What is left of one turn of a conversation.
pub fn strip_turn(
    protocol: Protocol,
    mut turn: Value,
    surcharges: &mut Surcharges,
) -> Option<Value> {
    if is_held_by_provider(&turn) {
        return None;
    }
    Stripper {
        protocol,
        surcharges,
    }
    .strip_content(&mut turn);
    surcharges.caches_for_an_hour |= caches_for_an_hour(&turn);
    Some(turn)
}

pub fn strip(protocol: Protocol, body: &mut Map<String, Value>, surcharges: &mut Surcharges) {
    body.retain(|field, _| !FIELDS.contains(&field.as_str()));
    strip_tools(body);
    let mut stripper = Stripper {
        protocol,
        surcharges,
    };
    for field in ["system", "messages", "input"] {
        if let Some(content) = body.get_mut(field) {
            stripper.strip_content(content);
        }
    }
    match protocol {
        Protocol::Anthropic => {
            // Compacting on the provider's side is a second model call that `usage` leaves out.
            let edits = body
                .get_mut("context_management")
                .and_then(|management| management.get_mut("edits"));
            if let Some(Value::Array(edits)) = edits {
                edits.retain(|edit| kind(edit).starts_with("clear_"));
            }
            body.shift_remove("compaction");
        }
        Protocol::Responses => {
            body.shift_remove("context_management");
            body.insert("store".into(), false.into());
            if let Some(Value::Object(reasoning)) = body.get_mut("reasoning") {
                reasoning.shift_remove("mode");
            }
        }
        Protocol::Chat => {
            body.shift_remove("store");
            if body.get("stream") == Some(&Value::Bool(true)) {
                body.insert("stream_options".into(), json!({"include_usage": true}));
            }
        }
    }
    surcharges.caches_for_an_hour |= body.values().any(caches_for_an_hour);
}

pub fn caches_for_an_hour(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields
            .iter()
            .any(|(field, value)| (field == "ttl" && value == "1h") || caches_for_an_hour(value)),
        Value::Array(items) => items.iter().any(caches_for_an_hour),
        _ => false,
    }
}

fn kind(value: &Value) -> &str {
    value["type"].as_str().unwrap_or_default()
}

fn runs_on_client(tool: &Value) -> bool {
    match kind(tool) {
        "" | "custom" | "function" | "namespace" | "local_shell" | "apply_patch" | "computer" => {
            true
        }
        "tool_search" => tool["execution"] == "client",
        "shell" => kind(&tool["environment"]) == "local",
        dated => CLIENT_TOOL_PREFIXES
            .iter()
            .any(|prefix| dated.starts_with(prefix)),
    }
}

/// `holder` is a request, a namespace of tools, or an input item that adds tools.
fn strip_tools(holder: &mut Map<String, Value>) {
    let Some(Value::Array(tools)) = holder.get_mut("tools") else {
        return;
    };
    let count = tools.len();
    tools.retain(runs_on_client);
    tools
        .iter_mut()
        .filter_map(Value::as_object_mut)
        .for_each(strip_tools);
    if tools.len() < count {
        holder.shift_remove("tool_choice");
    }
}

struct Stripper<'a> {
    protocol: Protocol,
    surcharges: &'a mut Surcharges,
}

impl Stripper<'_> {
    /// Follows only the fields that hold content, so that a tool call's own arguments stay as they are.
    fn strip_content(&mut self, content: &mut Value) {
        if let Value::Array(parts) = content {
            parts.retain(|part| !is_held_by_provider(part));
            parts.iter_mut().for_each(|part| self.strip_content(part));
            return;
        }
        if is_link(content) {
            let kind = if self.protocol == Protocol::Responses {
                "input_text"
            } else {
                "text"
            };
            *content = json!({"type": kind, "text": LEFT_OUT});
        }
        match kind(content) {
            "image" | "input_image" | "image_url" | "computer_screenshot" => {
                self.surcharges.images += 1
            }
            "document" if kind(&content["source"]) != "base64" => {}
            "document" | "input_file" | "file" | "video_url" => self.surcharges.documents += 1,
            _ => {}
        }
        if let Value::Object(part) = content {
            strip_tools(part);
            for (field, inner) in part {
                if matches!(field.as_str(), "content" | "output" | "source") {
                    self.strip_content(inner);
                }
            }
        }
    }
}

fn is_held_by_provider(item: &Value) -> bool {
    match kind(item) {
        "item_reference" | "container_upload" => true,
        "tool_addition" => !runs_on_client(&item["tool"]["definition"]),
        "reasoning" => item["encrypted_content"].is_null() && item["content"][0].is_null(),
        // A reference may leave its type out.
        "" => item["id"].is_string() && item["role"].is_null(),
        _ => false,
    }
}

fn is_link(part: &Value) -> bool {
    let is_remote = |url: &Value| {
        url.as_str()
            .is_some_and(|url| url.contains(':') && !url.starts_with("data:"))
    };
    let mut fields = part.as_object().into_iter().flatten();
    fields.any(|(field, value)| match field.as_str() {
        "image_url" => is_remote(value) || is_remote(&value["url"]),
        "video_url" | "audio_url" => is_remote(&value["url"]),
        "file_url" | "file_data" => is_remote(value),
        "file_id" => value.is_string(),
        "file" => is_remote(&value["file_data"]) || value["file_id"].is_string(),
        "source" => matches!(kind(value), "url" | "file"),
        _ => false,
    })
}
