//! Where one run works: its checkouts, its files, and the sandboxes over them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::SecondsFormat;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::folder::RunFolder;
use super::underway::Underway;
use super::{overlay, secrets};
use crate::agent;
use crate::gateway::Entrance;
use crate::run::{
    Cause, Checkout, Failure, Host, Job, Mask, Progress, Revision, Source, Stage, Step, Subject,
};
use crate::sandbox::{Bind, Environment, Machine, Service, Spec, WorkTree};
use crate::settings::Settings;
use crate::workspace::{Layer, Mount, Origin, Place, Remote, Unreachable, Wanted, Workspace};

const JOB_FOLDER: &str = "/run/loops/job";
const EVENT_FILE: &str = "event.json";
const PROMPT_FILE: &str = "prompt.md";
const FETCHES_AT_ONCE: usize = 4;

pub struct Site {
    pub job: Arc<Job>,
    pub settings: Arc<Settings>,
    pub host: Arc<dyn Host>,
    pub mask: Mask,
    pub machine: Machine,
    pub underway: Arc<Underway>,
    /// The commit that the run works on.
    pub base: String,
    pub bottom: Arc<Layer>,
    binds: Vec<Bind>,
    _across: Vec<Arc<Mutex<Workspace>>>,
    workspace: Arc<Mutex<Workspace>>,
    /// Last, so that it is removed once nothing needs it.
    folder: Arc<RunFolder>,
}

impl Site {
    pub async fn open(
        job: &Job,
        settings: &Arc<Settings>,
        host: &Arc<dyn Host>,
        underway: Arc<Underway>,
    ) -> Result<Self, Failure> {
        let folder = Arc::new(RunFolder::create(settings, job.run).map_err(machine_failure)?);
        let machine = agent::machine(settings);
        let compare_with = match &job.occasion.subject {
            Some(Subject::PullRequest { base_branch, .. }) => Some(base_branch.clone()),
            _ => None,
        };
        let own = check_out(&job.checkout, compare_with, settings, &folder, "own".into());
        let others = job.across.iter().enumerate();
        let others: Vec<_> = others
            .map(|(number, other)| {
                check_out(other, None, settings, &folder, format!("other-{number}"))
            })
            .collect();
        let others = stream::iter(others)
            .buffered(FETCHES_AT_ONCE)
            .try_collect::<Vec<_>>();
        let (overlay, workspace, others) = tokio::try_join!(
            overlay::find(&machine, settings, folder.path()),
            own,
            others
        )?;
        host.emit(Progress::CheckedOut(workspace.base.clone()));

        let job_folder = folder.path().join("job");
        let mut mounts = workspace.mounts();
        mounts.push(Mount {
            host: job_folder.clone(),
            inside: JOB_FOLDER.into(),
        });
        for (other, checkout) in others.iter().zip(&job.across) {
            mounts.extend(
                other
                    .show_at(&Path::new("/repos").join(&checkout.repository))
                    .map_err(machine_failure)?,
            );
        }
        let event = if job.occasion.event.is_null() {
            "{}".into()
        } else {
            job.occasion.event.to_string()
        };
        fs::create_dir(&job_folder)
            .and_then(|()| fs::write(job_folder.join(EVENT_FILE), event))
            .map_err(machine_failure)?;

        let site = Self {
            job: Arc::new(job.clone()),
            settings: settings.clone(),
            host: host.clone(),
            mask: secrets::mask(job, settings),
            machine,
            underway,
            base: workspace.base.clone(),
            bottom: workspace.bottom(overlay),
            binds: mounts
                .into_iter()
                .map(|mount| Bind::read_only(mount.host, mount.inside))
                .collect(),
            _across: others
                .into_iter()
                .map(|other| Arc::new(Mutex::new(other)))
                .collect(),
            workspace: Arc::new(Mutex::new(workspace)),
            folder,
        };
        site.write_prompt(job.definition.prompt.as_deref().unwrap_or_default())?;
        Ok(site)
    }

    /// Does blocking work on the run's files.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (workspace, folder) = (self.workspace.clone(), self.folder.clone());
        let done = tokio::task::spawn_blocking(move || {
            let _not_removed_meanwhile = folder;
            work(&workspace.lock())
        });
        done.await
            .map_err(machine_failure)?
            .map_err(|error| Cause::Work.because(format!("{error:#}")))
    }

    pub async fn stack(
        &self,
        below: &Arc<Layer>,
        name: &'static str,
    ) -> Result<Arc<Layer>, Failure> {
        let below = below.clone();
        self.with(move |workspace| workspace.stack(&below, name))
            .await
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write_prompt(&self, prompt: &str) -> Result<(), Failure> {
        fs::write(self.path("job").join(PROMPT_FILE), prompt).map_err(machine_failure)
    }

    /// A sandbox on `layer`. Those of one `name` share a home and a `/tmp`.
    pub fn sandbox(&self, name: &str, layer: &Layer, entrance: &Entrance) -> Spec {
        let (lower, upper) = (layer.lower(), layer.folder().to_owned());
        let work_tree = match lower.is_empty() {
            true => WorkTree::Bind(upper),
            false => WorkTree::Overlay {
                lower,
                upper,
                work: self.path("overlay"),
            },
        };
        Spec {
            binds: self.binds.clone(),
            env: self.environment(),
            gateway: Some(entrance.connections()),
            awaited: self.underway.service.clone(),
            ..Spec::new(self.machine.clone(), work_tree, &self.path(name))
        }
    }

    pub fn services(&self) -> Vec<Service> {
        let services = self.job.definition.services.iter();
        services
            .map(|(name, service)| Service {
                name: name.clone(),
                run: service.run.clone(),
                ready: service.ready.clone(),
            })
            .collect()
    }

    fn environment(&self) -> Environment {
        let Job {
            definition,
            past,
            run,
            ..
        } = &*self.job;
        let last_time = past
            .last_time
            .map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let ours = [
            ("LOOPS_LOOP", definition.name.clone()),
            ("LOOPS_RUN", run.to_string()),
            (
                "LOOPS_LAST_COMMIT",
                past.last_commit.clone().unwrap_or_default(),
            ),
            ("LOOPS_LAST_TIME", last_time.unwrap_or_default()),
            ("LOOPS_EVENT_FILE", format!("{JOB_FOLDER}/{EVENT_FILE}")),
            ("LOOPS_PROMPT_FILE", format!("{JOB_FOLDER}/{PROMPT_FILE}")),
        ];
        definition
            .env
            .clone()
            .into_iter()
            .chain(ours.map(|(name, value)| (name.to_owned(), value)))
            .collect()
    }

    pub fn enter(&self, stage: Stage) {
        self.underway.enter(stage);
        self.host.emit(Progress::Stage(stage));
    }

    pub fn tell(&self, step: Step) {
        let (title, detail) = (self.mask.hide(&step.title), self.mask.hide(&step.detail));
        self.host.emit(Progress::Step(Step {
            title,
            detail,
            ..step
        }));
    }
}

pub fn machine_failure(error: impl Into<anyhow::Error>) -> Failure {
    Cause::Machine.because(format!("{:#}", error.into()))
}

async fn check_out(
    checkout: &Checkout,
    compare_with: Option<String>,
    settings: &Settings,
    folder: &Arc<RunFolder>,
    name: String,
) -> Result<Workspace, Failure> {
    let place = match checkout.source.clone() {
        Source::Local(path) => Place::Local(path),
        Source::Remote { url, token } => Place::Remote(Remote { url, token }),
    };
    let origin = Origin {
        data_dir: settings.data_dir.clone(),
        repository_id: checkout.repository_id,
        place,
    };
    let pair = |revision: Revision| (revision.reference, revision.commit);
    let wanted = Wanted {
        revision: pair(checkout.revision.clone()),
        trusted: checkout.trusted.clone().map(pair),
        compare_with,
        max_bytes: settings.sandbox.disk_bytes,
    };
    let (abandoned, folder) = (CancellationToken::new(), folder.clone());
    let _when_dropped = abandoned.clone().drop_guard();
    let opened = tokio::task::spawn_blocking(move || {
        Workspace::open(&origin, &wanted, &folder.path().join(name), &|| {
            !abandoned.is_cancelled()
        })
    });
    opened.await.map_err(machine_failure)?.map_err(|error| {
        let cause = if error.is::<Unreachable>() {
            Cause::Outage
        } else {
            Cause::Work
        };
        cause.because(format!(
            "cannot check out {}: {error:#}",
            checkout.repository
        ))
    })
}
