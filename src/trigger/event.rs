//! The names of the events that start loops.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::wording::{Mistake, quoted};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum EventName {
    IssueOpened,
    IssueChanged,
    IssueCommented,
    IssueClosed,
    IssueMatches,
    PrOpened,
    PrUpdated,
    PrReady,
    PrCommented,
    PrReviewRequested,
    PrApproved,
    PrChangesRequested,
    PrChecksFailed,
    PrMerged,
    ChecksFailed,
    Push,
    ReleasePublished,
    /// A `repository_dispatch` of this type, in lower case.
    Dispatch(String),
}

impl EventName {
    /// Whether it counts when Loops' own account is the sender: these are never a run's output.
    pub fn counts_from_loops(&self) -> bool {
        matches!(self, Self::Dispatch(_) | Self::ChecksFailed)
    }

    /// Every name but `dispatch.NAME`.
    pub const FIXED: [(&'static str, Self); 17] = [
        ("issue.opened", Self::IssueOpened),
        ("issue.changed", Self::IssueChanged),
        ("issue.commented", Self::IssueCommented),
        ("issue.closed", Self::IssueClosed),
        ("issue.matches", Self::IssueMatches),
        ("pr.opened", Self::PrOpened),
        ("pr.updated", Self::PrUpdated),
        ("pr.ready", Self::PrReady),
        ("pr.commented", Self::PrCommented),
        ("pr.review-requested", Self::PrReviewRequested),
        ("pr.approved", Self::PrApproved),
        ("pr.changes-requested", Self::PrChangesRequested),
        ("pr.checks-failed", Self::PrChecksFailed),
        ("pr.merged", Self::PrMerged),
        ("checks.failed", Self::ChecksFailed),
        ("push", Self::Push),
        ("release.published", Self::ReleasePublished),
    ];

    /// What happens, to follow "when".
    pub fn in_words(&self) -> String {
        let words = match self {
            Self::IssueOpened => "an issue is opened",
            Self::IssueChanged => "an issue changes",
            Self::IssueCommented => "an issue gets a comment",
            Self::IssueClosed => "an issue is closed",
            Self::IssueMatches => "an issue starts to fit",
            Self::PrOpened => "a pull request is opened",
            Self::PrUpdated => "a pull request is updated",
            Self::PrReady => "a pull request is ready for review",
            Self::PrCommented => "a pull request gets a comment",
            Self::PrReviewRequested => "a review is requested",
            Self::PrApproved => "a pull request is approved",
            Self::PrChangesRequested => "a review asks for changes",
            Self::PrChecksFailed => "a pull request's checks fail",
            Self::PrMerged => "a pull request is merged",
            Self::ChecksFailed => "checks fail on the default branch",
            Self::Push => "the default branch is pushed to",
            Self::ReleasePublished => "a release is published",
            Self::Dispatch(name) => return format!("the dispatch \"{name}\" arrives"),
        };
        words.to_owned()
    }
}

impl FromStr for EventName {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let text = text.trim().to_lowercase();
        if let Some(name) = text
            .strip_prefix("dispatch.")
            .filter(|name| !name.is_empty())
        {
            return Ok(Self::Dispatch(name.to_owned()));
        }
        Self::FIXED
            .into_iter()
            .find_map(|(name, event)| (name == text).then_some(event))
            .ok_or_else(|| {
                // GitHub Actions' names for the same things are the likeliest slips.
                let ours = text
                    .replace("pull_request", "pr")
                    .replace("issues", "issue");
                let mut known = Self::FIXED.map(|(name, _)| name).to_vec();
                known.push("dispatch.NAME");
                Mistake {
                    message: format!("{} is not an event", quoted(&text)),
                    ..Mistake::unknown(&ours, "an event", &known)
                }
            })
    }
}

impl fmt::Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Dispatch(name) = self {
            return write!(f, "dispatch.{name}");
        }
        let fixed = Self::FIXED.into_iter().find(|(_, event)| event == self);
        f.write_str(fixed.map_or("", |(name, _)| name))
    }
}

impl TryFrom<String> for EventName {
    type Error = Mistake;
    fn try_from(text: String) -> Result<Self, Mistake> {
        text.parse()
    }
}

impl From<EventName> for String {
    fn from(event: EventName) -> Self {
        event.to_string()
    }
}
