//! The check on a `.loops.yml`, and pull requests that change it.

use std::future::ready;
use std::time::Duration;

use itertools::Itertools;

use super::caps::ceiling;
use super::error::Result;
use super::posts::{Keeping, Post};
use super::text::marker::marked;
use super::text::{BODY, Inert, REMARK, code, cut, digest, one_line};
use super::{Action, PublishError, Publisher, Written};
use crate::config::{Diagnostic, Diagnostics, OutputKind};
use crate::github::{Annotation, Check, CheckStatus, MOST_ANNOTATIONS, NewPull, Pull, TreeEdit};
use crate::policy::topic_key;
use crate::run::Cause;
use crate::store::Reservation;

const ORDINARY_FILE: u32 = 0o100_644;

/// A new version of one file, which a person has asked for.
#[derive(Clone, Debug)]
pub struct FileChange {
    /// The same for each attempt at one request, and for no other. It names the branch.
    pub key: String,
    /// The commit of the default branch that the file was read at.
    pub base: String,
    pub path: String,
    pub content: String,
    pub title: String,
    pub body: String,
    /// A login.
    pub asked_by: String,
}

impl Publisher {
    /// Passes with a summary in Markdown, or fails with an annotation for each problem.
    pub async fn check_file(
        &self,
        commit: &str,
        path: &str,
        verdict: Result<&str, &Diagnostics>,
    ) -> Result<(), PublishError> {
        let inert = Inert::new(&self.settings);
        let (status, title, summary, problems) = match verdict {
            Ok(summary) => (
                CheckStatus::Success,
                "is valid".to_owned(),
                summary.to_owned(),
                &[][..],
            ),
            Err(Diagnostics(problems)) => {
                let lines = problems.iter().map(|problem| {
                    format!("- Line {}: {}", problem.line, one_line(&in_words(problem)))
                });
                let summary = format!(
                    "{}\n\nThe last valid {} of the default branch stays in force.",
                    lines.format("\n"),
                    code(path)
                );
                let title = match problems.len() {
                    1 => "has a problem".to_owned(),
                    count => format!("has {count} problems"),
                };
                (CheckStatus::Failure, title, summary, &problems[..])
            }
        };
        let annotations = problems.iter().take(MOST_ANNOTATIONS).map(|problem| {
            let (line, column) = (
                problem.line.max(1) as u64,
                Some(problem.column.max(1) as u64),
            );
            Annotation {
                path: path.to_owned(),
                start_line: line,
                end_line: line,
                start_column: column,
                end_column: column,
                annotation_level: Some("failure".to_owned()),
                message: Some(cut(&inert.clean(&in_words(problem)), REMARK).into_owned()),
            }
        });
        let key = format!("file-check/{commit}/{status}");
        let check = Check {
            name: format!("loops / {path}"),
            commit: commit.to_owned(),
            external_id: format!("file-{status}"),
            details_url: None,
            status,
            title: format!("{path} {title}"),
            summary: inert.markdown(&summary, BODY),
            text: String::new(),
            annotations: annotations.collect(),
            buttons: Vec::new(),
        };
        let posted = self
            .post(&key, Keeping::Passing, ready(Ok(Post::Check(check))))
            .await;
        posted
            .map(drop)
            .map_err(|stop| self.explain("report on the file", stop))
    }

    /// It is no draft, since merging it is how the person says yes.
    pub async fn propose_file(&self, change: &FileChange) -> Result<Written, PublishError> {
        let opened = Box::pin(self.open_file_change(change)).await;
        let pull = opened.map_err(|stop| self.explain("open the pull request", stop))?;
        let written = Written::on(
            OutputKind::PullRequests,
            Action::Opened,
            pull.issue.number,
            &pull.issue.text.html_url,
        );
        Ok(written
            .titled(&pull.issue.title)
            .at(&pull.head.branch, &pull.head.sha))
    }

    async fn open_file_change(&self, change: &FileChange) -> Result<Pull> {
        // No loop's branch begins like this. The digest keeps apart keys that are alike once shortened.
        let name = format!("{}-{}", topic_key(&change.key), &digest(&change.key)[..6]);
        let (branch, key) = (format!("loops-file/{name}"), format!("file/{name}"));
        let github = &self.github;
        let (pulls, head, base) = futures_util::try_join!(
            github.pulls_from(&branch),
            github.branch_head(&branch),
            github.git_commit(&change.base)
        )?;
        if let Some(pull) = pulls.into_iter().next() {
            return Ok(pull);
        }
        self.reserve_under_ceiling(&key).await?;
        let inert = Inert::new(&self.settings).mentioning([&change.asked_by]);
        let title = inert.title(&change.title);
        let edit = TreeEdit {
            path: change.path.clone(),
            new: Some((ORDINARY_FILE, change.content.clone().into_bytes())),
        };
        let tree = github.create_tree(&base.tree.sha, &[edit]).await?;
        if !self.has_tree(head.as_deref(), &tree).await? {
            if head.is_some() {
                // An earlier attempt left another draft here, and no pull request.
                github.delete_branch(&branch).await?;
            }
            let commit = github.create_commit(&change.base, &tree, &title).await?;
            self.create_file_branch(&branch, &commit.sha, &tree).await?;
        }
        let body = format!(
            "{}\n\n<sub>Asked for by @{}</sub>",
            inert.description(&change.body, BODY),
            change.asked_by
        );
        let base = &self.repository.default_branch;
        Ok(github
            .open_pull(&NewPull {
                title: &title,
                body: &marked(&body, &key),
                head: &branch,
                base,
                draft: false,
            })
            .await?)
    }

    async fn create_file_branch(&self, branch: &str, commit: &str, tree: &str) -> Result<()> {
        match self.github.create_branch(branch, commit).await {
            // An earlier attempt's write has landed late.
            Err(error) if error.says(422, "already exists") => {}
            created => return Ok(created?),
        }
        let head = self.github.branch_head(branch).await?;
        if self.has_tree(head.as_deref(), tree).await? {
            return Ok(());
        }
        Err(PublishError::Retry {
            after: Duration::ZERO,
            why: format!("{branch} holds an earlier draft"),
        }
        .into())
    }

    async fn has_tree(&self, commit: Option<&str>, tree: &str) -> Result<bool> {
        Ok(match commit {
            Some(commit) => self.github.git_commit(commit).await?.tree.sha == tree,
            None => false,
        })
    }

    async fn reserve_under_ceiling(&self, key: &str) -> Result<()> {
        let (repository_id, at) = (self.repository.id, self.clock.now());
        let mut db = self.store.write().await?;
        let room = ceiling(&mut db, &self.settings, repository_id, at).await?;
        if room.left == 0 && !db.is_reserved(repository_id, key).await? {
            return Err(Cause::Work
                .because(format!(
                    "No pull request was opened: it would pass {}.",
                    room.cap
                ))
                .into());
        }
        let kind = OutputKind::PullRequests;
        db.add_reservation(&Reservation {
            repository_id,
            key: key.to_owned(),
            loop_key: String::new(),
            kind,
            at,
            opening_run: None,
        })
        .await?;
        Ok(db.commit().await?)
    }
}

fn in_words(problem: &Diagnostic) -> String {
    itertools::join([&problem.message].into_iter().chain(&problem.help), "; ")
}
