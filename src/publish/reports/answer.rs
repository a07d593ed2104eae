//! The one comment that answers a slash command.

use crate::github::{Optional, Reaction};
use crate::publish::error::Result;
use crate::publish::posts::{Keeping, Post};
use crate::publish::text::{BODY, Inert};
use crate::publish::{PublishError, Publisher};
use crate::run::{Asked, Place};

/// More runs than this would leave each too little room.
const MOST_RUNS: usize = 50;

impl Publisher {
    /// Sets our own words in the answer. The runs that the command started are told of under them.
    pub async fn answer(&self, asked: &Asked, markdown: &str) -> Result<(), PublishError> {
        let mut db = self.store.write().await?;
        db.save_memo(
            self.repository.id,
            &key_of(asked),
            markdown,
            self.clock.now(),
        )
        .await?;
        db.commit().await?;
        Box::pin(self.keep_answer(asked))
            .await
            .map_err(|stop| self.explain("answer the command", stop))
    }

    /// A comment that has been deleted meanwhile needs none.
    pub async fn react(&self, asked: &Asked, reaction: Reaction) -> Result<(), PublishError> {
        let reacted = match asked.place {
            Place::Comment => self.github.react_to_comment(asked.id, reaction).await,
            Place::ReviewComment => {
                self.github
                    .react_to_review_comment(asked.id, reaction)
                    .await
            }
            Place::Review => {
                self.github
                    .react_to_review(asked.issue, asked.id, reaction)
                    .await
            }
        };
        reacted
            .optional()
            .map(drop)
            .map_err(|error| self.explain("react to the command", error.into()))
    }

    pub(super) async fn keep_answer(&self, asked: &Asked) -> Result<()> {
        self.post(&key_of(asked), Keeping::Passing, self.render_answer(asked))
            .await
            .map(drop)
    }

    async fn render_answer(&self, asked: &Asked) -> Result<Post> {
        let words = self
            .memo(&key_of(asked))
            .await?
            .filter(|words| !words.trim().is_empty());
        let mut runs = self
            .store
            .read()
            .await?
            .runs_asked_by(self.repository.id, asked)
            .await?;
        runs.truncate(MOST_RUNS);
        let share = BODY / (runs.len() + usize::from(words.is_some())).max(1);
        let inert = Inert::new(&self.settings).mentioning([&asked.login]);
        let mut parts = Vec::from_iter(words.map(|words| inert.markdown(&words, share)));
        for run in &runs {
            parts.push(self.story(run).await?.summary(share)?);
        }
        Ok(Post::Comment {
            issue: asked.issue,
            body: parts.join("\n\n"),
        })
    }
}

fn key_of(asked: &Asked) -> String {
    format!("answer/{}", asked.key())
}
