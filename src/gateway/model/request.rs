//! A request for inference: how large it can be, and how to limit its answer.

use serde_json::{Map, Value};

use super::strip::{Media, strip};
use crate::settings::Protocol;

/// Agents ask for far more than an answer needs, and all of it would have to be set aside.
const MOST_OUTPUT: u64 = 32_000;
/// Many models that speak Chat Completions refuse a higher limit.
const USUAL_CHAT_OUTPUT: u64 = 16_384;
/// What providers add to a prompt, such as their instructions for tools.
const FRAMING_TOKENS: u64 = 1000;
const IMAGE_TOKENS: u64 = 50_000;
const DOCUMENT_TOKENS: u64 = 1_000_000;
/// Anthropic refuses a smaller thinking budget.
const LEAST_THINKING: u64 = 1024;
const LONGEST_MODEL_NAME: usize = 200;

pub struct Inference {
    pub protocol: Protocol,
    pub model: String,
    body: Map<String, Value>,
    bytes: u64,
    media: Media,
}

impl Inference {
    /// The error is for the client.
    pub fn parse(protocol: Protocol, bytes: &[u8]) -> Result<Self, String> {
        let mut body: Map<String, Value> = serde_json::from_slice(bytes)
            .map_err(|error| format!("the request is not a JSON object: {error}"))?;
        let model = body.get("model").and_then(Value::as_str);
        let model = model
            .filter(|name| name.len() <= LONGEST_MODEL_NAME)
            .ok_or("the request names no model")?
            .to_owned();
        let media = strip(protocol, &mut body);
        Ok(Self {
            protocol,
            model,
            body,
            bytes: bytes.len() as u64,
            media,
        })
    }

    /// No tokenizer makes more than one token of a byte.
    pub fn most_input_tokens(&self) -> u64 {
        let documents = self.media.documents.min(1) * DOCUMENT_TOKENS;
        self.bytes + FRAMING_TOKENS + self.media.images * IMAGE_TOKENS + documents
    }

    pub fn caches_for_an_hour(&self) -> bool {
        fn asks(value: &Value) -> bool {
            match value {
                Value::Object(fields) => value["ttl"] == "1h" || fields.values().any(asks),
                Value::Array(items) => items.iter().any(asks),
                _ => false,
            }
        }
        self.body.values().any(asks)
    }

    fn limit_fields(&self) -> &'static [&'static str] {
        match self.protocol {
            Protocol::Anthropic => &["max_tokens"],
            Protocol::Responses => &["max_output_tokens"],
            Protocol::Chat => &["max_tokens", "max_completion_tokens"],
        }
    }

    pub fn wanted_output(&self) -> u64 {
        let asked = self
            .limit_fields()
            .iter()
            .filter_map(|field| self.body.get(*field)?.as_u64());
        let usual = if self.protocol == Protocol::Chat {
            USUAL_CHAT_OUTPUT
        } else {
            MOST_OUTPUT
        };
        // Some servers take 0 to mean no limit.
        asked
            .filter(|limit| *limit > 0)
            .min()
            .unwrap_or(usual)
            .min(MOST_OUTPUT)
    }

    /// `chat_field` is the name of the limit that this provider obeys in Chat Completions.
    pub fn limit_output(&mut self, tokens: u64, chat_field: &'static str) {
        let fields = self.limit_fields();
        let obeyed = if self.protocol == Protocol::Chat {
            chat_field
        } else {
            fields[0]
        };
        self.body
            .retain(|field, _| field == obeyed || !fields.contains(&field.as_str()));
        self.body.insert(obeyed.into(), tokens.into());

        // Anthropic counts thinking in the limit, and wants its budget to be below it.
        let thinking = self
            .body
            .get_mut("thinking")
            .and_then(|thinking| thinking.get_mut("budget_tokens"));
        if let Some(budget) =
            thinking.filter(|budget| budget.as_u64().is_some_and(|budget| budget >= tokens))
        {
            *budget = (tokens - tokens / 4).max(LEAST_THINKING).into();
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.bytes as usize + 256);
        serde_json::to_writer(&mut bytes, &self.body).expect("JSON that was read can be written");
        bytes
    }

    /// The fields that the providers' counting endpoints take.
    pub fn to_count(&self) -> Vec<u8> {
        const COUNTED: [&str; 12] = [
            "model",
            "system",
            "messages",
            "instructions",
            "input",
            "tools",
            "tool_choice",
            "thinking",
            "reasoning",
            "text",
            "output_config",
            "output_format",
        ];
        let fields = self
            .body
            .iter()
            .filter(|(field, _)| COUNTED.contains(&field.as_str()));
        let fields = fields.map(|(field, value)| (field.clone(), value.clone()));
        Value::Object(fields.collect()).to_string().into_bytes()
    }
}
