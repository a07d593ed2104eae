//! The daily and open caps, and the operator's ceiling.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Published;
use super::publication::Publication;
use crate::config::{Loop, OutputKind, Period};
use crate::policy::{period_end, period_start};
use crate::settings::Settings;
use crate::store::{Db, Reservation, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowance {
    /// For `Job::allowance`.
    pub left: BTreeMap<OutputKind, u32>,
    /// Why a run would be of no use now.
    pub at_cap: Option<AtCap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AtCap {
    pub reason: String,
    /// `None`: until one of its pull requests is merged or closed.
    pub until: Option<Time>,
}

/// What one cap leaves.
pub(super) struct Room {
    pub left: u32,
    /// In words: "the loop's cap on `comments`, 5 a day".
    pub cap: String,
    pub until: Option<Time>,
}

/// From the store alone.
pub async fn allowance(
    db: &mut Db,
    settings: &Settings,
    repository_id: i64,
    definition: &Loop,
    now: Time,
) -> Result<Allowance> {
    let mut allowance = Allowance::default();
    let only_pull_requests = (definition.outputs.granted())
        .all(|(kind, _)| matches!(kind, OutputKind::PullRequests | OutputKind::Comments));
    let builds_on_one = db
        .standing_pull_request(repository_id, definition)
        .await?
        .is_some();
    for (kind, _) in definition.outputs.granted() {
        if kind == OutputKind::PullRequests && builds_on_one {
            continue;
        }
        let room = room(db, settings, repository_id, definition, kind, now).await?;
        allowance.left.insert(kind, room.left);
        if room.left == 0
            && kind == OutputKind::PullRequests
            && only_pull_requests
            && definition.prompt.is_some()
        {
            let remedy = if room.until.is_some() {
                ""
            } else {
                " Merge or close one, and it goes on."
            };
            let reason = format!("It has reached {}.{remedy}", room.cap);
            allowance.at_cap = Some(AtCap {
                reason,
                until: room.until,
            });
        }
    }
    Ok(allowance)
}

/// The tightest of the caps on `kind`.
async fn room(
    db: &mut Db,
    settings: &Settings,
    repository_id: i64,
    definition: &Loop,
    kind: OutputKind,
    now: Time,
) -> Result<Room> {
    let (loop_key, zone) = (definition.name.to_lowercase(), definition.timezone);
    let per_day = definition.outputs.caps(kind).map_or(0, |caps| caps.per_day);
    let today = period_start(Period::Day, zone, now);
    let used = db
        .count_reserved(repository_id, Some(&loop_key), kind, today)
        .await?;
    let daily = Room {
        left: per_day.saturating_sub(used),
        cap: format!("the loop's cap on `{kind}`, {per_day} a day"),
        until: Some(period_end(Period::Day, zone, now)),
    };
    let Some(output) = definition
        .outputs
        .pull_requests
        .as_ref()
        .filter(|_| kind == OutputKind::PullRequests)
    else {
        return Ok(daily);
    };
    let most = if output.single {
        output.open.min(1)
    } else {
        output.open
    };
    let open = Room {
        left: most.saturating_sub(
            db.count_open_pull_requests(repository_id, &loop_key)
                .await?,
        ),
        cap: format!("the loop's cap on `{kind}`, {most} open at a time"),
        until: None,
    };
    let ceiling = ceiling(db, settings, repository_id, now).await?;
    Ok([ceiling, open].into_iter().fold(daily, |tightest, room| {
        if room.left < tightest.left {
            room
        } else {
            tightest
        }
    }))
}

/// The operator's limit on pull requests, whose days are those of UTC.
pub(super) async fn ceiling(
    db: &mut Db,
    settings: &Settings,
    repository_id: i64,
    now: Time,
) -> Result<Room> {
    let today = period_start(Period::Day, chrono_tz::UTC, now);
    let used = db
        .count_reserved(repository_id, None, OutputKind::PullRequests, today)
        .await?;
    let most = settings.pull_requests_per_day;
    Ok(Room {
        left: most.saturating_sub(used),
        cap: format!("the operator's ceiling on pull requests in this repository, {most} a day"),
        until: Some(period_end(Period::Day, chrono_tz::UTC, now)),
    })
}

impl Publication<'_> {
    /// Counts the write `key` against the caps, unless it is counted already. Gives the cap that is full, if one is.
    pub(super) async fn reserve(&self, key: &str, kind: OutputKind) -> Result<Option<Room>> {
        let (repository_id, now) = (self.repository.id, self.clock.now());
        let mut db = self.leased().await?;
        if db.is_reserved(repository_id, key).await? {
            return Ok(None);
        }
        let room = room(
            &mut db,
            &self.settings,
            repository_id,
            &self.run.definition,
            kind,
            now,
        )
        .await?;
        if room.left == 0 {
            return Ok(Some(room));
        }
        let reservation = Reservation {
            repository_id,
            key: key.to_owned(),
            loop_key: self.loop_key.clone(),
            kind,
            at: now,
            opening_run: (kind == OutputKind::PullRequests).then_some(self.run.id),
        };
        db.add_reservation(&reservation).await?;
        db.commit().await?;
        Ok(None)
    }

    pub(super) async fn release(&self, key: &str) -> Result<()> {
        let mut db = self.leased().await?;
        db.release_reservation(self.repository.id, key).await?;
        db.commit().await
    }
}

impl Room {
    /// `what` is such as "The comment on #7".
    pub fn held_back(&self, what: &str) -> Published {
        Published::held_back(format!(
            "{what} was kept but not published: it would pass {}.",
            self.cap
        ))
    }
}
