//! Makes a change's commit and moves a branch to it, without ever overwriting what we have not seen.

use super::Delivery;
use crate::github::{self, GitCommit, Optional, TreeEdit};
use crate::publish::error::{Result, Stop, refusal, refused};
use crate::publish::publication::Publication;
use crate::publish::text::short_hash;
use crate::run::Cause;
use crate::workspace::{Author, Objects, PushError};

/// Up to these a commit is made through the API, which signs it.
const SMALL_FILES: usize = 100;
const SMALL_BYTES: u64 = 1 << 20;
const SMALL_UPLOADS: usize = 5;

pub(super) struct Move<'a> {
    pub branch: &'a str,
    /// Where the branch was seen; `None` if there was none.
    pub from: Option<&'a str>,
    /// Nobody else's work will be on the branch, so a later run may replace the commit.
    pub own: bool,
    /// The commit will be all that its pull request holds.
    pub whole: bool,
}

/// The memo that holds the patch id of a pull request whose head is `commit`.
pub(super) fn patch_memo(commit: &str) -> String {
    format!("patch/{commit}")
}

impl Publication<'_> {
    /// The commit; `None` if somebody moved the branch first.
    pub(super) async fn move_branch(
        &self,
        delivery: &Delivery<'_>,
        to: Move<'_>,
    ) -> Result<Option<String>> {
        if self.has_written(delivery, to.from).await? {
            return Ok(to.from.map(str::to_owned));
        }
        let signed = self.signed_commit(delivery).await?;
        let by_api = match &signed {
            Some(commit) if to.from.is_none_or(|from| from == self.base()) => {
                Some(self.move_by_api(delivery, &to, &commit.sha).await?)
            }
            _ => None,
        };
        let moved = match by_api {
            Some(Ok(commit)) => Ok(commit),
            Some(Err(error))
                if !error.says(403, "not accessible") && error != github::Error::NotFound =>
            {
                Err(error.into())
            }
            // The API does not say which permission is missing. A push does.
            Some(Err(_)) | None => self.push(delivery, &to, signed).await?,
        };
        let refusal = match moved {
            Ok(commit) => return Ok(Some(commit)),
            Err(refusal) => refusal,
        };
        let head = self.github.branch_head(to.branch).await?;
        if self.has_written(delivery, head.as_deref()).await? {
            Ok(head)
        } else if head.as_deref() == to.from {
            Err(refusal)
        } else {
            Ok(None)
        }
    }

    /// Whether an attempt at this very change made `commit`.
    pub(super) async fn has_written(
        &self,
        delivery: &Delivery<'_>,
        commit: Option<&str>,
    ) -> Result<bool> {
        let Some(commit) = commit else {
            return Ok(false);
        };
        Ok(self
            .memo(&format!("{}/{commit}", delivery.key))
            .await?
            .is_some())
    }

    pub(super) async fn is_own(&self, branch: &str, commit: &str) -> Result<bool> {
        Ok(self
            .store
            .read()
            .await?
            .is_own_commit(self.repository.id, branch, commit)
            .await?)
    }

    async fn intend(&self, delivery: &Delivery<'_>, to: &Move<'_>, commit: &str) -> Result<()> {
        let (mut db, now) = (self.leased().await?, self.clock.now());
        db.save_memo(
            self.repository.id,
            &format!("{}/{commit}", delivery.key),
            to.branch,
            now,
        )
        .await?;
        if to.own {
            db.add_own_commit(self.repository.id, to.branch, commit, now)
                .await?;
        }
        if to.whole {
            let patch_id = &delivery.change.patch_id;
            db.save_memo(self.repository.id, &patch_memo(commit), patch_id, now)
                .await?;
        }
        Ok(db.commit().await?)
    }

    /// `None` if the change is too large for the API, or GitHub makes another tree of it than ours.
    async fn signed_commit(&self, delivery: &Delivery<'_>) -> Result<Option<GitCommit>> {
        let (change, base) = (delivery.change, self.base().to_owned());
        let has_odd_name = change
            .files
            .iter()
            .any(|file| file.path.as_bytes() != file.raw_path);
        if has_odd_name || change.files.len() > SMALL_FILES || change.bytes() > SMALL_BYTES {
            return Ok(None);
        }
        let files = change.files.clone();
        let read = delivery.git.with(move |objects| {
            let edits = files.into_iter().map(|file| {
                let new = file
                    .new
                    .map(|new| objects.content(&new.blob).map(|bytes| (new.mode, bytes)));
                Ok(TreeEdit {
                    path: file.path,
                    new: new.transpose()?,
                })
            });
            anyhow::Ok((
                objects.tree_of(&base)?,
                edits.collect::<anyhow::Result<Vec<_>>>()?,
            ))
        });
        let (base_tree, edits) = read.await??;
        if edits.iter().filter(|edit| edit.needs_upload()).count() > SMALL_UPLOADS {
            return Ok(None);
        }
        // A refusal here says little. The push that follows gets GitHub's real reason.
        let tree = refusal(self.writer().await?.create_tree(&base_tree, &edits).await)?;
        if tree.as_ref() != Ok(&delivery.text.tree) {
            return Ok(None);
        }
        let commit = self
            .writer()
            .await?
            .create_commit(self.base(), &delivery.text.tree, &delivery.text.message)
            .await;
        Ok(refusal(commit)?
            .ok()
            .filter(|commit| commit.tree.sha == delivery.text.tree))
    }

    /// The inner error stands unless the branch turns out to have moved.
    async fn move_by_api(
        &self,
        delivery: &Delivery<'_>,
        to: &Move<'_>,
        commit: &str,
    ) -> Result<github::Result<String>> {
        self.intend(delivery, to, commit).await?;
        let moved = match to.from {
            None => self.github.create_branch(to.branch, commit).await,
            Some(_) => self.github.fast_forward(to.branch, commit).await,
        };
        Ok(moved.map(|()| commit.to_owned()))
    }

    /// The API can force a branch, but cannot say which commit it expects there. A push can.
    async fn push(
        &self,
        delivery: &Delivery<'_>,
        to: &Move<'_>,
        signed: Option<GitCommit>,
    ) -> Result<Result<String>> {
        // Else the push would take along whatever a user has committed and not yet pushed.
        if signed.is_none() && !self.github_has_base().await? {
            let base = short_hash(self.base());
            let reason = format!(
                "The change was not published: it builds on {base}, which is not on GitHub. Push that commit first."
            );
            return Err(Cause::Work.because(reason).into());
        }
        let (base, text, author) = (
            self.base().to_owned(),
            delivery.text.clone(),
            self.author().await?,
        );
        let commit = delivery.git.with(move |objects| {
            match signed.and_then(|signed| copy_of(objects, signed)) {
                Some(commit) => Ok(commit),
                None => objects.commit(&base, &text.tree, &text.message, &author),
            }
        });
        let commit = commit.await??;
        let remote = self.remote(&self.github.write_token().await?);
        self.intend(delivery, to, &commit).await?;
        let (branch, from) = (to.branch.to_owned(), to.from.map(str::to_owned));
        let pushed = delivery.git.with(move |objects| {
            objects
                .push(&remote, &commit, &branch, from.as_deref())
                .map(|()| commit)
        });
        Ok(pushed.await?.map_err(|error| match error {
            PushError::Rejected(words) => refused("push the change", &words).into(),
            other => Stop::retry_soon(format!("the push did not go through: {other:#}")),
        }))
    }

    async fn github_has_base(&self) -> github::Result<bool> {
        match self.github.git_commit(self.base()).await.optional() {
            Err(error) if error.says(422, "") || error.says(409, "") => Ok(false),
            found => Ok(found?.is_some()),
        }
    }

    async fn author(&self) -> github::Result<Author> {
        let name = self.github.bot_login().await?;
        let host = self.settings.github_url.host_str().unwrap_or_default();
        Ok(Author {
            email: format!("{name}@users.noreply.{host}"),
            name,
        })
    }
}

/// Rebuilds GitHub's signed commit here, so that it can be pushed.
fn copy_of(objects: &Objects, signed: GitCommit) -> Option<String> {
    let (payload, signature) = signed
        .verification
        .payload
        .zip(signed.verification.signature)?;
    objects
        .signed_commit(&payload, &signature)
        .ok()
        .filter(|commit| *commit == signed.sha)
}
