//! Asks GitHub for what a payload leaves out.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::payload::{CheckRun, Name, User};
use super::{Item, is_failure};
use crate::github::{Optional, Repo, Result, segment, segments};
use crate::trigger::Facts;

#[derive(Deserialize)]
struct Comparison {
    /// Of the head, against the base: `ahead`, `behind`, `identical` or `diverged`.
    #[serde(default)]
    status: String,
    #[serde(default)]
    files: Vec<File>,
    merge_base_commit: Option<Commit>,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

#[derive(Deserialize)]
struct File {
    filename: String,
}

#[derive(Deserialize)]
struct IssueEvent {
    event: String,
    created_at: DateTime<Utc>,
    label: Option<Name>,
    assignee: Option<User>,
}

impl Repo {
    /// `facts` without the labels and assignees that the issue has got since `time`.
    pub async fn without_additions(
        &self,
        number: u64,
        time: DateTime<Utc>,
        mut facts: Facts,
    ) -> Result<Facts> {
        let events: Vec<IssueEvent> = self.list(&format!("issues/{number}/events"), 1000).await?;
        for event in events.into_iter().filter(|event| event.created_at >= time) {
            match (&*event.event, event.label, event.assignee) {
                ("labeled", Some(label), _) => facts.labels.retain(|name| *name != label.name),
                ("assigned", _, Some(user)) => facts.assignees.retain(|login| *login != user.login),
                _ => {}
            }
        }
        Ok(facts)
    }

    /// The issue, or the pull request with its branches.
    pub async fn item(&self, number: u64) -> Result<Item> {
        let item: Item = self.get(&format!("issues/{number}")).await?;
        self.with_branches(item).await
    }

    /// A pull request that came in the shape of an issue lacks its branches.
    pub async fn with_branches(&self, item: Item) -> Result<Item> {
        if item.is_pull_request() && item.head.is_none() {
            return self.get(&format!("pulls/{}", item.number)).await;
        }
        Ok(item)
    }

    /// The open pull requests whose head is `commit`. A check suite lists none that come from forks.
    pub async fn open_pull_requests_at(&self, commit: &str) -> Result<Vec<Item>> {
        let mut open: Vec<Item> = self
            .list("pulls?state=open&sort=updated&direction=desc", 300)
            .await?;
        open.retain(|item| item.head.as_ref().is_some_and(|head| head.sha == commit));
        Ok(open)
    }

    async fn compare(&self, base: &str, head: &str) -> Result<Option<Comparison>> {
        self.get(&format!("compare/{}...{}", segments(base), segment(head)))
            .await
            .optional()
    }

    pub async fn branch_holds(&self, branch: &str, commit: &str) -> Result<bool> {
        let comparison = self.compare(branch, commit).await?;
        Ok(comparison
            .is_some_and(|comparison| ["behind", "identical"].contains(&&*comparison.status)))
    }

    /// The commit at which `head` left `base`.
    pub async fn merge_base(&self, base: &str, head: &str) -> Result<Option<String>> {
        let comparison = self.compare(base, head).await?;
        Ok(comparison.and_then(|found| Some(found.merge_base_commit?.sha)))
    }

    /// GitHub lists the first 300.
    pub async fn paths_between(&self, base: &str, head: &str) -> Result<Vec<String>> {
        let files = self
            .compare(base, head)
            .await?
            .into_iter()
            .flat_map(|comparison| comparison.files);
        Ok(files.map(|file| file.filename).collect())
    }

    pub async fn paths_of_commit(&self, commit: &str) -> Result<Vec<String>> {
        let commit: Comparison = self.get(&format!("commits/{}", segment(commit))).await?;
        Ok(commit.files.into_iter().map(|file| file.filename).collect())
    }

    pub async fn paths_of_pull_request(&self, number: u64) -> Result<Vec<String>> {
        let files: Vec<File> = self.list(&format!("pulls/{number}/files"), 3000).await?;
        Ok(files.into_iter().map(|file| file.filename).collect())
    }

    pub async fn failed_check_names(&self, commit: &str) -> Result<Vec<String>> {
        let checks: Vec<CheckRun> = self
            .list(&format!("commits/{}/check-runs", segment(commit)), 1000)
            .await?;
        Ok(checks
            .into_iter()
            .filter(|check| is_failure(&check.conclusion))
            .map(|check| check.name)
            .collect())
    }

    /// The number of the issue with this GraphQL id, if it is in this repository.
    pub async fn issue_of_node(&self, node: &str) -> Result<Option<u64>> {
        let query = "query IssueOfNode($id: ID!) { node(id: $id) { ... on Issue { number repository { databaseId } } } }";
        let answer = match self
            .graphql::<Value>(query, json!({"id": node}))
            .await
            .optional()
        {
            Err(error) if error.says(403, "") => None,
            answer => answer?,
        };
        let issue = answer
            .map(|mut answer| answer["node"].take())
            .unwrap_or_default();
        Ok(issue["number"]
            .as_u64()
            .filter(|_| issue["repository"]["databaseId"] == self.id()))
    }
}
