//! What one person may see. Pages and the API show the same values.

mod attention;
mod loops;
mod runs;
mod tallies;

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use attention::*;
pub use loops::*;
pub use runs::*;
pub use tallies::{Day, Tallies};

use super::{ActionError, ActionResult, Asker, Service};
use crate::config::ManagedBy;
use crate::github::{Access, Reach};
use crate::run::RunId;
use crate::store::{LoopRow, Repository, Run};

const USUAL_PAGE: u32 = 25;
pub const LARGEST_PAGE: u32 = 100;

/// A signed-in person. What they cannot see is "not found", as on GitHub.
#[derive(Clone)]
pub struct Viewer {
    pub service: Arc<Service>,
    reach: Arc<Reach>,
    tallies: Arc<Tallies>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Paged<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<i64>,
}

impl Viewer {
    pub(super) fn new(service: Arc<Service>, reach: Arc<Reach>, tallies: Arc<Tallies>) -> Self {
        Self {
            service,
            reach,
            tallies,
        }
    }

    pub fn login(&self) -> &str {
        &self.reach.account.login
    }

    pub fn can_write(&self, repository_id: i64) -> bool {
        self.access(repository_id) >= Access::Write
    }

    /// By name.
    pub async fn repositories(&self) -> ActionResult<Vec<Repository>> {
        Ok(self
            .service
            .store
            .read()
            .await?
            .repositories_among(&self.visible())
            .await?)
    }

    pub async fn repository(&self, name: &str) -> ActionResult<Repository> {
        let found = self
            .service
            .store
            .read()
            .await?
            .repository_named(name)
            .await?;
        found
            .filter(|repository| self.can_read(repository.id))
            .ok_or_else(|| not_found(format!("repository {name}")))
    }

    /// By what GitHub last said, so only for what changes nothing.
    pub async fn writable(&self, name: &str) -> ActionResult<Repository> {
        let repository = self.repository(name).await?;
        self.asker(repository.id).require_write()?;
        Ok(repository)
    }

    /// The repository whose file holds the loop, which for an organisation's is not the one it runs in.
    pub async fn home_of(&self, row: &LoopRow) -> ActionResult<Repository> {
        let home = self
            .service
            .store
            .read()
            .await?
            .repository(row.home_id)
            .await?;
        home.filter(|home| self.can_read(home.id)).ok_or_else(|| {
            ActionError::Forbidden(
                "It is written in the organisation's `.loops` repository, which you cannot see."
                    .into(),
            )
        })
    }

    /// A removed one too, for its history.
    pub async fn find_loop(
        &self,
        repository: &str,
        name: &str,
    ) -> ActionResult<(Repository, LoopRow)> {
        let repository = self.repository(repository).await?;
        let found = self
            .service
            .store
            .read()
            .await?
            .loop_named(repository.id, name)
            .await?;
        let row = match found {
            Some(row) => row,
            // Its error offers the nearest name.
            None => self.service.find_loop(&repository, name).await?,
        };
        Ok((repository, row))
    }

    pub async fn find_run(&self, id: RunId) -> ActionResult<(Repository, Run)> {
        let mut db = self.service.store.read().await?;
        if let Some(run) = db
            .run(id)
            .await?
            .filter(|run| self.can_read(run.repository_id))
            && let Some(repository) = db.repository(run.repository_id).await?
        {
            return Ok((repository, run));
        }
        Err(not_found(format!("run {id}")))
    }

    /// Who they are for a use case that changes something. GitHub is asked afresh for that.
    pub async fn acting_on(&self, repository: &Repository) -> ActionResult<Asker> {
        self.asker(repository.id).require_write()?;
        let mut asker = self.service.asker(repository, self.login()).await?;
        asker.access = asker.access.min(self.access(repository.id));
        Ok(asker)
    }

    pub async fn acting_in(&self, repository: &str) -> ActionResult<(Asker, Repository)> {
        let repository = self.repository(repository).await?;
        Ok((self.acting_on(&repository).await?, repository))
    }

    pub async fn acting_on_run(&self, id: RunId) -> ActionResult<(Asker, Repository)> {
        let (repository, _) = self.find_run(id).await?;
        Ok((self.acting_on(&repository).await?, repository))
    }

    /// Gives the approval's run too.
    pub async fn acting_on_approval(&self, id: i64) -> ActionResult<(Asker, Repository, RunId)> {
        let missing = || not_found(format!("approval {id}"));
        let approval = self
            .service
            .store
            .read()
            .await?
            .approval(id)
            .await?
            .ok_or_else(missing)?;
        match self.acting_on_run(approval.run_id).await {
            Err(ActionError::NotFound(_)) => Err(missing()),
            found => found.map(|(asker, repository)| (asker, repository, approval.run_id)),
        }
    }

    fn access(&self, repository_id: i64) -> Access {
        self.reach
            .access
            .get(&repository_id)
            .copied()
            .unwrap_or(Access::None)
    }

    fn can_read(&self, repository_id: i64) -> bool {
        self.access(repository_id) >= Access::Read
    }

    fn asker(&self, repository_id: i64) -> Asker {
        Asker {
            login: self.login().to_owned(),
            access: self.access(repository_id),
            at: self.service.clock.now(),
        }
    }

    fn visible(&self) -> Vec<i64> {
        self.reach.access.keys().copied().collect()
    }

    async fn visible_in(&self, repository: Option<&str>) -> ActionResult<Vec<i64>> {
        Ok(match repository {
            Some(name) => vec![self.repository(name).await?.id],
            None => self.visible(),
        })
    }

    /// Whether to offer the controls. A team is not looked up for that; using one checks it.
    async fn can_manage(&self, repository: &Repository, row: &LoopRow) -> bool {
        let by_team = row.definition.managed_by == ManagedBy::Owner
            && row.owner.as_ref().is_some_and(|owner| owner.contains('/'));
        if by_team {
            return self.can_write(repository.id);
        }
        self.service
            .require_manager(&self.asker(repository.id), repository, row)
            .await
            .is_ok()
    }

    /// Each of `rows` beside its repository.
    async fn placed<T>(
        &self,
        rows: Vec<T>,
        repository_id: fn(&T) -> i64,
    ) -> ActionResult<Vec<(Repository, T)>> {
        let ids: Vec<_> = rows.iter().map(repository_id).collect();
        let found = self
            .service
            .store
            .read()
            .await?
            .repositories_among(&ids)
            .await?;
        let found: HashMap<_, _> = found
            .into_iter()
            .map(|repository| (repository.id, repository))
            .collect();
        Ok(rows
            .into_iter()
            .filter_map(|row| Some((found.get(&repository_id(&row))?.clone(), row)))
            .collect())
    }
}

fn not_found(what: String) -> ActionError {
    ActionError::NotFound(format!("There is no {what} that you can see."))
}

fn page_size(limit: Option<u32>) -> ActionResult<u32> {
    match limit.unwrap_or(USUAL_PAGE) {
        size @ 1..=LARGEST_PAGE => Ok(size),
        _ => Err(ActionError::Invalid(format!(
            "`limit` goes from 1 to {LARGEST_PAGE}."
        ))),
    }
}

/// Drops the one row that was read beyond the page, and gives the last row kept if there was one.
fn cut<T>(rows: &mut Vec<T>, size: u32) -> Option<&T> {
    let more = rows.len() > size as usize;
    rows.truncate(size as usize);
    rows.last().filter(|_| more)
}
