//! Ends a sandbox that passes its limit on memory, processes or disk.
//!
//! It runs on the host, out of the reach of what it watches, and needs no privilege.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::disk::DiskMeter;
use super::process::Process;
use crate::sandbox::{Limit, Limits};

const INTERVAL: Duration = Duration::from_millis(50);

pub struct Watchdog {
    watched: Arc<Watched>,
    /// The threads end when these are dropped.
    _leashes: [Sender<()>; 2],
}

struct Watched {
    process: Arc<Process>,
    proc: PathBuf,
    limits: Limits,
    disk: Mutex<DiskMeter>,
    reached: OnceLock<Limit>,
}

impl Watchdog {
    /// `proc` is the sandbox's own `/proc`.
    pub fn start(
        process: Arc<Process>,
        proc: PathBuf,
        writable: Vec<PathBuf>,
        limits: Limits,
    ) -> Result<Self> {
        fs::read_dir(&proc).context("its processes cannot be watched through /proc")?;
        let watched = Arc::new(Watched {
            process,
            proc,
            limits,
            disk: Mutex::new(DiskMeter::new(writable, limits.disk_bytes)),
            reached: OnceLock::new(),
        });
        // Measuring a large tree takes seconds, which the check on processes cannot wait for.
        let _leashes = [
            patrol(watched.clone(), Watched::memory_or_processes)?,
            patrol(watched.clone(), Watched::disk)?,
        ];
        Ok(Self { watched, _leashes })
    }

    /// Ends the sandbox, and gives the limit that it reached, if any.
    pub async fn finish(&self) -> Option<Limit> {
        let watched = self.watched.clone();
        let last_look = tokio::task::spawn_blocking(move || {
            watched.process.end();
            let reached = watched.reached.get().copied();
            reached
                .or_else(|| watched.cgroup())
                .or_else(|| watched.disk())
        });
        last_look.await.ok()?
    }
}

fn patrol(watched: Arc<Watched>, check: fn(&Watched) -> Option<Limit>) -> Result<Sender<()>> {
    let (leash, released) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        while released.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if let Some(limit) = check(&watched) {
                watched.reached.get_or_init(|| limit);
                return watched.process.end();
            }
        }
    })?;
    Ok(leash)
}

impl Watched {
    fn cgroup(&self) -> Option<Limit> {
        self.process.cgroup.as_ref()?.reached(&self.limits)
    }

    fn memory_or_processes(&self) -> Option<Limit> {
        let processes = self.processes();
        let (mut threads, mut resident) = (0, 0);
        for process in &processes {
            let status = read(process, "status").unwrap_or_default();
            threads += total(&status, &["Threads"]);
            resident += kilobytes(&status, &["RssAnon", "RssShmem", "VmSwap"]);
            if threads.max(processes.len() as u64) > self.limits.processes {
                return Some(Limit::Processes(self.limits.processes));
            }
        }
        // Forked processes share pages. Counting those once is slow, so it is done only to be sure.
        let limit = self.limits.memory_bytes;
        if resident > limit && processes.iter().map(|it| own_memory(it)).sum::<u64>() > limit {
            return Some(Limit::Memory(limit));
        }
        self.cgroup()
    }

    fn disk(&self) -> Option<Limit> {
        let full = self.disk.lock().is_full(|| self.processes());
        full.then_some(Limit::Disk(self.limits.disk_bytes))
    }

    /// Their folders in `/proc`, but for the first process's.
    fn processes(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.proc).into_iter().flatten().flatten();
        let number = |entry: &fs::DirEntry| entry.file_name().to_str()?.parse::<u32>().ok();
        entries
            .filter(|entry| number(entry) > Some(1))
            .map(|entry| entry.path())
            .collect()
    }
}

fn own_memory(process: &Path) -> u64 {
    match read(process, "smaps_rollup") {
        Ok(rollup) => kilobytes(&rollup, &["Pss_Anon", "Pss_Shmem", "SwapPss"]),
        Err(_) => kilobytes(&read(process, "status").unwrap_or_default(), &["VmRSS"]),
    }
}

fn kilobytes(table: &str, names: &[&str]) -> u64 {
    total(table, names) * 1024
}

/// Adds up the rows called `names` in one of the kernel's tables of names and numbers.
pub fn total(table: &str, names: &[&str]) -> u64 {
    let value = |row: &str| {
        let mut words = row.split_ascii_whitespace();
        let name = words.next()?.trim_end_matches(':');
        words
            .next()
            .filter(|_| names.contains(&name))?
            .parse::<u64>()
            .ok()
    };
    table.lines().filter_map(value).sum()
}

/// A process chooses its own name, which need not be UTF-8.
fn read(process: &Path, file: &str) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(process.join(file))?).into_owned())
}
