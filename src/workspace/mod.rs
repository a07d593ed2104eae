//! All use of git: mirrors, work trees, snapshots and pushes. Every call blocks.

use std::path::Path;

use anyhow::Result;

/// The most files that one change may touch.
pub const MAX_FILES: usize = 1000;
/// The most bytes that one change's new files may hold together.
pub const MAX_BYTES: u64 = 20 << 20;
/// The largest pack of a proposal.
pub const MAX_PACK_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    pub token: String,
}

/// A mirror, or a user's own repository.
#[derive(Clone, Debug)]
pub struct Repository {}

impl Repository {
    pub fn mirror(_data_dir: &Path, _repository_id: i64) -> Result<Self> {
        todo!()
    }
    /// The repository that `folder` is in.
    pub fn local(_folder: &Path) -> Result<Self> {
        todo!()
    }
    /// The top folder of a user's repository.
    pub fn work_tree(&self) -> Option<&Path> {
        todo!()
    }
    /// The address of `origin`, else of the only remote.
    pub fn remote_url(&self) -> Result<Option<String>> {
        todo!()
    }
    /// The full name of the branch that is checked out; `None` when `HEAD` is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        todo!()
    }
    /// The commit that a ref or a hash names here.
    pub fn resolve(&self, _revision: &str) -> Result<Option<String>> {
        todo!()
    }
    /// The tip of `reference` (a full name); `None` if the remote has no such ref. Moves none of a user's refs.
    pub fn fetch(&self, _remote: &Remote, _reference: &str) -> Result<Option<String>> {
        todo!()
    }
    /// Fetches `commit` unless it is here.
    pub fn ensure_commit(&self, _remote: &Remote, _commit: &str) -> Result<()> {
        todo!()
    }
    /// A temporary store with the objects of an untrusted `pack`, which may be empty, over this repository's.
    pub fn objects(&self, _pack: &[u8]) -> Result<Objects> {
        todo!()
    }
}

/// `Send`, but not `Sync`. Wherever a `base` is asked for, it is a commit.
pub struct Objects {}

#[derive(Clone, Debug, PartialEq)]
pub struct ChangedFile {
    /// For people and globs. `raw_path` differs from it if the name is not UTF-8.
    pub path: String,
    pub raw_path: Vec<u8>,
    /// `None` when it is deleted.
    pub new: Option<FileVersion>,
    /// Its attributes, before or after the change, say that Git LFS stores it.
    pub lfs: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileVersion {
    /// `0o100644`, `0o100755`, `0o120000` (a link) or `0o160000` (a submodule).
    pub mode: u32,
    pub blob: String,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    pub name: String,
    pub email: String,
}

#[derive(Debug, thiserror::Error)]
pub enum PushError {
    /// The branch is not at the expected commit. Nothing was written.
    #[error("the branch has moved")]
    Moved { found: Option<String> },
    /// With the remote's own words.
    #[error("{0}")]
    Rejected(String),
    /// It may have taken effect.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

#[derive(Clone, Debug, PartialEq)]
pub struct LocalBranch {
    /// The name that was asked for, or that with `-2`, `-3`… if a person has committed there or has it checked out.
    pub name: String,
    pub commit: String,
    /// It held this tree on this base already.
    pub unchanged: bool,
}

/// Why these changes may not be published at all: too many, too large, LFS, a submodule, a path in `.git`.
pub fn objection(_files: &[ChangedFile]) -> Option<String> {
    todo!()
}

impl Objects {
    pub fn tree_of(&self, _commit: &str) -> Result<String> {
        todo!()
    }
    pub fn changes(&self, _base: &str, _tree: &str) -> Result<Vec<ChangedFile>> {
        todo!()
    }
    pub fn content(&self, _blob: &str) -> Result<Vec<u8>> {
        todo!()
    }
    /// As `git apply` takes it, binary files included.
    pub fn patch(&self, _base: &str, _tree: &str) -> Result<Vec<u8>> {
        todo!()
    }
    /// The same for the same added and removed lines in the same files, whatever the base around them.
    pub fn patch_id(&self, _base: &str, _tree: &str) -> Result<String> {
        todo!()
    }
    /// The tree of `onto` with the same change; `None` if they conflict.
    pub fn apply_onto(&self, _base: &str, _tree: &str, _onto: &str) -> Result<Option<String>> {
        todo!()
    }
    pub fn commit(
        &self,
        _parent: &str,
        _tree: &str,
        _message: &str,
        _author: &Author,
    ) -> Result<String> {
        todo!()
    }
    /// Moves `branch` (a short name) to `commit` if it is at `expected`; `None` expects no such branch.
    pub fn push(
        &self,
        _remote: &Remote,
        _commit: &str,
        _branch: &str,
        _expected: Option<&str>,
    ) -> Result<(), PushError> {
        todo!()
    }
    /// Commits `tree` on `base` as a branch of the user's repository.
    pub fn write_branch(
        &self,
        _branch: &str,
        _base: &str,
        _tree: &str,
        _message: &str,
    ) -> Result<LocalBranch> {
        todo!()
    }
}
