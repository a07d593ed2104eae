//! The gateway's tools, called from inside a sandbox.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::launch::{content_text, text};
use crate::sandbox::GATEWAY_URL;

pub(super) fn url() -> String {
    format!("{GATEWAY_URL}/mcp")
}

/// A client for the gateway, which is reached directly and without TLS.
pub(super) fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
}

#[derive(Clone, Debug, Deserialize)]
pub struct Tool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(rename = "inputSchema")]
    pub schema: Value,
}

pub struct Outcome {
    pub text: String,
    /// The call was refused or failed, and `text` says why.
    pub failed: bool,
}

pub struct Tools(reqwest::Client);

impl Tools {
    pub fn new() -> Result<Self> {
        Ok(Self(client()?))
    }

    pub async fn list(&self) -> Result<Vec<Tool>> {
        let mut result = self.request("tools/list", json!({})).await?;
        Ok(serde_json::from_value(result["tools"].take())?)
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Result<Outcome> {
        let call = json!({"name": name, "arguments": arguments});
        let result = self.request("tools/call", call).await?;
        let text = match (
            content_text(&result["content"]),
            result.get("structuredContent"),
        ) {
            (text, Some(data)) if text.is_empty() => data.to_string(),
            (text, _) => text,
        };
        let failed = result["isError"] == true;
        Ok(Outcome { text, failed })
    }

    /// The gateway keeps no sessions, so one request is all of MCP that is needed.
    async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.0.post(url()).json(&message);
        let request = request.header("accept", "application/json, text/event-stream");
        let response = request.send().await.context("the gateway did not answer")?;
        if !response.status().is_success() {
            bail!("the gateway refused: {}", response.text().await?);
        }
        let mut answer: Value = response.json().await?;
        match answer.get("error") {
            Some(error) => bail!("{}", text(&error["message"])),
            None => Ok(answer["result"].take()),
        }
    }
}
