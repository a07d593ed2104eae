//! What people see on GitHub, as text for snapshots and for the stand-in's pages.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use serde_json::Value;

use super::repository::Repository;
use super::{CheckRun, Comment, Issue, PullRequest, Review};

impl Repository {
    pub fn pull_view(&self, number: u64) -> Option<PullRequest> {
        let issue = self.issues.get(&number)?.clone();
        let state = issue.state();
        let pull = issue.pull?;
        let changes = self.changes_in(&pull);
        Some(PullRequest {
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
        })
    }

    pub fn show(&self, number: u64) -> Option<String> {
        let issue = self.issues.get(&number)?;
        let top = self
            .pull_view(number)
            .map_or_else(|| issue.to_string(), |pull| pull.to_string());
        let comments = self
            .comments
            .values()
            .filter(|it| it.number == number && it.place.is_none());
        let reviews = self.reviews_of(number).into_iter().map(|it| it.to_string());
        Some(
            [top]
                .into_iter()
                .chain(comments.map(ToString::to_string))
                .chain(reviews)
                .join("\n"),
        )
    }

    pub fn show_all(&self) -> String {
        let checks = self.check_runs.values().filter(|run| run.log.is_none());
        let issues = self.issues.keys().filter_map(|&number| self.show(number));
        issues.chain(checks.map(ToString::to_string)).join("\n")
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
