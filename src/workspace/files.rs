//! File operations that follow no link, for folders that a sandbox or a repository has filled.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::platform;

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes every part of `relative` a real folder under `root`, in place of any file or link.
pub fn make_folders(root: &Path, relative: &Path) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for part in relative.components() {
        let Component::Normal(name) = part else {
            return Err(io::ErrorKind::InvalidFilename.into());
        };
        path.push(name);
        if !is_folder(&path) {
            remove(&path)?;
            fs::create_dir(&path)?;
        }
    }
    Ok(path)
}

/// `relative` under `root`, if it exists and only real folders lead to it.
pub fn real_path(root: &Path, relative: &Path) -> Option<PathBuf> {
    let mut path = root.to_owned();
    for part in relative.components() {
        match part {
            Component::Normal(name) if is_folder(&path) => path.push(name),
            _ => return None,
        }
    }
    fs::symlink_metadata(&path).is_ok().then_some(path)
}

pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// Writes a new file, so that whoever shares the old one through a hard link keeps it as it is.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    remove(path)?;
    File::create_new(path)?.write_all(content)
}

#[derive(Clone, Copy)]
pub enum Duplicate {
    /// Hard links, for files that nobody will write to again.
    Linked,
    /// Copies, whose times of modification come from the originals' through this function.
    Copied(fn(SystemTime) -> SystemTime),
}

/// Makes `to` like `from`, a file or a folder. Sockets, pipes and devices are left out.
pub fn duplicate(from: &Path, to: &Path, how: Duplicate) -> Result<()> {
    let mut files = Vec::new();
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let mut target = to.to_owned();
        target.extend(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            platform::make_folder_like(&entry.metadata()?, &target)?;
        } else if entry.file_type().is_symlink() {
            platform::symlink(&fs::read_link(entry.path())?, &target)?;
        } else if entry.file_type().is_file() {
            files.push((entry.into_path(), target));
        }
    }
    let one = |from: &Path, to: &Path| match how {
        Duplicate::Linked => fs::hard_link(from, to),
        Duplicate::Copied(time) => {
            fs::copy(from, to)?;
            File::open(to)?.set_modified(time(fs::metadata(from)?.modified()?))
        }
    };
    in_parallel(
        &files,
        || Ok(()),
        |(), (from, to)| one(from, to).with_context(|| format!("cannot copy {}", from.display())),
    )?;
    Ok(())
}

/// Maps `items` in order, on several threads if they are many. Each thread has a state from `start`.
pub fn in_parallel<T: Sync, S, R: Send>(
    items: &[T],
    start: impl Fn() -> Result<S> + Sync,
    work: impl Fn(&S, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // Neighbours share a folder, and two threads in one folder wait for each other.
    const BATCH: usize = 128;
    let batches: Vec<_> = items.chunks(BATCH).collect();
    let next = AtomicUsize::new(0);
    let worker = || {
        let state = start()?;
        let mut done = Vec::new();
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = batches.get(number) else {
                return anyhow::Ok(done);
            };
            let results = batch.iter().map(|item| work(&state, item));
            done.push((number, results.collect::<Result<Vec<R>>>()?));
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut done = std::thread::scope(|scope| {
        let threads = cores.min(batches.len()).min(8);
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(worker)).collect();
        let mut done = worker()?;
        for other in others {
            done.extend(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        anyhow::Ok(done)
    })?;
    done.sort_by_key(|(number, _)| *number);
    Ok(done.into_iter().flat_map(|(_, results)| results).collect())
}

/// None if `folder` is missing.
pub fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| is_folder(path))
        .collect()
}
