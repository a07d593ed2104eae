//! The folder that holds all that is one run's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::run::RunId;
use crate::sandbox;
use crate::settings::Settings;
use crate::workspace::{self, Lock};

/// Removed when it is dropped. If its process dies first, the lock comes free and [`tidy`] removes it.
pub struct RunFolder {
    path: PathBuf,
    _alive: Lock,
}

pub fn runs(settings: &Settings) -> PathBuf {
    settings.data_dir.join("runs")
}

impl RunFolder {
    pub fn create(settings: &Settings, run: RunId) -> Result<Self> {
        let runs = std::path::absolute(runs(settings))?;
        let create = || {
            // Keeps `tidy` from taking the folder for a dead run's before it is locked.
            let _creating = Lock::shared(&runs.join("lock"))?;
            let path = runs.join(format!("{run}-{:08x}", rand::random::<u32>()));
            let mut builder = std::fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(false).create(&path)?;
            std::io::Result::Ok(Self {
                _alive: Lock::exclusive(&path.join("lock"))?,
                path,
            })
        };
        create().with_context(|| {
            format!(
                "cannot write to the data folder {}",
                settings.data_dir.display()
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        if let Err(error) = sandbox::remove(&self.path) {
            tracing::warn!(%error, folder = %self.path.display(), "cannot remove a run's folder");
        }
    }
}

/// Removes what dead runs left, and keeps mirrors, kept checkouts and caches under their limit. Blocks.
pub fn tidy(settings: &Settings) -> Result<()> {
    let runs = runs(settings);
    let listing = Lock::exclusive(&runs.join("lock"))?;
    let folders = workspace::folders_in(&runs);
    drop(listing);
    for path in folders {
        if let Ok(Some(dead)) = Lock::if_free(&path.join("lock")) {
            drop(RunFolder { path, _alive: dead });
        }
    }
    workspace::evict(&settings.data_dir, settings.sandbox.cache_bytes)
}
