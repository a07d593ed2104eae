//! What a run on an issue or a pull request checks out, and how far it is trusted.

use std::collections::HashMap;

use anyhow::Result;

use super::Service;
use crate::config::Loop;
use crate::github::webhook::Item;
use crate::github::{Access, Repo};
use crate::publish;
use crate::run::{Request, Revision, Subject};
use crate::store::Store;

pub(super) fn branch(name: &str, commit: Option<&str>) -> Revision {
    Revision {
        reference: format!("refs/heads/{name}"),
        commit: commit.map(str::to_owned),
    }
}

/// Who counts as a writer on one repository. GitHub is asked once for each person.
pub(super) struct Writers {
    pub repo: Repo,
    store: Store,
    known: HashMap<String, bool>,
}

impl Writers {
    pub fn assume(&mut self, login: &str) {
        self.known.insert(login.to_lowercase(), true);
    }

    /// A deleted account has no login, and is no writer.
    pub async fn include(&mut self, login: &str, definition: &Loop) -> Result<bool> {
        let login = login.to_lowercase();
        if login != "loops"
            && definition
                .trust
                .iter()
                .any(|trusted| trusted.trim_start_matches('@').eq_ignore_ascii_case(&login))
        {
            return Ok(true);
        }
        if let Some(known) = self.known.get(&login) {
            return Ok(*known);
        }
        let is_writer = !login.is_empty() && self.repo.access(&login).await? >= Access::Write;
        self.known.insert(login, is_writer);
        Ok(is_writer)
    }
}

impl Service {
    pub(super) async fn bot_login(&self) -> Result<&str> {
        if let Some(login) = self.bot.get() {
            return Ok(login);
        }
        let login = self.github.bot_login().await?;
        Ok(self.bot.get_or_init(|| login))
    }

    pub(super) async fn writers(&self, repo: Repo) -> Result<Writers> {
        let mut writers = Writers {
            repo,
            store: self.store.clone(),
            known: HashMap::new(),
        };
        writers.assume(self.bot_login().await?);
        Ok(writers)
    }
}

/// Makes `item` the run's subject. A pull request is checked out only if `item` has its branches and `at_head`.
pub(super) async fn set_subject(
    request: &mut Request,
    item: &Item,
    at_head: bool,
    definition: &Loop,
    writers: &mut Writers,
) -> Result<()> {
    let number = item.number;
    request.occasion.subject = Some(match (&item.head, &item.base) {
        (Some(head), Some(base)) if at_head => {
            request.occasion.restricted |= item.is_fork() && !item.merged;
            request.revision = Some(match &*item.merge_commit_sha {
                merge if item.merged => {
                    branch(&base.name, Some(merge).filter(|merge| !merge.is_empty()))
                }
                _ => Revision {
                    reference: format!("refs/pull/{number}/head"),
                    commit: Some(head.sha.clone()),
                },
            });
            Subject::PullRequest {
                number,
                head_branch: head.name.clone(),
                base_branch: base.name.clone(),
                fork: item.is_fork(),
            }
        }
        _ => Subject::Issue { number },
    });
    request.occasion.restricted |= !writers.include(&item.user.login, definition).await?;
    // What a restricted run wrote is as much an outsider's as what steered it.
    if let Some(id) = publish::run_of(&item.body) {
        let source = writers
            .store
            .read()
            .await?
            .run(id)
            .await?
            .filter(|run| run.repository_id == writers.repo.id());
        request.occasion.restricted |= source.is_some_and(|run| run.request.occasion.restricted);
    }
    let people = [&item.user].into_iter().chain(&item.assignees);
    request.participants.extend(
        people
            .map(|user| user.login.clone())
            .filter(|login| !login.is_empty()),
    );
    Ok(())
}
