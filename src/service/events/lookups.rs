//! Fills in what an event's payload leaves out.

use anyhow::Result;

use super::Event;
use crate::config::Loop;
use crate::github::Repo;
use crate::github::webhook::{Item, Payload};
use crate::store::Repository;
use crate::trigger::{EventName, Fit, Lookup};

impl Event<'_> {
    /// Asks GitHub only for what the filter cannot do without, and only once for all loops.
    pub(super) async fn fits(&mut self, definition: &Loop, repo: &Repo) -> Result<bool> {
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
pub(super) async fn complete(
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
