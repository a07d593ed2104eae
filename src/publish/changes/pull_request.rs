//! Opens a loop's pull request for a topic, or brings the open one up to date.

use super::Delivery;
use super::branch::Move;
use super::description::Stamp;
use super::topic::{Seen, pushed_to};
use crate::config::{OutputKind, PullRequestsOutput};
use crate::github::{IssueChange, NewPull};
use crate::publish::error::{Result, Stop, refusal};
use crate::publish::publication::Publication;
use crate::publish::text::{code, digest};
use crate::publish::{Action, Published, Written};
use crate::run::Subject;
use crate::store::OwnPullRequest;

impl Publication<'_> {
    pub(super) async fn offer(&self, delivery: &Delivery<'_>, topic: &str) -> Result<Published> {
        let seen = self.look(delivery, topic).await?;
        if let Some(own) = seen.like.iter().find(|own| own.written_by == delivery.key) {
            return self
                .finish(delivery, own, seen.head.as_deref().unwrap_or_default())
                .await;
        }
        if let Some((own, commit)) = self.closed_since(delivery, &seen).await? {
            return self.finish(delivery, &own, commit).await;
        }
        if let Some(why) = self.obstacle(delivery, &seen).await? {
            self.release(delivery.key).await?;
            return Ok(why);
        }
        let open = seen.own_open();
        if open.is_some() {
            // An earlier attempt may have meant to open it, and another run was first.
            self.release(delivery.key).await?;
        } else if let Some(held_back) = self.reserve_pull_request(delivery).await? {
            return Ok(held_back);
        }
        let to = Move {
            branch: &seen.branch,
            from: seen.head.as_deref(),
            own: true,
            whole: true,
        };
        let Some(commit) = self.move_branch(delivery, to).await? else {
            self.release(delivery.key).await?;
            return Ok(pushed_to(&seen));
        };
        let own = match open {
            Some((own, _)) => self.update(delivery, own, &commit).await?,
            None => self.open(delivery, &seen, &commit).await?,
        };
        self.finish(delivery, &own, &commit).await
    }

    pub(in crate::publish) fn options(&self) -> PullRequestsOutput {
        self.run
            .definition
            .outputs
            .pull_requests
            .clone()
            .unwrap_or_default()
    }

    /// The branch that was checked out, so that the pull request holds this change and no other.
    pub(super) fn base_branch(&self) -> String {
        let request = &self.run.request;
        let reference = request
            .revision
            .as_ref()
            .map_or("", |revision| &revision.reference);
        match (
            reference.strip_prefix("refs/heads/"),
            &request.occasion.subject,
        ) {
            (Some(branch), _) => branch.to_owned(),
            (
                None,
                Some(Subject::PullRequest {
                    head_branch,
                    base_branch,
                    fork,
                    ..
                }),
            ) if self.checked_out_pull_request().is_some() => {
                if *fork { base_branch } else { head_branch }.clone()
            }
            _ => self
                .options()
                .base
                .unwrap_or_else(|| self.repository.default_branch.clone()),
        }
    }

    /// What to tell, if a cap is full.
    async fn reserve_pull_request(&self, delivery: &Delivery<'_>) -> Result<Option<Published>> {
        let mut full = self.reserve(delivery.key, OutputKind::PullRequests).await?;
        if full.as_ref().is_some_and(|room| room.until.is_none()) {
            self.reread_open(&self.loop_key).await?;
            full = self.reserve(delivery.key, OutputKind::PullRequests).await?;
        }
        Ok(full.map(|room| room.held_back("The pull request")))
    }

    /// GitHub allows one open pull request per branch, so even a write that lands late makes no second one.
    async fn open(
        &self,
        delivery: &Delivery<'_>,
        seen: &Seen,
        commit: &str,
    ) -> Result<OwnPullRequest> {
        let (body, base) = (self.description(delivery, commit)?, self.base_branch());
        let new = NewPull {
            title: &delivery.text.title,
            body: &body,
            head: &seen.branch,
            base: &base,
            draft: self.options().draft,
        };
        let pull = self.writer().await?.open_pull(&new).await?;
        if Stamp::on(&pull).is_none_or(|stamp| stamp.key != delivery.key) {
            return Err(Stop::retry_soon(
                "another run has just opened a pull request from the same branch",
            ));
        }
        let own = self.row_for(&pull, &seen.topic, delivery.key, &delivery.change.patch_id);
        let mut db = self.store.write().await?;
        db.save_pull_request(&own).await?;
        db.commit().await?;
        Ok(own)
    }

    /// A title or a body that a person has edited stays.
    async fn update(
        &self,
        delivery: &Delivery<'_>,
        own: &OwnPullRequest,
        commit: &str,
    ) -> Result<OwnPullRequest> {
        // A closed pull request no longer follows its branch.
        let pull = self.github.pull(own.number).await?;
        if !pull.issue.is_open() {
            return Err(Stop::retry_soon("its pull request was closed meanwhile"));
        }
        let (title, body) = (
            delivery.text.title.clone(),
            self.description(delivery, commit)?,
        );
        let body_now = digest(pull.issue.text.body());
        let title_is_ours = [&own.title, &title].contains(&&pull.issue.title);
        let body_is_ours = [&own.body_digest, &digest(&body)].contains(&&body_now);
        let change = IssueChange {
            title: (title_is_ours && pull.issue.title != title).then(|| title.clone()),
            body: (body_is_ours && body_now != digest(&body)).then(|| body.clone()),
            ..IssueChange::default()
        };
        if change != IssueChange::default() {
            self.writer()
                .await?
                .change_pull(own.number, &change)
                .await?;
        }
        let changed = self.amend(own, |own| {
            (own.title, own.body_digest) = (title, digest(&body));
            own.patch_id.clone_from(&delivery.change.patch_id);
            delivery.key.clone_into(&mut own.written_by);
        });
        Ok(changed.await?)
    }

    /// Gives a new pull request its labels and reviewers. It stands without them.
    async fn finish(
        &self,
        delivery: &Delivery<'_>,
        own: &OwnPullRequest,
        commit: &str,
    ) -> Result<Published> {
        let is_new = self
            .store
            .read()
            .await?
            .is_reserved(self.repository.id, delivery.key)
            .await?;
        let action = if is_new {
            Action::Opened
        } else {
            Action::Updated
        };
        let written = Written::on(OutputKind::PullRequests, action, own.number, &own.url);
        let mut published =
            Published::from(written.titled(&delivery.text.title).at(&own.branch, commit));
        if is_new {
            let options = self.options();
            let labels = self
                .existing_labels(&options.labels, &mut published.notes)
                .await?;
            self.label(own.number, &labels, &mut published.notes)
                .await?;
            self.ask_reviewers(own.number, &options.reviewers, &mut published.notes)
                .await?;
        }
        Ok(published)
    }

    /// One who cannot review fails the whole call, so then each is asked alone.
    async fn ask_reviewers(
        &self,
        number: u64,
        reviewers: &[String],
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let names: Vec<&str> = reviewers
            .iter()
            .map(|name| name.trim_start_matches('@'))
            .collect();
        if names.len() > 1
            && refusal(self.writer().await?.request_reviews(number, &names).await)?.is_ok()
        {
            return Ok(());
        }
        for name in names {
            if let Err(error) =
                refusal(self.writer().await?.request_reviews(number, &[name]).await)?
            {
                notes.push(format!(
                    "{} was not asked to review #{number}. {error}",
                    code(name)
                ));
            }
        }
        Ok(())
    }
}
