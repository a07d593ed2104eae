//! Reads `.loops.yml` from the head of a repository's default branch.

use anyhow::{Result, bail};
use sha2::{Digest, Sha256};

use super::Service;
use super::adoption::Authorship;
use crate::config::{self, Diagnostic, Diagnostics, FILE_NAMES, Loop, MAX_BYTES, Scope};
use crate::github::{FileAt, Repo};
use crate::policy::PauseCause;
use crate::store::{ChoreKind, Db, FileState, Repository};

/// The push that gave cause to look.
#[derive(Clone, Copy)]
pub(super) struct Push<'a> {
    pub by: &'a str,
    pub before: &'a str,
    pub after: &'a str,
}

/// The file at one commit. A missing one is empty.
#[derive(Clone)]
pub(super) struct File {
    pub path: &'static str,
    pub content: Result<Vec<u8>, Diagnostics>,
}

impl File {
    const ABSENT: Self = Self {
        path: FILE_NAMES[0],
        content: Ok(Vec::new()),
    };

    pub async fn at(repo: &Repo, revision: &str) -> Result<Self> {
        let [usual, other] = FILE_NAMES;
        let read = |path| repo.file(path, revision, MAX_BYTES);
        let problem = |message: String, help: &str| {
            Err(Diagnostics(vec![Diagnostic {
                line: 1,
                column: 1,
                width: 0,
                message,
                help: Some(help.to_owned()),
            }]))
        };
        let (path, found) = match tokio::try_join!(read(usual), read(other))? {
            (FileAt::Absent, FileAt::Absent) => return Ok(Self::ABSENT),
            (found, FileAt::Absent) => (usual, found),
            (FileAt::Absent, found) => (other, found),
            _ => {
                return Ok(Self {
                    path: other,
                    content: problem(
                        format!("both {usual} and {other} exist"),
                        "keep one of them",
                    ),
                });
            }
        };
        let content = match found {
            FileAt::Found(content) => Ok(content),
            _ => problem(
                format!("the file is larger than {} KiB", MAX_BYTES / 1024),
                "move long texts into files that `context` names",
            ),
        };
        Ok(Self { path, content })
    }

    pub fn loops(&self, repository: &Repository) -> Result<Vec<Loop>, Diagnostics> {
        config::parse_bytes(&self.content.clone()?, scope(repository))
    }

    fn digest(&self, repository: &Repository) -> String {
        let content = self
            .content
            .clone()
            .unwrap_or_else(|problem| problem.to_string().into_bytes());
        hex::encode(
            Sha256::new()
                .chain_update([scope(repository) as u8])
                .chain_update(content)
                .finalize(),
        )
    }
}

pub(super) fn scope(repository: &Repository) -> Scope {
    if repository.is_organisation_home() {
        Scope::Organisation
    } else {
        Scope::Repository
    }
}

impl Service {
    /// Puts the file at the branch's present head in force, whichever push gave cause. If it is
    /// broken, the last good one stays.
    pub(super) async fn read_file(
        &self,
        repository: &Repository,
        push: Option<Push<'_>>,
    ) -> Result<()> {
        for _ in 0..5 {
            if self.try_read_file(repository, push).await? {
                return Ok(());
            }
        }
        bail!(
            "the file of {} keeps changing while it is read",
            repository.name
        )
    }

    /// False if somebody else read it meanwhile, who may have seen a newer head.
    async fn try_read_file(&self, repository: &Repository, push: Option<Push<'_>>) -> Result<bool> {
        let (repo, now) = (self.repo(repository), self.clock.now());
        let known = self.store.read().await?.file_state(repository.id).await?;
        let Some(head) = repo.branch_head(&repository.default_branch).await? else {
            let state = FileState {
                read_at_commit: None,
                read_at: Some(now),
                ..known.clone()
            };
            return self.note_read(repository, &known, state).await;
        };
        if push.is_none()
            && Some(&head) == known.read_at_commit.as_ref()
            && !repository.is_organisation_home()
        {
            return self
                .note_read(
                    repository,
                    &known,
                    FileState {
                        read_at: Some(now),
                        ..known.clone()
                    },
                )
                .await;
        }
        let file = File::at(&repo, &head).await?;
        let digest = Some(file.digest(repository));
        let is_changed = digest != known.file_digest;
        let mut state = FileState {
            file_digest: digest,
            read_at_commit: Some(head.clone()),
            read_at: Some(now),
            ..known.clone()
        };

        let loops = match file.loops(repository) {
            Ok(loops) => loops,
            Err(problems) => {
                if is_changed {
                    match self
                        .publisher(repository)
                        .check_file(&head, file.path, Err(&problems))
                        .await
                    {
                        Err(crate::publish::PublishError::Failed(why)) => {
                            tracing::warn!(%why, "no check on a broken file")
                        }
                        other => other?,
                    }
                }
                let source = String::from_utf8_lossy(file.content.as_deref().unwrap_or_default());
                state.file_problem = Some(problems.render(file.path, &source, false));
                return self.note_read(repository, &known, state).await;
            }
        };
        state.file_problem = None;
        state.file = file
            .content
            .as_ref()
            .ok()
            .map(|content| String::from_utf8_lossy(content).into_owned());

        let rows = self.store.read().await?.loops_from(repository.id).await?;
        // A push that comes after we have read its file still says who made the change.
        let lacks_author = rows.iter().any(|row| {
            row.owner.is_none()
                || row
                    .pending
                    .as_ref()
                    .is_some_and(|pending| pending.by.is_none())
        });
        let authorship = match push {
            Some(push) if is_changed || lacks_author => {
                self.authorship(repository, push, &head, &file).await?
            }
            _ if known.read_at.is_none() => {
                Authorship::Installer(self.store.read().await?.installer(repository.id).await?)
            }
            _ if is_changed => Authorship::Unknown,
            _ => return self.note_read(repository, &known, state).await,
        };
        let changes = self
            .judge_changes(repository, loops, rows, &authorship)
            .await?;

        let mut db = self.store.write().await?;
        if db.file_state(repository.id).await? != known {
            return Ok(false);
        }
        // The webhook that names the installer may have been handled meanwhile.
        if let Authorship::Installer(login) = &authorship
            && db.installer(repository.id).await? != *login
        {
            return Ok(false);
        }
        self.adopt(&mut db, repository, changes).await?;
        save_state(&mut db, repository, &known, &state).await?;
        if known.file_problem.is_some() {
            db.want_chore(ChoreKind::Status, repository.id, now).await?;
        }
        db.commit().await.map(|()| true)
    }

    async fn note_read(
        &self,
        repository: &Repository,
        known: &FileState,
        state: FileState,
    ) -> Result<bool> {
        let mut db = self.store.write().await?;
        if db.file_state(repository.id).await? != *known {
            return Ok(false);
        }
        save_state(&mut db, repository, known, &state).await?;
        if state.file_problem != known.file_problem {
            db.want_chore(ChoreKind::Status, repository.id, self.clock.now())
                .await?;
        }
        db.commit().await.map(|()| true)
    }

    async fn authorship(
        &self,
        repository: &Repository,
        push: Push<'_>,
        head: &str,
        at_head: &File,
    ) -> Result<Authorship> {
        let repo = self.repo(repository);
        let is_first = push.before.bytes().all(|digit| digit == b'0');
        let before = if is_first {
            File::ABSENT
        } else {
            File::at(&repo, push.before).await?
        };
        let after = if push.after == head {
            at_head.clone()
        } else {
            File::at(&repo, push.after).await?
        };
        Ok(Authorship::Push {
            by: push.by.to_owned(),
            before: before.loops(repository).ok(),
            after: after.loops(repository).unwrap_or_default(),
        })
    }
}

/// A repository that was emptied keeps its loops, paused until it has a commit again.
async fn save_state(
    db: &mut Db,
    repository: &Repository,
    known: &FileState,
    state: &FileState,
) -> Result<()> {
    let is_empty = state.read_at_commit.is_none();
    if is_empty || known.read_at_commit.is_none() {
        let emptied =
            PauseCause::Gone.because("The default branch is gone. Push it again to go on.");
        for mut row in db.loops_from(repository.id).await? {
            if row.pause.as_ref().is_none_or(|pause| *pause == emptied) {
                row.pause = is_empty.then(|| emptied.clone());
                db.save_loop(&row).await?;
            }
        }
    }
    db.save_file_state(repository.id, state).await
}
