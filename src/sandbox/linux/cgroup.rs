//! Limits that the kernel enforces, where Loops has been given a cgroup (version 2) of its own.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};

use super::watchdog::total;
use crate::sandbox::{Limit, Limits};

/// For bubblewrap and the threads of the first process.
const OWN_TASKS: u64 = 16;

static DELEGATED: LazyLock<Option<PathBuf>> = LazyLock::new(take_over);

pub fn is_delegated() -> bool {
    DELEGATED.is_some()
}

/// Moves Loops into a leaf, because a cgroup with processes in it cannot limit those below it.
fn take_over() -> Option<PathBuf> {
    let own = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = own.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let root = Path::new("/sys/fs/cgroup").join(own);
    let read = |name| fs::read_to_string(root.join(name)).ok();

    // Root could write to any cgroup, so for root only systemd's mark shows that this one is ours.
    let user = rustix::process::geteuid();
    let marked = rustix::fs::getxattr(&root, "trusted.delegate", &mut [0]).is_ok();
    let owned = !user.is_root() && root.metadata().ok()?.uid() == user.as_raw();
    let controllers = read("cgroup.controllers")?;
    let able = ["memory", "pids"].iter().all(|it| controllers.contains(it));
    let id = std::process::id().to_string();
    if !((marked || owned) && able && read("cgroup.procs")?.trim() == id) {
        return None;
    }
    let leaf = root.join("loops");
    fs::create_dir_all(&leaf).ok()?;
    fs::write(leaf.join("cgroup.procs"), id).ok()?;
    fs::write(root.join("cgroup.subtree_control"), "+memory +pids").ok()?;
    Some(root)
}

/// One sandbox's cgroup, which is removed when this is dropped.
pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn create(limits: &Limits) -> Result<Option<Self>> {
        let Some(root) = &*DELEGATED else {
            return Ok(None);
        };
        let cgroup = Self(root.join(format!("sandbox-{:x}", rand::random::<u64>())));
        let set = |name, value: u64| fs::write(cgroup.0.join(name), value.to_string());
        fs::create_dir(&cgroup.0)
            .and_then(|()| set("memory.max", limits.memory_bytes))
            .and_then(|()| set("pids.max", limits.processes.saturating_add(OWN_TASKS)))
            .with_context(|| format!("setting up the cgroup {}", cgroup.0.display()))?;
        // The file is missing where the kernel has no swap.
        let _ = set("memory.swap.max", 0);
        Ok(Some(cgroup))
    }

    /// A process joins by writing `0` to this file.
    pub fn membership(&self) -> std::io::Result<File> {
        File::options()
            .write(true)
            .open(self.0.join("cgroup.procs"))
    }

    pub fn reached(&self, limits: &Limits) -> Option<Limit> {
        let happened = |file, event| {
            fs::read_to_string(self.0.join(file)).is_ok_and(|events| total(&events, &[event]) > 0)
        };
        if happened("memory.events", "oom_kill") {
            Some(Limit::Memory(limits.memory_bytes))
        } else {
            happened("pids.events", "max").then_some(Limit::Processes(limits.processes))
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.0) {
            tracing::warn!(%error, cgroup = %self.0.display(), "could not remove a cgroup");
        }
    }
}
