//! A work tree as a stack of folders, and how they look when laid over each other.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use walkdir::WalkDir;

use super::files::{self, Duplicate};
use super::platform;

/// How the machine's overlay file system marks what is deleted.
#[derive(Clone, Copy)]
pub struct Overlay {
    pub is_opaque: fn(&Path) -> bool,
    pub make_whiteout: fn(&Path) -> io::Result<()>,
}

/// One state of the work tree. With an overlay it holds only its differences from the layer below;
/// without, it is a whole copy. Nobody may write to a layer once another lies on it.
pub struct Layer {
    folder: PathBuf,
    pub(super) below: Option<Arc<Layer>>,
    pub(super) overlay: Option<Overlay>,
    /// The commit that `HEAD` names, and that changes are counted from.
    pub(super) commit: String,
    /// An index of that commit which no sandbox could write to.
    pub(super) index: PathBuf,
    /// Of a copy: how each file was when it had just been copied.
    stamps: HashMap<PathBuf, Stamp>,
}

#[derive(PartialEq)]
struct Stamp(u64, (i64, i64), Option<SystemTime>, u64);

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self(
            platform::inode(file),
            platform::change_time(file),
            file.modified().ok(),
            file.len(),
        )
    }
}

impl Layer {
    pub(super) fn bottom(folder: PathBuf, commit: String, overlay: Option<Overlay>) -> Self {
        let index = folder.join(super::checkout::INDEX);
        Self {
            folder,
            below: None,
            overlay,
            commit,
            index,
            stamps: HashMap::new(),
        }
    }

    pub(super) fn over(below: &Arc<Self>, folder: PathBuf) -> Result<Self> {
        let mut stamps = HashMap::new();
        if below.overlay.is_some() {
            fs::create_dir(&folder)?;
        } else {
            files::duplicate(&below.folder, &folder, Duplicate::Copied(|time| time))?;
            for entry in WalkDir::new(&folder) {
                let entry = entry?;
                stamps.insert(entry.path().to_owned(), Stamp::of(&entry.metadata()?));
            }
        }
        Ok(Self {
            folder,
            below: Some(below.clone()),
            overlay: below.overlay,
            commit: below.commit.clone(),
            index: below.index.clone(),
            stamps,
        })
    }

    /// Where writes go.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folders to lay it over, the bottom one first. None for a whole copy.
    pub fn lower(&self) -> Vec<PathBuf> {
        let below = self.below.as_ref().filter(|_| self.overlay.is_some());
        below.map_or_else(Vec::new, |below| {
            [below.lower(), vec![below.folder.clone()]].concat()
        })
    }

    /// Whether the file at `path`, in this layer or a lower one, may have been written since this one was made.
    pub fn has_written(&self, path: &Path, file: &Metadata) -> bool {
        path.starts_with(&self.folder) && self.stamps.get(path) != Some(&Stamp::of(file))
    }

    pub(super) fn root(&self) -> Folder {
        let lower = self.lower().into_iter().rev();
        Folder {
            parts: [self.folder.clone()].into_iter().chain(lower).collect(),
            overlay: self.overlay,
        }
    }
}

/// A folder as a sandbox sees it.
pub struct Folder {
    /// The real folders that show through, the top one first.
    pub parts: Vec<PathBuf>,
    overlay: Option<Overlay>,
}

pub enum Node {
    Folder(Folder),
    /// A regular file or a link.
    File(PathBuf, Metadata),
}

impl Folder {
    /// Git knows no sockets, pipes or devices, so they count as missing.
    pub fn get(&self, name: &Path) -> io::Result<Option<Node>> {
        let mut parts = Vec::new();
        for path in self.parts.iter().map(|part| part.join(name)) {
            let found = match fs::symlink_metadata(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                found => found?,
            };
            if !found.is_dir() {
                if parts.is_empty() && (found.is_file() || found.is_symlink()) {
                    return Ok(Some(Node::File(path, found)));
                }
                break;
            }
            let opaque = self
                .overlay
                .is_some_and(|overlay| (overlay.is_opaque)(&path));
            parts.push(path);
            if opaque {
                break;
            }
        }
        Ok((!parts.is_empty()).then_some(Node::Folder(Self {
            parts,
            overlay: self.overlay,
        })))
    }
}
