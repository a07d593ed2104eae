//! Loops that an organisation's `.loops` repository runs in, or across, other repositories.

use std::collections::HashSet;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::Service;
use super::lifecycle::define;
use crate::config::{Loop, Repos, Visibility};
use crate::github::Access;
use crate::policy::PauseCause;
use crate::settings::selects;
use crate::store::{Db, LoopRow, Privacy, Repository};

/// A glob may name a repository with or without its account.
fn chosen(globs: &[String], repository: &Repository) -> bool {
    let full = |glob: &String| match glob.strip_prefix('!') {
        _ if glob.contains('/') => glob.clone(),
        Some(left_out) => format!("!*/{left_out}"),
        None => format!("*/{glob}"),
    };
    !repository.is_organisation_home()
        && selects(
            &globs.iter().map(full).collect::<Vec<_>>(),
            &repository.name,
        )
}

impl Service {
    /// Gives each chosen repository its copy of every `each` loop, and takes the others' away.
    pub(super) async fn spread(&self, db: &mut Db, installation_id: i64) -> Result<()> {
        let home = db.organisation_home(installation_id).await?;
        let mut copies = Vec::new();
        for copy in db.copies_in(installation_id).await? {
            if Some(copy.home_id) == home.as_ref().map(|home| home.id) {
                copies.push(copy);
            } else {
                self.remove_loop(db, copy, true).await?;
            }
        }
        let Some(home) = home else { return Ok(()) };
        let now = self.clock.now();
        let repositories = db.repositories_of(installation_id).await?;
        let masters = db.loops_of(home.id).await?;
        let mut wanted = HashSet::new();
        for master in masters
            .iter()
            .filter(|master| master.is_master() && home.unavailable.is_none())
        {
            let Some(Repos::Each(globs)) = &master.definition.repos else {
                continue;
            };
            let definition = Loop {
                repos: None,
                ..master.definition.clone()
            };
            for repository in repositories
                .iter()
                .filter(|found| found.unavailable.is_none() && chosen(globs, found))
            {
                let known = copies
                    .iter()
                    .find(|copy| copy.repository_id == repository.id && copy.key == master.key);
                let before = match known {
                    Some(copy) => Some(copy.clone()),
                    None => db.loop_named(repository.id, &master.key).await?,
                };
                let mut copy = match before.clone() {
                    Some(own) if own.home_id != home.id && own.removed_at.is_none() => continue,
                    Some(copy) => copy,
                    None => {
                        db.add_loop(repository.id, home.id, &definition, now)
                            .await?
                    }
                };
                wanted.insert(copy.id);
                (copy.home_id, copy.removed_at, copy.owner) = (home.id, None, master.owner.clone());
                // A pause of the whole loop holds everywhere; one of a copy's own stays its own.
                if master.pause.is_some()
                    || copy
                        .pause
                        .as_ref()
                        .is_some_and(|pause| pause.cause == PauseCause::Owner)
                {
                    copy.pause.clone_from(&master.pause);
                }
                define(&mut copy, definition.clone(), now);
                if before.as_ref() != Some(&copy) {
                    db.wake(crate::store::Topic::Loops);
                    self.update_loop(db, copy).await?;
                }
            }
        }
        for copy in copies.into_iter().filter(|copy| !wanted.contains(&copy.id)) {
            self.remove_loop(db, copy, true).await?;
        }
        Ok(())
    }

    /// The loop itself, then its copies if it has any.
    pub(super) async fn with_copies(&self, row: LoopRow) -> Result<Vec<LoopRow>> {
        let mut rows = Vec::new();
        if row.is_master() {
            rows = self.store.read().await?.loops_from(row.home_id).await?;
            rows.retain(|copy| {
                copy.key == row.key && copy.id != row.id && copy.removed_at.is_none()
            });
        }
        rows.insert(0, row);
        Ok(rows)
    }

    /// Why a copy cannot go on by itself, if the whole loop is paused.
    pub(super) async fn organisations_pause(&self, row: &LoopRow) -> Result<Option<String>> {
        if row.home_id == row.repository_id {
            return Ok(None);
        }
        let master = self
            .store
            .read()
            .await?
            .loop_named(row.home_id, &row.key)
            .await?;
        let pause = master.and_then(|master| master.pause);
        Ok(pause
            .map(|_| "It is paused for the whole organisation, in its `.loops` repository.".into()))
    }

    /// The least private of the loop's message destinations.
    pub(super) fn audience(&self, definition: &Loop) -> Privacy {
        let mut names = definition
            .outputs
            .messages
            .iter()
            .flat_map(|messages| &messages.to);
        let is_public = |name| {
            self.settings
                .destinations
                .get(name)
                .is_some_and(|to| to.value.visibility == Visibility::Public)
        };
        if names.any(is_public) {
            Privacy::Public
        } else {
            Privacy::Private
        }
    }

    /// The repositories that an `across` run reads, and a note on each that it may not.
    pub(super) async fn across(
        &self,
        home: &Repository,
        row: &LoopRow,
        definition: &Loop,
    ) -> Result<(Vec<Repository>, Vec<String>)> {
        let Some(Repos::Across(globs)) = &definition.repos else {
            return Ok(Default::default());
        };
        // The report and the transcript stay with the home repository, so it counts as a place written to.
        let audience = self.audience(definition).min(home.privacy);
        let mut candidates = self
            .store
            .read()
            .await?
            .repositories_of(home.installation_id)
            .await?;
        candidates.retain(|found| found.unavailable.is_none() && chosen(globs, found));

        let judged = stream::iter(candidates).map(|repository| async move {
            let objection = if repository.privacy > audience {
                Some("it is more private than a place that this loop writes to")
            } else if !self.owner_reaches(&repository, row, Access::Read).await? {
                Some("the loop's owner cannot read it")
            } else {
                None
            };
            anyhow::Ok((repository, objection))
        });
        let (mut readable, mut notes) = (Vec::new(), Vec::new());
        for (repository, objection) in judged.buffered(8).try_collect::<Vec<_>>().await? {
            match objection {
                Some(why) => notes.push(format!("{} was left out: {why}.", repository.name)),
                None => readable.push(repository),
            }
        }
        Ok((readable, notes))
    }
}
