//! Adds a commit to a pull request that is open already.

use futures_util::try_join;

use super::branch::Move;
use super::{Delivery, not_published};
use crate::config::OutputKind;
use crate::github::Pull;
use crate::publish::error::Result;
use crate::publish::publication::Publication;
use crate::publish::{Action, Published, Written};
use crate::run::{Fate, Subject};

impl Publication<'_> {
    pub(super) async fn commit_to_subject(&self, delivery: &Delivery<'_>) -> Result<Published> {
        let Some(Subject::PullRequest {
            number,
            head_branch,
            ..
        }) = &self.run.request.occasion.subject
        else {
            return Ok(not_published("the run is about no pull request"));
        };
        if *head_branch == self.repository.default_branch {
            return Ok(not_published(&format!(
                "#{number} comes from the default branch, which Loops never commits to"
            )));
        }
        if let Some(room) = self.reserve(delivery.key, OutputKind::Commits).await? {
            return Ok(room.held_back(&format!("The commit for #{number}")));
        }
        let published = self.add_commit(delivery, *number, head_branch, |pull, commit| {
            let url = format!("{}/commits/{commit}", pull.issue.text.html_url);
            Written::on(OutputKind::Commits, Action::Added, *number, &url)
                .titled(&delivery.text.title)
        });
        let published = published.await?;
        if !published.wrote() {
            self.release(delivery.key).await?;
        }
        Ok(published)
    }

    /// For `/loops revise` and `single`. `None` if the change is for a pull request of its own.
    pub(super) async fn continue_pull_request(
        &self,
        delivery: &Delivery<'_>,
    ) -> Result<Option<Published>> {
        let (id, mut db) = (self.repository.id, self.store.read().await?);
        let revises = self.run.request.continues.as_ref();
        let own = match revises {
            Some(key) => db
                .open_pull_requests(id, &self.loop_key)
                .await?
                .into_iter()
                .find(|own| own.key == *key),
            None => db.standing_pull_request(id, &self.run.definition).await?,
        };
        drop(db);
        // One that this very change opened, before a crash, is finished where it was begun.
        let Some(own) = own.filter(|own| own.written_by != delivery.key) else {
            let is_gone = revises.is_some() || self.builds_on_a_closed_one().await?;
            return Ok(is_gone.then(|| {
                not_published("the pull request that it builds on was closed meanwhile")
            }));
        };
        if revises.is_none() && !self.is_own(&own.branch, self.base()).await? {
            let why = format!(
                "it does not build on the loop's own last commit in #{}, whose branch somebody may have pushed to",
                own.number
            );
            return Ok(Some(not_published(&why)));
        }
        let published = self.add_commit(delivery, own.number, &own.branch, |pull, _| {
            Written::on(
                OutputKind::PullRequests,
                Action::Updated,
                own.number,
                &own.url,
            )
            .titled(&pull.issue.title)
        });
        Ok(Some(published.await?))
    }

    /// A new pull request from there would bring all of the closed one back.
    async fn builds_on_a_closed_one(&self) -> Result<bool> {
        if !self.options().single {
            return Ok(false);
        }
        for fate in [Fate::Merged, Fate::Rejected] {
            let last = self
                .store
                .read()
                .await?
                .closed_pull_requests(self.repository.id, &self.loop_key, fate, 1)
                .await?;
            if let Some(own) = last.first()
                && self.is_own(&own.branch, self.base()).await?
            {
                return Ok(self
                    .github
                    .branch_head(&self.base_branch())
                    .await?
                    .as_deref()
                    != Some(self.base()));
            }
        }
        Ok(false)
    }

    async fn add_commit(
        &self,
        delivery: &Delivery<'_>,
        number: u64,
        branch: &str,
        written: impl FnOnce(&Pull, &str) -> Written,
    ) -> Result<Published> {
        let (pull, head) = try_join!(self.github.pull(number), self.github.branch_head(branch))?;
        self.observe(&pull).await?;
        let moved = || {
            not_published(&format!(
                "the branch of #{number} has moved since the run began"
            ))
        };
        if !self.has_written(delivery, head.as_deref()).await? {
            if !pull.issue.is_open() {
                return Ok(not_published(&format!("#{number} is closed")));
            }
            if pull.is_from_fork()
                || pull.head.branch != branch
                || head.as_deref() != Some(self.base())
            {
                return Ok(moved());
            }
        }
        // A commit that a person or another loop asked for must stick. A `single` loop only ever adds.
        let continues_single = self.options().single && delivery.text.branch.is_some();
        let to = Move {
            branch,
            from: head.as_deref(),
            own: continues_single && self.is_own(branch, self.base()).await?,
            whole: false,
        };
        Ok(match self.move_branch(delivery, to).await? {
            Some(commit) => written(&pull, &commit).at(branch, &commit).into(),
            None => moved(),
        })
    }
}
