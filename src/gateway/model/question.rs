//! One question to a model, asked by Loops itself.

use http::HeaderMap;
use serde_json::{Value, json};

use super::Model;
use super::request::Inference;
use super::upstream::complaint;
use crate::run::{Cause, Failure};
use crate::settings::Protocol;

/// Room for thinking as well as for the answer.
const OUTPUT_TOKENS: u64 = 8192;

impl Model {
    pub async fn ask(&self, system: &str, user: &str) -> Result<String, Failure> {
        let (protocol, model) = (self.choice.protocol, &self.choice.model);
        let question = question(protocol, model, system, user).to_string();
        let question = Inference::parse(protocol, question.as_bytes(), &self.repeats)
            .map_err(|error| Cause::Work.because(error))?;
        let response = self.routes[0].call(question, &HeaderMap::new()).await?;
        let status = response.status();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX)
            .await
            .unwrap_or_default();

        self.status.failure().map_or(Ok(()), Err)?;
        if !status.is_success() {
            let complaint = complaint(status, &body);
            return Err(Cause::Work.because(format!(
                "The model `{model}` did not take the question ({complaint})."
            )));
        }
        Ok(text_of(
            protocol,
            &serde_json::from_slice(&body).unwrap_or_default(),
        ))
    }
}

fn question(protocol: Protocol, model: &str, system: &str, user: &str) -> Value {
    let user = json!({"role": "user", "content": user});
    match protocol {
        Protocol::Anthropic => {
            json!({"model": model, "max_tokens": OUTPUT_TOKENS, "system": system, "messages": [user]})
        }
        Protocol::Responses => {
            json!({"model": model, "max_output_tokens": OUTPUT_TOKENS, "instructions": system, "input": [user]})
        }
        Protocol::Chat => {
            json!({"model": model, "max_tokens": OUTPUT_TOKENS, "messages": [{"role": "system", "content": system}, user]})
        }
    }
}

fn text_of(protocol: Protocol, answer: &Value) -> String {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    match protocol {
        Protocol::Anthropic => items(&answer["content"])
            .filter_map(|block| block["text"].as_str())
            .collect(),
        Protocol::Responses => items(&answer["output"])
            .filter(|item| item["type"] == "message")
            .flat_map(|message| items(&message["content"]))
            .filter_map(|part| part["text"].as_str())
            .collect(),
        Protocol::Chat => answer["choices"][0]["message"]["content"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
    }
}
