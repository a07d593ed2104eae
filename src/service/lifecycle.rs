//! A loop's state over time: its next due time, its pauses, and its owner.

use anyhow::Result;
use chrono::Days;

use super::Service;
use crate::config::Loop;
use crate::github::Access;
use crate::policy::{self, Pause, PauseCause};
use crate::schedule::start_of_day;
use crate::store::{ChoreKind, Db, LoopRow, Repository, Time};

/// Gives the loop this definition. An edit of the schedule starts no catch-up and repeats no due time.
pub(super) fn define(row: &mut LoopRow, definition: Loop, now: Time) {
    let timing = |of: &Loop| (of.schedule.clone(), of.timezone, of.starts, of.expires);
    let is_retimed = timing(&row.definition) != timing(&definition);
    if row.definition.budget != definition.budget {
        lift(row, |cause| matches!(cause, PauseCause::Budget { .. }));
    }
    row.definition = definition;
    if !row.is_listening() {
        row.next_due = None;
    } else if is_retimed || row.next_due.is_none() {
        let after = row.last_due.map_or(now, |last| last.max(now));
        row.next_due = row
            .definition
            .timetable()
            .ok()
            .and_then(|timetable| timetable.next_after(after));
    }
}

/// Pauses the loop and tells its owner, unless it is paused for a reason that lasts longer.
pub(super) fn pause(row: &mut LoopRow, pause: Pause) {
    if row
        .pause
        .as_ref()
        .is_none_or(|present| matches!(present.cause, PauseCause::Budget { .. }))
    {
        row.notice = Some(format!("Paused. {}", pause.reason));
        row.pause = Some(pause);
    }
}

pub(super) fn lift(row: &mut LoopRow, which: impl Fn(PauseCause) -> bool) {
    if row.pause.take_if(|pause| which(pause.cause)).is_some() {
        row.notice = row.pending.as_ref().map(|pending| pending.reason.clone());
    }
}

/// Why nothing will start the loop again, if that is so.
pub(super) fn end_of_life(row: &LoopRow, now: Time) -> Option<Pause> {
    let definition = &row.definition;
    let is_out_of_times =
        !definition.schedule.is_empty() && definition.on.is_empty() && row.next_due.is_none();
    let out_of_times =
        || is_out_of_times.then(|| PauseCause::Ended.because("Its schedule has no future time."));
    policy::ended(definition, row.runs_started, now)
        .or_else(out_of_times)
        .filter(|_| row.is_listening())
}

/// When time alone will next pause or revive the loop.
pub(super) fn next_turn(row: &LoopRow, now: Time) -> Option<Time> {
    let expiry = row
        .definition
        .expires
        .and_then(|day| day.checked_add_days(Days::new(1)));
    let expiry = expiry.map(|day| start_of_day(day, row.definition.timezone));
    let refill = row.pause.as_ref().and_then(|pause| match pause.cause {
        PauseCause::Budget { until } => Some(until),
        _ => None,
    });
    expiry
        .into_iter()
        .chain(refill)
        .filter(|time| *time > now)
        .min()
}

impl Service {
    /// Saves the loop with the pauses that time and counts call for, and has its status issue follow.
    pub(super) async fn update_loop(&self, db: &mut Db, row: LoopRow) -> Result<()> {
        let now = self.clock.now();
        let id = row.id;
        if let Some(turn) = self.reconsider(db, row).await? {
            db.want_chore(ChoreKind::Reconsider, id, turn.max(now))
                .await?;
        }
        Ok(())
    }

    /// Gives the time at which to do so again.
    pub(super) async fn reconsider(&self, db: &mut Db, mut row: LoopRow) -> Result<Option<Time>> {
        let now = self.clock.now();
        let end = end_of_life(&row, now);
        if row.pause != end {
            let is_over = row.pause.as_ref().is_some_and(|pause| pause.is_over(now));
            lift(&mut row, |cause| is_over || cause == PauseCause::Ended);
            if let Some(end) = end {
                pause(&mut row, end);
            }
        }
        let shown = |row: &LoopRow| {
            (
                row.pause.clone(),
                row.notice.clone(),
                row.owner.clone(),
                row.removed_at,
                row.definition.clone(),
            )
        };
        if db.loop_by_id(row.id).await?.as_ref().map(shown) != Some(shown(&row)) {
            db.want_chore(ChoreKind::Status, row.repository_id, now)
                .await?;
        }
        db.save_loop(&row).await?;
        Ok(next_turn(&row, now))
    }

    /// Changes the loop as it is now, in a transaction of its own.
    pub(super) async fn change_loop(
        &self,
        id: i64,
        change: impl FnOnce(&mut LoopRow),
    ) -> Result<()> {
        let mut db = self.store.write().await?;
        let Some(mut row) = db.loop_by_id(id).await? else {
            return Ok(());
        };
        change(&mut row);
        self.update_loop(&mut db, row).await?;
        db.commit().await
    }

    /// `None` unless the loop's owner is one person: a team or a bot cannot be asked about.
    async fn owners_access(
        &self,
        repository: &Repository,
        row: &LoopRow,
    ) -> Result<Option<Access>> {
        match row
            .owner
            .as_ref()
            .filter(|owner| !owner.contains('/') && !owner.ends_with("[bot]"))
        {
            Some(owner) => Ok(Some(self.repo(repository).access(owner).await?)),
            None => Ok(None),
        }
    }

    pub(super) async fn owner_has_left(&self, home: &Repository, row: &LoopRow) -> Result<bool> {
        Ok(self
            .owners_access(home, row)
            .await?
            .is_some_and(|access| access < Access::Write))
    }

    /// An organisation's loop goes only where its owner is known to be allowed.
    pub(super) async fn owner_reaches(
        &self,
        repository: &Repository,
        row: &LoopRow,
        access: Access,
    ) -> Result<bool> {
        Ok(self.owners_access(repository, row).await? >= Some(access))
    }

    /// Pauses the loop if its owner has lost write access where it is written, and says why.
    pub(super) async fn check_owner(
        &self,
        home: &Repository,
        row: &LoopRow,
    ) -> Result<Option<String>> {
        if !self.owner_has_left(home, row).await? {
            return Ok(None);
        }
        let reason = format!(
            "Its owner, {}, no longer has write access to {}. An admin can take it over there with `/loops accept {}`.",
            row.owner.as_deref().unwrap_or_default(),
            home.name,
            row.name()
        );
        let master = self
            .store
            .read()
            .await?
            .loop_named(home.id, &row.key)
            .await?;
        for id in master.map(|master| master.id).into_iter().chain([row.id]) {
            self.change_loop(id, |row| pause(row, PauseCause::Owner.because(&reason)))
                .await?;
        }
        Ok(Some(reason))
    }
}
