//! Pull requests on the file: opening ours, and previewing anybody's.

use std::future::ready;

use anyhow::Result;
use futures_util::TryStreamExt;
use itertools::Itertools;

use crate::authoring::LoopsFile;
use crate::config::{self, FILE_NAMES, Loop, ManagedBy};
use crate::github::PullFile;
use crate::publish::{FileChange, PublishError};
use crate::service::files::{File, scope};
use crate::service::{ActionError, ActionResult, Asker, Service};
use crate::store::Repository;

/// The file at the head of the default branch.
pub(super) struct Head {
    commit: String,
    path: &'static str,
    pub file: LoopsFile,
}

impl Service {
    pub(super) async fn file_at_head(&self, repository: &Repository) -> ActionResult<Head> {
        let repo = self.repo(repository);
        let Some(commit) = repo.branch_head(&repository.default_branch).await? else {
            return Err(ActionError::Invalid(
                "This repository has no commit yet; push one first.".into(),
            ));
        };
        let File { path, content } = File::at(&repo, &commit).await?;
        let broken = |problem: String| {
            ActionError::Invalid(format!(
                "Nothing was changed: correct `{path}` first.\n\n{problem}"
            ))
        };
        let bytes = content.map_err(|problem| broken(problem.to_string()))?;
        let text =
            String::from_utf8(bytes).map_err(|_| broken("It is not saved as UTF-8.".into()))?;
        let file = LoopsFile::new(text, scope(repository))
            .map_err(|problem| broken(problem.to_string()))?;
        Ok(Head { commit, path, file })
    }

    /// Gives the pull request's address.
    pub(super) async fn open_change(
        &self,
        asker: &Asker,
        repository: &Repository,
        head: &Head,
        new: &LoopsFile,
        why: &str,
        key: String,
    ) -> ActionResult<String> {
        if new.text() == head.file.text() {
            return Err(ActionError::Invalid(
                "The loop says that already, so there is nothing to change.".into(),
            ));
        }
        let preview = self.preview(head.file.loops(), new.loops()).await?;
        let change = FileChange {
            key,
            base: head.commit.clone(),
            path: head.path.to_owned(),
            content: new.text().to_owned(),
            title: format!("{} in {}", preview.title(), head.path),
            body: format!("{}\n\n{preview}", why.trim()).trim().to_owned(),
            asked_by: asker.login.clone(),
        };
        match self.publisher(repository).propose_file(&change).await {
            Ok(written) => Ok(written.url.unwrap_or_default()),
            Err(PublishError::Failed(failure)) => Err(ActionError::Invalid(failure.reason)),
            Err(error) => Err(ActionError::Internal(error.into())),
        }
    }

    /// Puts a check on the pull request if it touches the file. Its version of the file is only read, never obeyed.
    pub async fn preview_pull_request(
        &self,
        repository: &Repository,
        number: u64,
        head_sha: &str,
    ) -> Result<()> {
        let repo = self.repo(repository);
        let is_ours = |file: PullFile| {
            let mut paths = file.previous_filename.iter().chain([&file.filename]);
            ready(paths.any(|path| FILE_NAMES.contains(&path.as_str())))
        };
        if !repo.pull_files(number).try_any(is_ours).await? {
            return Ok(());
        }
        let (pull, file) = (repo.pull(number).await?, File::at(&repo, head_sha).await?);
        let verdict = match file.loops(repository) {
            Err(problems) => Err(problems),
            Ok(after) => {
                // What the base branch has gained since is not this pull request's doing.
                let base = repo
                    .merge_base(&pull.base.branch, head_sha)
                    .await?
                    .unwrap_or(pull.base.sha.clone());
                let before = File::at(&repo, &base)
                    .await?
                    .loops(repository)
                    .unwrap_or_default();
                let mut notes = consents(&before, &after);
                notes.extend(
                    config::warnings(&after)
                        .iter()
                        .map(|(name, warning)| format!("`{name}`: {warning}.")),
                );
                if pull.base.branch != repository.default_branch {
                    notes.push("Nothing changes until this reaches the default branch.".to_owned());
                }
                // A stranger should not learn what the operator offers by trying names.
                if !pull.is_from_fork() {
                    for changed in after.iter().filter(|it| it.enabled && !before.contains(it)) {
                        let missing = self.settings.missing_for(changed, Some(&repository.name));
                        notes.extend(
                            missing
                                .iter()
                                .map(|lack| format!("`{}` cannot run yet: {lack}", changed.name)),
                        );
                    }
                }
                let preview = self.preview(&before, &after).await?;
                Ok(format!("{preview}\n{}", notes.iter().format("\n\n")))
            }
        };
        Ok(self
            .publisher(repository)
            .check_file(head_sha, file.path, verdict.as_deref())
            .await?)
    }
}

/// Whose word each change needs, besides the merge.
fn consents(before: &[Loop], after: &[Loop]) -> Vec<String> {
    let changed = before.iter().filter(|old| {
        after
            .iter()
            .any(|new| new.name.eq_ignore_ascii_case(&old.name) && new != *old)
    });
    let consent = |old: &Loop| {
        let who = match old.managed_by {
            ManagedBy::Writers => return None,
            ManagedBy::Admins => "an admin",
            ManagedBy::Owner => "its owner",
        };
        Some(format!(
            "Unless {who} merges this, the change to `{0}` waits for `/loops accept {0}`.",
            old.name
        ))
    };
    changed.filter_map(consent).collect()
}
