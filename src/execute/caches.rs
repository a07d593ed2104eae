//! The paths that are kept from one `setup` to the next.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::run::Job;
use crate::sandbox;
use crate::workspace::{Duplicate, Lock, Workspace, duplicate, make_folders, real_path};

/// Build tools compare times, and a kept checkout may be older than a cache from another commit.
/// So restored files go back by this much: before any checkout, and still in their own order.
const AGE: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

#[derive(Clone, Default)]
pub struct Caches {
    /// Relative to the home folder.
    pub home: Vec<PathBuf>,
    /// Relative to the work tree.
    tree: Vec<PathBuf>,
    saved: PathBuf,
}

impl Caches {
    /// With a note for each entry that cannot be kept.
    pub fn of(job: &Job, workspace: &Workspace) -> Result<(Self, Vec<String>)> {
        let Job {
            definition,
            checkout,
            ..
        } = job;
        // A transferred repository does not take along what one account's secrets fetched.
        let account = checkout.repository.split('/').next().unwrap_or_default();
        let name = format!("{}@{account}", definition.name).to_lowercase();
        let saved = workspace.shelf.caches().join(name);
        let (mut caches, mut notes) = (
            Self {
                saved,
                ..Self::default()
            },
            Vec::new(),
        );
        for entry in &definition.cache {
            let in_home = ["~/", "$HOME/"]
                .iter()
                .find_map(|home| entry.strip_prefix(home));
            let parts = Path::new(in_home.unwrap_or(entry)).components();
            let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
            if path.as_os_str().is_empty()
                || !path
                    .components()
                    .all(|part| matches!(part, Component::Normal(_)))
            {
                notes.push(format!("`{entry}` is not cached: name a path in the repository, or one that starts with `~/`."));
            } else if in_home.is_some() {
                caches.home.push(path);
            } else if path.starts_with(".git")
                || workspace.tracks(&workspace.trusted, &path.to_string_lossy())?
            {
                notes.push(format!("`{entry}` is not cached, because git tracks it."));
            } else {
                caches.tree.push(path);
            }
        }
        caches.home.sort();
        caches.tree.sort();
        Ok((caches, notes))
    }

    fn is_empty(&self) -> bool {
        self.home.is_empty() && self.tree.is_empty()
    }

    fn lock(&self) -> PathBuf {
        self.saved.with_extension("lock")
    }

    pub fn restore(&self, home: &Path, tree: &Path) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let aged = Duplicate::Copied(|time| match time + AGE / 2 > SystemTime::now() {
            true => time - AGE,
            false => time,
        });
        let _reading = Lock::shared(&self.lock())?;
        carry(&self.home, &self.saved.join("home"), home, aged)?;
        carry(&self.tree, &self.saved.join("tree"), tree, aged)
    }

    /// Nobody may write to `home` or `tree` afterwards. `scratch` is a free path on the same file system.
    pub fn save(&self, home: &Path, tree: &Path, scratch: &Path) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let (new, old) = (scratch.join("new"), scratch.join("old"));
        carry(&self.home, home, &new.join("home"), Duplicate::Linked)?;
        carry(&self.tree, tree, &new.join("tree"), Duplicate::Linked)?;
        let _writing = Lock::exclusive(&self.lock())?;
        if self.saved.exists() {
            fs::rename(&self.saved, old)?;
        }
        Ok(fs::rename(new, &self.saved)?)
    }

    /// Gives a new home what `setup` left in the cached paths of its own.
    pub fn furnish(&self, setup_home: &Path, home: &Path) -> Result<()> {
        sandbox::remove(home)?;
        carry(&self.home, setup_home, home, Duplicate::Copied(|time| time))
    }
}

/// `paths` are sorted, so one inside another has come along already.
fn carry(paths: &[PathBuf], from: &Path, to: &Path, how: Duplicate) -> Result<()> {
    fs::create_dir_all(to)?;
    for path in paths {
        if let (Some(source), None) = (real_path(from, path), real_path(to, path)) {
            make_folders(to, path.parent().unwrap_or(path))?;
            duplicate(&source, &to.join(path), how)?;
        }
    }
    Ok(())
}
