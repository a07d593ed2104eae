//! What is told of one run, in its check run and in the answer to whoever asked for it.

use std::time::Duration;

use askama::Template;

use crate::publish::error::Result;
use crate::publish::text::{Inert, REMARK, code, link, one_line};
use crate::publish::{Published, Publisher};
use crate::run::{Proposal, RunState};
use crate::store::{Approval, ApprovalState, Run};

const LISTED: usize = 25;

pub struct Story<'a> {
    pub run: &'a Run,
    pub inert: Inert,
    /// `None` where the run's own words may not be shown.
    pub proposal: Option<Proposal>,
    pub shows_details: bool,
    pub approvals: Vec<Approval>,
    link: String,
}

#[derive(Template)]
#[template(path = "github/run.md")]
struct Summary<'a> {
    name: &'a str,
    state: &'a str,
    facts: Vec<String>,
    paragraphs: Vec<String>,
}

impl Publisher {
    pub(super) async fn story<'a>(&self, run: &'a Run) -> Result<Story<'a>> {
        let (inert, shows_details) = (
            self.inert_for(run).await?,
            self.repository.shows_details(&run.definition),
        );
        let mut db = self.store.read().await?;
        let proposal = if shows_details {
            db.proposal(run.id).await?
        } else {
            None
        };
        let approvals = db.approvals_of(run.id).await?;
        Ok(Story {
            run,
            inert,
            proposal,
            shows_details,
            approvals,
            link: self.run_link(run.id),
        })
    }
}

/// Completes "The loop ...". A run that is queued reads as one that is running, which saves an edit.
fn state_in_words(state: RunState) -> &'static str {
    match state {
        RunState::Waiting => "is waiting",
        RunState::Queued | RunState::Running => "is on it",
        RunState::NeedsApproval => "needs approval",
        RunState::Succeeded => "succeeded",
        RunState::NothingToDo => "found nothing to do",
        RunState::Skipped => "was skipped",
        RunState::Failed => "failed",
        RunState::Cancelled => "was cancelled",
    }
}

/// How to answer, under what is asked.
pub fn approval_in_words(approval: &Approval, inert: &Inert) -> String {
    let (id, summary) = (
        approval.id,
        inert.markdown(&one_line(&approval.summary), REMARK),
    );
    format!(
        "{}. Answer with `/loops approve {id}` or `/loops deny {id}`.",
        one_line(&summary).trim_end_matches('.')
    )
}

impl Story<'_> {
    pub fn pending(&self) -> impl Iterator<Item = &Approval> {
        self.approvals
            .iter()
            .filter(|approval| approval.state == ApprovalState::Pending)
    }

    /// In about `bytes`.
    pub fn summary(&self, bytes: usize) -> Result<String> {
        let run = self.run;
        let published = Published::of(run);
        let mut paragraphs: Vec<String> = self
            .pending()
            .map(|approval| approval_in_words(approval, &self.inert))
            .collect();
        if paragraphs.is_empty() {
            paragraphs.extend(
                self.reason()
                    .map(|reason| self.inert.reason(&reason, bytes / 4)),
            );
        }
        let written = published
            .written
            .iter()
            .map(|written| link(&written.in_words(), written.url.as_deref()));
        let notes = published
            .notes
            .iter()
            .chain(self.proposal.iter().flat_map(|proposal| &proposal.notes));
        let notes = notes
            .filter(|note| self.shows_details && run.reason.as_ref() != Some(note))
            .map(|note| one_line(note));
        let refused = self
            .proposal
            .iter()
            .flat_map(|proposal| &proposal.refused_hosts);
        let refused = refused.map(|host| {
            format!(
                "It was refused the host {}; `network` can allow it.",
                code(host)
            )
        });
        let unsaid = (published.held_back && !self.shows_details).then(|| {
            "Something that it proposed was not published. The run's page says why.".to_owned()
        });
        let items = written
            .take(LISTED)
            .chain(unsaid)
            .chain(notes.take(LISTED))
            .chain(refused.take(LISTED));
        let list = itertools::join(items.map(|item| format!("- {item}")), "\n");
        paragraphs.push(self.inert.markdown(&list, bytes / 4));
        if self.shows_details {
            let left = bytes.saturating_sub(paragraphs.iter().map(String::len).sum());
            paragraphs.push(self.inert.markdown(&run.report, left));
        }
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        let (name, state) = (&run.definition.name, state_in_words(run.state));
        Ok(Summary {
            name,
            state,
            facts: self.facts(),
            paragraphs,
        }
        .render()?)
    }

    /// Only these states' reasons are always in our own words.
    fn reason(&self) -> Option<String> {
        let is_ours = matches!(self.run.state, RunState::Waiting | RunState::Skipped);
        if self.shows_details || is_ours {
            return self.run.reason.clone();
        }
        let id = self.run.id;
        (self.run.state == RunState::Failed).then(|| format!("This repository is public, so the reason is not shown. `report: public` shows it here; on a server, so do the dashboard and `loops logs {id}`."))
    }

    fn facts(&self) -> Vec<String> {
        let mut facts = vec![self.link.clone()];
        if let Some((start, end)) = self
            .run
            .started_at
            .zip(self.run.finished_at)
            .filter(|_| self.shows_details)
        {
            let seconds = (end - start).num_seconds().max(1).unsigned_abs();
            facts.push(self.run.cost.to_string());
            facts.push(humantime::format_duration(Duration::from_secs(seconds)).to_string());
        }
        facts
    }
}
