//! What an agent can ask for. The fields' comments are what a model reads in the tools' schemas.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::run::Output;

/// What the agent has asked for so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposed {
    pub pull_requests: Vec<ProposedPullRequest>,
    pub commit: Option<ProposedCommit>,
    pub outputs: Vec<Output>,
    pub finish: Option<Finish>,
    /// The whole of the agent's notes, if it changed them.
    pub memory: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposedPullRequest {
    /// A short name for the topic, such as `remove-dark-mode-flag`. The same topic gets the same key in every run.
    #[serde(default)]
    pub key: String,
    pub title: String,
    /// Markdown: what changes and why, for a reviewer.
    #[serde(default)]
    pub body: String,
    /// The files or folders that belong to it. Default: every change that no other proposal names.
    #[serde(default)]
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposedCommit {
    pub message: String,
    /// The files or folders that belong to it. Default: every change that no other proposal names.
    #[serde(default)]
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    pub outcome: Ending,
    /// Markdown: what you found and did, for the loop's owner.
    #[serde(default)]
    pub report: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Done,
    #[serde(alias = "nothing_to_do")]
    NothingToDo,
    Failed,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    #[serde(alias = "note", alias = "text")]
    pub notes: String,
    /// Replace all earlier notes, instead of adding to them.
    #[serde(default)]
    pub replace: bool,
}
