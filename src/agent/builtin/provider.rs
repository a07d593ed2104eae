//! Gets one reply from the model, through the gateway.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::StreamExt;
use reqwest::StatusCode;
use serde_json::Value;
use sse_stream::SseStream;

use super::conversation::{Entry, Reply};
use super::say;
use super::wire::{self, Question};
use crate::agent::launch::Said;
use crate::agent::tools::{self, Tool};
use crate::agent::{DUMMY_KEY, Model};
use crate::config::Effort;
use crate::run::{StepKind, shorten};
use crate::sandbox::GATEWAY_URL;

/// The gateway waits out a provider's errors. What is left to retry here is a broken stream.
const ATTEMPTS: u32 = 4;
/// Unless the stream itself says that the provider is busy. Then the waits add up to two minutes.
const ATTEMPTS_WHEN_BUSY: u32 = 8;
const BUSY: [&str; 3] = ["overloaded", "rate limit", "try again"];
const LONGEST_WAIT: Duration = Duration::from_secs(45);
/// A model can think for long without a word, but not for this long.
const SILENCE: Duration = Duration::from_secs(600);

/// Fields that older models refuse, each with a word of that refusal. They are then left out.
const OPTIONAL: [(&str, &str); 3] = [
    ("thinking", "thinking"),
    ("include", "encrypted"),
    ("cache_control", "cache_control"),
];

/// How providers say that a conversation does not fit.
const TOO_LONG: [&str; 6] = [
    "prompt is too long",
    "context length",
    "context_length",
    "context limit",
    "context size",
    "context window",
];

#[derive(Debug, thiserror::Error)]
#[error("the conversation does not fit the model's context: {0}")]
pub struct TooLong(String);

enum Problem {
    Broken(String),
    Refused(StatusCode, String),
}

pub struct Provider {
    client: reqwest::Client,
    model: Model,
    effort: Option<Effort>,
    cache_key: String,
    left_out: Vec<&'static str>,
}

impl Provider {
    pub fn new(model: Model, effort: Option<Effort>) -> Result<Self> {
        Ok(Self {
            client: tools::client()?,
            model,
            effort,
            cache_key: format!("loops-{}", std::env::var("LOOPS_RUN").unwrap_or_default()),
            left_out: Vec::new(),
        })
    }

    pub async fn reply(
        &mut self,
        system: &str,
        entries: &[Entry],
        tools: &[Tool],
    ) -> Result<Reply> {
        let question = Question {
            model: &self.model.name,
            effort: self.effort,
            cache_key: &self.cache_key,
            system,
            entries,
            tools,
        };
        let (path, mut body) = wire::request(self.model.protocol, &question);
        let mut attempt = 1;
        loop {
            if let Some(fields) = body.as_object_mut() {
                fields.retain(|name, _| !self.left_out.contains(&name.as_str()));
            }
            let problem = match self.attempt(path, &body).await {
                Ok(reply) => return Ok(reply),
                Err(problem) => problem,
            };
            let (Problem::Broken(why) | Problem::Refused(_, why)) = &problem;
            let says = |words: &str| why.to_lowercase().contains(words);
            if TOO_LONG.into_iter().any(says) {
                return Err(TooLong(why.clone()).into());
            }
            let unwanted = |(field, word): &(&str, &str)| body.get(field).is_some() && says(word);
            let attempts = if BUSY.into_iter().any(says) {
                ATTEMPTS_WHEN_BUSY
            } else {
                ATTEMPTS
            };
            match (&problem, OPTIONAL.into_iter().find(unwanted)) {
                // A router says 404 when none of its providers takes the field.
                (
                    Problem::Refused(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND, _),
                    Some((field, _)),
                ) => {
                    self.left_out.push(field);
                }
                (Problem::Refused(status, _), _) => {
                    return Err(anyhow!("the model's provider answered {status}: {why}"));
                }
                (Problem::Broken(_), _) if attempt >= attempts => {
                    return Err(anyhow!(
                        "the model's reply broke off {attempt} times: {why}"
                    ));
                }
                (Problem::Broken(_), _) => {
                    let note = format!("The model's reply broke off; asking again\n{why}");
                    say(Said::text(StepKind::Note, &note));
                    let wait = Duration::from_millis(100) * 4_u32.pow(attempt - 1);
                    tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
                    attempt += 1;
                }
            }
        }
    }

    async fn attempt(&self, path: &str, body: &Value) -> Result<Reply, Problem> {
        let request = self.client.post(format!("{GATEWAY_URL}{path}")).json(body);
        let request = request
            .bearer_auth(DUMMY_KEY)
            .header("anthropic-version", "2023-06-01");
        let response = request.send().await.map_err(broken)?;
        let status = response.status();
        if !status.is_success() {
            let body = response.text().await.map_err(broken)?;
            let json = serde_json::from_str(&body).unwrap_or_default();
            let why = wire::error(&json).unwrap_or_else(|| shorten(&body, 1000));
            return Err(Problem::Refused(status, why));
        }

        let mut stream = SseStream::from_bytes_stream(response.bytes_stream());
        let mut events = Vec::new();
        while let Some(event) = tokio::time::timeout(SILENCE, stream.next())
            .await
            .map_err(broken)?
        {
            let data = event.map_err(broken)?.data.unwrap_or_default();
            // Not every event is JSON: Chat Completions ends with `[DONE]`.
            if let Ok(event) = serde_json::from_str(&data) {
                if let Some(why) = wire::error(&event) {
                    return Err(Problem::Broken(why));
                }
                events.push(event);
            }
        }
        wire::reply(self.model.protocol, &events).ok_or_else(|| broken("the stream ended early"))
    }
}

fn broken(why: impl ToString) -> Problem {
    Problem::Broken(why.to_string())
}
