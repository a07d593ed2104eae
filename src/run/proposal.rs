//! What a run yields. The host treats all of it as untrusted.

use serde::{Deserialize, Serialize};

use super::{Failure, Output};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub outcome: Outcome,
    pub report: String,
    /// The commit that was checked out; `None` if the run did not get that far.
    pub base: Option<String>,
    /// A failed run keeps its changes too, so that its patch can be shown. They are never published.
    pub changes: Vec<Change>,
    pub outputs: Vec<Output>,
    pub checks: Vec<Check>,
    /// What Loops has to say beside the report: paths left out, a guessed price.
    pub notes: Vec<String>,
    pub refused_hosts: Vec<String>,
    /// A daily or open cap refused an output that the run wanted.
    #[serde(default)]
    pub met_cap: bool,
    /// The agent's notes, if it changed them.
    pub memory: Option<String>,
    /// What `requirements: auto` gave, if it was derived in this run.
    pub requirements: Option<Vec<String>>,
    /// A git pack with the objects of `changes` that `base` lacks. Stored and sent beside the JSON.
    #[serde(skip)]
    pub pack: Vec<u8>,
}

impl Proposal {
    pub fn failed(failure: Failure) -> Self {
        Self {
            outcome: Outcome::Failed(failure),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Done,
    #[default]
    NothingToDo,
    /// `precheck` found nothing to do, so the work itself did not run.
    NotNeeded,
    Failed(Failure),
}

/// The tree of `base` with one topic's changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub target: Target,
    pub tree: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Target {
    /// On the branch `loops/NAME/KEY`.
    PullRequest {
        key: String,
        title: String,
        body: String,
    },
    /// On the branch of the pull request that is the run's subject.
    Commit { message: String },
}

/// One `verify` command or requirement, as it last ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The tree that it was run on; `None` for a requirement, which is judged on the whole result.
    pub tree: Option<String>,
    pub name: String,
    pub passed: bool,
    /// The end of its output, or the judge's reason.
    pub detail: String,
}
