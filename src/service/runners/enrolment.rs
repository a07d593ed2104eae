//! Enrolling, offering and revoking a person's computers.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::service::views::Viewer;
use crate::service::{ActionError, ActionResult, Secret, Service};
use crate::store::{Db, RepositoryIds, Runner, Time};

const MOST_COMPUTERS: usize = 20;
const LONGEST_NAME: usize = 50;
/// A connection is noted at half of this.
pub(super) const SEEN_WITHIN: TimeDelta = TimeDelta::seconds(40);
/// It lets people, and scanners for secrets, tell what the token is.
const TOKEN_PREFIX: &str = "loops_runner_";

/// A computer as one person may see it.
pub struct RunnerView {
    pub id: i64,
    pub owner: String,
    pub name: String,
    pub is_own: bool,
    /// Those of its repositories that the person can write to.
    pub repositories: Vec<String>,
    pub is_connected: bool,
    pub seen_at: Option<Time>,
}

fn token_hash(token: &str) -> String {
    Secret::from(token.trim()).derive("runner")
}

impl Service {
    /// `None` for a token that was never made, or is revoked.
    pub async fn runner_with_token(&self, token: &str) -> anyhow::Result<Option<Runner>> {
        self.store
            .read()
            .await?
            .runner_with_token(token_hash(token))
            .await
    }
}

impl Viewer {
    /// Their own computers, and other people's that serve a repository which they can write to.
    pub async fn runners(&self) -> ActionResult<Vec<RunnerView>> {
        let mut writable = self.repositories().await?;
        writable.retain(|repository| self.can_write(repository.id));
        let now = self.service.clock.now();
        let runners = self.service.store.read().await?.runners().await?;
        let views = runners.into_iter().map(|runner| {
            let offered = writable
                .iter()
                .filter(|repository| runner.offers(repository.id));
            RunnerView {
                repositories: offered.map(|repository| repository.name.clone()).collect(),
                is_own: runner.owner.eq_ignore_ascii_case(self.login()),
                is_connected: runner.seen_at.is_some_and(|seen| now - seen < SEEN_WITHIN),
                seen_at: runner.seen_at,
                id: runner.id,
                owner: runner.owner,
                name: runner.name,
            }
        });
        Ok(views
            .filter(|view| view.is_own || !view.repositories.is_empty())
            .collect())
    }

    /// Gives the computer's token, which cannot be had again.
    pub async fn enrol_runner(&self, name: &str, repositories: &[String]) -> ActionResult<String> {
        let invalid = |message: String| Err(ActionError::Invalid(message));
        let name = name.trim();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            return invalid(format!(
                "Name the computer with up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`."
            ));
        }
        if repositories.is_empty() {
            return invalid("Choose at least one repository.".into());
        }
        let repositories = self.writable_ids(repositories).await?;

        let mut db = self.service.store.write().await?;
        let mut own = db.runners().await?;
        own.retain(|runner| runner.owner.eq_ignore_ascii_case(self.login()));
        if own
            .iter()
            .any(|runner| runner.name.eq_ignore_ascii_case(name))
        {
            return invalid(format!(
                "You have a computer called `{name}` already. Revoke it first, or choose another name."
            ));
        }
        if own.len() >= MOST_COMPUTERS {
            return invalid(format!(
                "You have {MOST_COMPUTERS} computers already. Revoke one first."
            ));
        }
        let token = format!("{TOKEN_PREFIX}{}", Secret::random().expose());
        db.add_runner(
            self.login(),
            name,
            &token_hash(&token),
            &repositories,
            self.service.clock.now(),
        )
        .await?;
        db.commit().await?;
        Ok(token)
    }

    /// A run in a repository that is no longer among them fails at once.
    pub async fn offer_runner_to(&self, id: i64, repositories: &[String]) -> ActionResult<()> {
        let repositories = self.writable_ids(repositories).await?;
        let mut db = self.service.store.write().await?;
        self.require_own_runner(&mut db, id).await?;
        db.offer_runner_to(id, &repositories).await?;
        Ok(db.commit().await?)
    }

    pub async fn revoke_runner(&self, id: i64) -> ActionResult<()> {
        let mut db = self.service.store.write().await?;
        self.require_own_runner(&mut db, id).await?;
        db.delete_runner(id).await?;
        Ok(db.commit().await?)
    }

    async fn require_own_runner(&self, db: &mut Db, id: i64) -> ActionResult<()> {
        let own = db
            .runner(id)
            .await?
            .filter(|runner| runner.owner.eq_ignore_ascii_case(self.login()));
        own.map(drop)
            .ok_or_else(|| ActionError::NotFound("You have no such computer.".into()))
    }

    /// Access is asked of GitHub again before each run, so its last word will do here.
    async fn writable_ids(&self, names: &[String]) -> ActionResult<RepositoryIds> {
        let mut ids = Vec::new();
        for name in names.iter().unique() {
            ids.push(self.writable(name).await?.id);
        }
        Ok(RepositoryIds(ids))
    }
}
