//! The outputs that are not changes to files. Their fields are the arguments of the proposing tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::OutputKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Output {
    Comment(Comment),
    Issue(NewIssue),
    IssueEdit(IssueEdit),
    Review(Review),
    Message(Message),
}

impl Output {
    pub fn kind(&self) -> OutputKind {
        match self {
            Self::Comment(_) => OutputKind::Comments,
            Self::Issue(_) => OutputKind::Issues,
            Self::IssueEdit(_) => OutputKind::IssueEdits,
            Self::Review(_) => OutputKind::Reviews,
            Self::Message(_) => OutputKind::Messages,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    /// Markdown.
    pub body: String,
    /// The issue or pull request. Default: the one that this run is about.
    pub issue: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewIssue {
    pub title: String,
    /// Markdown.
    #[serde(default)]
    pub body: String,
    /// Labels that exist already.
    #[serde(default)]
    pub labels: Vec<String>,
    /// GitHub logins.
    #[serde(default)]
    pub assignees: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct IssueEdit {
    /// The issue or pull request. Default: the one that this run is about.
    pub issue: Option<u64>,
    /// Labels to add. They must exist already.
    pub labels: Vec<String>,
    pub remove_labels: Vec<String>,
    /// GitHub logins to add.
    pub assignees: Vec<String>,
    /// The title of an open milestone.
    pub milestone: Option<String>,
    /// The name of an issue type.
    #[serde(rename = "type")]
    pub issue_type: Option<String>,
    pub title: Option<String>,
    pub state: Option<IssueState>,
    /// A value of the Status field of the issue's project.
    pub status: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum IssueState {
    Open,
    Closed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// Markdown.
    pub body: String,
    /// Default: the pull request that this run is about.
    pub pull_request: Option<u64>,
    #[serde(default)]
    pub comments: Vec<ReviewComment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewComment {
    pub path: String,
    /// A line of the new version of the file.
    pub line: u32,
    /// The first line, when the comment covers several.
    pub start_line: Option<u32>,
    pub body: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// Plain text.
    pub body: String,
    /// One of the loop's destinations. Default: all of them.
    pub to: Option<String>,
}
