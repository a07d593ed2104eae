//! Issues, and what pull requests share with them: comments, labels, assignees and reactions.

use chrono::{DateTime, Utc};
use futures_util::stream::BoxStream;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Account, Optional, Repo, Result, query, segment};

const MOST_NAMES: usize = 1000;

/// An issue, a comment or a review: something that somebody wrote.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Text {
    pub id: u64,
    pub html_url: String,
    /// `None` for a deleted account.
    pub user: Option<Account>,
    pub body: Option<String>,
}

impl Text {
    pub fn author(&self) -> &str {
        self.user.as_ref().map_or("ghost", |user| &user.login)
    }

    pub fn is_by(&self, login: &str) -> bool {
        self.author().eq_ignore_ascii_case(login)
    }

    pub fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    #[serde(flatten)]
    pub text: Text,
    pub number: u64,
    pub title: String,
    /// `open` or `closed`.
    pub state: String,
    pub state_reason: Option<String>,
    #[serde(default)]
    pub labels: Vec<Label>,
    pub assignees: Option<Vec<Account>>,
    pub milestone: Option<Milestone>,
    #[serde(rename = "type")]
    pub issue_type: Option<IssueType>,
    /// Lists of issues hold pull requests too.
    pub pull_request: Option<IgnoredAny>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn assignees(&self) -> impl Iterator<Item = &str> {
        let assignees = self.assignees.iter().flatten();
        assignees.map(|account| account.login.as_str())
    }

    pub fn is_assigned_to(&self, login: &str) -> bool {
        self.assignees().any(|has| has.eq_ignore_ascii_case(login))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    #[serde(flatten)]
    pub text: Text,
    pub created_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Milestone {
    pub number: u64,
    pub title: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct IssueType {
    pub name: String,
}

/// What to change of an issue. A field that is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct IssueChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub milestone: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none", rename = "type")]
    pub issue_type: Option<String>,
}

impl IssueChange {
    pub fn close() -> Self {
        Self {
            state: Some("closed"),
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Eyes,
    ThumbsDown,
}

impl Reaction {
    /// In the REST API, and in GraphQL.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Eyes => ("eyes", "EYES"),
            Self::ThumbsDown => ("-1", "THUMBS_DOWN"),
        }
    }
}

impl Repo {
    pub async fn issue(&self, number: u64) -> Result<Issue> {
        self.get(&format!("issues/{number}")).await
    }

    /// The newest first. `state` is `open`, `closed` or `all`.
    pub fn issues_by(&self, login: &str, state: &str) -> BoxStream<'static, Result<Issue>> {
        self.items(&query("issues", &[("creator", login), ("state", state)]))
    }

    /// GitHub creates a label that does not exist, so `labels` should come from [`Repo::labels`].
    pub async fn create_issue(&self, title: &str, body: &str, labels: &[String]) -> Result<Issue> {
        let issue = json!({"title": title, "body": body, "labels": labels});
        self.post("issues", &issue).await
    }

    pub async fn change_issue(&self, number: u64, change: &IssueChange) -> Result<Issue> {
        self.patch(&format!("issues/{number}"), change).await
    }

    /// The oldest first.
    pub fn comments(&self, issue: u64) -> BoxStream<'static, Result<Comment>> {
        self.items(&format!("issues/{issue}/comments"))
    }

    pub async fn create_comment(&self, issue: u64, body: &str) -> Result<Text> {
        let path = format!("issues/{issue}/comments");
        self.post(&path, &json!({"body": body})).await
    }

    pub async fn edit_comment(&self, id: u64, body: &str) -> Result<Text> {
        let path = format!("issues/comments/{id}");
        self.patch(&path, &json!({"body": body})).await
    }

    pub async fn labels(&self) -> Result<Vec<Label>> {
        self.list("labels", MOST_NAMES).await
    }

    pub async fn add_labels(&self, issue: u64, labels: &[String]) -> Result<()> {
        let path = format!("issues/{issue}/labels");
        self.tell(&path, json!({"labels": labels})).await
    }

    pub async fn remove_label(&self, issue: u64, label: &str) -> Result<()> {
        let path = format!("issues/{issue}/labels/{}", segment(label));
        self.delete(&path).await.optional().map(drop)
    }

    /// GitHub passes over those who cannot be assigned, so look at the issue that it gives back.
    pub async fn add_assignees(&self, issue: u64, logins: &[String]) -> Result<Issue> {
        let path = format!("issues/{issue}/assignees");
        self.post(&path, &json!({"assignees": logins})).await
    }

    pub async fn open_milestones(&self) -> Result<Vec<Milestone>> {
        self.list("milestones", MOST_NAMES).await
    }

    pub async fn react_to_comment(&self, id: u64, reaction: Reaction) -> Result<()> {
        let path = format!("issues/comments/{id}/reactions");
        self.tell(&path, json!({"content": reaction.names().0}))
            .await
    }

    pub async fn react_to_review_comment(&self, id: u64, reaction: Reaction) -> Result<()> {
        let path = format!("pulls/comments/{id}/reactions");
        self.tell(&path, json!({"content": reaction.names().0}))
            .await
    }

    /// Only GraphQL can do this.
    pub async fn react_to_review(&self, pull: u64, id: u64, reaction: Reaction) -> Result<()> {
        const REACT: &str = "mutation ReactToReview($subject: ID!, $content: ReactionContent!) {
            addReaction(input: {subjectId: $subject, content: $content}) { clientMutationId }
        }";
        let review: serde_json::Value = self.get(&format!("pulls/{pull}/reviews/{id}")).await?;
        let variables = json!({"subject": review["node_id"], "content": reaction.names().1});
        self.graphql::<IgnoredAny>(REACT, variables).await.map(drop)
    }

    /// A POST whose answer is of no interest.
    pub(super) async fn tell(&self, path: &str, body: serde_json::Value) -> Result<()> {
        self.post::<IgnoredAny>(path, &body).await.map(drop)
    }
}
