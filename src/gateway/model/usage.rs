//! Reads the token counts in a provider's answer as it passes.

use serde_json::Value;

use crate::settings::Protocol;

/// The last event of OpenAI's streams repeats the whole answer, the instructions and the tools.
const LONGEST_LINE: usize = 8 << 20;

/// No token is counted in two fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_hour: u64,
    /// Thinking included.
    pub output: u64,
}

impl Usage {
    pub fn all_input(&self) -> u64 {
        let parts = [
            self.input,
            self.cache_read,
            self.cache_write,
            self.cache_write_hour,
        ];
        parts.into_iter().fold(0, u64::saturating_add)
    }

    /// Takes in a provider's `usage` object. `None` if it has no counts.
    fn updated(self, protocol: Protocol, usage: &Value) -> Option<Self> {
        let count = |pointer: &str| usage.pointer(pointer).and_then(Value::as_u64);
        let (input, details, output) = match protocol {
            // Each event gives running totals, and leaves out what it has nothing to say about.
            Protocol::Anthropic => {
                let hour = count("/cache_creation/ephemeral_1h_input_tokens")
                    .unwrap_or(self.cache_write_hour);
                let written =
                    count("/cache_creation_input_tokens").map(|all| all.saturating_sub(hour));
                let latest = |count: Option<u64>, earlier| {
                    count.filter(|count| *count > 0).unwrap_or(earlier)
                };
                return Some(Self {
                    input: latest(count("/input_tokens"), self.input),
                    cache_read: latest(count("/cache_read_input_tokens"), self.cache_read),
                    cache_write: latest(written, self.cache_write),
                    cache_write_hour: hour,
                    output: count("/output_tokens")?,
                });
            }
            Protocol::Responses => ("/input_tokens", "input_tokens_details", "/output_tokens"),
            Protocol::Chat => (
                "/prompt_tokens",
                "prompt_tokens_details",
                "/completion_tokens",
            ),
        };
        // OpenAI's input count includes the cached tokens.
        let input = count(input)?;
        let cache_read = usage[details]["cached_tokens"]
            .as_u64()
            .unwrap_or(0)
            .min(input);
        let cache_write = usage[details]["cache_write_tokens"]
            .as_u64()
            .unwrap_or(0)
            .min(input - cache_read);
        // Some compatible servers count thinking in the total alone.
        let rest = count("/total_tokens").unwrap_or(0).saturating_sub(input);
        Some(Self {
            input: input - cache_read - cache_write,
            cache_read,
            cache_write,
            cache_write_hour: 0,
            output: count(output)?.max(rest),
        })
    }
}

/// What an answer has told so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tally {
    Unknown,
    /// The output is still growing.
    Partial(Usage),
    Final(Usage),
}

impl Tally {
    /// Of an answer that is not streamed.
    pub fn of_whole(protocol: Protocol, body: &[u8]) -> Self {
        let answer: Value = serde_json::from_slice(body).unwrap_or_default();
        Usage::default()
            .updated(protocol, &answer["usage"])
            .map_or(Self::Unknown, Self::Final)
    }

    pub fn usage(self) -> Option<Usage> {
        match self {
            Self::Unknown => None,
            Self::Partial(usage) | Self::Final(usage) => Some(usage),
        }
    }
}

/// Watches server-sent events, and holds one line at most. All three protocols put an event's data on one line.
pub struct StreamTally {
    protocol: Protocol,
    line: Vec<u8>,
    /// Of the events that carry data.
    events: u64,
    tally: Tally,
    /// What the provider said if it gave up before it wrote anything.
    pub early_error: Option<Value>,
}

impl StreamTally {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            line: Vec::new(),
            events: 0,
            tally: Tally::Unknown,
            early_error: None,
        }
    }

    pub fn feed(&mut self, chunk: &[u8]) -> Tally {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() < LONGEST_LINE {
                self.line.extend_from_slice(part);
            }
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
        self.tally
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        if let Some(data) = String::from_utf8_lossy(&line).strip_prefix("data:") {
            self.events += 1;
            self.tally = self.after(data.trim()).unwrap_or(self.tally);
        }
        line.clear();
        self.line = line;
    }

    fn after(&mut self, data: &str) -> Option<Tally> {
        /// `message_start`, or `response.created` and `response.in_progress`, then the error.
        const EVENTS_OF_AN_EARLY_ERROR: u64 = 3;
        if data == "[DONE]" {
            return self.tally.usage().map(Tally::Final);
        }
        let is_early = self.events <= EVENTS_OF_AN_EARLY_ERROR;
        if !is_early && !data.contains("\"usage\"") {
            return None;
        }
        let event: Value = serde_json::from_str(data).ok()?;
        let so_far = self.tally.usage().unwrap_or_default();
        let read = |usage| so_far.updated(self.protocol, usage);
        let kind = event["type"].as_str().unwrap_or_default();
        let reported = match kind {
            "message_start" => read(&event["message"]["usage"]).map(Tally::Partial),
            "message_delta" => read(&event["usage"]).map(Tally::Final),
            "response.completed" | "response.incomplete" | "response.failed" => {
                read(&event["response"]["usage"]).map(Tally::Final)
            }
            _ if event["choices"][0].is_null() => read(&event["usage"]).map(Tally::Final),
            _ => read(&event["usage"]).map(Tally::Partial),
        };
        // The provider gave up before it wrote anything, as an overloaded one does.
        let gave_up =
            is_early && (matches!(kind, "error" | "response.failed") || event["error"].is_object());
        if gave_up {
            let places = [&event["error"], &event["response"]["error"], &event];
            self.early_error = places.into_iter().find(|it| it.is_object()).cloned();
        }
        reported.or(gave_up.then_some(Tally::Final(so_far)))
    }
}
