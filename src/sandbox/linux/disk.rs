//! Measures the disk space that a sandbox holds.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use walkdir::WalkDir;

/// Walking the folders is slow, so it is done now and then, and whenever the file system has lost
/// enough free space for the limit to be in reach.
pub struct DiskMeter {
    folders: Vec<PathBuf>,
    limit: u64,
    free_at_start: u64,
    free: u64,
    /// The last measurement, plus all the free space lost since.
    estimate: u64,
    next_walk: Instant,
}

impl DiskMeter {
    const PAUSE: Duration = Duration::from_secs(1);

    pub fn new(folders: Vec<PathBuf>, limit: u64) -> Self {
        let free = free_space(&folders);
        Self {
            folders,
            limit,
            free_at_start: free,
            free,
            estimate: 0,
            next_walk: Instant::now() + Self::PAUSE,
        }
    }

    /// `processes` gives the sandbox's folders in `/proc`.
    pub fn is_full(&mut self, processes: impl FnOnce() -> Vec<PathBuf>) -> bool {
        let free = free_space(&self.folders);
        self.estimate += self.free.saturating_sub(free);
        self.free = free;
        let start = Instant::now();
        if self.estimate >= self.limit || start >= self.next_walk {
            self.estimate = self.measure(&processes());
            self.next_walk = start + Self::PAUSE.max(start.elapsed() * 20);
        }
        self.estimate >= self.limit
    }

    fn measure(&self, processes: &[PathBuf]) -> u64 {
        let mut seen = HashSet::new();
        let mut size = |file: Metadata| {
            let again = file.nlink() != 1 && !seen.insert((file.dev(), file.ino()));
            // Even an empty file takes an inode, and those run out too.
            if again { 0 } else { file.blocks().max(1) * 512 }
        };
        let (mut used, mut unreadable) = (0, false);
        for entry in self.folders.iter().flat_map(WalkDir::new) {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(file) => used += size(file),
                Err(error) => {
                    unreadable |= error.io_error().map(|it| it.kind()) != Some(ErrorKind::NotFound);
                }
            }
        }
        let descriptors = processes.iter().flat_map(|it| fs::read_dir(it.join("fd")));
        let open = descriptors.flatten().flatten();
        let deleted = open
            .flat_map(|descriptor| fs::metadata(descriptor.path()))
            .filter(|file| file.is_file() && file.nlink() == 0);
        used += deleted.map(size).sum::<u64>();
        if unreadable {
            // What hides in a closed folder can only be told from the space that is gone.
            used = used.max(self.free_at_start.saturating_sub(self.free));
        }
        used
    }
}

/// A run's folders are all on one file system.
fn free_space(folders: &[PathBuf]) -> u64 {
    let found = folders.iter().find_map(|it| rustix::fs::statvfs(it).ok());
    found.map_or(0, |system| system.f_bfree * system.f_frsize)
}
