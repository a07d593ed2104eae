//! Puts a file's loops in force, as far as `owner` and `managed-by` let whoever changed them.

use anyhow::Result;

use super::lifecycle::define;
use super::outcome::Ending;
use super::{ActionError, Service};
use crate::config::{Loop, ManagedBy};
use crate::policy::PauseCause;
use crate::store::{Db, LoopRow, Pending, Repository, Topic};

/// What is known of who made the file as it is.
pub(super) enum Authorship {
    /// It was there when Loops came, by this person's choice if that is known.
    Installer(Option<String>),
    Unknown,
    /// `before` is `None` if the file was broken until this push.
    Push {
        by: String,
        before: Option<Vec<Loop>>,
        after: Vec<Loop>,
    },
}

fn named<'a>(loops: &'a [Loop], name: &str) -> Option<&'a Loop> {
    loops
        .iter()
        .find(|definition| definition.name.eq_ignore_ascii_case(name))
}

impl Authorship {
    /// Who made the loop `name` what it is now, and whether theirs is the only change since `in_force`.
    fn of(&self, name: &str, in_force: Option<&Loop>, now: Option<&Loop>) -> Option<(&str, bool)> {
        let Self::Push { by, before, after } = self else {
            return None;
        };
        let was = before.as_ref().map(|before| named(before, name));
        (named(after, name) == now && was != Some(now)).then_some((by, was == Some(in_force)))
    }
}

/// One loop of the file, or one that is no longer in it.
pub(super) struct Change {
    key: String,
    definition: Option<Loop>,
    consent: Consent,
}

#[derive(Default)]
pub(super) struct Consent {
    pub by: Option<String>,
    /// The loop's `managed-by` lets this change be made.
    pub authorised: bool,
    /// If it names a new owner, they agree.
    pub owner_agrees: bool,
}

pub(super) fn named_owner(definition: &Loop) -> Option<&str> {
    definition
        .owner
        .as_deref()
        .map(|owner| owner.trim_start_matches('@'))
}

impl Service {
    /// Asks GitHub what `adopt` needs to know.
    pub(super) async fn judge_changes(
        &self,
        repository: &Repository,
        loops: Vec<Loop>,
        mut rows: Vec<LoopRow>,
        authorship: &Authorship,
    ) -> Result<Vec<Change>> {
        rows.retain(|row| row.repository_id == repository.id);
        let installer = match authorship {
            Authorship::Installer(login) => login.clone(),
            _ => None,
        };
        let gone = rows
            .iter()
            .filter(|row| row.removed_at.is_none() && named(&loops, &row.key).is_none());
        let gone: Vec<_> = gone.map(|row| (row.key.clone(), None)).collect();
        let present = loops
            .into_iter()
            .map(|definition| (definition.name.to_lowercase(), Some(definition)));

        let mut changes = Vec::new();
        for (key, definition) in gone.into_iter().chain(present) {
            let row = rows.iter().find(|row| row.key == key);
            let author = authorship.of(&key, row.map(|row| &row.definition), definition.as_ref());
            let by = author.map(|(by, _)| by.to_owned()).or(installer.clone());
            let mut consent = Consent {
                authorised: row.is_none_or(|row| is_open_to_writers(row, definition.as_ref())),
                by,
                owner_agrees: false,
            };
            if let (Some(row), Some((by, true)), false) = (row, author, consent.authorised) {
                consent.authorised = self
                    .may_change(repository, row, definition.as_ref(), by)
                    .await?;
            }
            if let (Some(by), Some(owner)) =
                (&consent.by, definition.as_ref().and_then(named_owner))
            {
                consent.owner_agrees = self.is_owner(repository, Some(owner), by).await?;
            }
            changes.push(Change {
                key,
                definition,
                consent,
            });
        }
        Ok(changes)
    }

    pub(super) async fn may_change(
        &self,
        repository: &Repository,
        row: &LoopRow,
        new: Option<&Loop>,
        login: &str,
    ) -> Result<bool> {
        if borrows_from_owner(row, new)
            && !self
                .is_owner(repository, row.owner.as_deref(), login)
                .await?
        {
            return Ok(false);
        }
        match self
            .require_manager(&self.asker(repository, login).await?, repository, row)
            .await
        {
            Err(ActionError::Internal(error)) => Err(error),
            allowed => Ok(allowed.is_ok()),
        }
    }

    pub(super) async fn adopt(
        &self,
        db: &mut Db,
        repository: &Repository,
        changes: Vec<Change>,
    ) -> Result<()> {
        let now = self.clock.now();
        if changes.is_empty() {
            return Ok(());
        }
        db.stir_waiting_runs(repository.installation_id, now)
            .await?;
        for Change {
            key,
            definition,
            consent,
        } in changes
        {
            let existing = db.loop_named(repository.id, &key).await?;
            let Some(definition) = definition else {
                if let Some(row) = existing {
                    self.remove_loop(db, row, consent.authorised).await?;
                }
                continue;
            };
            let before = existing.clone();
            let mut row = match existing {
                Some(row) => row,
                None => {
                    db.add_loop(
                        repository.id,
                        repository.id,
                        &Loop {
                            name: definition.name.clone(),
                            ..Loop::default()
                        },
                        now,
                    )
                    .await?
                }
            };
            if row.home_id != repository.id {
                // The repository's own loop takes the place of the organisation's.
                (row.home_id, row.owner) = (repository.id, None);
                release(&mut row);
            }
            let is_new = row.is_vacant();
            row.removed_at = None;
            if row.owner.is_none() && consent.authorised {
                row.owner.clone_from(&consent.by);
            }
            self.apply_change(db, &mut row, definition, consent, is_new)
                .await?;
            if before.as_ref() != Some(&row) {
                self.update_loop(db, row).await?;
            }
        }
        self.spread(db, repository.installation_id).await
    }

    /// Makes `definition` the loop's, or leaves it waiting for `/loops accept`.
    pub(super) async fn apply_change(
        &self,
        db: &mut Db,
        row: &mut LoopRow,
        definition: Loop,
        consent: Consent,
        is_new: bool,
    ) -> Result<()> {
        let earlier = row
            .pending
            .take()
            .filter(|pending| pending.definition == definition);
        let waits_unstarted = earlier.is_some() && row.definition == unowned(&definition);
        let authorised =
            consent.authorised || earlier.as_ref().is_some_and(|earlier| earlier.authorised);
        let new_owner = named_owner(&definition).filter(|owner| {
            Some(*owner) != named_owner(&row.definition)
                && !row
                    .owner
                    .as_ref()
                    .is_some_and(|known| known.eq_ignore_ascii_case(owner))
        });
        let name = &definition.name;
        let reason = match new_owner {
            _ if row.definition == definition => None,
            _ if !authorised => Some(format!(
                "A change to it waits for `/loops accept {name}` by somebody who manages it."
            )),
            Some(owner) if !consent.owner_agrees => Some(format!(
                "It waits for `/loops accept {name}` by its new owner, @{owner}."
            )),
            _ => None,
        };
        if row.definition.filter != definition.filter {
            db.forget_matches(row.id).await?;
        }
        db.wake(Topic::Loops);
        let now = self.clock.now();
        match reason {
            None => {
                if let Some(owner) = new_owner {
                    row.owner = Some(owner.to_owned());
                }
                if new_owner.is_some() || waits_unstarted {
                    row.pause.take_if(|pause| pause.cause == PauseCause::Owner);
                }
                if earlier.is_some_and(|earlier| row.notice == Some(earlier.reason)) {
                    row.notice = None;
                }
                define(row, definition, now);
            }
            Some(reason) => {
                if is_new {
                    define(row, unowned(&definition), now);
                    row.pause = Some(PauseCause::Owner.because(&reason));
                } else {
                    define(row, row.definition.clone(), now);
                }
                row.notice = Some(reason.clone());
                let by = consent.by.or(earlier.and_then(|earlier| earlier.by));
                row.pending = Some(Pending {
                    definition,
                    by,
                    authorised,
                    reason,
                });
            }
        }
        Ok(())
    }

    /// It stops at once. Unless the removal was `authorised`, its owner and `managed-by` outlast it.
    pub(super) async fn remove_loop(
        &self,
        db: &mut Db,
        mut row: LoopRow,
        authorised: bool,
    ) -> Result<()> {
        for run in db.unfinished_runs(row.id, None).await? {
            self.stop_run(
                db,
                run,
                Ending::cancelled("The loop was removed."),
                "the loop's removal",
            )
            .await?;
        }
        if authorised {
            row.owner = None;
            release(&mut row);
        }
        (row.removed_at, row.next_due, row.pending, row.notice) =
            (Some(self.clock.now()), None, None, None);
        db.wake(Topic::Loops);
        self.update_loop(db, row).await
    }
}

/// Frees the name for any writer's loop.
fn release(row: &mut LoopRow) {
    row.definition = Loop {
        name: row.definition.name.clone(),
        ..Loop::default()
    };
    (row.pause, row.failures, row.runs_started) = (None, 0, 0);
}

/// A new loop, as it stands until the owner that it names has accepted it.
fn unowned(definition: &Loop) -> Loop {
    Loop {
        owner: None,
        ..definition.clone()
    }
}

/// Whether the change uses what only the owner can lend: their computer, or their access to other repositories.
fn borrows_from_owner(row: &LoopRow, new: Option<&Loop>) -> bool {
    let moves = |new: &Loop| new.runs_on.is_some() && new.runs_on != row.definition.runs_on;
    row.owner.is_some() && new.is_some_and(|new| moves(new) || new.repos.is_some())
}

/// Whoever can change the default branch has write access, so then nobody need be asked about.
fn is_open_to_writers(row: &LoopRow, new: Option<&Loop>) -> bool {
    let is_unchanged = new == Some(&row.definition);
    is_unchanged
        || (row.definition.managed_by == ManagedBy::Writers && !borrows_from_owner(row, new))
}
