//! Runs that a person starts: Run now, Run again and `/loops revise`.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::admit::Standing;
use super::subjects::{Writers, branch, set_subject};
use super::{ActionError, ActionResult, Asker, Service};
use crate::config::Loop;
use crate::github::Optional;
use crate::github::webhook::Item;
use crate::run::{Asked, Origin, Request, RunId, Subject};
use crate::store::{LoopRow, NewRun, Repository, Run};

const MOST_ISSUES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct RunNow {
    /// One run is started on each.
    pub issues: Vec<u64>,
    /// Instructions for these runs only.
    pub words: Option<String>,
    pub asked: Option<Asked>,
    /// The same key again starts nothing more. `None`: a fresh one.
    pub key: Option<String>,
}

pub(super) fn fresh_key() -> String {
    format!("now:{:032x}", rand::random::<u128>())
}

/// Whether the loop is about pull requests, so that one it is asked on is checked out.
fn works_on_pull_requests(definition: &Loop) -> bool {
    let outputs = &definition.outputs;
    outputs.commits.is_some()
        || outputs.reviews.is_some()
        || definition
            .on
            .iter()
            .any(|name| name.to_string().starts_with("pr."))
}

pub(super) fn request_by(login: &str, words: Option<String>, asked: Option<Asked>) -> Request {
    let mut request = Request {
        asked,
        participants: vec![login.to_owned()],
        ..Request::default()
    };
    request.occasion.summary = format!("Run now by {login}");
    request.occasion.words = words;
    request.occasion.event = json!({"event": "run-now", "sender": {"login": login}});
    request
}

/// Makes `item` the subject of a person's run, and gives the run's lane.
pub(super) async fn aim_at(
    request: &mut Request,
    item: &Item,
    at_head: bool,
    definition: &Loop,
    writers: &mut Writers,
) -> Result<String> {
    let item = if at_head {
        writers.repo.with_branches(item.clone()).await?
    } else {
        item.clone()
    };
    set_subject(request, &item, at_head, definition, writers).await?;
    request.occasion.summary = format!("{} on #{}", request.occasion.summary, item.number);
    request.occasion.event[if item.head.is_some() {
        "pull_request"
    } else {
        "issue"
    }] = serde_json::to_value(&item)?;
    Ok(request
        .occasion
        .subject
        .as_ref()
        .map(Subject::key)
        .unwrap_or_default())
}

impl Service {
    pub async fn run_now(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
        now: RunNow,
    ) -> ActionResult<Vec<Run>> {
        self.run_now_beside(asker, repository, name, now, None)
            .await
    }

    /// `beside` is the issue or pull request on which it was asked for.
    pub(super) async fn run_now_beside(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
        now: RunNow,
        beside: Option<&Item>,
    ) -> ActionResult<Vec<Run>> {
        let row = self.managed_loop(asker, repository, name).await?;
        let definition = row.definition.clone();
        if now.words.is_some() {
            self.require_say(asker, repository, &row).await?;
        }
        let key = now.key.unwrap_or_else(fresh_key);
        let request = request_by(&asker.login, now.words, now.asked);
        let issues = now.issues.into_iter().unique().collect_vec();
        if issues.len() > MOST_ISSUES {
            return Err(ActionError::Invalid(format!(
                "Name {MOST_ISSUES} issues at most."
            )));
        }
        if row.is_master() {
            if !issues.is_empty() {
                return Err(ActionError::Invalid(
                    "Ask in the repository that those issues are in.".into(),
                ));
            }
            let mut runs = Vec::new();
            for copy in self.with_copies(row).await?.iter().skip(1) {
                runs.push(
                    self.start(
                        asker,
                        copy,
                        key.clone(),
                        String::new(),
                        Request {
                            asked: None,
                            ..request.clone()
                        },
                    )
                    .await?,
                );
            }
            return Ok(runs);
        }

        // A script on a schedule does the same wherever it is asked for, and keeps its one pull request.
        let beside = beside.filter(|_| {
            issues.is_empty() && (definition.prompt.is_some() || !definition.on.is_empty())
        });
        if issues.is_empty() && beside.is_none() {
            return Ok(vec![
                self.start(asker, &row, key, String::new(), request).await?,
            ]);
        }
        let mut writers = self.writers(self.repo(repository)).await?;
        writers.assume(&asker.login);
        let mut planned = Vec::new();
        if let Some(item) = beside {
            let mut request = request.clone();
            let lane = aim_at(
                &mut request,
                item,
                works_on_pull_requests(&definition),
                &definition,
                &mut writers,
            )
            .await?;
            planned.push((
                key.clone(),
                if definition.on.is_empty() {
                    String::new()
                } else {
                    lane
                },
                request,
            ));
        }
        for number in issues {
            let item = writers.repo.item(number).await.optional()?;
            let item = item.ok_or_else(|| {
                ActionError::NotFound(format!("There is no issue or pull request #{number}."))
            })?;
            let mut request = request.clone();
            let lane = aim_at(&mut request, &item, true, &definition, &mut writers).await?;
            planned.push((format!("{key}#{number}"), lane, request));
        }
        let mut runs = Vec::new();
        for (key, lane, request) in planned {
            runs.push(self.start(asker, &row, key, lane, request).await?);
        }
        Ok(runs)
    }

    /// On the same subject, with the loop as it is now.
    pub async fn run_again(
        &self,
        asker: &Asker,
        repository: &Repository,
        run: RunId,
        key: Option<String>,
    ) -> ActionResult<Run> {
        let (earlier, row) = self.managed_run(asker, repository, run).await?;
        let mut request = Request {
            asked: None,
            fingerprint: None,
            ..earlier.request
        };
        request.occasion.summary = format!("Run again by {}, after run {run}", asker.login);
        request.participants.push(asker.login.clone());
        // Only failed checks are about one commit; anything else wants the branch as it is now.
        if let Some(revision) = &mut request.revision
            && !matches!(request.occasion.subject, Some(Subject::Commit { .. }))
        {
            revision.commit = None;
        }
        self.start(
            asker,
            &row,
            key.unwrap_or_else(fresh_key),
            earlier.lane,
            request,
        )
        .await
    }

    /// Adds a commit to the loop's own pull request, on which it was asked for.
    pub(super) async fn revise(
        &self,
        asker: &Asker,
        repository: &Repository,
        item: &Item,
        asked: &Asked,
        text: String,
        key: String,
    ) -> ActionResult<Run> {
        let own = self
            .store
            .read()
            .await?
            .own_pull_request(repository.id, item.number)
            .await?;
        let own = own.filter(|_| item.state == "open");
        let own = own.ok_or_else(|| {
            ActionError::Invalid(
                "`/loops revise` works on an open pull request that a loop opened.".into(),
            )
        })?;
        let row = self.managed_loop(asker, repository, &own.loop_key).await?;
        self.require_say(asker, repository, &row).await?;
        let mut request = request_by(&asker.login, Some(text), Some(asked.clone()));
        request.occasion.summary = format!("`/loops revise` by {}", asker.login);
        let mut writers = self.writers(self.repo(repository)).await?;
        let lane = aim_at(&mut request, item, true, &row.definition, &mut writers).await?;
        (request.revision, request.continues) = (Some(branch(&own.branch, None)), Some(own.key));
        self.start(asker, &row, key, lane, request).await
    }

    /// Fails unless `asker` may give the loop's agent instructions.
    pub(super) async fn require_say(
        &self,
        asker: &Asker,
        repository: &Repository,
        row: &LoopRow,
    ) -> ActionResult<()> {
        let owner = row.owner.as_deref();
        if row.definition.repos.is_some() && !self.is_owner(repository, owner, &asker.login).await?
        {
            return Err(ActionError::Forbidden(format!(
                "`{}` runs with its owner's access, so only they can add words.",
                row.name()
            )));
        }
        Ok(())
    }

    async fn start(
        &self,
        asker: &Asker,
        row: &LoopRow,
        key: String,
        lane: String,
        request: Request,
    ) -> ActionResult<Run> {
        let mut db = self.store.write().await?;
        let (row, repository) = (
            db.loop_by_id(row.id).await?,
            db.repository(row.repository_id).await?,
        );
        let (Some(row), Some(repository)) =
            (row.filter(|row| row.removed_at.is_none()), repository)
        else {
            return Err(ActionError::NotFound("That loop was removed.".into()));
        };
        if let Some(reason) = repository.unavailable {
            return Err(ActionError::Invalid(reason));
        }
        if !row.definition.enabled {
            return Err(ActionError::Invalid(format!(
                "`{}` has `enabled: false`.",
                row.name()
            )));
        }
        let (installation_id, actor) = (repository.installation_id, Some(asker.login.clone()));
        let new = NewRun {
            of: &row,
            installation_id,
            key,
            lane,
            origin: Origin::Person,
            actor,
            due_at: None,
            request,
            skipped: None,
        };
        let run = self.admit(&mut db, new, Standing::default()).await?;
        db.commit().await?;
        Ok(run)
    }
}
