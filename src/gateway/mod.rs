//! A run's only door: the model proxy and its meter, the tools, and the network.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::watch;

use crate::config::{AgentKind, Effort, Loop, Selection};
use crate::run::{Failure, Host, Job, McpTool, Output, RunBudget, Spend};
use crate::settings::{Protocol, Provider, Settings};

/// The kinds of sandbox, each with its own rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    /// The public internet.
    Setup,
    /// The model where there is a prompt, the tools, and the loop's `network`.
    Work,
    /// The loop's `network`: for `precheck`, `verify`, and `setup` before `verify`.
    Check,
}

/// A unix socket, alone in its folder. Dropping it ends its connections.
pub struct Socket;

impl Socket {
    pub fn path(&self) -> &Path {
        todo!()
    }
}

/// What the agent has asked for so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposed {
    pub pull_requests: Vec<ProposedPullRequest>,
    pub commit: Option<ProposedCommit>,
    pub outputs: Vec<Output>,
    pub finish: Option<Finish>,
    pub memory: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProposedPullRequest {
    /// Safe in a branch name.
    pub key: String,
    pub title: String,
    pub body: String,
    /// Files, folders or globs. None: every change that no other proposal names.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProposedCommit {
    pub message: String,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    pub outcome: Ending,
    pub report: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    NothingToDo,
    Failed,
}

pub struct Gateway;

impl Gateway {
    /// Fails, before anything is spent, if the model or a named MCP server cannot be had.
    pub async fn start(
        _job: &Job,
        _settings: &Settings,
        _host: Arc<dyn Host>,
    ) -> Result<Self, Failure> {
        todo!()
    }
    pub fn open(&self, _door: Door) -> Result<Socket, Failure> {
        todo!()
    }
    /// `None` if the run uses no model.
    pub fn model(&self) -> Option<&ModelChoice> {
        todo!()
    }
    /// One question to the run's model, on the run's budget.
    pub async fn ask(&self, _system: &str, _user: &str) -> Result<String, Failure> {
        todo!()
    }
    pub fn proposed(&self) -> Proposed {
        todo!()
    }
    /// Resolves once `finish` has been called.
    pub async fn finished(&self) {
        todo!()
    }
    /// Forgets `finish`, before a repair.
    pub fn reopen(&self) {
        todo!()
    }
    pub fn refused_hosts(&self) -> Vec<String> {
        todo!()
    }
    pub fn notes(&self) -> Vec<String> {
        todo!()
    }
    /// Why the gateway has cut the run off, if it has.
    pub fn failure(&self) -> Option<Failure> {
        todo!()
    }
    /// Resolves when `failure` has a value.
    pub async fn cut_off(&self) -> Failure {
        todo!()
    }
    /// How many calls wait for a person. The run's timeout stands still while any does.
    pub fn pending_approvals(&self) -> watch::Receiver<usize> {
        todo!()
    }
    /// Ends every connection, and records the final spend.
    pub async fn close(&self) -> Spend {
        todo!()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    pub agent: AgentKind,
    pub provider: String,
    pub protocol: Protocol,
    /// As the provider names it.
    pub model: String,
    pub effort: Option<Effort>,
}

impl ModelChoice {
    pub fn new(_definition: &Loop, _settings: &Settings) -> Result<Self, Failure> {
        todo!()
    }
}

/// Where a meter's totals are stored.
#[async_trait]
pub trait Ledger: Send + Sync {
    async fn record(&self, spend: Spend) -> anyhow::Result<()>;
}

/// A metered model.
pub struct Model;

impl Model {
    /// The operator's default model, outside any run.
    pub fn usual(
        _settings: &Settings,
        _budget: RunBudget,
        _ledger: Option<Arc<dyn Ledger>>,
    ) -> Result<Self, Failure> {
        todo!()
    }
    pub async fn ask(&self, _system: &str, _user: &str) -> Result<String, Failure> {
        todo!()
    }
    pub fn spend(&self) -> Spend {
        todo!()
    }
}

/// Whether `provider` takes its key. It costs nothing.
pub async fn test_key(_name: &str, _provider: &Provider) -> Result<(), Failure> {
    todo!()
}

/// One run's connections to the operator's MCP servers.
pub struct McpServers;

impl McpServers {
    pub async fn connect(
        _settings: &Settings,
        _repository: &str,
        _selection: &Selection,
    ) -> Result<Self, Failure> {
        todo!()
    }
    pub fn tools(&self) -> Vec<McpTool> {
        todo!()
    }
    pub async fn call(&self, _tool: &McpTool, _arguments: Value) -> anyhow::Result<Value> {
        todo!()
    }
    /// Dropping does the same, without waiting.
    pub async fn close(&self) {
        todo!()
    }
}
