//! What is kept of each repository between runs: its mirror, checkouts and caches.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{Lock, files, kept};

/// Each fetch adds a pack, and each pack slows every read. libgit2 repacks slower than it clones.
const MAX_PACKS: usize = 200;

/// One repository's folder. It is not evicted while a `Shelf` of it exists in any process.
#[derive(Clone, Debug)]
pub struct Shelf {
    folder: PathBuf,
    _in_use: Arc<Lock>,
}

impl Shelf {
    pub fn open(data_dir: &Path, repository_id: i64) -> Result<Self> {
        let folder = std::path::absolute(shelves(data_dir).join(repository_id.to_string()))?;
        let in_use = Lock::shared(&lock_of(&folder))
            .and_then(|lock| fs::create_dir_all(&folder).map(|()| lock))
            .with_context(|| format!("cannot write to the data folder {}", data_dir.display()))?;
        Ok(Self {
            folder,
            _in_use: Arc::new(in_use),
        })
    }

    pub(super) fn mirror(&self) -> PathBuf {
        self.folder.join(MIRROR)
    }

    pub(super) fn checkouts(&self) -> PathBuf {
        self.folder.join(CHECKOUTS)
    }

    pub fn caches(&self) -> PathBuf {
        self.folder.join("caches")
    }
}

const MIRROR: &str = "mirror.git";
const CHECKOUTS: &str = "checkouts";

fn shelves(data_dir: &Path) -> PathBuf {
    data_dir.join("repositories")
}

/// Beside the folder, so that it outlives it.
fn lock_of(folder: &Path) -> PathBuf {
    folder.with_extension("lock")
}

/// Drops spare checkouts, then the repositories used longest ago, until at most `limit` bytes are kept.
/// What is in use stays.
pub fn evict(data_dir: &Path, limit: u64) -> Result<()> {
    let mut folders = files::folders_in(&shelves(data_dir));
    folders.sort_by_cached_key(|folder| std::cmp::Reverse(Lock::last_shared(&lock_of(folder))));
    let mut total = 0;
    for folder in folders {
        kept::drop_spares(&folder.join(CHECKOUTS))?;
        let size = size_of(&folder);
        total += size;
        let mirror = folder.join(MIRROR);
        let packs = fs::read_dir(mirror.join("objects/pack")).map_or(0, |files| files.count() / 2);
        if (total > limit || packs > MAX_PACKS)
            && let Some(_unused) = Lock::if_free(&lock_of(&folder))?
        {
            // Half a mirror would pass for a whole one, so it loses its name first.
            let evicted = folder.join("evicted");
            files::remove(&evicted)?;
            if mirror.exists() {
                fs::rename(&mirror, &evicted)?;
            }
            if total > limit {
                kept::drop_all(&folder.join(CHECKOUTS))?;
                files::remove(&folder)?;
                total -= size;
            }
            files::remove(&evicted)?;
        }
    }
    Ok(())
}

fn size_of(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}
