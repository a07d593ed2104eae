//! Moves a folder from one tree to another, writing only what differs.
//!
//! libgit2's own checkout looks at every file, on one thread, and knows nothing of overlays.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use git2::{Index, IndexEntry, IndexTime, Oid, Tree};

use super::attributes::{Attributes, LineEnds, index_entry};
use super::platform::{self, path_of};
use super::trees::{self, Difference, EXECUTABLE, Entry, LINK, SUBMODULE, parents};
use super::{Objects, files};

pub const INDEX: &str = ".git/index";
const MAX_ENTRIES: usize = 2_000_000;
/// Whom files belong to as a sandbox sees them. With another user, git there would hash each file once.
const SANDBOX_USER: u32 = 1000;

pub struct Move<'a> {
    objects: &'a Objects,
    to: Tree<'a>,
    differences: Vec<Difference>,
}

pub struct Destination<'a> {
    /// Its `.git/index` must be one that the host wrote for the old tree, or be missing if there was none.
    pub folder: &'a Path,
    /// Set when `folder` lies over the old tree and does not hold it.
    pub make_whiteout: Option<fn(&Path) -> io::Result<()>>,
    pub max_bytes: u64,
    pub modified: SystemTime,
}

/// Git distrusts, and so hashes, a file that was written in the same second as the index.
pub fn a_second_ago() -> SystemTime {
    SystemTime::now() - Duration::from_secs(1)
}

impl<'a> Move<'a> {
    pub fn plan(objects: &'a Objects, from: Option<Oid>, to: Oid) -> Result<Self> {
        let differences = trees::differences(&objects.git, from, to, MAX_ENTRIES)?;
        Ok(Self {
            objects,
            to: objects.git.find_tree(to)?,
            differences,
        })
    }

    /// If so, files that it leaves alone may need other line ends.
    pub fn changes_attributes(&self) -> bool {
        self.differences
            .iter()
            .any(|one| trees::name_of(&one.path) == super::attributes::FILE_NAME)
    }

    pub fn apply(&self, destination: &Destination) -> Result<()> {
        let root = destination.folder;
        let gone = self.gone();
        for path in &gone {
            if let Some(path) = files::real_path(root, &path_of(path)) {
                files::remove(&path)?;
            }
        }
        // All folders come first, so that no link of the new tree can lead a write elsewhere.
        let paths = || {
            self.differences
                .iter()
                .filter(|one| one.new.is_some())
                .map(|one| &one.path[..])
        };
        let folders: BTreeSet<&[u8]> = paths()
            .chain(gone.iter().copied())
            .filter_map(|path| parents(path).last())
            .collect();
        for folder in folders {
            files::make_folders(root, &path_of(folder))?;
        }
        if let Some(make_whiteout) = destination.make_whiteout {
            for path in gone
                .iter()
                .filter(|path| Entry::at(&self.to, path).is_none())
            {
                make_whiteout(&root.join(path_of(path)))?;
            }
        }

        let attributes = Attributes::load(&self.objects.git, &self.to, paths())?;
        let mut writes = Vec::new();
        for Difference { path, new, .. } in &self.differences {
            if let Some(entry) = *new {
                writes.push((&path[..], entry, attributes.line_ends(path)?));
            }
        }
        let written = AtomicU64::new(0);
        let entries = files::in_parallel(
            &writes,
            self.objects.opener(),
            |git, &(path, entry, line_ends)| {
                let entry = write(git, destination, path, entry, line_ends).with_context(|| {
                    format!("cannot check out `{}`", String::from_utf8_lossy(path))
                })?;
                ensure!(
                    written.fetch_add(entry.file_size.into(), Ordering::Relaxed)
                        <= destination.max_bytes,
                    "the checkout is larger than the sandbox's disk limit of {}",
                    ByteSize(destination.max_bytes)
                );
                Ok(entry)
            },
        )?;

        files::make_folders(root, Path::new(".git"))?;
        let mut index = Index::open(&root.join(INDEX))?;
        for deleted in self.differences.iter().filter(|one| one.new.is_none()) {
            index.remove(&path_of(&deleted.path), 0)?;
        }
        for entry in &entries {
            index.add(entry)?;
        }
        Ok(index.write()?)
    }

    /// For each deleted file, the topmost folder that went with it, or else the file itself.
    fn gone(&self) -> BTreeSet<&[u8]> {
        let is_folder =
            |path: &&[u8]| Entry::at(&self.to, path).is_some_and(|entry| entry.is_folder());
        let deleted = self.differences.iter().filter(|one| one.new.is_none());
        deleted
            .map(|one| {
                parents(&one.path)
                    .find(|path| !is_folder(path))
                    .unwrap_or(&one.path)
            })
            .collect()
    }
}

fn write(
    git: &git2::Repository,
    destination: &Destination,
    path: &[u8],
    entry: Entry,
    line_ends: LineEnds,
) -> Result<IndexEntry> {
    let target = destination.folder.join(path_of(path));
    if entry.mode == SUBMODULE {
        files::make_folders(destination.folder, &path_of(path))?;
        return Ok(index_entry(path, entry));
    }
    let store = git.odb()?;
    let blob = store.read(entry.id)?;
    let create = || {
        if entry.mode == LINK {
            platform::symlink(&path_of(blob.data()), &target)?;
            return fs::symlink_metadata(&target);
        }
        let mut options = File::options();
        let mut file = platform::with_mode(&mut options, entry.mode == EXECUTABLE)
            .write(true)
            .create_new(true)
            .open(&target)?;
        file.write_all(
            line_ends
                .convert(blob.data())
                .as_deref()
                .unwrap_or(blob.data()),
        )?;
        file.set_modified(destination.modified)?;
        file.metadata()
    };
    let metadata = match create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            files::remove(&target).and_then(|()| create())
        }
        created => created,
    }?;
    let modified = metadata
        .modified()?
        .duration_since(SystemTime::UNIX_EPOCH)?;
    // The index keeps the low 32 bits of each number.
    Ok(IndexEntry {
        mtime: IndexTime::new(modified.as_secs() as i32, modified.subsec_nanos()),
        ino: platform::inode(&metadata) as u32,
        uid: SANDBOX_USER,
        gid: SANDBOX_USER,
        file_size: metadata.len() as u32,
        ..index_entry(path, entry)
    })
}
