//! The outputs that change no files. Their texts are inert by the time they get here.

mod edit;
mod hunks;
mod issue;
mod message;
mod review;

use std::future::ready;

pub(super) use message::destinations;

use super::error::Result;
use super::posts::{Keeping, Post, Posted};
use super::publication::Publication;
use super::{Action, Published, Written};
use crate::config::OutputKind;
use crate::run::{Comment, Output};

impl Output {
    /// Completes "Could not ...".
    pub(super) fn attempt(&self) -> String {
        match self {
            Self::Comment(comment) => format!("comment on #{}", comment.issue.unwrap_or_default()),
            Self::Issue(_) => "open the issue".to_owned(),
            Self::IssueEdit(edit) => format!("edit #{}", edit.issue.unwrap_or_default()),
            Self::Review(review) => format!("review #{}", review.pull_request.unwrap_or_default()),
            Self::Message(_) => "send the message".to_owned(),
        }
    }
}

impl Publication<'_> {
    pub(super) async fn publish_output(&self, key: &str, output: &Output) -> Result<Published> {
        if let Some(room) = self.reserve(key, output.kind()).await? {
            return Ok(room.held_back(&format!("The proposal to {}", output.attempt())));
        }
        match output {
            Output::Comment(comment) => self.comment(key, comment).await,
            Output::Issue(issue) => self.open_issue(key, issue).await,
            Output::IssueEdit(edit) => self.edit_issue(key, edit).await,
            Output::Review(review) => self.post_review(key, review).await,
            Output::Message(message) => self.send_message(key, message).await,
        }
    }

    async fn comment(&self, key: &str, comment: &Comment) -> Result<Published> {
        let issue = comment.issue.unwrap_or_default();
        let posted = self
            .create_once(
                key,
                &comment.body,
                Post::Comment {
                    issue,
                    body: self.signed(&comment.body),
                },
            )
            .await?;
        Ok(Written::on(OutputKind::Comments, Action::Added, issue, &posted.url).into())
    }

    pub(super) async fn create_once(&self, key: &str, words: &str, post: Post) -> Result<Posted> {
        self.post(key, Keeping::Output(self.run, words), ready(Ok(post)))
            .await
    }
}
