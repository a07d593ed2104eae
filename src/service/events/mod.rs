//! Turns an event into runs of the loops that wait for it.

mod edge;
mod lookups;
mod request;

use anyhow::Result;
use chrono::TimeDelta;
use itertools::Itertools;

use super::Service;
use super::admit::PUSHES;
use super::subjects::Writers;
use crate::config::Loop;
use crate::github::webhook::{Hook, Payload};
use crate::run::{Origin, Subject};
use crate::store::{LoopRow, NewRun, Repository, Run};
use crate::trigger::{EventName, Facts};
use edge::Edge;
use lookups::complete;

/// The deliveries of one change to an issue arrive within this time.
const ONE_CHANGE: TimeDelta = TimeDelta::seconds(60);

pub(super) fn trusts_loops(definition: &Loop) -> bool {
    definition
        .trust
        .iter()
        .any(|login| login.eq_ignore_ascii_case("loops"))
}

/// One event on one subject.
struct Event<'a> {
    repository: &'a Repository,
    delivery: &'a str,
    payload: Payload,
    names: Vec<EventName>,
    facts: Facts,
}

impl Service {
    pub(super) async fn on_events(
        &self,
        repository: &Repository,
        delivery: &str,
        hook: Hook,
        names: &[EventName],
    ) -> Result<()> {
        let mut rows = self.store.read().await?.loops_of(repository.id).await?;
        rows.retain(|row| {
            row.is_listening() && row.definition.on.iter().any(|name| names.contains(name))
        });
        if rows.is_empty() {
            return Ok(());
        }
        let wanted = names
            .iter()
            .filter(|name| rows.iter().any(|row| row.definition.on.contains(name)));
        let mut writers = self.writers(self.repo(repository)).await?;
        let mut offered = Ok(());
        for (payload, names) in complete(
            &writers.repo,
            repository,
            hook.payload,
            wanted.cloned().collect(),
        )
        .await?
        {
            let mut event = Event {
                repository,
                delivery,
                facts: payload.facts(),
                payload,
                names,
            };
            for row in &rows {
                offered = offered.and(self.offer(&mut event, row, &mut writers).await);
            }
        }
        offered
    }

    /// Its payload names no repository, so each one that listens is asked whether the issue is its own.
    pub(super) async fn on_project_item(
        &self,
        delivery: &str,
        hook: &Hook,
        names: &[EventName],
    ) -> Result<()> {
        let Some(item) = &hook.payload.projects_v2_item else {
            return Ok(());
        };
        let rows = self
            .store
            .read()
            .await?
            .loops_of_installation(hook.payload.installation.id)
            .await?;
        let listening = rows.iter().filter(|row| {
            row.is_listening() && row.definition.on.iter().any(|name| names.contains(name))
        });
        for id in listening
            .map(|row| row.repository_id)
            .unique()
            .collect_vec()
        {
            let repository = self.repository(id).await?;
            let repo = self.repo(&repository);
            if repository.unavailable.is_none()
                && let Some(number) = repo.issue_of_node(&item.content_node_id).await?
            {
                let mut hook = hook.clone();
                hook.payload.issue = Some(repo.item(number).await?);
                return self.on_events(&repository, delivery, hook, names).await;
            }
        }
        Ok(())
    }

    async fn offer(
        &self,
        event: &mut Event<'_>,
        row: &LoopRow,
        writers: &mut Writers,
    ) -> Result<()> {
        let definition = &row.definition;
        let names = event
            .names
            .iter()
            .filter(|name| definition.on.contains(name))
            .cloned()
            .collect_vec();
        if names.is_empty() {
            return Ok(());
        }
        let fits = event.fits(definition, &writers.repo).await?;
        let run = if fits {
            self.request_for(event, row, &names[0], writers).await?
        } else {
            None
        };
        let tracks_matches = names.contains(&EventName::IssueMatches);
        if run.is_none() && !tracks_matches {
            return Ok(());
        }

        let is_new_fit =
            tracks_matches && fits && !event.fitted_before(definition, &writers.repo).await?;

        let mut db = self.store.write().await?;
        let Some(row) = db.loop_by_id(row.id).await?.filter(LoopRow::is_listening) else {
            return Ok(());
        };
        let edge = if tracks_matches {
            self.track_match(&mut db, event, &row, fits, is_new_fit)
                .await?
        } else {
            Edge::None
        };
        let fires = edge != Edge::None || names.iter().any(|name| *name != EventName::IssueMatches);
        if let Some((request, standing)) = run.filter(|_| fires) {
            let subject = request.occasion.subject.as_ref().map(Subject::key);
            let lane = subject.unwrap_or_else(|| {
                if names[0] == EventName::Push {
                    PUSHES
                } else {
                    event.delivery
                }
                .to_owned()
            });
            let latest = db.latest_runs_in_lane(row.id, &lane, 1).await?;
            let is_same_change = |run: &Run| {
                request.fingerprint.is_some()
                    && run.request.fingerprint == request.fingerprint
                    && run.created_at + ONE_CHANGE > self.clock.now()
            };
            if edge == Edge::FitsAgain || !latest.iter().any(is_same_change) {
                let key = match &event.payload.check_suite {
                    Some(suite) => format!("checks:{}", suite.head_sha),
                    None => format!("delivery:{}", event.delivery),
                };
                let actor = Some(event.payload.sender.login.clone());
                let installation_id = event.repository.installation_id;
                let new = NewRun {
                    of: &row,
                    installation_id,
                    key,
                    lane,
                    origin: Origin::Event,
                    actor,
                    due_at: None,
                    request,
                    skipped: None,
                };
                self.admit(&mut db, new, standing).await?;
            }
        }
        db.commit().await
    }
}
