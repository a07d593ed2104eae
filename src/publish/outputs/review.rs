//! Reviews. One comment on a line that the diff lacks would fail them whole, so it moves to the body.

use std::collections::{HashMap, HashSet};

use futures_util::TryStreamExt;
use itertools::{Either, Itertools};

use super::hunks::Hunks;
use crate::config::OutputKind;
use crate::github::NewLineComment;
use crate::publish::error::{Result, Stop};
use crate::publish::posts::Post;
use crate::publish::publication::Publication;
use crate::publish::text::{BODY, short_hash};
use crate::publish::{Action, Published, Written};
use crate::run::{Review, ReviewComment, Subject};

impl Publication<'_> {
    pub(super) async fn post_review(&self, key: &str, review: &Review) -> Result<Published> {
        let number = review.pull_request.unwrap_or_default();
        let head = self.github.pull(number).await?.head.sha;
        let mut comments = review.comments.clone();
        comments.retain(|comment| !comment.body.is_empty());
        for comment in &mut comments {
            comment.path = comment.path.trim_start_matches("./").to_owned();
        }

        let mut body = review.body.clone();
        // The lines of another commit are other lines.
        let hunks = if self.checked_out(number) && head != self.base() {
            body += &format!(
                "\n\nThis review is of {}; the pull request has changed since.",
                short_hash(self.base())
            );
            HashMap::new()
        } else {
            self.hunks(number, &comments).await?
        };
        let (placed, outside): (Vec<_>, Vec<_>) = comments.iter().partition_map(|comment| {
            let placed = hunks
                .get(&comment.path)
                .and_then(|hunks| hunks.place(comment));
            placed.map_or_else(|| Either::Right(comment.clone()), Either::Left)
        });
        let post = |comments: Vec<NewLineComment>, moved: &[ReviewComment]| Post::Review {
            pull: number,
            commit: head.clone(),
            body: self.signed(&self.with_moved(&body, moved)),
            comments,
        };
        let has_placed = !placed.is_empty();
        let posted = match self
            .create_once(key, &review.body, post(placed, &outside))
            .await
        {
            // GitHub does not say which line it cannot place.
            Err(Stop::GitHub(error)) if has_placed && error.says(422, "") => {
                self.create_once(key, &review.body, post(Vec::new(), &comments))
                    .await?
            }
            posted => posted?,
        };
        Ok(Written::on(OutputKind::Reviews, Action::Added, number, &posted.url).into())
    }

    fn checked_out(&self, pull: u64) -> bool {
        let request = &self.run.request;
        let Some(Subject::PullRequest {
            number,
            head_branch,
            fork,
            ..
        }) = &request.occasion.subject
        else {
            return false;
        };
        let reference = request
            .revision
            .as_ref()
            .map_or("", |revision| &revision.reference);
        let is_head = self.checked_out_pull_request().is_some()
            || (!fork && reference.strip_prefix("refs/heads/") == Some(head_branch));
        *number == pull && is_head
    }

    /// Reads no more of the list of files than the comments need.
    async fn hunks(
        &self,
        number: u64,
        comments: &[ReviewComment],
    ) -> Result<HashMap<String, Hunks>> {
        let wanted: HashSet<&str> = comments
            .iter()
            .map(|comment| comment.path.as_str())
            .collect();
        let (mut hunks, mut files) = (HashMap::new(), self.github.pull_files(number));
        while hunks.len() < wanted.len()
            && let Some(file) = files.try_next().await?
        {
            if wanted.contains(file.filename.as_str()) {
                hunks.insert(file.filename, Hunks::of(&file.patch.unwrap_or_default()));
            }
        }
        Ok(hunks)
    }

    fn with_moved(&self, body: &str, moved: &[ReviewComment]) -> String {
        let moved = moved.iter().map(|comment| {
            let first = comment.start_line.filter(|first| *first != comment.line);
            let lines = first.map_or(format!("line {}", comment.line), |first| {
                format!("lines {first} to {}", comment.line)
            });
            format!(
                "\n\n**{}, {lines}**\n\n{}",
                self.quoted(&comment.path),
                comment.body
            )
        });
        self.inert
            .markdown(&format!("{body}{}", moved.format("")), BODY)
    }
}
