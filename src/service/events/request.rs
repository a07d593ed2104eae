//! Whether an event's sender may start a loop, and what the run is then about.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{Event, trusts_loops};
use crate::github::webhook::{Item, Payload};
use crate::publish;
use crate::run::{Request, Subject};
use crate::service::Service;
use crate::service::admit::Standing;
use crate::service::subjects::{Writers, branch, set_subject};
use crate::store::{LoopRow, Run};
use crate::trigger::EventName;

impl Service {
    /// `None` if whoever sent the event may not start this loop.
    pub(super) async fn request_for(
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
            && !name.counts_from_loops()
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
