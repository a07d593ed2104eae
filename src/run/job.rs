//! Everything that one attempt at a run is given.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Money, RunId, RunState};
use crate::config::{Loop, OutputKind};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub run: RunId,
    pub definition: Loop,
    pub checkout: Checkout,
    /// The repositories that an `across` run reads, shown read-only beside the work tree.
    pub across: Vec<Checkout>,
    pub occasion: Occasion,
    pub budget: RunBudget,
    /// How many more of each output the daily and open caps allow. A missing kind has no such limit.
    pub allowance: BTreeMap<OutputKind, u32>,
    /// The key of the loop's own pull request whose branch is checked out (`single`, `/loops revise`).
    /// The run's changes become one more commit there, whatever key the agent names.
    pub continues: Option<String>,
    pub past: Past,
    /// The repository is public and the report is not, so it must not become a pull request's text.
    pub keeps_report_private: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkout {
    /// Names the mirror and the caches.
    pub repository_id: i64,
    /// `owner/name`, which is what the operator offers secrets and servers to.
    pub repository: String,
    pub source: Source,
    pub revision: Revision,
    /// For a fork's or another outsider's pull request: the base branch, which `setup`, `context` and agents' instructions come from.
    pub trusted: Option<Revision>,
    /// Only such runs save caches.
    pub on_default_branch: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// A user's own repository, which must be left as it is.
    Local(PathBuf),
    /// `token` can only read, and never enters the sandbox.
    Remote { url: String, token: String },
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Local(path) => path.fmt(f),
            Self::Remote { url, .. } => url.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// The full name of the ref to fetch: `refs/heads/main`, `refs/pull/7/head`, or `HEAD`.
    pub reference: String,
    /// The commit to check out; else the ref's tip.
    pub commit: Option<String>,
}

impl Revision {
    /// The pull request whose head it is.
    pub fn pull_request(&self) -> Option<u64> {
        let number = self.reference.strip_prefix("refs/pull/")?;
        number.strip_suffix("/head")?.parse().ok()
    }
}

/// Why a run started. Stored with the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Occasion {
    /// In our own words: "its schedule", "issue.opened on #12", "Run now by octocat".
    pub summary: String,
    pub subject: Option<Subject>,
    /// More issues that the person named. They count as subjects for comments and edits.
    pub other_issues: Vec<u64>,
    /// A writer's instructions for this run only.
    pub words: Option<String>,
    /// What `LOOPS_EVENT_FILE` holds. Untrusted.
    pub event: Value,
    /// An outsider started the run or wrote its subject, or it checks out a fork.
    pub restricted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    Issue {
        number: u64,
    },
    PullRequest {
        number: u64,
        head_branch: String,
        base_branch: String,
        fork: bool,
    },
    Commit {
        sha: String,
    },
    Release {
        tag: String,
    },
    Dispatch {
        id: String,
    },
}

impl Subject {
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Issue { number } | Self::PullRequest { number, .. } => Some(*number),
            _ => None,
        }
    }

    /// Tells subjects apart. Not yet safe as part of a branch name.
    pub fn key(&self) -> String {
        match self {
            Self::Issue { number } => format!("issue-{number}"),
            Self::PullRequest { number, .. } => format!("pr-{number}"),
            Self::Commit { sha } => sha.chars().take(12).collect(),
            Self::Release { tag } => format!("release-{tag}"),
            Self::Dispatch { id } => format!("dispatch-{id}"),
        }
    }
}

/// The most that this attempt may spend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunBudget {
    pub amount: Money,
    /// The limit that sets `amount`, in words: "the run budget of $5.00".
    pub name: String,
}

/// What earlier runs left for this one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub last_commit: Option<String>,
    pub last_time: Option<DateTime<Utc>>,
    /// The agent's own notes.
    pub notes: String,
    /// The newest first.
    pub results: Vec<PastResult>,
    pub pull_requests: Vec<KnownPullRequest>,
    /// The reports that `context` names, by their entry there (`loop:NAME`, `run:ID`).
    pub reports: BTreeMap<String, String>,
    /// One of those is a restricted run's, so an outsider may have steered it.
    #[serde(default)]
    pub reports_from_outsider: bool,
    /// What `requirements: auto` gave for this wording of the prompt.
    pub requirements: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastResult {
    pub time: DateTime<Utc>,
    pub state: RunState,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownPullRequest {
    pub key: String,
    pub number: u64,
    pub title: String,
    pub fate: Fate,
    /// What writers said on it.
    pub feedback: Vec<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fate {
    Open,
    Merged,
    /// Closed unmerged by a person.
    Rejected,
    /// Closed by Loops, because the change was no longer needed.
    Withdrawn,
}
