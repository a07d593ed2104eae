//! Pull requests and their reviews.

use chrono::{DateTime, Utc};
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Error, Issue, IssueChange, Repo, Result, Text, query};

#[derive(Clone, Debug, Deserialize)]
pub struct Pull {
    #[serde(flatten)]
    pub issue: Issue,
    pub head: PullEnd,
    pub base: PullEnd,
    #[serde(default)]
    pub draft: bool,
    pub merged_at: Option<DateTime<Utc>>,
    /// Lists leave it out, and it is `None` while GitHub works it out.
    pub mergeable: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PullEnd {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// `None` for a fork that was deleted.
    pub repo: Option<PullRepository>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct PullRepository {
    pub id: i64,
}

impl Pull {
    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }

    pub fn is_from_fork(&self) -> bool {
        self.head.repo != self.base.repo
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullFile {
    pub filename: String,
    pub previous_filename: Option<String>,
    pub status: String,
    pub additions: u64,
    pub deletions: u64,
    /// `None` for a binary or a very large file.
    pub patch: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Review {
    #[serde(flatten)]
    pub text: Text,
    /// `APPROVED`, `CHANGES_REQUESTED`, `COMMENTED` and so on.
    pub state: String,
    pub submitted_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct LineComment {
    #[serde(flatten)]
    pub text: Text,
    pub path: String,
    /// `None` once the line is gone.
    pub line: Option<u32>,
    pub created_at: DateTime<Utc>,
}

/// On lines of the new version of a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NewLineComment {
    pub path: String,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_line: Option<u32>,
    pub body: String,
}

impl Repo {
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.get(&format!("pulls/{number}")).await
    }

    /// The latest ones, open or not, from a branch of this repository; the newest first.
    pub async fn pulls_from(&self, branch: &str) -> Result<Vec<Pull>> {
        let head = format!("{}:{branch}", self.owner());
        let pairs = [("head", &*head), ("state", "all"), ("per_page", "30")];
        self.list(&query("pulls", &pairs), 30).await
    }

    /// Opens it, or finds the one that is open from its branch: an earlier request may have gone
    /// through, or this one although its answer was lost.
    pub async fn open_pull(&self, new: &NewPull<'_>) -> Result<Pull> {
        match self.post("pulls", new).await {
            Err(error)
                if error.says(422, "already exists")
                    || matches!(
                        error,
                        Error::Unavailable {
                            may_have_happened: true,
                            ..
                        }
                    ) =>
            {
                let pulls = self.pulls_from(new.head).await?;
                let open = pulls.into_iter().find(|pull| pull.issue.is_open());
                open.ok_or_else(|| match error {
                    Error::Refused { .. } => Error::unavailable(
                        "it has the pull request, but does not list it yet",
                        false,
                    ),
                    other => other,
                })
            }
            result => result,
        }
    }

    /// Of `change`, only the title, the body and the state may be set.
    pub async fn change_pull(&self, number: u64, change: &IssueChange) -> Result<Pull> {
        self.patch(&format!("pulls/{number}"), change).await
    }

    /// Each is a login or `organisation/team`. One that cannot review fails the whole call.
    pub async fn request_reviews(&self, number: u64, reviewers: &[&str]) -> Result<()> {
        let people = reviewers.iter().filter(|name| !name.contains('/'));
        let teams = reviewers.iter().filter_map(|name| name.split_once('/'));
        let request = json!({
            "reviewers": people.collect::<Vec<_>>(),
            "team_reviewers": teams.map(|(_, team)| team).collect::<Vec<_>>(),
        });
        let path = format!("pulls/{number}/requested_reviewers");
        self.tell(&path, request).await
    }

    /// GitHub lists 3,000 at most.
    pub fn pull_files(&self, number: u64) -> BoxStream<'static, Result<PullFile>> {
        self.items(&format!("pulls/{number}/files"))
    }

    pub fn reviews(&self, number: u64) -> BoxStream<'static, Result<Review>> {
        self.items(&format!("pulls/{number}/reviews"))
    }

    pub fn line_comments(&self, number: u64) -> BoxStream<'static, Result<LineComment>> {
        self.items(&format!("pulls/{number}/comments"))
    }

    /// A review that comments; it neither approves nor asks for changes.
    pub async fn create_review(
        &self,
        number: u64,
        commit: &str,
        body: &str,
        comments: &[NewLineComment],
    ) -> Result<Text> {
        let comments = comments.iter().map(|comment| {
            let mut placed = json!(comment);
            placed["side"] = json!("RIGHT");
            if comment.start_line.is_some() {
                placed["start_side"] = json!("RIGHT");
            }
            placed
        });
        let comments: Vec<_> = comments.collect();
        let review =
            json!({"event": "COMMENT", "commit_id": commit, "body": body, "comments": comments});
        self.post(&format!("pulls/{number}/reviews"), &review).await
    }
}
