//! What came of publishing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::OutputKind;
use crate::store::Run;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Published {
    pub written: Vec<Written>,
    /// What was held back or left out, and why.
    pub notes: Vec<String>,
    /// A whole change or output was not published.
    pub held_back: bool,
    /// A later run may get through what this one could not, so it starts from the same last good run.
    pub work_remains: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Written {
    pub kind: OutputKind,
    pub action: Action,
    /// Of the pull request, the issue or the commit; for a message, the destination's name.
    pub title: String,
    pub url: Option<String>,
    /// The issue or pull request that it is, or is on.
    pub number: Option<u64>,
    pub branch: Option<String>,
    pub commit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Opened,
    Updated,
    Closed,
    /// A comment, a review, a commit or a message.
    Added,
}

impl Published {
    pub fn of(run: &Run) -> Self {
        let stored = run.published.as_ref();
        stored
            .and_then(|json| Self::deserialize(json).ok())
            .unwrap_or_default()
    }

    pub fn wrote(&self) -> bool {
        !self.written.is_empty()
    }

    pub(super) fn note(note: impl Into<String>) -> Self {
        Self {
            notes: vec![note.into()],
            ..Self::default()
        }
    }

    pub(super) fn held_back(why: impl Into<String>) -> Self {
        Self {
            held_back: true,
            work_remains: true,
            ..Self::note(why)
        }
    }

    pub(super) fn add(&mut self, more: Self) {
        self.written.extend(more.written);
        self.notes.extend(more.notes);
        self.held_back |= more.held_back;
        self.work_remains |= more.work_remains;
    }
}

impl From<Written> for Published {
    fn from(written: Written) -> Self {
        Self {
            written: vec![written],
            ..Self::default()
        }
    }
}

impl Written {
    pub(super) fn on(kind: OutputKind, action: Action, number: u64, url: &str) -> Self {
        Self {
            kind,
            action,
            title: String::new(),
            url: Some(url.to_owned()),
            number: Some(number),
            branch: None,
            commit: None,
        }
    }

    pub(super) fn titled(self, title: &str) -> Self {
        Self {
            title: title.to_owned(),
            ..self
        }
    }

    pub(super) fn at(self, branch: &str, commit: &str) -> Self {
        Self {
            branch: Some(branch.to_owned()),
            commit: Some(commit.to_owned()),
            ..self
        }
    }

    /// Such as "Opened pull request #7". It holds no text of the agent's.
    pub fn in_words(&self) -> String {
        let (action, number) = (self.action, self.number.unwrap_or_default());
        match self.kind {
            OutputKind::PullRequests => format!("{action} pull request #{number}"),
            OutputKind::Issues => format!("{action} issue #{number}"),
            OutputKind::Commits => format!("Added a commit to #{number}"),
            OutputKind::Comments => format!("Commented on #{number}"),
            OutputKind::IssueEdits => format!("Edited #{number}"),
            OutputKind::Reviews => format!("Reviewed #{number}"),
            OutputKind::Messages => format!("Sent a message to `{}`", self.title),
        }
    }
}
