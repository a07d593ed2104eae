//! The long-running tasks, and the use cases that commands, pages and the API share.

pub mod action;
mod actions;
mod admit;
mod adoption;
mod answers;
mod asker;
pub mod authoring;
pub mod backup;
mod chores;
mod claim;
mod commands;
mod events;
mod files;
mod host;
mod inbox;
mod installations;
mod intake;
mod interest;
mod job;
mod leases;
mod lifecycle;
pub mod local;
mod metrics;
mod node;
mod organisation;
mod outcome;
mod run_actions;
mod run_now;
pub mod runners;
mod scheduler;
mod secret;
mod sessions;
mod setup;
mod subjects;
mod tasks;
pub mod views;
mod worker;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use secrecy::ExposeSecret;

pub use asker::{ActionError, ActionResult, Asker};
pub use host::Attendant;
pub use intake::{Received, Webhook};
pub use node::Node;
pub use run_now::RunNow;
pub use secret::Secret;
pub use sessions::Sessions;
pub use setup::Arrival;

use crate::clock::Clock;
use crate::github::{GitHub, Repo};
use crate::publish::Publisher;
use crate::run::RunId;
use crate::settings::Settings;
use crate::store::{Repository, Store};

pub struct Service {
    pub settings: Arc<Settings>,
    pub clock: Clock,
    pub store: Store,
    pub github: GitHub,
    /// Where there is no server: whoever sees the steps and answers approvals on the spot.
    attendant: Option<Arc<dyn Attendant>>,
    /// For `loops run`: the user's own checkout.
    local: Option<local::Checkout>,
    intake: intake::Intake,
    interests: interest::Interests,
    metrics: metrics::Metrics,
    newcomers: runners::Newcomers,
    /// By installation, so that an older list of its repositories is never stored over a newer one.
    following: Mutex<std::collections::HashMap<i64, Arc<tokio::sync::Mutex<()>>>>,
    /// Our own login, once GitHub has said it.
    bot: OnceLock<String>,
    has_recovered: std::sync::atomic::AtomicBool,
    /// The runs that this process is working on.
    live: Mutex<HashSet<RunId>>,
}

impl Service {
    /// The App, on the database that the settings name. GitHub is not called.
    pub async fn open(settings: Settings, clock: Clock) -> Result<Arc<Self>> {
        let mut github = GitHub::anonymous(&settings, clock.clone());
        if let Some(app) = &settings.app {
            github = github.as_app(app)?;
        }
        let store = open_store(&settings).await?;
        Ok(Arc::new(Self::new(settings, clock, store, github)))
    }

    fn new(settings: Settings, clock: Clock, store: Store, github: GitHub) -> Self {
        Self {
            intake: intake::Intake::start(store.clone(), clock.clone()),
            settings: Arc::new(settings),
            clock,
            store,
            github,
            attendant: None,
            local: None,
            interests: interest::Interests::default(),
            metrics: metrics::Metrics::default(),
            newcomers: Mutex::default(),
            following: Mutex::default(),
            bot: OnceLock::new(),
            has_recovered: false.into(),
            live: Mutex::default(),
        }
    }

    pub fn repo(&self, repository: &Repository) -> Repo {
        self.github
            .repo(repository.installation_id, repository.id, &repository.name)
    }

    fn publisher(&self, repository: &Repository) -> Publisher {
        Publisher {
            store: self.store.clone(),
            github: self.repo(repository),
            repository: repository.clone(),
            settings: self.settings.clone(),
            clock: self.clock.clone(),
        }
    }

    async fn repository(&self, id: i64) -> Result<Repository> {
        self.store
            .read()
            .await?
            .repository(id)
            .await?
            .with_context(|| format!("repository {id} is not known"))
    }
}

/// The server's database: PostgreSQL if the settings name one, else SQLite in the data folder.
pub async fn open_store(settings: &Settings) -> Result<Store> {
    create_private_folder(&settings.data_dir)?;
    match &settings.database_url {
        Some(url) => Store::postgres(url.expose_secret()).await,
        None => Store::sqlite(&database_file(settings)).await,
    }
}

fn database_file(settings: &Settings) -> std::path::PathBuf {
    settings.data_dir.join("loops.sqlite")
}

/// It will hold private code and transcripts.
fn create_private_folder(folder: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .with_context(|| format!("cannot create the data folder {}", folder.display()))
}
