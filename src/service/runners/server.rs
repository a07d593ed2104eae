//! The server's end: finds a run for a connected computer, and fails those whose computer is not there.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use chrono::TimeDelta;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::enrolment::SEEN_WITHIN;
use super::link::{Link, ToRunner, ToServer};
use super::remote_run::RemoteRun;
use crate::run::{Cause, Failure, RunId};
use crate::service::Service;
use crate::service::tasks::{POLL, Task, logged};
use crate::store::{Db, RunForRunner, Runner, Topic};
use crate::wording::quoted;

const PATIENCE: TimeDelta = TimeDelta::minutes(5);

/// Connections that a background task has yet to take over.
pub(in crate::service) type Newcomers = Mutex<VecDeque<(Runner, Link<ToRunner, ToServer>)>>;

impl Service {
    /// Takes a connection from `runner`, which is ready for one run.
    pub async fn welcome_runner(
        &self,
        runner: Runner,
        link: Link<ToRunner, ToServer>,
    ) -> Result<()> {
        let mut db = self.store.write().await?;
        db.see_runner(runner.id, self.clock.now()).await?;
        self.newcomers.lock().push_back((runner, link));
        db.wake(Topic::Work);
        db.commit().await
    }

    pub(in crate::service) async fn take_runner(
        self: &Arc<Self>,
        stop: &CancellationToken,
    ) -> Result<Option<Task>> {
        let newcomer = self.newcomers.lock().pop_front();
        Ok(newcomer.map(|(runner, link)| {
            self.clone()
                .serve_runner(runner, link, stop.clone())
                .boxed()
        }))
    }

    async fn serve_runner(
        self: Arc<Self>,
        runner: Runner,
        mut link: Link<ToRunner, ToServer>,
        stop: CancellationToken,
    ) -> Result<()> {
        let claim = loop {
            let ready = tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                // A computer has nothing to say before it has a job, so this is the connection's end.
                _ = link.next() => return Ok(()),
                _ = self.withdrawal(&runner, None) => return Ok(()),
                ready = self.ready_for(runner.id) => ready?,
            };
            if let Some(claim) = self.claim(ready).await? {
                break claim;
            }
        };
        let remote = RemoteRun {
            service: self.clone(),
            runner,
            link,
            repository: claim.repository.clone(),
            attempt: claim.run.attempt,
        };
        let executor = Box::new(|job, host, cancel| remote.execute(job, host, cancel).boxed());
        self.work(claim, executor, stop).await
    }

    /// Waits until a run is ready for this computer.
    async fn ready_for(&self, runner_id: i64) -> Result<RunId> {
        let mut work = self.store.watch(Topic::Work);
        loop {
            let mut db = self.store.read().await?;
            if let Some(runner) = db.runner(runner_id).await? {
                let runs = db.runs_for_runner(&runner, self.clock.now()).await?;
                if let Some(run) = runs.iter().find(|run| runner.offers(run.repository_id)) {
                    return Ok(run.id);
                }
            }
            drop(db);
            tokio::select! {
                _ = work.changed() => {}
                () = self.clock.tick(POLL) => {}
            }
        }
    }

    /// Notes that `runner` is there, until it is revoked or no longer offered to the repository.
    pub(super) async fn withdrawal(&self, runner: &Runner, repository_id: Option<i64>) -> Failure {
        let mut control = self.store.watch(Topic::Control);
        let look = || async {
            let Some(runner) = self.store.read().await?.runner(runner.id).await? else {
                return Ok(Some(format!(
                    "{} was revoked during the run.",
                    the_computer(&runner.owner, &runner.name)
                )));
            };
            let now = self.clock.now();
            if runner
                .seen_at
                .is_none_or(|seen| (now - seen).abs() > SEEN_WITHIN / 2)
            {
                let mut db = self.store.write().await?;
                db.see_runner(runner.id, now).await?;
                db.commit().await?;
            }
            Ok(repository_id
                .filter(|id| !runner.offers(*id))
                .map(|_| not_offered(&runner)))
        };
        loop {
            if let Some(Some(reason)) = logged("runner", look().await) {
                return Cause::Machine.because(reason);
            }
            tokio::select! {
                _ = control.changed() => {}
                () = self.clock.tick(POLL) => {}
            }
        }
    }

    /// A run never moves to the server, whose models and money its owner did not choose.
    pub(in crate::service) async fn fail_stranded_runs(&self) -> Result<()> {
        if self
            .stranded(&mut self.store.read().await?)
            .await?
            .is_empty()
        {
            return Ok(());
        }
        let mut db = self.store.write().await?;
        for (id, reason) in self.stranded(&mut db).await? {
            let Some(mut run) = db.run(id).await? else {
                continue;
            };
            // Only a run that has started counts towards a pause, and is told to the owner.
            run.started_at.get_or_insert(self.clock.now());
            self.finish(&mut db, run, Cause::Machine.because(reason).into())
                .await?;
        }
        db.commit().await
    }

    async fn stranded(&self, db: &mut Db) -> Result<Vec<(RunId, String)>> {
        let now = self.clock.now();
        let mut stranded = Vec::new();
        for RunForRunner {
            id,
            repository_id,
            ready_at,
            runner: name,
            owner,
        } in db.runs_for_runners(now).await?
        {
            let Some(owner) = owner.filter(|owner| !owner.contains('/')) else {
                stranded.push((id, "A loop with `runs-on` needs one person as its `owner`. Name whose computer it is.".into()));
                continue;
            };
            let computer = the_computer(&owner, &name);
            let reason = match db.runner_named(&owner, &name).await? {
                None => format!(
                    "{computer} is not enrolled, or was revoked. They can enrol it on the dashboard, under Computers."
                ),
                Some(runner) if !runner.offers(repository_id) => not_offered(&runner),
                Some(runner)
                    if now - runner.seen_at.unwrap_or(ready_at).max(ready_at) >= PATIENCE =>
                {
                    format!(
                        "{computer} was offline for five minutes. Start `loops runner` there, and run the loop again."
                    )
                }
                Some(_) => continue,
            };
            stranded.push((id, reason));
        }
        Ok(stranded)
    }
}

pub(super) fn the_computer(owner: &str, name: &str) -> String {
    format!("The computer {} of {owner}", quoted(name))
}

fn not_offered(runner: &Runner) -> String {
    let computer = the_computer(&runner.owner, &runner.name);
    format!(
        "{computer} is not offered to this repository. They can offer it on the dashboard, under Computers."
    )
}
