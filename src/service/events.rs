//! Turns an event into runs of the loops that wait for it.

use anyhow::Result;
use chrono::TimeDelta;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::Service;
use super::admit::{PUSHES, Standing};
use super::subjects::{Writers, branch, set_subject};
use crate::config::Loop;
use crate::github::Repo;
use crate::github::webhook::{Hook, Item, Payload};
use crate::publish;
use crate::run::{Origin, Request, Subject};
use crate::store::{Db, LoopRow, NewRun, Repository, Run};
use crate::trigger::{EventName, Facts, Fit, Lookup};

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

        let mut db = self.store.write().await?;
        let Some(row) = db.loop_by_id(row.id).await?.filter(LoopRow::is_listening) else {
            return Ok(());
        };
        let edge = if tracks_matches {
            self.track_match(&mut db, event, &row, fits).await?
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

    /// Remembers whether the issue fits, and says whether it has just started to.
    async fn track_match(
        &self,
        db: &mut Db,
        event: &Event<'_>,
        row: &LoopRow,
        fits: bool,
    ) -> Result<Edge> {
        let Some(issue) = event.payload.item() else {
            return Ok(Edge::None);
        };
        let as_of = issue.updated_at.unwrap_or_else(|| self.clock.now());
        let fitted = |facts| {
            row.definition
                .filter
                .as_ref()
                .is_none_or(|filter| filter.test(&facts) == Fit::Yes)
        };
        let edge = match db.last_match(row.id, issue.number).await? {
            Some((_, seen)) if seen > as_of => return Ok(Edge::None),
            Some((false, _)) if fits => Edge::FitsAgain,
            None if fits && !event.payload.undo(&event.facts).is_some_and(fitted) => Edge::Fits,
            _ => Edge::None,
        };
        db.save_match(row.id, issue.number, fits, as_of).await?;
        Ok(edge)
    }

    /// `None` if whoever sent the event may not start this loop.
    async fn request_for(
        &self,
        event: &Event<'_>,
        row: &LoopRow,
        name: &EventName,
        writers: &mut Writers,
    ) -> Result<Option<(Request, Standing)>> {
        let (payload, definition) = (&event.payload, &row.definition);
        let sender = &payload.sender.login;
        let mut request = Request::default();
        let mut standing = Standing::default();
        // Each of these takes write access, or is about the default branch.
        let proves_trust = matches!(
            name,
            EventName::Push
                | EventName::ChecksFailed
                | EventName::ReleasePublished
                | EventName::PrMerged
                | EventName::Dispatch(_)
        );
        if sender == self.bot_login().await?
            && sender.ends_with("[bot]")
            && !matches!(name, EventName::Dispatch(_) | EventName::ChecksFailed)
        {
            let source = if trusts_loops(definition) {
                self.source_of(event).await?
            } else {
                None
            };
            let Some(source) =
                source.filter(|source| source.loop_id != row.id && !source.request.relayed)
            else {
                return Ok(None);
            };
            request.relayed = true;
            request.occasion.restricted = source.request.occasion.restricted;
        } else if !proves_trust && !writers.include(sender, definition).await? {
            if !definition.outsiders {
                return Ok(None);
            }
            (standing.is_outsider, request.occasion.restricted) = (true, true);
        }
        if definition.runs_on.is_some() {
            standing.needs_owner = !self
                .is_owner(event.repository, row.owner.as_deref(), sender)
                .await?;
        }

        let default_branch = &event.repository.default_branch;
        request
            .participants
            .extend((!sender.is_empty()).then(|| sender.clone()));
        request.occasion.event = serde_json::to_value(payload)?;
        request.occasion.event["event"] = name.to_string().into();
        request.occasion.summary = name.to_string();
        if let Some(item) = payload.item() {
            set_subject(&mut request, item, true, definition, writers).await?;
            request.occasion.summary = format!("{name} on #{}", item.number);
            request.fingerprint = fingerprint(name, payload, item);
        } else if let Some(suite) = &payload.check_suite {
            request.occasion.subject = Some(Subject::Commit {
                sha: suite.head_sha.clone(),
            });
            request.revision = Some(branch(default_branch, Some(&suite.head_sha)));
        } else if let Some(release) = &payload.release {
            request.occasion.subject = Some(Subject::Release {
                tag: release.tag_name.clone(),
            });
        } else if *name == EventName::Push {
            request.revision = Some(branch(default_branch, Some(&payload.after)));
        } else if let Some(id) = payload.client_payload.get("id").filter(|id| !id.is_null()) {
            let id = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
            request.occasion.subject = Some(Subject::Dispatch {
                id: id.chars().take(200).collect(),
            });
        }
        Ok(Some((request, standing)))
    }

    /// The run whose output caused one of our own events.
    async fn source_of(&self, event: &Event<'_>) -> Result<Option<Run>> {
        let payload = &event.payload;
        let Some(item) = payload.item() else {
            return Ok(None);
        };
        let mut db = self.store.read().await?;
        let remark = payload.comment.as_ref().or(payload.review.as_ref());
        if remark.is_none() && payload.action != "opened" {
            let lane = format!(
                "{}-{}",
                if item.is_pull_request() {
                    "pr"
                } else {
                    "issue"
                },
                item.number
            );
            if let Some(run) = db.last_proposer(event.repository.id, &lane).await? {
                return Ok(Some(run));
            }
        }
        let Some(id) = publish::run_of(remark.map_or(&item.body, |remark| &remark.body)) else {
            return Ok(None);
        };
        Ok(db
            .run(id)
            .await?
            .filter(|run| run.repository_id == event.repository.id))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    None,
    Fits,
    /// It was seen not to fit in between.
    FitsAgain,
}

impl Event<'_> {
    /// Asks GitHub only for what the filter cannot do without, and only once for all loops.
    async fn fits(&mut self, definition: &Loop, repo: &Repo) -> Result<bool> {
        let Some(filter) = &definition.filter else {
            return Ok(true);
        };
        let (payload, item) = (&self.payload, self.payload.item());
        loop {
            match filter.test(&self.facts) {
                Fit::Yes => return Ok(true),
                Fit::No => return Ok(false),
                Fit::Needs(Lookup::Paths) => {
                    self.facts.paths = Some(match (item, &payload.check_suite) {
                        (Some(item), _) if item.is_pull_request() => {
                            repo.paths_of_pull_request(item.number).await?
                        }
                        (None, Some(suite)) => repo.paths_of_commit(&suite.head_sha).await?,
                        (None, None) if !payload.after.is_empty() => {
                            repo.paths_between(&payload.before, &payload.after).await?
                        }
                        _ => Vec::new(),
                    });
                }
                Fit::Needs(Lookup::Checks) => {
                    let head = item
                        .and_then(|item| item.head.as_ref())
                        .map(|head| &head.sha);
                    self.facts.checks = Some(
                        match payload
                            .check_suite
                            .as_ref()
                            .map(|suite| &suite.head_sha)
                            .or(head)
                        {
                            Some(commit) => repo.failed_check_names(commit).await?,
                            None => Vec::new(),
                        },
                    );
                }
                Fit::Needs(Lookup::Fields) => {
                    self.facts.fields = Some(match item {
                        Some(item) => repo.project_fields(item.number).await?,
                        None => Default::default(),
                    });
                }
            }
        }
    }
}

/// The payload once for each subject, with what it leaves out of that subject filled in.
async fn complete(
    repo: &Repo,
    repository: &Repository,
    mut payload: Payload,
    names: Vec<EventName>,
) -> Result<Vec<(Payload, Vec<EventName>)>> {
    if let Some(commit) = payload.check_suite.as_ref().map(|suite| &suite.head_sha) {
        if names.contains(&EventName::ChecksFailed)
            && repo
                .branch_holds(&repository.default_branch, commit)
                .await?
        {
            return Ok(vec![(payload, vec![EventName::ChecksFailed])]);
        }
        let pulls = if names.contains(&EventName::PrChecksFailed) {
            repo.open_pull_requests_at(commit).await?
        } else {
            Vec::new()
        };
        let us = repo.bot_login().await?;
        let on = |pull: Item| {
            let mut payload = payload.clone();
            // The CI's own bot says nothing of whose work failed.
            if payload.sender.is_bot() && payload.sender.login != us {
                payload.sender = pull.user.clone();
            }
            payload.pull_request = Some(pull);
            (payload, vec![EventName::PrChecksFailed])
        };
        return Ok(pulls.into_iter().map(on).collect());
    }
    if payload.sub_issue.is_some() {
        let is_parents = payload.action.starts_with("sub_issue");
        payload.issue = if is_parents {
            payload.parent_issue.clone()
        } else {
            payload.sub_issue.clone()
        };
    }
    if let Some(issue) = payload.issue.clone().filter(Item::is_pull_request) {
        payload.pull_request = Some(repo.with_branches(issue).await?);
    }
    Ok(vec![(payload, names)])
}

/// The same for all the deliveries that one act causes, where there are several.
fn fingerprint(name: &EventName, payload: &Payload, item: &Item) -> Option<String> {
    let review = payload.review.as_ref().map(|review| review.id);
    let review = review.or(payload
        .comment
        .as_ref()
        .and_then(|comment| comment.pull_request_review_id));
    match name {
        _ if review.is_some() => review.map(|id| format!("review-{id}")),
        EventName::PrReviewRequested => item
            .head
            .as_ref()
            .map(|head| format!("request-{}", head.sha)),
        _ if payload.projects_v2_item.is_some() || payload.sub_issue.is_some() => None,
        EventName::IssueOpened | EventName::IssueChanged | EventName::IssueMatches => {
            let mut facts = item.facts();
            facts.labels.sort();
            facts.assignees.sort();
            Some(hex::encode(Sha256::digest(format!(
                "{facts:?}{}",
                item.body
            ))))
        }
        _ => None,
    }
}
