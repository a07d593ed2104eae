//! What people do to a loop, by any door.

use super::adoption::{Consent, named_owner};
use super::lifecycle::{end_of_life, lift};
use super::views::pending_digest;
use super::{ActionError, ActionResult, Asker, Service};
use crate::github::Access;
use crate::policy::PauseCause;
use crate::store::{LoopRow, Repository};
use crate::trigger::nearest;

fn pause_of(row: &LoopRow) -> String {
    format!("pause/{}", row.id)
}

impl Service {
    /// The error offers the nearest name.
    pub async fn find_loop(&self, repository: &Repository, name: &str) -> ActionResult<LoopRow> {
        let rows = self.store.read().await?.loops_of(repository.id).await?;
        if let Some(row) = rows.iter().find(|row| row.key.eq_ignore_ascii_case(name)) {
            return Ok(row.clone());
        }
        let hint = match nearest(name, rows.iter().map(LoopRow::name)) {
            _ if repository.file_problem.is_some() => super::answers::BROKEN_FILE.into(),
            Some(near) => format!("Did you mean `{near}`?"),
            None if rows.is_empty() => {
                "This repository has no loops yet: `/loops new` writes one.".into()
            }
            None => "`/loops list` shows them all.".into(),
        };
        let name: String = name
            .chars()
            .filter(|letter| *letter != '`')
            .take(50)
            .collect();
        Err(ActionError::NotFound(format!(
            "There is no loop `{name}`. {hint}"
        )))
    }

    pub(super) async fn managed_loop(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<LoopRow> {
        asker.require_write()?;
        let row = self.find_loop(repository, name).await?;
        self.require_manager(asker, repository, &row).await?;
        Ok(row)
    }

    pub async fn pause(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<()> {
        let row = self.managed_loop(asker, repository, name).await?;
        self.require_last_word(asker, repository, &pause_of(&row))
            .await?;
        let pause = PauseCause::Person.because(format!(
            "{} paused it. `/loops resume {}` lets it go on.",
            asker.login,
            row.name()
        ));
        for row in self.with_copies(row).await? {
            // One that waits for an owner must not be freed by pausing and resuming it.
            let set = |row: &mut LoopRow| {
                if !row
                    .pause
                    .as_ref()
                    .is_some_and(|present| present.cause == PauseCause::Owner)
                {
                    row.pause = Some(pause.clone());
                }
            };
            self.change_loop(row.id, set).await?;
        }
        Ok(())
    }

    /// A budget that is still spent pauses the loop again at its next run.
    pub async fn resume(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<()> {
        let row = self.managed_loop(asker, repository, name).await?;
        let awaits_accept = row.pending.is_some() || self.owner_has_left(repository, &row).await?;
        let for_owner = row
            .pause
            .clone()
            .filter(|pause| pause.cause == PauseCause::Owner && awaits_accept);
        let lasting = for_owner
            .or_else(|| end_of_life(&row, self.clock.now()))
            .map(|pause| pause.reason);
        let lasting = lasting.or(self.organisations_pause(&row).await?);
        if let Some(reason) = lasting.or(repository.unavailable.clone()) {
            return Err(ActionError::Invalid(format!(
                "`{}` cannot go on yet. {reason}",
                row.name()
            )));
        }
        self.require_last_word(asker, repository, &pause_of(&row))
            .await?;
        for row in self.with_copies(row).await? {
            let revive = |row: &mut LoopRow| {
                lift(row, |_| true);
                row.failures = 0;
            };
            self.change_loop(row.id, revive).await?;
        }
        let mut db = self.store.write().await?;
        db.stir_waiting_runs(repository.installation_id, self.clock.now())
            .await?;
        Ok(db.commit().await?)
    }

    /// Accepts a change that waits for `asker`; or, for an admin, takes over a loop that has lost its owner.
    /// `shown` is the digest of the change that they looked at.
    pub async fn accept(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
        shown: Option<&str>,
    ) -> ActionResult<()> {
        asker.require_write()?;
        let seen = self.find_loop(repository, name).await?;
        if seen.home_id != repository.id {
            return Err(ActionError::Invalid(format!(
                "`{}` is the organisation's: accept it in its `.loops` repository.",
                seen.name()
            )));
        }
        let is_orphan = seen.owner.is_none() || self.owner_has_left(repository, &seen).await?;
        let takes_over = is_orphan && asker.access == Access::Admin;
        let mut consent = Consent {
            by: Some(asker.login.clone()),
            ..Consent::default()
        };
        if let Some(pending) = &seen.pending {
            consent.authorised = takes_over
                || self
                    .may_change(repository, &seen, Some(&pending.definition), &asker.login)
                    .await?;
            consent.owner_agrees = self
                .is_owner(repository, named_owner(&pending.definition), &asker.login)
                .await?;
            let helps = if pending.authorised {
                consent.owner_agrees
            } else {
                consent.authorised
            };
            if !helps && !takes_over {
                return Err(ActionError::Forbidden(format!(
                    "That is not yours to accept. {}",
                    pending.reason
                )));
            }
        } else if !is_orphan {
            return Err(ActionError::Invalid(format!(
                "`{}` has nothing that waits to be accepted.",
                seen.name()
            )));
        } else if !takes_over {
            return Err(ActionError::Forbidden(format!(
                "Only an admin can take `{}` over.",
                seen.name()
            )));
        }

        let mut db = self.store.write().await?;
        let unchanged = db
            .loop_by_id(seen.id)
            .await?
            .filter(|row| row.pending == seen.pending)
            .filter(|row| shown.is_none_or(|shown| shown == pending_digest(row)));
        let mut row = unchanged.ok_or_else(|| {
            ActionError::Invalid("The loop has just changed again. Look at it once more.".into())
        })?;
        if takes_over && !consent.owner_agrees {
            row.owner = Some(asker.login.clone());
        }
        if let Some(pending) = seen.pending {
            self.apply_change(&mut db, &mut row, pending.definition, consent, false)
                .await?;
        }
        if takes_over && row.pending.is_none() {
            lift(&mut row, |cause| cause == PauseCause::Owner);
        }
        self.update_loop(&mut db, row).await?;
        db.stir_waiting_runs(repository.installation_id, self.clock.now())
            .await?;
        self.spread(&mut db, repository.installation_id).await?;
        Ok(db.commit().await?)
    }

    /// Replaces the agent's notes.
    pub async fn set_notes(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
        notes: &str,
    ) -> ActionResult<()> {
        let row = self.managed_loop(asker, repository, name).await?;
        self.require_say(asker, repository, &row).await?;
        if notes.len() > crate::gateway::LONGEST_MEMORY {
            return Err(ActionError::Invalid(format!(
                "Notes hold 64 KiB at most, and these are {} KiB.",
                notes.len().div_ceil(1024)
            )));
        }
        let mut db = self.store.write().await?;
        db.save_notes(row.id, notes).await?;
        Ok(db.commit().await?)
    }
}
