//! `loops run`: one run on a user's own checkout, through the same steps as on a server.

mod results;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use chrono::TimeDelta;
use itertools::Itertools;
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::files::scope;
use super::outcome::Ending;
use super::run_now::{aim_at, request_by};
use super::{Attendant, Service, create_private_folder};
use crate::clock::Clock;
use crate::config::{self, Loop, Overlap};
use crate::github::{GitHub, Optional};
use crate::run::{Origin, Request, RunId, RunState};
use crate::settings::Settings;
use crate::store::{ChoreKind, NewRun, Privacy, Repository, Run, Store};
use crate::trigger::nearest;
use crate::workspace;

pub use results::{Finished, PullRequest};

pub struct Options {
    /// Any folder of the checkout.
    pub folder: PathBuf,
    /// May be left out when the file has one loop.
    pub name: Option<String>,
    /// The issue or pull request to run on.
    pub subject: Option<u64>,
    pub publish: bool,
    pub token: Option<SecretString>,
}

pub(super) struct Checkout {
    /// The one that the repository was found from.
    pub folder: PathBuf,
    git: workspace::Repository,
    publish: bool,
    on_github: bool,
    branches: parking_lot::Mutex<Vec<PullRequest>>,
}

pub async fn run(
    options: Options,
    settings: Settings,
    attendant: Arc<dyn Attendant>,
    cancel: CancellationToken,
) -> Result<Finished> {
    let git = workspace::Repository::local(&options.folder)?;
    let folder = git
        .work_tree()
        .context("this repository has no work tree")?
        .to_owned();
    let head = git
        .resolve("HEAD")?
        .context("this repository has no commit yet: make one first")?;
    let name = git
        .remote_url()?
        .and_then(|url| repository_name(&url, &settings));
    let on_github = name.is_some() && options.token.is_some();
    ensure!(
        on_github || !(options.publish || options.subject.is_some()),
        "`--publish`, `--issue` and `--pr` need GITHUB_TOKEN, and a remote that is on GitHub"
    );
    let mut repository = Repository {
        id: id_of(&folder),
        installation_id: 0,
        name: name.unwrap_or_else(|| {
            format!("local/{}", folder.file_name().unwrap_or_default().display())
        }),
        default_branch: git.current_branch()?.unwrap_or_else(|| "HEAD".into()),
        privacy: Privacy::Private,
        unavailable: None,
        file_problem: None,
    };
    let file = config::read_folder(&folder)?
        .context("this repository has no .loops.yml at its root: `loops init` writes one")?;
    let definition = choose(file.loops(scope(&repository))?, options.name.as_deref())?;

    let clock = Clock::default();
    let mut github = GitHub::anonymous(&settings, clock.clone());
    if let Some(token) = options.token {
        github = github.with_token(token);
    }
    if options.publish {
        let details = github.repo(0, 0, &repository.name).details().await;
        repository = super::installations::stored(
            0,
            details.with_context(|| format!("cannot read {}", repository.name))?,
        );
        let base = definition
            .outputs
            .pull_requests
            .as_ref()
            .map(|output| output.base.as_ref().unwrap_or(&repository.default_branch));
        if let Some(base) = base {
            let is_there = github
                .repo(0, repository.id, &repository.name)
                .branch_holds(base, &head)
                .await?;
            ensure!(
                is_there,
                "HEAD is not on `{base}` at GitHub, so a pull request would carry your own commits: push them, or switch branch"
            );
        }
    }
    create_private_folder(&settings.data_dir)?;
    let store = Store::sqlite(&settings.data_dir.join("local.sqlite")).await?;
    let local = Checkout {
        folder: options.folder,
        git,
        publish: options.publish,
        on_github,
        branches: Default::default(),
    };
    let service = Arc::new(Service {
        attendant: Some(attendant),
        local: Some(local),
        ..Service::new(settings, clock, store, github)
    });

    let id = service
        .admit_locally(&repository, definition, options.subject)
        .await?;
    let run = service.attend(id, &cancel).await?;
    service.tidy_when_due().await?;
    let mut finished = service.gather(run).await?;
    // Git in the sandbox only says that it cannot read an object.
    if finished.run.state == RunState::Failed && finished.proposal.base.is_some() {
        let partial = service
            .local
            .as_ref()
            .and_then(|local| local.git.partial_clone_advice());
        let note = partial.map(|advice| format!("If git missed an object: {advice}."));
        finished.proposal.notes.extend(note);
    }
    Ok(finished)
}

/// `owner/name`, from any form of a remote's address, if that is on the GitHub of the settings.
fn repository_name(remote: &str, settings: &Settings) -> Option<String> {
    let url = url::Url::parse(remote).ok().filter(url::Url::has_host);
    let url = url.or_else(|| {
        format!("ssh://{}", remote.replacen(':', "/", 1))
            .parse()
            .ok()
    })?;
    let host = url.host_str()?.to_lowercase();
    // `ssh.github.com`, or a name such as `github.com-work` from the user's SSH settings.
    let host = if url.scheme() == "ssh" {
        host.trim_start_matches("ssh.")
    } else {
        &host
    };
    let is_at = |github: &str| {
        host == github || (url.scheme() == "ssh" && host.starts_with(&format!("{github}-")))
    };
    let is_github = [&settings.github_url, &settings.github_api_url]
        .into_iter()
        .filter_map(url::Url::host_str)
        .any(is_at);
    let (name, owner) = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .rsplit('/')
        .next_tuple()?;
    (is_github && !owner.is_empty()).then(|| format!("{owner}/{name}"))
}

/// Negative, so that it is none of GitHub's.
fn id_of(folder: &std::path::Path) -> i64 {
    let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
    -digest
        .iter()
        .take(6)
        .fold(1, |id, byte| id << 8 | i64::from(*byte))
}

fn choose(loops: Vec<Loop>, name: Option<&str>) -> Result<Loop> {
    let names = || loops.iter().map(|definition| &*definition.name);
    let chosen = match (name, &loops[..]) {
        (_, []) => bail!(".loops.yml has no loops: `loops init` adds one"),
        (None, [only]) => only,
        (None, _) => bail!("say which loop to run: {}", names().join(", ")),
        (Some(name), _) => loops
            .iter()
            .find(|definition| definition.name.eq_ignore_ascii_case(name))
            .with_context(|| {
                let hint = nearest(name, names()).map_or_else(
                    || format!("the loops are {}", names().join(", ")),
                    |near| format!("did you mean `{near}`?"),
                );
                format!("there is no loop `{name}`: {hint}")
            })?,
    };
    ensure!(
        chosen.repos.is_none(),
        "`{}` has `repos`, so only the App can run it",
        chosen.name
    );
    Ok(Loop {
        overlap: Overlap::Allow,
        runs_on: None,
        ..chosen.clone()
    })
}

impl Service {
    /// Whether runs write to GitHub, so that caps apply.
    pub(super) fn publishes(&self) -> bool {
        self.local.as_ref().is_none_or(|local| local.publish)
    }

    pub(super) fn reads_github(&self) -> bool {
        self.local.as_ref().is_none_or(|local| local.on_github)
    }

    async fn admit_locally(
        &self,
        repository: &Repository,
        definition: Loop,
        subject: Option<u64>,
    ) -> Result<RunId> {
        let mut request = Request {
            participants: Vec::new(),
            ..request_by("the person at this terminal", None, None)
        };
        if let Some(number) = subject {
            let mut writers = self.writers(self.repo(repository)).await?;
            let item = writers.repo.item(number).await.optional()?;
            let item = item.with_context(|| {
                format!("{} has no issue or pull request #{number}", repository.name)
            })?;
            aim_at(&mut request, &item, true, &definition, &mut writers).await?;
        }
        if self.publishes() {
            self.publisher(repository)
                .refresh_pull_requests(&definition)
                .await?;
        }
        let now = self.clock.now();
        self.reap(now).await?;
        let mut db = self.store.write().await?;
        db.save_repository(repository).await?;
        let mut row = match db.loop_named(repository.id, &definition.name).await? {
            Some(row) => row,
            None => {
                db.add_loop(repository.id, repository.id, &definition, now)
                    .await?
            }
        };
        // Only its budgets hold a run back here, and they are worked out anew.
        (row.definition, row.pause) = (definition, None);
        db.save_loop(&row).await?;
        db.forget_chores_but(ChoreKind::Tidy).await?;
        db.want_chore(ChoreKind::Tidy, 0, now + TimeDelta::hours(1))
            .await?;
        let (key, lane) = (super::run_now::fresh_key(), String::new());
        let new = NewRun {
            of: &row,
            installation_id: 0,
            key,
            lane,
            origin: Origin::Person,
            actor: None,
            due_at: None,
            request,
            skipped: None,
        };
        let id = db.add_runs(&[new], now).await?;
        db.commit().await.map(|()| id)
    }

    /// Works on the run until it has ended.
    async fn attend(self: &Arc<Self>, id: RunId, cancel: &CancellationToken) -> Result<Run> {
        loop {
            if let Some(claim) = self.claim(id).await? {
                self.clone()
                    .work(claim, self.executor(), cancel.clone())
                    .await?;
            }
            let run = self
                .store
                .read()
                .await?
                .run(id)
                .await?
                .context("the run is gone")?;
            if run.state.is_finished() {
                return Ok(run);
            }
            if cancel
                .run_until_cancelled(self.clock.tick(super::tasks::POLL))
                .await
                .is_none()
            {
                let mut db = self.store.write().await?;
                self.finish(&mut db, run, Ending::cancelled("Interrupted."))
                    .await?;
                db.commit().await?;
            }
            self.reap(self.clock.now()).await?;
        }
    }

    async fn tidy_when_due(&self) -> Result<()> {
        let due = self
            .store
            .read()
            .await?
            .next_chore_of(ChoreKind::Tidy, self.clock.now())
            .await?;
        if let Some(chore) = due {
            self.tidy().await?;
            let mut db = self.store.write().await?;
            db.finish_chore(&chore, None, self.clock.now()).await?;
            db.commit().await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_its_repository_in_any_form_if_it_is_on_github() {
        let name = |remote| repository_name(remote, &Settings::new(PathBuf::new()));
        for remote in [
            "git@github.com:acme/widgets.git",
            "github.com-work:acme/widgets",
            "https://me@GitHub.com/acme/widgets/",
            "ssh://git@ssh.github.com:443/acme/widgets.git",
        ] {
            assert_eq!(name(remote).as_deref(), Some("acme/widgets"), "{remote}");
        }
        for remote in [
            "/srv/git/widgets.git",
            "git@gitlab.com:acme/widgets.git",
            "file:///acme/widgets",
        ] {
            assert_eq!(name(remote), None, "{remote}");
        }
    }
}
