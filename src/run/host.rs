//! What a run needs from outside.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Failure, Money, Progress};
use crate::config::Permissions;

/// Implemented over the store and GitHub by the service, and over HTTP by a connected runner.
#[async_trait]
pub trait Host: Send + Sync {
    /// Never waits: progress must not delay the agent.
    fn emit(&self, progress: Progress);

    /// Stores this attempt's totals so far. A model call is forwarded only after this has covered it.
    async fn record_spend(&self, spend: Spend) -> anyhow::Result<()>;

    /// The mode in force, which a person can change mid-run.
    async fn permissions(&self) -> anyhow::Result<Permissions>;

    /// Answers one of the reading tools. An error is shown to the agent.
    async fn read_github(&self, read: GitHubRead) -> anyhow::Result<Reading>;

    /// The tools of the operator's MCP servers that this run may use.
    async fn mcp_tools(&self) -> Result<Vec<McpTool>, Failure>;

    /// Calls one of `mcp_tools`, and gives MCP's own result object.
    async fn call_mcp(&self, tool: &McpTool, arguments: Value) -> anyhow::Result<Value>;

    /// Waits for a person's answer. Expiry denies.
    async fn ask_approval(&self, request: ApprovalRequest) -> anyhow::Result<Decision>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub spent: Money,
    /// Set aside for the calls that have not ended, or for the next. It counts in full if the worker dies.
    pub in_flight: Money,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// A call of the reading tool `tool`. `repository` is one of an `across` run's; else the run's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitHubRead {
    pub repository: Option<String>,
    /// From 1.
    pub page: Option<u32>,
    #[serde(flatten)]
    pub tool: ReadTool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
pub enum ReadTool {
    Search {
        query: String,
    },
    GetIssue {
        number: u64,
    },
    GetPullRequest {
        number: u64,
    },
    /// Of `commit`, a hash or a branch; else of the commit that is checked out.
    ListCheckRuns {
        commit: Option<String>,
    },
    GetCheckLogs {
        id: u64,
    },
    ListLabels {},
    ListReleases {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// Bounded in size.
    pub data: Value,
    /// Somebody without write access wrote part of it.
    pub from_outsider: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    pub server: String,
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub effect: Effect,
}

/// What a tool does to the world, by its server's annotations and the operator's word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    ReadOnly,
    Additive,
    Destructive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    /// One line, with no text of the agent's.
    pub summary: String,
    /// Exactly what is being approved.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Approved,
    Denied { why: String },
}
