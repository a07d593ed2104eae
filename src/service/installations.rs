//! Follows installations and their repositories by id. A webhook is only a hint to look.

use std::collections::HashMap;

use anyhow::Result;
use chrono::TimeDelta;

use super::Service;
use crate::github;
use crate::github::webhook::{Hook, Id};
use crate::policy::PauseCause;
use crate::store::{ChoreKind, Db, FileState, Installation, Privacy, Repository};

const REMOVED: &str =
    "The App is no longer installed on this repository. Install it again to go on.";
const SUSPENDED: &str = "The App's installation is suspended. Unsuspend it to go on.";
const NOT_ALLOWED: &str =
    "The operator does not allow this account. Ask them to add it to `accounts`.";
const ARCHIVED: &str = "The repository is archived.";

/// A person's choice of repositories for the App. They own the loops that are there already.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    by: &'a str,
    /// `None` for a new installation.
    added: Option<&'a [Id]>,
}

impl<'a> Choice<'a> {
    /// A repository that joins an installation on all of them is nobody's choice: any member may have made it.
    pub fn told_by(Hook { event, payload }: &'a Hook) -> Option<Self> {
        let added = match (event.as_str(), payload.action.as_str()) {
            ("installation", "created") => None,
            ("installation_repositories", "added")
                if payload.repository_selection == "selected" =>
            {
                Some(&payload.repositories_added[..])
            }
            _ => return None,
        };
        Some(Self {
            by: &payload.sender.login,
            added,
        })
    }

    fn covers(self, id: i64) -> bool {
        self.added.is_none_or(|added| added.contains(&Id { id }))
    }
}

impl Service {
    /// Makes the store say of the installation what GitHub says now.
    pub(super) async fn follow_installation(
        &self,
        id: i64,
        choice: Option<Choice<'_>>,
    ) -> Result<()> {
        let turn = self.following.lock().entry(id).or_default().clone();
        let _turn = turn.lock().await;
        let found = match self.github.installation(id).await {
            Err(github::Error::NotFound | github::Error::InstallationGone) => {
                self.withdraw(id, REMOVED).await?;
                let mut db = self.store.write().await?;
                db.delete_installation(id).await?;
                return db.commit().await;
            }
            found => found?,
        };
        let owner = found.account.unwrap_or_default();
        let account = owner.login.clone();
        if !self.allows(&owner).await? {
            tracing::warn!(
                account,
                "an account that is not in `accounts` has installed the App, and is not served"
            );
            self.interests.refused.lock().insert(id);
            return self.withdraw(id, NOT_ALLOWED).await;
        }
        self.interests.refused.lock().remove(&id);
        if found.suspended_at.is_some() {
            return self.withdraw(id, SUSPENDED).await;
        }
        let listed = self.github.repositories(id).await?;

        let mut db = self.store.write().await?;
        db.save_installation(&Installation { id, account }).await?;
        let mut known: HashMap<_, _> = db
            .repositories_of(id)
            .await?
            .into_iter()
            .map(|known| (known.id, known))
            .collect();
        for details in listed {
            let (repository_id, before) = (details.id, known.remove(&details.id));
            self.follow_repository(&mut db, id, before, details).await?;
            if let Some(choice) = choice.filter(|choice| choice.covers(repository_id)) {
                credit_installer(&mut db, repository_id, choice.by).await?;
            }
        }
        for gone in known.into_values() {
            self.set_unavailable(&mut db, gone, REMOVED).await?;
        }
        self.spread(&mut db, id).await?;
        db.commit().await
    }

    async fn allows(&self, account: &github::Account) -> Result<bool> {
        if self.settings.accounts.is_empty() {
            return Ok(self
                .github
                .app()
                .await?
                .owner
                .is_some_and(|owner| owner.id == account.id));
        }
        Ok(self
            .settings
            .accounts
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(&account.login)))
    }

    async fn follow_repository(
        &self,
        db: &mut Db,
        installation_id: i64,
        before: Option<Repository>,
        details: github::Repository,
    ) -> Result<()> {
        let now = self.clock.now();
        let pushed_at = details.pushed_at;
        let mut repository = stored(installation_id, details);
        if before.is_none()
            && let Some(elsewhere) = db.repository(repository.id).await?
            && !elsewhere
                .account()
                .eq_ignore_ascii_case(repository.account())
        {
            // It was transferred, and one account's history and memory are not another's to see.
            for row in db
                .loops_from(repository.id)
                .await?
                .into_iter()
                .chain(db.loops_of(repository.id).await?)
            {
                db.purge_loop(row.id).await?;
            }
            db.save_file_state(repository.id, &FileState::default())
                .await?;
            db.save_installer(repository.id, None).await?;
        }
        repository.file_problem = before
            .as_ref()
            .and_then(|before| before.file_problem.clone());
        let is_changed = before.as_ref() != Some(&repository);
        if is_changed {
            self.save_availability(db, &repository).await?;
        }
        // The margin is for GitHub's clock against ours.
        let read_at = db.file_state(repository.id).await?.read_at;
        let is_read = read_at
            .zip(pushed_at)
            .is_some_and(|(read, pushed)| pushed + TimeDelta::minutes(5) < read);
        if repository.unavailable.is_none() && (is_changed || !is_read) {
            db.want_chore(ChoreKind::ReadFile, repository.id, now)
                .await?;
        }
        Ok(())
    }

    async fn withdraw(&self, installation_id: i64, reason: &str) -> Result<()> {
        let mut db = self.store.write().await?;
        for repository in db.repositories_of(installation_id).await? {
            self.set_unavailable(&mut db, repository, reason).await?;
        }
        db.commit().await
    }

    async fn set_unavailable(
        &self,
        db: &mut Db,
        repository: Repository,
        reason: &str,
    ) -> Result<()> {
        if repository.unavailable.as_deref() == Some(reason) {
            return Ok(());
        }
        self.save_availability(
            db,
            &Repository {
                unavailable: Some(reason.to_owned()),
                ..repository
            },
        )
        .await
    }

    /// Saves the repository, and pauses or revives its loops to match.
    async fn save_availability(&self, db: &mut Db, repository: &Repository) -> Result<()> {
        db.save_repository(repository).await?;
        for mut row in db.loops_of(repository.id).await? {
            if row
                .pause
                .as_ref()
                .is_none_or(|pause| pause.cause == PauseCause::Gone)
            {
                row.pause = repository
                    .unavailable
                    .as_ref()
                    .map(|reason| PauseCause::Gone.because(reason));
                db.save_loop(&row).await?;
            }
        }
        Ok(())
    }
}

async fn credit_installer(db: &mut Db, repository_id: i64, login: &str) -> Result<()> {
    db.save_installer(repository_id, Some(login)).await?;
    // Another webhook may have come first, and had the file read with no installer known.
    for mut row in db.loops_of(repository_id).await? {
        if row.owner.is_none() && row.home_id == repository_id {
            row.owner = Some(login.to_owned());
            db.save_loop(&row).await?;
        }
    }
    Ok(())
}

pub(super) fn stored(installation_id: i64, details: github::Repository) -> Repository {
    Repository {
        id: details.id,
        installation_id,
        name: details.full_name,
        default_branch: details.default_branch,
        privacy: match details.visibility.as_deref() {
            Some("internal") => Privacy::Internal,
            _ if details.private => Privacy::Private,
            _ => Privacy::Public,
        },
        unavailable: details.archived.then(|| ARCHIVED.to_owned()),
        file_problem: None,
    }
}
