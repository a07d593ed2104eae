//! Runs, their steps and their approvals.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Paged, Viewer, cut, page_size};
use crate::config::{Money, Permissions, Visibility};
use crate::publish::{Published, Written};
use crate::run::{Check, Origin, Output, RunId, RunState, Stage, StepKind, Target};
use crate::service::{ActionError, ActionResult};
use crate::store::{Approval, ApprovalState, Repository, Run, RunSearch, Time, Topic};

/// In characters. The download has the rest.
const SHOWN_PATCH: u32 = 200_000;
const STEPS_AT_ONCE: u32 = 200;
/// Shorter than proxies' usual patience.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// Any run's progress wakes every watcher, so each looks this often at most.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunQuery {
    /// `owner/name`.
    pub repository: Option<String>,
    /// A loop's name. It needs `repository`.
    #[serde(rename = "loop")]
    pub loop_name: Option<String>,
    pub state: Option<RunState>,
    /// From 1 to 100; 25 if left out.
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub id: RunId,
    pub repository: String,
    #[serde(rename = "loop")]
    pub loop_name: String,
    pub state: RunState,
    pub stage: Option<Stage>,
    pub reason: Option<String>,
    pub origin: Origin,
    /// What started it, in words.
    pub started_by: String,
    pub created_at: Time,
    pub due_at: Option<Time>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    #[schemars(with = "f64")]
    pub cost_usd: Money,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// The issue or pull request that it is about.
    pub subject: Option<u64>,
    pub commit: Option<String>,
    pub permissions: Permissions,
    /// An outsider started it or wrote its subject.
    pub restricted: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Markdown.
    pub report: Option<String>,
    pub published: Vec<Written>,
    pub approvals: Vec<ApprovalView>,
    /// Only for those with write access.
    pub work: Option<Work>,
    pub can_manage: bool,
}

/// What a run proposed, whether or not it was published.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// The instructions that a person gave for this run only.
    pub words: Option<String>,
    #[schemars(with = "Vec<serde_json::Value>")]
    pub changes: Vec<Target>,
    #[schemars(with = "Vec<serde_json::Value>")]
    pub outputs: Vec<Output>,
    #[schemars(with = "Vec<serde_json::Value>")]
    pub checks: Vec<Check>,
    pub refused_hosts: Vec<String>,
    pub notes: Vec<String>,
    pub patch: String,
    /// Whether `patch` is only the beginning.
    pub patch_is_cut: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalView {
    pub id: i64,
    pub run: RunId,
    pub repository: String,
    #[serde(rename = "loop")]
    pub loop_name: String,
    /// `pending`, `approved` or `denied`.
    pub state: String,
    pub summary: String,
    /// Exactly what is asked. Only for those with write access.
    pub detail: Option<String>,
    pub decided_by: Option<String>,
    pub why: Option<String>,
    pub expires_at: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepQuery {
    /// The number of the last step that the caller has.
    pub after: Option<i64>,
    /// The `status` of the last answer. With it, the answer waits up to 20 seconds for something new.
    pub seen: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Steps {
    pub run: RunSummary,
    /// It changes with the run's state, stage, permissions and approvals.
    pub status: String,
    pub steps: Vec<StepView>,
    /// The run has ended, and no step is left.
    pub done: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    pub number: i64,
    pub at: Time,
    pub kind: StepKind,
    pub title: String,
    pub detail: String,
}

impl ApprovalView {
    pub fn is_pending(&self) -> bool {
        self.state == ApprovalState::Pending.to_string()
    }
}

impl Viewer {
    /// The newest first.
    pub async fn runs(&self, query: &RunQuery) -> ActionResult<Paged<RunSummary>> {
        let size = page_size(query.limit)?;
        let repository = query.repository.as_deref();
        let loop_id = match (repository, &query.loop_name) {
            (Some(repository), Some(name)) => Some(self.find_loop(repository, name).await?.1.id),
            (None, Some(_)) => {
                return Err(ActionError::Invalid(
                    "`loop` needs `repository` too.".into(),
                ));
            }
            (_, None) => None,
        };
        let search = RunSearch {
            visible: &self.visible_in(repository).await?,
            loop_id,
            state: query.state,
            before: query.cursor.unwrap_or(RunId::MAX),
        };
        let mut runs = self
            .service
            .store
            .read()
            .await?
            .search_runs(&search, size + 1)
            .await?;
        let next = cut(&mut runs, size).map(|run| run.id);
        let items = self.summaries(runs).await?;
        Ok(Paged { items, next })
    }

    /// Those of `runs` that they can see. An `each` loop starts runs in repositories that they may not.
    pub async fn summaries(&self, mut runs: Vec<Run>) -> ActionResult<Vec<RunSummary>> {
        runs.retain(|run| self.can_read(run.repository_id));
        let runs = self.placed(runs, |run| run.repository_id).await?;
        Ok(runs
            .iter()
            .map(|(repository, run)| self.summarise(repository, run))
            .collect())
    }

    pub async fn run(&self, id: RunId) -> ActionResult<RunDetail> {
        let (repository, run) = self.find_run(id).await?;
        let mut db = self.service.store.read().await?;
        let (row, approvals) = (
            db.loop_by_id(run.loop_id).await?,
            db.approvals_of(id).await?,
        );
        drop(db);
        let published = Published::of(&run);
        let work = if self.can_write(repository.id) {
            Some(self.work(&run, published.notes).await?)
        } else {
            None
        };
        Ok(RunDetail {
            summary: self.summarise(&repository, &run),
            subject: run
                .request
                .occasion
                .subject
                .as_ref()
                .and_then(|subject| subject.number()),
            permissions: run.permissions,
            restricted: run.request.occasion.restricted,
            input_tokens: run.input_tokens,
            output_tokens: run.output_tokens,
            report: (self.may_read_report(&repository, &run) && !run.report.is_empty())
                .then(|| run.report.clone()),
            published: published.written,
            approvals: approvals
                .into_iter()
                .map(|approval| self.show_approval(&repository, &run, approval))
                .collect(),
            work,
            can_manage: match row {
                Some(row) => self.can_manage(&repository, &row).await,
                None => false,
            },
            commit: run.commit_sha,
        })
    }

    pub async fn patch(&self, id: RunId) -> ActionResult<String> {
        let (repository, _) = self.find_run(id).await?;
        self.asker(repository.id).require_write()?;
        let stored = self
            .service
            .store
            .read()
            .await?
            .shown_proposal(id, i32::MAX.cast_unsigned())
            .await?;
        let patch = stored
            .map(|stored| stored.patch)
            .filter(|patch| !patch.is_empty());
        patch.ok_or_else(|| ActionError::NotFound(format!("Run {id} changed no files.")))
    }

    /// The transcript, which needs write access.
    pub async fn steps(&self, id: RunId, query: &StepQuery) -> ActionResult<Steps> {
        let (repository, _) = self.find_run(id).await?;
        self.asker(repository.id).require_write()?;
        self.progress(id, query).await
    }

    /// Like [`Self::steps`], but somebody without write access gets the state alone.
    pub async fn progress(&self, id: RunId, query: &StepQuery) -> ActionResult<Steps> {
        let mut changes = self.service.store.watch(Topic::Progress);
        let deadline = tokio::time::Instant::now() + LONGEST_WAIT;
        loop {
            let found = self.progress_now(id, query.after.unwrap_or(0)).await?;
            let is_news =
                found.done || !found.steps.is_empty() || query.seen.as_ref() != Some(&found.status);
            if is_news || tokio::time::Instant::now() >= deadline {
                return Ok(found);
            }
            tokio::time::sleep(LOOK_INTERVAL).await;
            drop(tokio::time::timeout_at(deadline, changes.changed()).await);
        }
    }

    /// Those that wait for an answer, the newest first.
    pub async fn approvals(
        &self,
        limit: Option<u32>,
        cursor: Option<i64>,
    ) -> ActionResult<Paged<ApprovalView>> {
        let size = page_size(limit)?;
        let mut db = self.service.store.read().await?;
        let mut approvals = db
            .waiting_approvals(&self.visible(), cursor.unwrap_or(i64::MAX), size + 1)
            .await?;
        let next = cut(&mut approvals, size).map(|approval| approval.id);
        let ids: Vec<_> = approvals.iter().map(|approval| approval.run_id).collect();
        let runs = db.runs_among(&ids).await?;
        drop(db);
        let runs = self.placed(runs, |run| run.repository_id).await?;
        let items = approvals.into_iter().filter_map(|approval| {
            let (repository, run) = runs.iter().find(|(_, run)| run.id == approval.run_id)?;
            Some(self.show_approval(repository, run, approval))
        });
        Ok(Paged {
            items: items.collect(),
            next,
        })
    }

    fn summarise(&self, repository: &Repository, run: &Run) -> RunSummary {
        // A failure's reason can quote the run.
        let shows_reason = run.state != RunState::Failed || self.may_read_report(repository, run);
        RunSummary {
            id: run.id,
            repository: repository.name.clone(),
            loop_name: run.definition.name.clone(),
            state: run.state,
            stage: run.stage.filter(|_| run.state == RunState::Running),
            reason: run.reason.clone().filter(|_| shows_reason),
            origin: run.origin,
            started_by: run.request.occasion.summary.clone(),
            created_at: run.created_at,
            due_at: run.due_at,
            started_at: run.started_at,
            finished_at: run.finished_at,
            cost_usd: run.cost,
        }
    }

    /// A reader gets what the run's check on GitHub shows.
    fn may_read_report(&self, repository: &Repository, run: &Run) -> bool {
        self.can_write(repository.id)
            || !repository.is_public()
            || run.definition.report == Visibility::Public
    }

    async fn progress_now(&self, id: RunId, after: i64) -> ActionResult<Steps> {
        // The state is read first, so that a run seen as ended has all its steps stored.
        let (repository, run) = self.find_run(id).await?;
        let mut db = self.service.store.read().await?;
        let approvals = db.approvals_of(id).await?;
        let rows = if self.can_write(repository.id) {
            db.steps_after(id, after, STEPS_AT_ONCE).await?
        } else {
            Vec::new()
        };
        let answered = approvals
            .iter()
            .filter(|approval| approval.state != ApprovalState::Pending)
            .count();
        let stage = run.stage.map(|stage| stage.to_string()).unwrap_or_default();
        let steps: Vec<_> = rows
            .into_iter()
            .map(|row| StepView {
                number: row.number,
                at: row.at,
                kind: row.kind,
                title: row.title,
                detail: row.detail,
            })
            .collect();
        Ok(Steps {
            status: format!(
                "{}.{stage}.{}.{answered}-of-{}",
                run.state,
                run.permissions,
                approvals.len()
            ),
            done: run.state.is_finished() && steps.len() < STEPS_AT_ONCE as usize,
            run: self.summarise(&repository, &run),
            steps,
        })
    }

    async fn work(&self, run: &Run, notes: Vec<String>) -> ActionResult<Work> {
        let stored = self
            .service
            .store
            .read()
            .await?
            .shown_proposal(run.id, SHOWN_PATCH)
            .await?;
        let (proposal, patch) = stored
            .map(|stored| (stored.proposal, stored.patch))
            .unwrap_or_default();
        Ok(Work {
            words: run.request.occasion.words.clone(),
            changes: proposal
                .changes
                .into_iter()
                .map(|change| change.target)
                .collect(),
            outputs: proposal.outputs,
            checks: proposal.checks,
            refused_hosts: proposal.refused_hosts,
            notes: [proposal.notes, notes].concat(),
            patch_is_cut: patch.chars().count() >= SHOWN_PATCH as usize,
            patch,
        })
    }

    fn show_approval(
        &self,
        repository: &Repository,
        run: &Run,
        approval: Approval,
    ) -> ApprovalView {
        ApprovalView {
            id: approval.id,
            run: run.id,
            repository: repository.name.clone(),
            loop_name: run.definition.name.clone(),
            state: approval.state.to_string(),
            summary: approval.summary,
            detail: Some(approval.detail).filter(|_| self.can_write(repository.id)),
            decided_by: approval.decided_by,
            why: approval.why,
            expires_at: approval.expires_at,
        }
    }
}
