//! What people see on GitHub, as plain values.

use std::path::Path;

use itertools::Itertools;

use super::{CheckRun, Comment, Issue, Repo, Review};

#[derive(Clone, Debug, Default)]
pub struct PullRequest {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    /// `open`, `closed` or `merged`.
    pub state: &'static str,
    pub draft: bool,
    pub base: String,
    pub head: String,
    pub head_sha: String,
    pub labels: Vec<String>,
    /// People and teams who were asked and have not answered.
    pub reviewers: Vec<String>,
    pub files: Vec<String>,
    pub diff: String,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub sha: String,
    pub tree: String,
    pub author: String,
    pub message: String,
    pub signed: bool,
}

impl Repo {
    /// Open and closed ones, without pull requests, oldest first.
    pub fn issues(&self) -> Vec<Issue> {
        let mut issues: Vec<_> = self.with(|it| it.issues.values().cloned().collect());
        issues.retain(|issue| issue.pull.is_none());
        issues
    }

    #[track_caller]
    pub fn issue(&self, number: u64) -> Issue {
        let issue = self.with(|repository| repository.issues.get(&number).cloned());
        issue.expect("no such issue")
    }

    /// Open and closed ones, oldest first.
    pub fn pulls(&self) -> Vec<PullRequest> {
        let numbers: Vec<_> = self.with(|it| it.pulls().map(|(issue, _)| issue.number).collect());
        numbers
            .into_iter()
            .map(|number| self.pull(number))
            .collect()
    }

    #[track_caller]
    pub fn pull(&self, number: u64) -> PullRequest {
        self.with(|repository| repository.pull_view(number))
            .expect("no such pull request")
    }

    /// The conversation of an issue or pull request, oldest first.
    pub fn comments(&self, number: u64) -> Vec<Comment> {
        let mut comments = self.all_comments();
        comments.retain(|comment| comment.number == number && comment.place.is_none());
        comments
    }

    /// Those of [`Self::comments`] that a bot wrote.
    pub fn replies(&self, number: u64) -> Vec<Comment> {
        let mut comments = self.comments(number);
        comments.retain(|comment| comment.author.ends_with("[bot]"));
        comments
    }

    /// On every issue and pull request, inline ones too.
    pub fn all_comments(&self) -> Vec<Comment> {
        self.with(|repository| repository.comments.values().cloned().collect())
    }

    /// On the comment with this id: `["eyes"]`.
    pub fn reactions(&self, comment: u64) -> Vec<String> {
        let reactions = self.with(|repository| repository.comments[&comment].reactions.clone());
        reactions.into_iter().map(|it| it.content).collect()
    }

    pub fn reviews(&self, number: u64) -> Vec<Review> {
        self.with(|repository| repository.reviews_of(number))
    }

    /// Those of the App or of a `GITHUB_TOKEN`, not the jobs of `fail_ci`; oldest first.
    pub fn check_runs(&self) -> Vec<CheckRun> {
        let mut runs: Vec<_> = self.with(|it| it.check_runs.values().cloned().collect());
        runs.retain(|run| run.log.is_none());
        runs
    }

    #[track_caller]
    pub fn check_run(&self, id: u64) -> CheckRun {
        let run = self.with(|repository| repository.check_runs.get(&id).cloned());
        run.expect("no such check run")
    }

    /// The newest with this name.
    #[track_caller]
    pub fn check(&self, name: &str) -> CheckRun {
        let runs = self.check_runs();
        let names = runs.iter().map(|run| &run.name).join(", ");
        let newest = runs.into_iter().rfind(|run| run.name == name);
        let Some(run) = newest else {
            panic!("no check run `{name}` among [{names}]");
        };
        run
    }

    pub fn labels(&self) -> Vec<String> {
        self.with(|it| it.labels.iter().map(|label| label.name.clone()).collect())
    }

    pub fn default_branch(&self) -> String {
        self.with(|repository| repository.default_branch.clone())
    }

    pub fn branches(&self) -> Vec<String> {
        let refs = self.with(|repository| repository.refs("refs/heads/"));
        let short = |(name, _): (String, _)| name["refs/heads/".len()..].to_owned();
        refs.into_iter().map(short).collect()
    }

    /// The commit that a branch, ref or other revision names.
    pub fn sha(&self, revision: &str) -> Option<String> {
        Some(self.with(|it| it.resolve(revision))?.to_string())
    }

    pub fn file(&self, revision: &str, path: &str) -> Option<String> {
        self.with(|repository| {
            let git = repository.git();
            let tree = git
                .find_commit(repository.resolve(revision)?)
                .ok()?
                .tree()
                .ok()?;
            let blob = git
                .find_blob(tree.get_path(Path::new(path)).ok()?.id())
                .ok()?;
            Some(String::from_utf8_lossy(blob.content()).into_owned())
        })
    }

    /// Newest first.
    pub fn log(&self, revision: &str) -> Vec<Commit> {
        self.with(|repository| {
            let git = repository.git();
            let history = repository.history(None, repository.resolve(revision).expect(revision));
            let view = |id| {
                let commit = git.find_commit(id).unwrap();
                Commit {
                    sha: id.to_string(),
                    tree: commit.tree_id().to_string(),
                    author: String::from_utf8_lossy(commit.author().name_bytes()).into_owned(),
                    message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
                    signed: repository.signature_of(id).is_some(),
                }
            };
            history.into_iter().map(view).collect()
        })
    }

    /// An issue or pull request with its comments and reviews.
    #[track_caller]
    pub fn show(&self, number: u64) -> String {
        self.with(|repository| repository.show(number))
            .expect("no such issue")
    }

    /// Every issue, pull request and check run.
    pub fn show_all(&self) -> String {
        self.with(|repository| repository.show_all())
    }
}
