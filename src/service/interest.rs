//! Whether anything cares about a webhook, told without a call to GitHub. In doubt, something does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::Service;
use super::events::trusts_loops;
use crate::github::webhook::{Concern, Hook};
use crate::store::{LoopRow, Topic};
use crate::trigger::{EventName, Facts, Filter, Fit};

/// In case a wake-up from another node was lost.
const FRESH_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Interests {
    cache: Mutex<Cache>,
    /// Installations on accounts that the operator does not allow.
    pub refused: Mutex<HashSet<i64>>,
}

/// By installation and repository. `None` is doubt: the loops are not known, or about to change.
#[derive(Default)]
struct Cache {
    filled: Option<(u64, Instant)>,
    listeners: HashMap<(i64, Option<i64>), Listeners>,
}

type Listeners = Option<Arc<[Listener]>>;

struct Listener {
    on: Vec<EventName>,
    filter: Option<Filter>,
    trusts_loops: bool,
}

impl Listener {
    fn of(row: LoopRow) -> Option<Self> {
        (row.is_listening() && !row.definition.on.is_empty()).then(|| Self {
            trusts_loops: trusts_loops(&row.definition),
            on: row.definition.on,
            filter: row.definition.filter,
        })
    }

    /// `facts` is `None` where the payload does not hold the whole subject.
    fn may_want(&self, name: &EventName, hook: &Hook, facts: Option<&Facts>) -> bool {
        let (Some(filter), Some(facts)) = (&self.filter, facts) else {
            return true;
        };
        match (filter.test(facts), name) {
            (Fit::Needs(_), _) => true,
            // Starting to fit fires, and ceasing to is remembered.
            (now, EventName::IssueMatches) => {
                now != hook
                    .payload
                    .undo(facts)
                    .map_or(Fit::No, |was| filter.test(&was))
                    || (now == Fit::Yes && hook.payload.adds_an_alternative(filter))
            }
            (now, _) => now == Fit::Yes,
        }
    }
}

impl Service {
    pub(super) async fn is_wanted(&self, hook: &Hook, concerns: &[Concern]) -> Result<bool> {
        let payload = &hook.payload;
        if concerns.first() != Some(&Concern::Installation)
            && self
                .interests
                .refused
                .lock()
                .contains(&payload.installation.id)
        {
            return Ok(false);
        }
        let names = match concerns {
            [] => return Ok(false),
            [Concern::Events(names)] => names,
            _ => return Ok(true),
        };
        let repository = payload.repository.as_ref().map(|place| place.id);
        let Some(listeners) = self.listeners(payload.installation.id, repository).await? else {
            return Ok(true);
        };
        let is_ours = self.bot.get() == Some(&payload.sender.login);
        let facts = (!listeners.is_empty() && hook.holds_its_subject()).then(|| payload.facts());
        Ok(listeners.iter().any(|listener| {
            names.iter().any(|name| {
                // What we do ourselves starts nothing, but it can make an issue stop fitting.
                let counts = !is_ours
                    || listener.trusts_loops
                    || name.counts_from_loops()
                    || *name == EventName::IssueMatches;
                counts
                    && listener.on.contains(name)
                    && listener.may_want(name, hook, facts.as_ref())
            })
        }))
    }

    async fn listeners(
        &self,
        installation_id: i64,
        repository_id: Option<i64>,
    ) -> Result<Listeners> {
        let key = (installation_id, repository_id);
        let changes = self.store.changes(Topic::Loops);
        {
            let mut cache = self.interests.cache.lock();
            if !cache
                .filled
                .is_some_and(|(at, time)| at == changes && time.elapsed() < FRESH_FOR)
            {
                *cache = Cache {
                    filled: Some((changes, Instant::now())),
                    listeners: HashMap::new(),
                };
            }
            if let Some(listeners) = cache.listeners.get(&key) {
                return Ok(listeners.clone());
            }
        }
        let mut db = self.store.read().await?;
        let rows = match repository_id {
            _ if db.is_reconfiguring(installation_id).await? => None,
            Some(id) if db.file_state(id).await?.read_at.is_none() => None,
            Some(id) => Some(db.loops_of(id).await?),
            None => Some(db.loops_of_installation(installation_id).await?),
        };
        let listeners: Listeners =
            rows.map(|rows| rows.into_iter().filter_map(Listener::of).collect());
        let mut cache = self.interests.cache.lock();
        if cache.filled.is_some_and(|(at, _)| at == changes) {
            cache.listeners.insert(key, listeners.clone());
        }
        Ok(listeners)
    }
}
