//! What GitHub already has for a topic, and whether that stands in a change's way.

use futures_util::try_join;

use super::description::Stamp;
use super::{Delivery, not_published};
use crate::github::{self, Pull};
use crate::publish::Published;
use crate::publish::error::Result;
use crate::publish::publication::Publication;
use crate::publish::text::marker::is_after;
use crate::publish::text::{code, digest};
use crate::run::Fate;
use crate::store::OwnPullRequest;

/// How many pull requests with the same patch, on other branches, are read again from GitHub.
const MOST_TWINS: usize = 5;

/// A topic's branch, as GitHub has it now.
pub(super) struct Seen {
    pub topic: String,
    pub branch: String,
    pub head: Option<String>,
    /// From this branch, by anybody.
    pulls: Vec<Pull>,
    /// The loop's open and rejected ones with this topic or this patch.
    pub like: Vec<OwnPullRequest>,
}

impl Seen {
    fn open_pull(&self) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.issue.is_open())
    }

    pub(super) fn own_open(&self) -> Option<(&OwnPullRequest, &Pull)> {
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
    /// Webhooks get lost, so GitHub is asked about every pull request that could decide the matter.
    pub(super) async fn look(&self, delivery: &Delivery<'_>, topic: &str) -> Result<Seen> {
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

    pub(super) fn row_for(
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

    /// The pull request, closed by now, that an earlier attempt got this change into; with its head.
    pub(super) async fn closed_since<'a>(
        &self,
        delivery: &Delivery<'_>,
        seen: &'a Seen,
    ) -> Result<Option<(OwnPullRequest, &'a str)>> {
        for pull in seen.pulls.iter().filter(|pull| !pull.issue.is_open()) {
            if self.has_written(delivery, Some(&pull.head.sha)).await? {
                return Ok(self.observe(pull).await?.map(|own| (own, &*pull.head.sha)));
            }
        }
        Ok(None)
    }

    /// Why nothing should be written, if there is a reason.
    pub(super) async fn obstacle(
        &self,
        delivery: &Delivery<'_>,
        seen: &Seen,
    ) -> Result<Option<Published>> {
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
        if let Some(rejected) = with_fate(Fate::Rejected)
            .find(|own| same_patch(own) || (by_topic && own.key == seen.topic))
        {
            let why = format!(
                "it was offered in #{}, which was closed unmerged",
                rejected.number
            );
            return Ok(Some(Published {
                work_remains: false,
                ..not_published(&why)
            }));
        }
        let why = if let (Some(pull), None) = (seen.open_pull(), open) {
            format!(
                "another account has opened #{} from its branch, and that stays",
                pull.issue.number
            )
        } else if let Some((own, _)) = open.filter(|(own, _)| is_after(&own.written_by, self.run)) {
            format!("a later run has written #{} since", own.number)
        } else if let Some(number) = self.closed_subject().await? {
            format!("#{number}, which it builds on, is closed")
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

    /// The pull request that was checked out, if it is closed by now. Its branch then leads nowhere.
    async fn closed_subject(&self) -> github::Result<Option<u64>> {
        let Some(number) = self.checked_out_pull_request() else {
            return Ok(None);
        };
        Ok((!self.github.pull(number).await?.issue.is_open()).then_some(number))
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
}

pub(super) fn pushed_to(seen: &Seen) -> Published {
    let next = match seen.own_open() {
        Some((own, _)) => format!("`/loops revise` on #{} adds to it", own.number),
        None => "Delete that branch to let the loop use it again".to_owned(),
    };
    not_published(&format!(
        "somebody else has pushed to `{}` or asked for a commit there, and that stays. {next}",
        seen.branch
    ))
}
