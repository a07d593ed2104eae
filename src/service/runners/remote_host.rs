//! `Host` on a connected computer: each call goes to the server.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::link::{Request, ToServer};
use crate::config::Permissions;
use crate::run::{
    ApprovalRequest, Cause, Decision, Failure, GitHubRead, Host, McpTool, Progress, Reading, Spend,
};

type Answer = Result<Value, String>;

pub(super) struct RemoteHost {
    outgoing: mpsc::Sender<ToServer>,
    allow_full: bool,
    /// Ends the calls that wait, when no answer will come.
    gone: CancellationToken,
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
}

impl RemoteHost {
    pub fn new(
        outgoing: mpsc::Sender<ToServer>,
        allow_full: bool,
        gone: CancellationToken,
    ) -> Self {
        Self {
            outgoing,
            allow_full,
            gone,
            last_id: AtomicU64::default(),
            waiting: Mutex::default(),
        }
    }

    pub fn deliver(&self, id: u64, answer: Answer) {
        if let Some(caller) = self.waiting.lock().remove(&id) {
            let _ = caller.send(answer);
        }
    }

    async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (caller, answer) = oneshot::channel();
        self.waiting.lock().insert(id, caller);
        let exchange = async {
            self.outgoing
                .send(ToServer::Call { id, request })
                .await
                .ok()?;
            answer.await.ok()
        };
        let answer = self.gone.run_until_cancelled(exchange).await.flatten();
        let answer = answer.context("the connection to the server has ended")?;
        Ok(serde_json::from_value(
            answer.map_err(|message| anyhow!(message))?,
        )?)
    }
}

#[async_trait]
impl Host for RemoteHost {
    /// What a slow connection cannot keep up with is dropped.
    fn emit(&self, progress: Progress) {
        let _ = self.outgoing.try_send(ToServer::Progress(progress));
    }

    async fn record_spend(&self, spend: Spend) -> Result<()> {
        self.call(Request::RecordSpend(spend)).await
    }

    async fn permissions(&self) -> Result<Permissions> {
        Ok(match self.call(Request::Permissions).await? {
            Permissions::Full if !self.allow_full => Permissions::Auto,
            mode => mode,
        })
    }

    async fn read_github(&self, read: GitHubRead) -> Result<Reading> {
        self.call(Request::ReadGithub(read)).await
    }

    async fn mcp_tools(&self) -> Result<Vec<McpTool>, Failure> {
        let listed = self.call(Request::McpTools).await;
        listed.map_err(|error| {
            Cause::Machine.because(format!("The server did not list its MCP tools: {error:#}."))
        })?
    }

    async fn call_mcp(&self, tool: &McpTool, arguments: Value) -> Result<Value> {
        self.call(Request::CallMcp(tool.clone(), arguments)).await
    }

    async fn ask_approval(&self, request: ApprovalRequest) -> Result<Decision> {
        self.call(Request::AskApproval(request)).await
    }
}
