//! The names of the events that start loops.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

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
}

impl FromStr for EventName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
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
            .ok_or_else(|| format!("`{text}` is not an event"))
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
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<EventName> for String {
    fn from(event: EventName) -> Self {
        event.to_string()
    }
}
