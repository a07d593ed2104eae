//! A request for inference: how large it can be, and how to limit its answer.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::repeats::{self, List, Repeats};
use super::strip::{Surcharges, caches_for_an_hour, strip, strip_turn};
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
    /// All but the items of the two lists.
    body: Map<String, Value>,
    turns: Arc<List>,
    tools: Arc<List>,
    bytes: u64,
    surcharges: Surcharges,
}

impl Inference {
    /// The error is for the client.
    pub fn parse(protocol: Protocol, bytes: &[u8], earlier: &Repeats) -> Result<Self, String> {
        let conversation = match protocol {
            Protocol::Anthropic | Protocol::Chat => "messages",
            Protocol::Responses => "input",
        };
        let ([mut turns, mut tools], mut body) = earlier.read(bytes, [conversation, "tools"])?;
        let model = body.get("model").and_then(Value::as_str);
        let model = model
            .filter(|name| name.len() <= LONGEST_MODEL_NAME)
            .ok_or("the request names no model")?
            .to_owned();
        turns.take_from(&mut body, |turn, sum| strip_turn(protocol, turn, sum));
        let mut surcharges = turns.surcharges();
        strip(protocol, &mut body, &mut surcharges);
        tools.take_from(&mut body, |tool, sum| {
            sum.caches_for_an_hour |= caches_for_an_hour(&tool);
            Some(tool)
        });
        surcharges.caches_for_an_hour |= tools.surcharges().caches_for_an_hour;
        Ok(Self {
            protocol,
            model,
            body,
            turns: earlier.keep(turns),
            tools: earlier.keep(tools),
            bytes: bytes.len() as u64,
            surcharges,
        })
    }

    /// No tokenizer makes more than one token of a byte.
    pub fn most_input_tokens(&self) -> u64 {
        let documents = self.surcharges.documents.min(1) * DOCUMENT_TOKENS;
        self.bytes + FRAMING_TOKENS + self.surcharges.images * IMAGE_TOKENS + documents
    }

    pub fn streams(&self) -> bool {
        self.body.get("stream") == Some(&Value::Bool(true))
    }

    pub fn caches_for_an_hour(&self) -> bool {
        self.surcharges.caches_for_an_hour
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
        let body = &mut self.body;
        body.retain(|field, _| field == obeyed || !fields.contains(&field.as_str()));
        body.insert(obeyed.into(), tokens.into());

        // Anthropic counts thinking in the limit, and wants its budget to be below it.
        let thinking = body
            .get_mut("thinking")
            .and_then(|thinking| thinking.get_mut("budget_tokens"));
        if let Some(budget) =
            thinking.filter(|budget| budget.as_u64().is_some_and(|budget| budget >= tokens))
        {
            *budget = (tokens - tokens / 4).max(LEAST_THINKING).into();
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        repeats::write(self.body.clone().into(), [&self.tools, &self.turns])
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
        let fields = COUNTED
            .into_iter()
            .filter_map(|field| Some((field, self.body.get(field)?.clone())));
        repeats::write(fields.collect(), [&self.tools, &self.turns])
    }
}
