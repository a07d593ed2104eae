//! Opens a loop's pull request for a topic, or brings the open one up to date.

use futures_util::try_join;

use super::branch::Move;
use super::description::Stamp;
use super::{Delivery, not_published};
use crate::config::{OutputKind, PullRequestsOutput};
use crate::github::{self, IssueChange, NewPull, Pull};
use crate::publish::error::{Result, Stop, refusal};
use crate::publish::publication::Publication;
use crate::publish::text::{code, digest};
use crate::publish::{Action, Published, Written};
use crate::run::{Fate, Subject};
use crate::store::OwnPullRequest;

/// How many pull requests with the same patch, on other branches, are read again from GitHub.
const MOST_TWINS: usize = 5;

/// A topic's branch, as GitHub has it now.
struct Seen {
    topic: String,
    branch: String,
    head: Option<String>,
    /// From this branch, by anybody.
    pulls: Vec<Pull>,
    /// The loop's open and rejected ones with this topic or this patch.
    like: Vec<OwnPullRequest>,
}

impl Seen {
    fn open_pull(&self) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.issue.is_open())
    }

    fn own_open(&self) -> Option<(&OwnPullRequest, &Pull)> {
        let pull = self.open_pull()?;
        Some((
            self.like
                .iter()
                .find(|own| own.number == pull.issue.number)?,
            pull,
        ))
    }
}

impl Publication<'_> {
    pub(super) async fn offer(&self, delivery: &Delivery<'_>, topic: &str) -> Result<Published> {
        let seen = self.look(delivery, topic).await?;
        if let Some(own) = seen.like.iter().find(|own| own.written_by == delivery.key) {
            return self
                .finish(delivery, own, seen.head.as_deref().unwrap_or_default())
                .await;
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
        };
        let Some(commit) = self.move_branch(delivery, to).await? else {
            self.release(delivery.key).await?;
            return Ok(pushed_to(&seen));
        };
        let own = match open {
            Some((own, pull)) => self.update(delivery, own, pull, &commit).await?,
            None => self.open(delivery, &seen, &commit).await?,
        };
        self.finish(delivery, &own, &commit).await
    }

    pub(super) fn options(&self) -> PullRequestsOutput {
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
            ) if reference.starts_with("refs/pull/") => {
                if *fork { base_branch } else { head_branch }.clone()
            }
            _ => self
                .options()
                .base
                .unwrap_or_else(|| self.repository.default_branch.clone()),
        }
    }

    /// Webhooks get lost, so GitHub is asked about every pull request that could decide the matter.
    async fn look(&self, delivery: &Delivery<'_>, topic: &str) -> Result<Seen> {
        let like = || async {
            let mut db = self.store.read().await?;
            db.pull_requests_like(
                self.repository.id,
                &self.loop_key,
                topic,
                &delivery.change.patch_id,
            )
            .await
        };
        let known = like().await?;
        // The loop's name may have changed its letter case since.
        let open = known
            .iter()
            .find(|own| own.fate == Fate::Open && own.key == topic);
        let branch = open
            .map(|own| &own.branch)
            .or(delivery.text.branch.as_ref())
            .cloned()
            .unwrap_or_default();
        let (pulls, head) = try_join!(
            self.github.pulls_from(&branch),
            self.github.branch_head(&branch)
        )?;
        for pull in &pulls {
            if self.observe(pull).await?.is_none() {
                self.adopt(pull, topic).await?;
            }
        }
        for twin in known
            .iter()
            .filter(|own| own.branch != branch)
            .take(MOST_TWINS)
        {
            self.reread(twin).await?;
        }
        Ok(Seen {
            topic: topic.to_owned(),
            branch,
            head,
            pulls,
            like: like().await?,
        })
    }

    /// Records a pull request of ours that this database lacks: it was opened just before a crash, or elsewhere.
    async fn adopt(&self, pull: &Pull, topic: &str) -> Result<Option<OwnPullRequest>> {
        let us = self.github.bot_login().await?;
        let Some(stamp) = Stamp::on(pull).filter(|_| pull.issue.text.is_by(&us)) else {
            return Ok(None);
        };
        let mut own = self.row_for(pull, topic, stamp.key, stamp.patch_id);
        if !stamp.unedited {
            own.title.clear();
            own.body_digest.clear();
        }
        own.withdrawing = !pull.issue.is_open() && self.was_withdrawn(pull, &us).await?;
        own.observe(pull.issue.is_open(), pull.is_merged(), self.clock.now());
        let mut db = self.leased().await?;
        db.save_pull_request(&own).await?;
        db.add_own_commit(self.repository.id, &own.branch, stamp.commit, own.opened_at)
            .await?;
        db.commit().await?;
        Ok(Some(own))
    }

    fn row_for(
        &self,
        pull: &Pull,
        topic: &str,
        written_by: &str,
        patch_id: &str,
    ) -> OwnPullRequest {
        OwnPullRequest {
            repository_id: self.repository.id,
            number: pull.issue.number,
            loop_key: self.loop_key.clone(),
            key: topic.to_owned(),
            branch: pull.head.branch.clone(),
            url: pull.issue.text.html_url.clone(),
            fate: Fate::Open,
            withdrawing: false,
            patch_id: patch_id.to_owned(),
            title: pull.issue.title.clone(),
            body_digest: digest(pull.issue.text.body()),
            written_by: written_by.to_owned(),
            opened_at: self.clock.now(),
            closed_at: None,
            feedback: Vec::new(),
            feedback_as_of: None,
        }
    }

    /// Why nothing should be written, if there is a reason.
    async fn obstacle(&self, delivery: &Delivery<'_>, seen: &Seen) -> Result<Option<Published>> {
        let same_patch = |own: &&OwnPullRequest| own.patch_id == delivery.change.patch_id;
        let with_fate = |fate| seen.like.iter().filter(move |own| own.fate == fate);
        let open = seen.own_open();
        let is_free = self.is_free(seen).await?;

        if let Some(twin) = with_fate(Fate::Open).find(same_patch) {
            let is_this_one = open.is_some_and(|(own, _)| own.number == twin.number);
            let resumes = self.has_written(delivery, seen.head.as_deref()).await?;
            if !(is_this_one && is_free && (resumes || self.has_conflicts(twin.number).await?)) {
                return Ok(Some(Published::note(format!(
                    "The same change is open already, as #{}.",
                    twin.number
                ))));
            }
        }
        // A command's key names the loop, not a topic, so only its patch can be rejected.
        let by_topic = self.run.definition.run.is_none() && open.is_none();
        let why = if let Some(rejected) = with_fate(Fate::Rejected)
            .find(|own| same_patch(own) || (by_topic && own.key == seen.topic))
        {
            format!(
                "it was offered in #{}, which was closed unmerged",
                rejected.number
            )
        } else if let (Some(pull), None) = (seen.open_pull(), open) {
            format!(
                "somebody else has opened #{} from its branch",
                pull.issue.number
            )
        } else if !is_free {
            return Ok(Some(pushed_to(seen)));
        } else if let Some((own, pull)) =
            open.filter(|(_, pull)| pull.base.branch != self.base_branch())
        {
            format!(
                "#{} is for the branch {} now; close it to get a new one",
                own.number,
                code(&pull.base.branch)
            )
        } else {
            return Ok(None);
        };
        Ok(Some(not_published(&why)))
    }

    /// Whether the branch holds nothing that would be lost with it.
    async fn is_free(&self, seen: &Seen) -> Result<bool> {
        let Some(head) = &seen.head else {
            return Ok(true);
        };
        let is_merged = seen
            .pulls
            .iter()
            .any(|pull| pull.is_merged() && pull.head.sha == *head);
        Ok(is_merged || self.is_own(&seen.branch, head).await?)
    }

    async fn has_conflicts(&self, number: u64) -> github::Result<bool> {
        Ok(self.github.pull(number).await?.mergeable == Some(false))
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
        pull: &Pull,
        commit: &str,
    ) -> Result<OwnPullRequest> {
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

fn pushed_to(seen: &Seen) -> Published {
    let next = match seen.own_open() {
        Some((own, _)) => format!("`/loops revise` on #{} adds to it", own.number),
        None => "Delete that branch to let the loop use it again".to_owned(),
    };
    not_published(&format!(
        "somebody else has pushed to `{}`, and their work stays. {next}",
        seen.branch
    ))
}
