//! Who is asking, and what they may do.

use super::Service;
use crate::config::ManagedBy;
use crate::github::{self, Access};
use crate::store::{LoopRow, Repository, Time};

/// A person, with what GitHub says they may do on the repository in question.
#[derive(Clone, Debug)]
pub struct Asker {
    pub login: String,
    pub access: Access,
    /// When their request reached Loops.
    pub at: Time,
}

/// Each text is for the person who asked.
#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    /// It makes no sense as things stand.
    #[error("{0}")]
    Invalid(String),
    /// For the log, not for the person. Trying again may help.
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

impl From<github::Error> for ActionError {
    fn from(error: github::Error) -> Self {
        Self::Internal(error.into())
    }
}

pub type ActionResult<T> = Result<T, ActionError>;

impl Asker {
    pub fn require_write(&self) -> ActionResult<()> {
        if self.access < Access::Write {
            return Err(ActionError::Forbidden(
                "That needs write access to the repository.".into(),
            ));
        }
        Ok(())
    }
}

impl Service {
    pub async fn asker(&self, repository: &Repository, login: &str) -> github::Result<Asker> {
        Ok(Asker {
            login: login.to_owned(),
            access: self.repo(repository).access(login).await?,
            at: self.clock.now(),
        })
    }

    /// Fails if a later request has set `switch`. A command that had to be tried again must not undo that.
    pub(super) async fn require_last_word(
        &self,
        asker: &Asker,
        repository: &Repository,
        switch: &str,
    ) -> ActionResult<()> {
        let key = format!("switched/{switch}");
        let mut db = self.store.write().await?;
        let last = db.find_write(repository.id, &key).await?;
        if last.and_then(|last| last.memo?.parse().ok()) > Some(asker.at) {
            return Err(ActionError::Invalid(
                "A later command has overtaken this one, and stands.".into(),
            ));
        }
        db.save_memo(repository.id, &key, &asker.at.to_rfc3339(), asker.at)
            .await?;
        Ok(db.commit().await?)
    }

    /// Whether `login` is `owner`, or in the team that it names.
    pub(super) async fn is_owner(
        &self,
        repository: &Repository,
        owner: Option<&str>,
        login: &str,
    ) -> github::Result<bool> {
        let Some(owner) = owner else { return Ok(false) };
        match owner.split_once('/') {
            Some((organisation, team)) => {
                self.repo(repository)
                    .is_team_member(organisation, team, login)
                    .await
            }
            None => Ok(owner.eq_ignore_ascii_case(login)),
        }
    }

    /// Fails unless the loop's `managed-by` lets `asker` run, pause, approve and edit it.
    pub async fn require_manager(
        &self,
        asker: &Asker,
        repository: &Repository,
        row: &LoopRow,
    ) -> ActionResult<()> {
        asker.require_write()?;
        let who = match row.definition.managed_by {
            ManagedBy::Admins if asker.access < Access::Admin => "the repository's admins",
            ManagedBy::Owner
                if !self
                    .is_owner(repository, row.owner.as_deref(), &asker.login)
                    .await? =>
            {
                "its owner"
            }
            _ => return Ok(()),
        };
        Err(ActionError::Forbidden(format!(
            "`{}` is managed by {who}.",
            row.name()
        )))
    }
}
