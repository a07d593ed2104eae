//! What a loop may publish, and how much of it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::definition::words;

words!(OutputKind {
    PullRequests,
    Commits,
    Comments,
    Issues,
    IssueEdits,
    Reviews,
    Messages
});
words!(IssueField {
    Labels,
    Assignees,
    Milestone,
    Type,
    Title,
    State,
    Status
});

/// An output that is `None` is not granted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Outputs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequestsOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<CommitsOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comments: Option<CommentsOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issues: Option<IssuesOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue_edits: Option<IssueEditsOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviews: Option<ReviewsOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<MessagesOutput>,
}

impl Outputs {
    /// What a loop gets when it does not say.
    pub fn usual() -> Self {
        Self {
            pull_requests: Some(PullRequestsOutput::default()),
            comments: Some(CommentsOutput::default()),
            ..Self::default()
        }
    }

    /// The granted kinds with their caps.
    pub fn granted(&self) -> impl Iterator<Item = (OutputKind, Caps)> {
        [
            (
                OutputKind::PullRequests,
                self.pull_requests.as_ref().map(|output| output.caps),
            ),
            (
                OutputKind::Commits,
                self.commits.as_ref().map(|output| output.caps),
            ),
            (
                OutputKind::Comments,
                self.comments.as_ref().map(|output| output.caps),
            ),
            (
                OutputKind::Issues,
                self.issues.as_ref().map(|output| output.caps),
            ),
            (
                OutputKind::IssueEdits,
                self.issue_edits.as_ref().map(|output| output.caps),
            ),
            (
                OutputKind::Reviews,
                self.reviews.as_ref().map(|output| output.caps),
            ),
            (
                OutputKind::Messages,
                self.messages.as_ref().map(|output| output.caps),
            ),
        ]
        .into_iter()
        .filter_map(|(kind, caps)| Some((kind, caps?)))
    }

    /// `None` when the kind is not granted.
    pub fn caps(&self, kind: OutputKind) -> Option<Caps> {
        self.granted()
            .find(|(granted, _)| *granted == kind)
            .map(|(_, caps)| caps)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Caps {
    pub per_run: u32,
    pub per_day: u32,
}

/// Declares an output's options: its default caps, then each other option with its default.
macro_rules! output {
    ($name:ident, $per_run:literal per run, $per_day:literal per day,
     { $($(#[$meta:meta])* $field:ident: $type:ty = $default:expr),* $(,)? }) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case", default)]
        pub struct $name {
            #[serde(flatten)]
            pub caps: Caps,
            $($(#[$meta])* pub $field: $type),*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { caps: Caps { per_run: $per_run, per_day: $per_day }, $($field: $default),* }
            }
        }
    };
}

output!(PullRequestsOutput, 1 per run, 3 per day, {
    open: u32 = 5,
    draft: bool = true,
    base: Option<String> = None,
    labels: Vec<String> = Vec::new(),
    reviewers: Vec<String> = Vec::new(),
    /// Globs that it may change; none means any path.
    paths: Vec<String> = Vec::new(),
    single: bool = false,
});
output!(CommitsOutput, 1 per run, 10 per day, { paths: Vec<String> = Vec::new() });
output!(CommentsOutput, 1 per run, 50 per day, { other_issues: bool = false });
output!(IssuesOutput, 1 per run, 5 per day, {
    labels: Vec<String> = Vec::new(),
    assignees: Vec<String> = Vec::new(),
    close_older: bool = false,
});
output!(IssueEditsOutput, 10 per run, 100 per day, {
    other_issues: bool = false,
    fields: Vec<IssueField> =
        vec![IssueField::Labels, IssueField::Assignees, IssueField::Milestone, IssueField::Type],
});
output!(ReviewsOutput, 1 per run, 50 per day, { max_comments: u32 = 10 });
output!(MessagesOutput, 1 per run, 10 per day, { to: Vec<String> = Vec::new() });
