//! Keeps a job's small database in step with the state that all jobs share.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::TimeDelta;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::authoring::DRAFT_BUDGET;
use crate::run::RunId;
use crate::service::Service;
use crate::store::{Carried, Repository, Time};
use crate::workspace::{PushError, Remote, STATE_REF, StateRef};

const FORMAT: u32 = 1;
/// Long enough to draft a loop.
const TURN: TimeDelta = TimeDelta::minutes(5);
/// A job that has not been heard of for this long is taken for dead. It speaks up in half the time.
const SILENCE: TimeDelta = TimeDelta::minutes(20);
const MOST_FAILURES: u32 = 4;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct State {
    format: u32,
    /// Who may admit runs now, and until when. Admitting answers commands, so it cannot be tried twice.
    turn: Option<(String, Time)>,
    rows: Carried,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Take,
    /// Fails if another job has taken it meanwhile.
    Give,
    Leave,
}

pub struct Keeper<'a> {
    service: &'a Service,
    repository: &'a Repository,
    remote: StateRef,
    job: String,
    /// This job's rows as they were when it was last in step.
    base: Carried,
    /// The shared rows, as last seen.
    pub shared: Carried,
    /// The runs that this job has admitted.
    pub own: Vec<RunId>,
    alive_until: Time,
}

impl<'a> Keeper<'a> {
    /// Fills the empty database from the shared state.
    pub async fn open(service: &'a Service, repository: &'a Repository) -> Result<Self> {
        let repo = service.repo(repository);
        let token = repo.write_token().await?.expose_secret().to_owned();
        let remote = StateRef::new(
            service.settings.data_dir.join("state.git"),
            Remote {
                url: repo.git_url(),
                token,
            },
        )?;
        let mut keeper = Self {
            service,
            repository,
            remote,
            job: format!("{:016x}", rand::random::<u64>()),
            base: Carried::default(),
            shared: Carried::default(),
            own: Vec::new(),
            alive_until: service.clock.now(),
        };
        keeper.shared = keeper.read().await?.1.rows;
        keeper.shared.abandon_overdue(service.clock.now());
        keeper.pull().await?;
        Ok(keeper)
    }

    /// Writes this job's changes into the shared state. If there are none, it only reads.
    pub async fn push(&mut self, turn: Turn) -> Result<()> {
        let clock = &self.service.clock;
        let mut ours = self.rows().await?;
        if turn == Turn::Take {
            // This stays only if the job dies before it gives up its turn.
            ours.claim_side_spend(&self.job, self.repository, DRAFT_BUDGET, clock.now());
        }
        let mut failures = 0;
        // A write that got no answer may have been made.
        let mut in_doubt = None;
        loop {
            let ((version, old), now) = (self.read().await?, clock.now());
            let holder = old
                .turn
                .as_ref()
                .filter(|(_, until)| *until > now)
                .map(|(job, _)| job);
            if turn == Turn::Take && holder.is_some_and(|job| *job != self.job) {
                clock
                    .tick(Duration::from_millis(rand::random_range(200..1500)))
                    .await;
                continue;
            }
            let mut new = State {
                format: FORMAT,
                ..old.clone()
            };
            if in_doubt.as_ref() != Some(&old) {
                match turn {
                    Turn::Take => new.turn = Some((self.job.clone(), now + TURN)),
                    Turn::Give => ensure!(
                        new.turn.take().is_some_and(|(job, _)| job == self.job),
                        "this job took so long to start its runs that another has taken over; it started none"
                    ),
                    Turn::Leave => {}
                }
                new.rows.merge(&self.base, &ours);
                new.rows.abandon_overdue(now);
                new.rows.slim(self.repository.is_public(), now);
            }
            match if new == old {
                Ok(())
            } else {
                self.swap(version, &new).await?
            } {
                Ok(()) => {
                    (self.base, self.shared) = (ours, new.rows);
                    return Ok(());
                }
                Err(PushError::Moved { .. }) => {}
                Err(PushError::Rejected(why)) => bail!(
                    "cannot write {STATE_REF}: {why}\nThe job needs `permissions: contents: write`, \
                     which `pull_request` from a fork never has: use `pull_request_target`."
                ),
                Err(PushError::Failed(error)) if failures == MOST_FAILURES => {
                    return Err(error.context(format!("cannot write {STATE_REF}")));
                }
                Err(PushError::Failed(_)) => (failures, in_doubt) = (failures + 1, Some(new)),
            }
            clock
                .tick(Duration::from_millis(
                    rand::random_range(20..300) << failures,
                ))
                .await;
        }
    }

    /// Takes in what other jobs have changed, as of the last `push`. No work may have been done since that.
    pub async fn pull(&mut self) -> Result<()> {
        let mut incoming = self.shared.clone();
        if let Some(last) = self.own.iter().max() {
            incoming.forget_claims_after(*last);
        }
        let mut db = self.service.store.write().await?;
        db.apply_carried(&self.base, &incoming).await?;
        db.save_repository(self.repository).await?;
        db.stir_waiting_runs(self.repository.installation_id, self.service.clock.now())
            .await?;
        db.commit().await?;
        self.base = incoming;
        Ok(())
    }

    async fn rows(&mut self) -> Result<Carried> {
        let now = self.service.clock.now();
        if self.alive_until < now + SILENCE / 2 {
            self.alive_until = now + SILENCE;
        }
        // A write sees the runs and the rows at one instant.
        let mut db = self.service.store.write().await?;
        let mut rows = db.carried().await?;
        rows.slim(self.repository.is_public(), now);
        for id in &self.own {
            if let Some(run) = db.run(*id).await?.filter(|run| !run.state.is_finished()) {
                rows.claim(&run, self.alive_until);
            }
        }
        Ok(rows)
    }

    async fn read(&self) -> Result<(Option<String>, State)> {
        let mut failures = 0;
        let found = loop {
            let remote = self.remote.clone();
            match tokio::task::spawn_blocking(move || remote.read()).await? {
                Err(_) if failures < MOST_FAILURES => failures += 1,
                found => break found.with_context(|| format!("cannot read {STATE_REF}"))?,
            }
            self.service
                .clock
                .tick(Duration::from_millis(200 << failures))
                .await;
        };
        let Some((version, json)) = found else {
            return Ok((None, State::default()));
        };
        let format = serde_json::from_slice::<serde_json::Value>(&json)
            .ok()
            .and_then(|json| json["format"].as_u64());
        ensure!(
            format <= Some(FORMAT.into()),
            "{STATE_REF} was written by a newer Loops and is left untouched: use the newer Action"
        );
        let state = serde_json::from_slice(&json).with_context(|| {
            format!("{STATE_REF} is damaged. `git push origin :{STATE_REF}` starts afresh, forgetting budgets, counts and rejections")
        })?;
        Ok((Some(version), state))
    }

    async fn swap(&self, version: Option<String>, state: &State) -> Result<Result<(), PushError>> {
        let (remote, json) = (self.remote.clone(), serde_json::to_vec(state)?);
        Ok(tokio::task::spawn_blocking(move || remote.swap(version.as_deref(), &json)).await?)
    }
}
