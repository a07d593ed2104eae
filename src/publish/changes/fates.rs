//! What became of a loop's pull requests, and what writers said on them.

use chrono::TimeDelta;
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, try_join};
use itertools::Itertools;

use super::branch::patch_memo;
use crate::config::Loop;
use crate::github::{self, Optional, Pull, Text};
use crate::publish::error::Result;
use crate::publish::{PublishError, Publisher};
use crate::run::{Fate, KnownPullRequest, shorten};
use crate::store::{OwnPullRequest, Time};

/// How many of each fate a run is told of.
const REJECTED: u32 = 30;
const MERGED: u32 = 10;
/// People often say why only after they have closed it, so the latest few are read again for a while.
const AFTERTHOUGHTS: TimeDelta = TimeDelta::days(7);
const MOST_REREAD: usize = 3;
/// GitHub's times are whole seconds, and its reads can lag.
const SETTLED: TimeDelta = TimeDelta::minutes(1);
const MOST_READ: usize = 200;
const MOST_REMARKS: usize = 30;
const REMARK: usize = 1_500;

impl Publisher {
    /// Reads the fates of the loop's open pull requests from GitHub, with one call each.
    pub async fn refresh_pull_requests(&self, definition: &Loop) -> Result<(), PublishError> {
        let read = self.reread_open(&definition.name.to_lowercase()).await;
        read.map_err(|stop| self.explain("read the loop's pull requests", stop))
    }

    /// The open ones, then the latest rejected and merged ones, brought up to date from GitHub.
    pub async fn known_pull_requests(
        &self,
        definition: &Loop,
    ) -> Result<Vec<KnownPullRequest>, PublishError> {
        let known = Box::pin(self.read_known(definition)).await;
        known.map_err(|stop| self.explain("read the loop's pull requests", stop))
    }

    async fn read_known(&self, definition: &Loop) -> Result<Vec<KnownPullRequest>> {
        let (id, loop_key) = (self.repository.id, definition.name.to_lowercase());
        let mut db = self.store.read().await?;
        let open = db.open_pull_requests(id, &loop_key).await?;
        let mut closed = db
            .closed_pull_requests(id, &loop_key, Fate::Rejected, REJECTED)
            .await?;
        closed.extend(
            db.closed_pull_requests(id, &loop_key, Fate::Merged, MERGED)
                .await?,
        );
        drop(db);

        // Only a model can learn from feedback.
        let learns = definition.prompt.is_some();
        let recent = Some(self.clock.now() - AFTERTHOUGHTS);
        let mut to_reread = 0..if learns { MOST_REREAD } else { 0 };
        let mut reads = Vec::new();
        for own in open.into_iter().chain(closed) {
            let is_current = own.fate == Fate::Open
                || ((own.closed_at > recent || own.feedback_as_of.is_none())
                    && to_reread.next().is_some());
            reads.push(async move {
                if is_current {
                    self.catch_up(own, learns).await
                } else {
                    Ok(own)
                }
            });
        }
        let known = try_join_all(reads)
            .await?
            .into_iter()
            .map(|own| KnownPullRequest {
                key: own.key,
                number: own.number,
                title: own.title,
                fate: own.fate,
                feedback: own.feedback,
            });
        Ok(known.collect())
    }

    async fn catch_up(&self, own: OwnPullRequest, with_feedback: bool) -> Result<OwnPullRequest> {
        let (own, updated_at) = self.reread(&own).await?;
        let Some(updated_at) =
            updated_at.filter(|time| with_feedback && own.feedback_as_of != Some(*time))
        else {
            return Ok(own);
        };
        let feedback = self.feedback(own.number).await?;
        let as_of = (updated_at + SETTLED < self.clock.now()).then_some(updated_at);
        Ok(self
            .amend(&own, |own| {
                (own.feedback, own.feedback_as_of) = (feedback, as_of)
            })
            .await?)
    }

    /// The latest of what people with write access said, the oldest first.
    async fn feedback(&self, number: u64) -> Result<Vec<String>> {
        async fn some<T>(items: BoxStream<'static, github::Result<T>>) -> github::Result<Vec<T>> {
            items.take(MOST_READ).try_collect().await
        }
        let github = &self.github;
        let (comments, reviews, lines) = try_join!(
            some(github.comments(number)),
            some(github.reviews(number)),
            some(github.line_comments(number))
        )?;
        let mut said: Vec<(Option<Time>, String, Text)> = Vec::new();
        said.extend(
            comments
                .into_iter()
                .map(|comment| (Some(comment.created_at), String::new(), comment.text)),
        );
        said.extend(reviews.into_iter().map(|review| {
            (
                review.submitted_at,
                format!(" ({})", review.state.to_lowercase().replace('_', " ")),
                review.text,
            )
        }));
        said.extend(lines.into_iter().map(|on| {
            let line = on.line.map(|line| format!(":{line}")).unwrap_or_default();
            (
                Some(on.created_at),
                format!(" (on {}{line})", on.path),
                on.text,
            )
        }));
        said.retain(|(_, _, text)| {
            !text.body().trim().is_empty()
                && text.user.as_ref().is_some_and(|user| user.kind != "Bot")
        });
        said.sort_by_key(|(time, ..)| *time);

        let authors = said
            .iter()
            .map(|(.., text)| text.author().to_owned())
            .unique()
            .take(MOST_REMARKS)
            .collect_vec();
        let writers = github.writers_among(&authors).await?;
        said.retain(|(.., text)| writers.iter().any(|writer| text.is_by(writer)));
        let remarks = said.iter().tail(MOST_REMARKS).map(|(_, place, text)| {
            format!(
                "{}{place}: {}",
                text.author(),
                shorten(text.body().trim(), REMARK)
            )
        });
        Ok(remarks.collect())
    }

    pub(super) async fn reread_open(&self, loop_key: &str) -> Result<()> {
        let open = self
            .store
            .read()
            .await?
            .open_pull_requests(self.repository.id, loop_key)
            .await?;
        let reads: Vec<_> = open.iter().map(|own| self.reread(own)).collect();
        try_join_all(reads).await.map(drop)
    }

    /// With the time that GitHub last saw it change. One that GitHub no longer has is open no more.
    pub(super) async fn reread(
        &self,
        own: &OwnPullRequest,
    ) -> Result<(OwnPullRequest, Option<Time>)> {
        let Some(pull) = self.github.pull(own.number).await.optional()? else {
            let now = self.clock.now();
            return Ok((
                self.amend(own, |own| own.observe(false, false, now))
                    .await?,
                None,
            ));
        };
        let own = self.observe(&pull).await?.unwrap_or_else(|| own.clone());
        Ok((own, Some(pull.issue.updated_at)))
    }

    /// Records the fate of `pull`. `None` if it is not known as a loop's.
    pub(super) async fn observe(&self, pull: &Pull) -> Result<Option<OwnPullRequest>> {
        let Some(own) = self
            .store
            .read()
            .await?
            .own_pull_request(self.repository.id, pull.issue.number)
            .await?
        else {
            return Ok(None);
        };
        let now = self.clock.now();
        // What was closed is what it held then, whichever of an update's steps had been taken.
        let closed_patch = if pull.issue.is_open() {
            None
        } else {
            self.memo(&patch_memo(&pull.head.sha)).await?
        };
        let observe = |own: &mut OwnPullRequest| {
            own.observe(pull.issue.is_open(), pull.is_merged(), now);
            if let Some(patch_id) = &closed_patch {
                own.patch_id.clone_from(patch_id);
            }
        };
        let mut observed = own.clone();
        observe(&mut observed);
        Ok(Some(if observed == own {
            own
        } else {
            self.amend(&own, observe).await?
        }))
    }

    pub(super) async fn amend(
        &self,
        own: &OwnPullRequest,
        change: impl FnOnce(&mut OwnPullRequest) + Send,
    ) -> anyhow::Result<OwnPullRequest> {
        let mut db = self.store.write().await?;
        let changed = db
            .change_pull_request(own.repository_id, own.number, change)
            .await?;
        db.commit().await?;
        Ok(changed.unwrap_or_else(|| own.clone()))
    }
}
