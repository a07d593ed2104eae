//! What a run needs from outside, over the store and GitHub.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use chrono::TimeDelta;
use serde_json::Value;
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;

use super::Service;
use super::leases::through_outage;
use super::tasks::{POLL, logged};
use crate::config::{Permissions, Selection};
use crate::gateway::McpServers;
use crate::run::{
    ApprovalRequest, Decision, Effect, Failure, GitHubRead, Host, McpTool, Progress, Reading,
    Spend, Stage, Step, StepKind,
};
use crate::store::{ApprovalKind, ApprovalState, Repository, Run, Time, Topic};

const MOST_STEPS: usize = 10_000;
/// Steps that come within this time share a write.
const GATHER: Duration = Duration::from_millis(100);
/// A short run's check run is written once, at its end.
const REPORT_LAG: TimeDelta = TimeDelta::seconds(2);

/// Whoever is at hand where there is no server: a person at a terminal, or a workflow's log.
#[async_trait]
pub trait Attendant: Send + Sync {
    fn see(&self, progress: &Progress);
    async fn approve(&self, request: &ApprovalRequest) -> Decision;
}

pub(super) struct RunHost {
    service: Arc<Service>,
    /// As it was claimed.
    run: Run,
    repositories: Vec<Repository>,
    servers: OnceCell<McpServers>,
    news: parking_lot::Mutex<News>,
    has_news: Notify,
    /// The latest totals, until the database has them.
    unrecorded: parking_lot::Mutex<Option<Spend>>,
}

#[derive(Default)]
struct News {
    commit: Option<String>,
    stage: Option<Stage>,
    unsaved: Vec<(Time, Step)>,
    steps: usize,
}

impl RunHost {
    pub fn new(service: Arc<Service>, run: Run, repositories: Vec<Repository>) -> Arc<Self> {
        Arc::new(Self {
            service,
            run,
            repositories,
            servers: OnceCell::new(),
            news: Default::default(),
            has_news: Notify::new(),
            unrecorded: Default::default(),
        })
    }

    /// Saves progress as it comes, until `work` ends.
    pub async fn recording<T>(
        &self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
    ) -> T {
        let done = CancellationToken::new();
        let saving = async {
            while !done.is_cancelled() {
                let gathered = async {
                    self.has_news.notified().await;
                    tokio::time::sleep(GATHER).await;
                };
                done.run_until_cancelled(gathered).await;
                logged("progress", self.save().await);
            }
        };
        let working = async {
            let result = work.await;
            done.cancel();
            result
        };
        let (result, ()) = tokio::join!(working, saving);
        if !self.news.lock().unsaved.is_empty() {
            logged("progress", self.save().await);
        }
        if let Some(servers) = self.servers.get() {
            servers.close(cancel).await;
        }
        result
    }

    /// After an outage the ledger may still hold what was set aside, which would be charged.
    pub async fn settle(&self) -> Result<()> {
        let unrecorded = *self.unrecorded.lock();
        match unrecorded {
            Some(spend) => self.record_spend(spend).await,
            None => Ok(()),
        }
    }

    async fn save(&self) -> Result<()> {
        let mut db = self.service.store.write().await?;
        let mut run = db.held_run(&self.run).await?;
        let (commit, stage, steps) = {
            let mut news = self.news.lock();
            (
                news.commit.clone(),
                news.stage,
                std::mem::take(&mut news.unsaved),
            )
        };
        db.add_steps(run.id, &steps).await?;
        let (commit, stage) = (commit.or(run.commit_sha.clone()), stage.or(run.stage));
        if (&commit, stage) != (&run.commit_sha, run.stage) {
            run.announce |= run.definition.precheck.is_none() || stage >= Some(Stage::Agent);
            (run.commit_sha, run.stage) = (commit, stage);
            db.save_run(&run).await?;
            self.service
                .want_report(&mut db, &run, self.service.clock.now() + REPORT_LAG)
                .await?;
        }
        db.commit().await
    }

    async fn servers(&self) -> Result<&McpServers, Failure> {
        let selection = if self.run.request.occasion.restricted {
            &Selection::None
        } else {
            &self.run.definition.mcp
        };
        self.servers
            .get_or_try_init(|| {
                McpServers::connect(
                    &self.service.settings,
                    &self.repositories[0].name,
                    selection,
                )
            })
            .await
    }
}

#[async_trait]
impl Host for RunHost {
    fn emit(&self, progress: Progress) {
        if let Some(attendant) = &self.service.attendant {
            attendant.see(&progress);
        }
        let mut news = self.news.lock();
        match progress {
            Progress::CheckedOut(commit) => news.commit = Some(commit),
            Progress::Stage(stage) => news.stage = Some(stage),
            Progress::Step(step) => {
                news.steps += 1;
                let step = match news.steps {
                    ..MOST_STEPS => step,
                    MOST_STEPS => Step::new(StepKind::Note, "Further steps are not recorded", ""),
                    _ => return,
                };
                news.unsaved.push((self.service.clock.now(), step));
            }
        }
        self.has_news.notify_one();
    }

    async fn record_spend(&self, spend: Spend) -> Result<()> {
        *self.unrecorded.lock() = Some(spend);
        through_outage(|| async {
            let mut db = self.service.store.write_one_statement().await?;
            db.record_spend(&self.run, spend).await?;
            db.commit().await
        })
        .await?;
        *self.unrecorded.lock() = None;
        Ok(())
    }

    async fn permissions(&self) -> Result<Permissions> {
        Ok(self.service.still_held(&self.run).await?.permissions)
    }

    async fn read_github(&self, read: GitHubRead) -> Result<Reading> {
        anyhow::ensure!(
            self.service.reads_github(),
            "GitHub cannot be read: this run has no GITHUB_TOKEN, or no remote on GitHub"
        );
        let is_named = |found: &&Repository| {
            read.repository.as_ref().is_none_or(|name| {
                [&*found.name, found.short_name()]
                    .iter()
                    .any(|known| known.eq_ignore_ascii_case(name))
            })
        };
        let repository = self
            .repositories
            .iter()
            .find(is_named)
            .context("this run may not read that repository")?;
        let commit = self
            .news
            .lock()
            .commit
            .clone()
            .filter(|_| repository.id == self.run.repository_id);
        let repo = self.service.repo(repository);
        anyhow::ensure!(
            !repo.limit_is_near(),
            "what is left of GitHub's rate limit is kept for publishing and commands"
        );
        repo.read(&read, commit.as_ref().unwrap_or(&repository.default_branch))
            .await
    }

    async fn mcp_tools(&self) -> Result<Vec<McpTool>, Failure> {
        Ok(self.servers().await?.tools())
    }

    async fn call_mcp(&self, tool: &McpTool, arguments: Value) -> Result<Value> {
        let servers = self.servers().await?;
        anyhow::ensure!(servers.tools().contains(tool), "this run has no such tool");
        if tool.effect != Effect::ReadOnly {
            let mut db = self.service.store.write().await?;
            let run = db.held_run(&self.run).await?;
            db.save_run(&Run { acted: true, ..run }).await?;
            db.commit().await?;
        }
        servers.call(tool, arguments).await
    }

    async fn ask_approval(&self, request: ApprovalRequest) -> Result<Decision> {
        let service = &self.service;
        if let Some(attendant) = &service.attendant {
            return Ok(attendant.approve(&request).await);
        }
        let mut answers = service.store.watch(Topic::Control);
        let mut db = service.store.write().await?;
        let run = db.held_run(&self.run).await?;
        service
            .await_approval(&mut db, run, ApprovalKind::Tool, &request)
            .await?;
        let id = db
            .approvals_of(self.run.id)
            .await?
            .last()
            .context("the approval was not stored")?
            .id;
        db.commit().await?;
        loop {
            let approval = service
                .store
                .read()
                .await?
                .approval(id)
                .await?
                .context("the approval is gone")?;
            match approval.state {
                ApprovalState::Approved => return Ok(Decision::Approved),
                ApprovalState::Denied => {
                    return Ok(Decision::Denied {
                        why: approval.why.unwrap_or_default(),
                    });
                }
                ApprovalState::Pending => drop(tokio::time::timeout(POLL, answers.changed()).await),
            }
        }
    }
}
