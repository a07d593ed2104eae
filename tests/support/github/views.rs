//! What people see on GitHub, as plain values that print well in snapshots.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::{CheckRun, Comment, Issue, Repo, Review};

#[derive(Clone, Debug)]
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
        let issue = self.issue(number);
        let state = issue.state();
        let pull = issue.pull.expect("not a pull request");
        let changes = self.with(|repository| repository.changes_in(&pull));
        PullRequest {
            number,
            author: issue.author,
            title: issue.title,
            body: issue.body,
            state: pull.merged_by.as_ref().map_or(state, |_| "merged"),
            draft: pull.draft,
            base: pull.base,
            head: pull.head,
            head_sha: pull.head_sha.to_string(),
            labels: issue.labels,
            reviewers: [pull.reviewers, pull.teams].concat(),
            files: changes.iter().map(|change| change.path.clone()).collect(),
            diff: changes.iter().map(|change| change.diff.as_str()).collect(),
        }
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
    pub fn show(&self, number: u64) -> String {
        let issue = self.issue(number);
        let top = match issue.pull {
            Some(_) => self.pull(number).to_string(),
            None => issue.to_string(),
        };
        let comments = self.comments(number).into_iter().map(|it| it.to_string());
        let reviews = self.reviews(number).into_iter().map(|it| it.to_string());
        [top].into_iter().chain(comments).chain(reviews).join("\n")
    }

    /// Every issue, pull request and check run.
    pub fn show_all(&self) -> String {
        let numbers: Vec<_> = self.with(|repository| repository.issues.keys().copied().collect());
        let checks = self.check_runs().into_iter().map(|run| run.to_string());
        let issues = numbers.into_iter().map(|number| self.show(number));
        issues.chain(checks).join("\n")
    }
}

fn list(f: &mut Formatter<'_>, name: &str, items: &[String]) -> fmt::Result {
    match items {
        [] => Ok(()),
        _ => writeln!(f, "{name}: {}", items.join(", ")),
    }
}

/// Set off by a bar, and without the hidden comments that a reader does not see.
fn quote(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    let mut parts = text.split("<!--");
    let mut visible = parts.next().unwrap_or_default().to_owned();
    visible.extend(parts.map(|part| part.split_once("-->").map_or("", |(_, rest)| rest)));
    let mut lines = visible.trim().lines();
    lines.try_for_each(|line| writeln!(f, "{}", format!("| {line}").trim_end()))
}

impl Display for Issue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (number, author, title) = (self.number, &self.author, &self.title);
        writeln!(f, "issue #{number} by {author}, {}: {title}", self.state())?;
        list(f, "labels", &self.labels)?;
        list(f, "assignees", &self.assignees)?;
        list(f, "milestone", self.milestone.as_slice())?;
        list(f, "type", self.issue_type.as_slice())?;
        for (field, value) in &self.fields {
            writeln!(f, "{field}: {value}")?;
        }
        quote(f, &self.body)
    }
}

impl Display for PullRequest {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let draft = if self.draft { "draft " } else { "" };
        let (number, author, state) = (self.number, &self.author, self.state);
        writeln!(
            f,
            "{draft}pull request #{number} by {author}, {state}: {}",
            self.title
        )?;
        writeln!(f, "{} into {}", self.head, self.base)?;
        list(f, "labels", &self.labels)?;
        list(f, "reviewers", &self.reviewers)?;
        quote(f, &self.body)?;
        let mut lines = self.diff.lines().filter(|line| !line.starts_with("index "));
        lines.try_for_each(|line| writeln!(f, "{}", line.trim_end()))
    }
}

impl Display for Comment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "comment by {}", self.author)?;
        if let Some(place) = &self.place {
            write!(f, " on {}:{}", place.path, place.line)?;
        }
        for reaction in &self.reactions {
            write!(f, " :{}:", reaction.content)?;
        }
        writeln!(f)?;
        quote(f, &self.body)
    }
}

impl Display for Review {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "review by {}, {}",
            self.author,
            self.state.to_lowercase()
        )?;
        quote(f, &self.body)?;
        self.comments.iter().try_for_each(|comment| comment.fmt(f))
    }
}

impl Display for CheckRun {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let state = self.conclusion.as_ref().unwrap_or(&self.status);
        writeln!(f, "check run {}, {state}: {}", self.name, self.title)?;
        quote(f, &format!("{}\n\n{}", self.summary.trim_end(), self.text))?;
        for note in &self.annotations {
            let text = |key| note.get(key).and_then(Value::as_str).unwrap_or_default();
            let (level, path, line) = (text("annotation_level"), text("path"), &note["start_line"]);
            writeln!(f, "{level} at {path}:{line}: {}", text("message"))?;
        }
        list(f, "buttons", &self.buttons())
    }
}
