//! Loops, listed and one by one.

use std::slice::from_ref;

use chrono::NaiveTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::Display;

use super::{Day, Paged, Viewer, cut, page_size};
use crate::authoring::Preview;
use crate::config::{Loop, Money, Selection};
use crate::policy::PauseCause;
use crate::publish::text::digest;
use crate::run::RunState;
use crate::service::ActionResult;
use crate::store::{Decided, LoopFilter, LoopRow, LoopSearch, Repository, RunMark, Time};

pub const STRIP: u32 = 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoopQuery {
    /// `owner/name`.
    pub repository: Option<String>,
    /// A loop's whole name.
    pub name: Option<String>,
    /// Part of a name, repository, owner or description.
    pub search: Option<String>,
    pub state: Option<LoopFilter>,
    /// From 1 to 100; 25 if left out.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LoopState {
    On,
    /// On, but its last run failed.
    Failing,
    Paused,
    /// `enabled: false`.
    Off,
    /// Its repository is archived, or out of the App's reach.
    Unavailable,
    /// No longer in the file.
    Removed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LoopSummary {
    pub repository: String,
    pub name: String,
    pub description: Option<String>,
    pub state: LoopState,
    /// Why it is not simply on.
    pub reason: Option<String>,
    /// What starts it, in words.
    pub trigger: String,
    pub owner: Option<String>,
    pub next_run: Option<Time>,
    /// The newest first.
    pub recent_runs: Vec<RunMark>,
    /// Those that ended in the last 30 days, skipped ones aside.
    pub runs: u32,
    /// From 0 to 1, over the last 30 days.
    pub success_rate: Option<f64>,
    /// From 0 to 1: of its pull requests decided in the last 30 days, those that were merged.
    pub merge_rate: Option<f64>,
    /// In the last 30 days.
    #[schemars(with = "f64")]
    pub spend_usd: Money,
    /// Its agent, MCP servers and message destinations.
    pub services: Vec<String>,
    /// Whether the caller may run, pause and edit it.
    pub can_manage: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LoopDetail {
    #[serde(flatten)]
    pub summary: LoopSummary,
    /// As `loops check --json` prints it.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub definition: Loop,
    /// What a change to the file, or a change of owner, waits for.
    pub awaits_accept: Option<String>,
    /// What accepting would change, a line of Markdown each.
    pub pending_changes: Vec<String>,
    /// The definition that accepting would put in force.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub pending_definition: Option<Loop>,
    /// Send it to `accept` as `digest`, so that no later change is accepted in this one's place.
    #[serde(default)]
    pub pending_digest: String,
    /// The last 30, the oldest first.
    pub days: Vec<Day>,
    /// The spend of those days for each pull request merged in them.
    #[schemars(with = "Option<f64>")]
    pub cost_per_merge_usd: Option<Money>,
}

impl LoopSummary {
    pub fn is_on(&self) -> bool {
        matches!(self.state, LoopState::On | LoopState::Failing)
    }

    /// Whether the switch and Run now apply.
    pub fn is_operable(&self) -> bool {
        self.can_manage && (self.is_on() || self.state == LoopState::Paused)
    }

    pub fn last_run(&self) -> Option<&RunMark> {
        let ran = self
            .recent_runs
            .iter()
            .find(|run| run.state != RunState::Skipped);
        ran.or(self.recent_runs.first())
    }
}

impl Viewer {
    pub async fn loops(&self, query: &LoopQuery) -> ActionResult<Paged<LoopSummary>> {
        let size = page_size(query.limit)?;
        let skip = query.cursor.unwrap_or(0).max(0);
        let search = LoopSearch {
            visible: &self.visible_in(query.repository.as_deref()).await?,
            name: query.name.as_deref(),
            text: query.search.as_deref().map(str::trim),
            state: query.state,
        };
        let mut rows = self
            .service
            .store
            .read()
            .await?
            .search_loops(&search, skip, size + 1)
            .await?;
        let next = cut(&mut rows, size).map(|_| skip + i64::from(size));
        let mut items = Vec::new();
        for (repository, row) in self.placed(rows, |row| row.repository_id).await? {
            items.push(self.describe(repository, row).await?.summary);
        }
        Ok(Paged { items, next })
    }

    pub async fn one_loop(&self, repository: &str, name: &str) -> ActionResult<LoopDetail> {
        let (repository, row) = self.find_loop(repository, name).await?;
        self.describe(repository, row).await
    }

    /// The agent's notes, which like a transcript need write access.
    pub async fn notes(&self, repository: &str, name: &str) -> ActionResult<String> {
        let (repository, row) = self.find_loop(repository, name).await?;
        self.asker(repository.id).require_write()?;
        Ok(self.service.store.read().await?.notes(row.id).await?)
    }

    async fn describe(&self, repository: Repository, row: LoopRow) -> ActionResult<LoopDetail> {
        let now = self.service.clock.now();
        let can_manage = self.can_manage(&repository, &row).await;
        let mut db = self.service.store.read().await?;
        let days = self.tallies.days(&mut db, row.id, now).await?;
        let since = days[0].date.and_time(NaiveTime::MIN).and_utc();
        let Decided { merged, rejected } = db.decided_pull_requests(&row, since).await?;
        let spend: Money = days.iter().map(|day| day.cost_usd).sum();
        let total = |count: fn(&Day) -> u32| days.iter().map(count).sum::<u32>();
        let (good, failed) = (total(|day| day.good), total(|day| day.failed));
        let (state, reason) = state_of(&repository, &row, now);
        let (pending_digest, pending_changes) = (pending_digest(&row), pending_changes(&row, now));
        let summary = LoopSummary {
            name: row.name().to_owned(),
            description: row.definition.description.clone(),
            state,
            reason,
            trigger: row.definition.trigger_in_words(),
            owner: row.owner,
            next_run: row
                .next_due
                .filter(|_| matches!(state, LoopState::On | LoopState::Failing)),
            recent_runs: db.run_marks(row.id, STRIP).await?,
            runs: good + failed + total(|day| day.cancelled),
            success_rate: share(good, failed),
            merge_rate: share(merged, rejected),
            spend_usd: spend,
            services: self.services(&repository, &row.definition),
            can_manage,
            repository: repository.name,
        };
        let unowned = row.pause.filter(|pause| pause.cause == PauseCause::Owner);

        Ok(LoopDetail {
            summary,
            pending_changes,
            pending_definition: row.pending.as_ref().map(|it| it.definition.clone()),
            pending_digest,
            definition: row.definition,
            awaits_accept: row
                .pending
                .map(|pending| pending.reason)
                .or(unowned.map(|pause| pause.reason)),
            days,
            cost_per_merge_usd: spend.0.checked_div(merged.into()).map(Money),
        })
    }

    fn services(&self, repository: &Repository, definition: &Loop) -> Vec<String> {
        let settings = &self.service.settings;
        let agent = match definition.run {
            Some(_) => "script".to_owned(),
            None => definition.agent.unwrap_or(settings.agent).to_string(),
        };
        let servers = match &definition.mcp {
            Selection::Only(names) => names.clone(),
            Selection::All if definition.prompt.is_some() => {
                let offered = settings
                    .mcp
                    .iter()
                    .filter(|(_, server)| server.to(&repository.name).is_some());
                offered.map(|(name, _)| name.clone()).collect()
            }
            _ => Vec::new(),
        };
        let destinations = definition
            .outputs
            .messages
            .iter()
            .flat_map(|messages| messages.to.clone());
        [agent]
            .into_iter()
            .chain(servers)
            .chain(destinations)
            .collect()
    }
}

/// It differs with what waits to be accepted, and with whether anything does.
pub fn pending_digest(row: &LoopRow) -> String {
    let definition = row.pending.as_ref().map(|pending| &pending.definition);
    digest(&json!(definition).to_string())
}

/// What accepting would change, a line of Markdown each.
pub fn pending_changes(row: &LoopRow, now: Time) -> Vec<String> {
    let before = from_ref(&row.definition);
    let after = row.pending.iter().map(|it| from_ref(&it.definition));
    after
        .flat_map(|after| Preview::new(before, after, now).loops)
        .flat_map(|it| [it.differences, it.new_rights].concat())
        .collect()
}

fn share(part: u32, rest: u32) -> Option<f64> {
    (part + rest > 0).then(|| f64::from(part) / f64::from(part + rest))
}

pub(super) fn state_of(
    repository: &Repository,
    row: &LoopRow,
    now: Time,
) -> (LoopState, Option<String>) {
    let (state, reason) = if row.removed_at.is_some() {
        (
            LoopState::Removed,
            "It is not in force. Its history is kept for 30 days after it leaves the file."
                .to_owned(),
        )
    } else if let Some(why) = &repository.unavailable {
        (LoopState::Unavailable, why.clone())
    } else if !row.definition.enabled {
        (LoopState::Off, "The file says `enabled: false`.".to_owned())
    } else if let Some(pause) = row.pause.as_ref().filter(|pause| !pause.is_over(now)) {
        (LoopState::Paused, pause.reason.clone())
    } else {
        match row.failures {
            0 => return (LoopState::On, None),
            1 => (LoopState::Failing, "Its last run failed.".to_owned()),
            count => (LoopState::Failing, format!("Its last {count} runs failed.")),
        }
    };
    (state, Some(reason))
}
