//! The part of a webhook's payload that Loops reads and keeps, in GitHub's own shape.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Declares an object in which every field may be missing or null, and empty ones are not written.
macro_rules! tolerant {
    ($($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(deserialize_with = "or_empty", skip_serializing_if = "is_empty")]
            pub $field: $type
        ),*}
    )+};
}

fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

tolerant! {
    Payload {
        action: String,
        installation: Id,
        repository: Option<Place>,
        repository_selection: String,
        repositories_added: Vec<Id>,
        sender: User,
        issue: Option<Item>,
        pull_request: Option<Item>,
        comment: Option<Remark>,
        review: Option<Remark>,
        label: Option<Name>,
        assignee: Option<User>,
        milestone: Title,
        #[serde(rename = "type")]
        kind: Name,
        requested_reviewer: Option<User>,
        changes: Value,
        check_run: Option<CheckRun>,
        check_suite: Option<CheckSuite>,
        requested_action: Button,
        release: Option<Release>,
        projects_v2_item: Option<ProjectItem>,
        client_payload: Value,
        sub_issue: Option<Item>,
        parent_issue: Option<Item>,
        #[serde(rename = "ref")]
        reference: String,
        before: String,
        after: String,
        created: bool,
        deleted: bool,
        forced: bool,
        commits: Vec<Commit>,
    }
    Id { id: i64 }
    Name { name: String }
    Title { title: String }
    Button { identifier: String }
    User {
        login: String,
        #[serde(rename = "type")]
        kind: String,
    }
    Place { id: i64, full_name: String, default_branch: String }
    /// An issue or a pull request.
    Item {
        number: u64,
        title: String,
        body: String,
        user: User,
        state: String,
        labels: Vec<Name>,
        assignees: Vec<User>,
        milestone: Option<Title>,
        #[serde(rename = "type")]
        kind: Option<Name>,
        html_url: String,
        updated_at: Option<DateTime<Utc>>,
        /// On an issue that is a pull request.
        pull_request: Option<Link>,
        draft: bool,
        merged: bool,
        merge_commit_sha: String,
        head: Option<Branch>,
        base: Option<Branch>,
    }
    Link { html_url: String }
    Branch {
        #[serde(rename = "ref")]
        name: String,
        sha: String,
        /// `None` once a fork is deleted.
        repo: Option<Id>,
    }
    /// A comment or a review.
    Remark { id: u64, body: String, user: User, state: String, path: String, line: u64, pull_request_review_id: Option<u64>, html_url: String }
    CheckRun { id: u64, name: String, conclusion: String, external_id: String, app: Id }
    CheckSuite { id: u64, conclusion: String, head_branch: String, head_sha: String, app: Id }
    Release { tag_name: String, name: String, body: String, prerelease: bool, html_url: String }
    ProjectItem { content_node_id: String, content_type: String }
    Commit { id: String, message: String, added: Vec<String>, modified: Vec<String>, removed: Vec<String> }
}

impl Payload {
    /// GitHub can be set to send the JSON inside a form.
    pub fn read(content_type: &str, body: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Form {
            payload: String,
        }
        if content_type.starts_with("application/x-www-form-urlencoded") {
            return Ok(serde_json::from_str(
                &serde_urlencoded::from_bytes::<Form>(body)?.payload,
            )?);
        }
        Ok(serde_json::from_slice(body)?)
    }

    /// The issue or pull request that it is about.
    pub fn item(&self) -> Option<&Item> {
        self.pull_request.as_ref().or(self.issue.as_ref())
    }

    pub fn pushed_paths(&self) -> impl Iterator<Item = &String> {
        self.commits
            .iter()
            .flat_map(|commit| [&commit.added, &commit.modified, &commit.removed])
            .flatten()
    }

    /// Whether the push may have changed files that its commits do not list.
    pub fn hides_paths(&self) -> bool {
        const MOST_COMMITS: usize = 2048;
        self.forced
            || self.created
            || self.commits.len() >= MOST_COMMITS
            || self.pushed_paths().next().is_none()
    }
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot"
    }
}

impl Item {
    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some() || self.head.is_some()
    }

    pub fn is_fork(&self) -> bool {
        let repository = |branch: &Branch| branch.repo.as_ref().map(|repo| repo.id);
        let (Some(head), Some(base)) = (&self.head, &self.base) else {
            return false;
        };
        repository(head).is_none() || repository(head) != repository(base)
    }
}
