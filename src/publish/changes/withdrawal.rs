//! Closes a `run:` loop's pull request once its change is no longer needed.

use futures_util::{TryStreamExt, try_join};

use crate::config::{OutputKind, Permissions};
use crate::github::{self, IssueChange, Pull};
use crate::publish::error::Result;
use crate::publish::posts::Post;
use crate::publish::publication::Publication;
use crate::publish::text::marker::{is_after, key_in};
use crate::publish::{Action, Published, Written};
use crate::run::Fate;

/// What the key of the closing comment ends with.
const WITHDRAWAL: &str = "withdrawal";

impl Publication<'_> {
    /// No change means "not needed" only from a plain command on the base. An agent leaves alone what it
    /// has proposed already, and a run on the pull request's own branch finds its change there.
    pub(in crate::publish) fn may_withdraw(&self) -> bool {
        let run = self.run;
        run.definition.prompt.is_none()
            && run
                .definition
                .outputs
                .pull_requests
                .as_ref()
                .is_some_and(|output| !output.single)
            && run.request.continues.is_none()
            && !run.request.occasion.restricted
            && matches!(run.permissions, Permissions::Auto | Permissions::Full)
    }

    pub(in crate::publish) async fn withdraw(&self, prefix: &str) -> Result<Published> {
        let (key, topic) = (
            format!("{prefix}{WITHDRAWAL}"),
            self.run.request.occasion.command_key(),
        );
        let mut db = self.store.read().await?;
        let mut known = db
            .open_pull_requests(self.repository.id, &self.loop_key)
            .await?;
        known.extend(
            db.closed_pull_requests(self.repository.id, &self.loop_key, Fate::Withdrawn, 1)
                .await?,
        );
        drop(db);
        let Some(own) = known
            .iter()
            .find(|own| own.key == topic && (own.fate == Fate::Open || own.written_by == key))
            .filter(|own| !is_after(&own.written_by, self.run))
        else {
            return Ok(Published::default());
        };
        let (pull, head) = try_join!(
            self.github.pull(own.number),
            self.github.branch_head(&own.branch)
        )?;
        if pull.issue.is_open() {
            if !self.is_own(&own.branch, &head.unwrap_or_default()).await? {
                return Ok(Published::note(format!(
                    "#{} is no longer needed, but stays open because somebody has pushed to it.",
                    own.number
                )));
            }
            self.amend(own, |own| {
                (own.withdrawing, own.written_by) = (true, key.clone())
            })
            .await?;
            let body = self.signed("This change is no longer needed.");
            self.create_once(
                &key,
                "",
                Post::Comment {
                    issue: own.number,
                    body,
                },
            )
            .await?;
            let closed = self
                .writer()
                .await?
                .change_pull(own.number, &IssueChange::close())
                .await?;
            self.observe(&closed).await?;
        } else {
            self.observe(&pull).await?;
            if own.written_by != key {
                return Ok(Published::default());
            }
        }
        Ok(Written::on(
            OutputKind::PullRequests,
            Action::Closed,
            own.number,
            &own.url,
        )
        .titled(&pull.issue.title)
        .into())
    }

    /// For a closed pull request that the database does not know.
    pub(super) async fn was_withdrawn(&self, pull: &Pull, us: &str) -> github::Result<bool> {
        if pull.is_merged() {
            return Ok(false);
        }
        let mut comments = self.github.comments(pull.issue.number);
        while let Some(comment) = comments.try_next().await? {
            if comment.text.is_by(us)
                && key_in(comment.text.body()).is_some_and(|key| key.ends_with(WITHDRAWAL))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
