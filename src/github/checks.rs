//! Check runs.

use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Repo, Result, query, segments};

/// The most that one request may carry.
pub const MOST_ANNOTATIONS: usize = 50;

#[derive(Clone, Debug, Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub external_id: Option<String>,
    pub html_url: Option<String>,
    pub app: Option<CheckApp>,
    #[serde(default)]
    pub output: CheckText,
}

impl CheckRun {
    pub fn has_failed(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("failure" | "timed_out"))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct CheckApp {
    pub slug: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckText {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

/// A check run as we want it to be.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub commit: String,
    pub external_id: String,
    pub details_url: Option<String>,
    pub status: CheckStatus,
    pub title: String,
    pub summary: String,
    pub text: String,
    /// Each write appends them, so only a check that never changes should have any.
    pub annotations: Vec<Annotation>,
    /// Three at most. GitHub shows them only once the check is completed.
    pub buttons: Vec<Button>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CheckStatus {
    Queued,
    InProgress,
    Success,
    Failure,
    Neutral,
    Cancelled,
    Skipped,
    ActionRequired,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u64,
    pub end_line: u64,
    pub start_column: Option<u64>,
    pub end_column: Option<u64>,
    pub annotation_level: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Button {
    /// 20 characters at most, as is `identifier`.
    pub label: &'static str,
    pub identifier: String,
    /// 40 characters at most.
    pub description: String,
}

impl Check {
    fn request(&self) -> Value {
        let mut request = json!({
            "name": self.name,
            "external_id": self.external_id,
            "status": self.status.to_string(),
            "output": {"title": self.title, "summary": self.summary, "text": self.text},
            "actions": self.buttons,
        });
        if !matches!(self.status, CheckStatus::Queued | CheckStatus::InProgress) {
            request["conclusion"] = request["status"].take();
            request["status"] = json!("completed");
        }
        if let Some(url) = &self.details_url {
            request["details_url"] = json!(url);
        }
        if !self.annotations.is_empty() {
            request["output"]["annotations"] = json!(self.annotations);
        }
        request
    }
}

impl Repo {
    /// Also those that newer ones of that name have replaced.
    pub fn check_runs_named(
        &self,
        commit: &str,
        name: &str,
    ) -> BoxStream<'static, Result<CheckRun>> {
        let pairs = [("check_name", name), ("filter", "all")];
        self.items(&query(&check_runs_path(commit), &pairs))
    }

    pub async fn create_check(&self, check: &Check) -> Result<CheckRun> {
        let mut request = check.request();
        request["head_sha"] = json!(check.commit);
        self.post("check-runs", &request).await
    }

    pub async fn update_check(&self, id: u64, check: &Check) -> Result<CheckRun> {
        let path = format!("check-runs/{id}");
        self.patch(&path, &check.request()).await
    }
}

pub(super) fn check_runs_path(revision: &str) -> String {
    format!("commits/{}/check-runs", segments(revision))
}
