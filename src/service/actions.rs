//! What people do.
#![allow(unused_variables)]
use super::{ActionResult, Asker, Service};
use crate::config::Permissions;
use crate::run::{Asked, Decision, RunId};
use crate::store::{LoopRow, Repository, Run};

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

impl Service {
    /// The error offers the nearest name.
    pub async fn find_loop(&self, repository: &Repository, name: &str) -> ActionResult<LoopRow> {
        todo!()
    }
    pub async fn find_run(&self, repository: &Repository, id: RunId) -> ActionResult<Run> {
        todo!()
    }
    pub async fn run_now(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
        now: RunNow,
    ) -> ActionResult<Vec<Run>> {
        todo!()
    }
    pub async fn run_again(
        &self,
        asker: &Asker,
        repository: &Repository,
        run: RunId,
        key: Option<String>,
    ) -> ActionResult<Run> {
        todo!()
    }
    pub async fn pause(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<()> {
        todo!()
    }
    pub async fn resume(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<()> {
        todo!()
    }
    pub async fn accept(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
    ) -> ActionResult<()> {
        todo!()
    }
    pub async fn cancel(
        &self,
        asker: &Asker,
        repository: &Repository,
        run: RunId,
    ) -> ActionResult<()> {
        todo!()
    }
    pub async fn decide(
        &self,
        asker: &Asker,
        repository: &Repository,
        approval: i64,
        decision: Decision,
    ) -> ActionResult<()> {
        todo!()
    }
    pub async fn set_permissions(
        &self,
        asker: &Asker,
        repository: &Repository,
        run: RunId,
        mode: Permissions,
    ) -> ActionResult<()> {
        todo!()
    }
    pub async fn set_notes(
        &self,
        asker: &Asker,
        repository: &Repository,
        name: &str,
        notes: &str,
    ) -> ActionResult<()> {
        todo!()
    }
}
