//! A temporary object store over a repository's, and what can be asked of a change in it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{DiffFindOptions, DiffFormat, DiffOptions, Oid, Patch, Signature, Tree};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::attributes::Attributes;
use super::repository::{create_bare, hash, open_scratch, packed_refs};
use super::revision::obtain_untrusted;
use super::transfer::{self, Refs};
use super::trees::{self, Difference, Entry, SUBMODULE};
use super::{MAX_FILES, PushError, Remote, Repository, pack};

/// `Send`, but not `Sync`. Wherever a `base` is asked for, it is a commit.
pub struct Objects {
    pub(super) git: git2::Repository,
    pub(super) repository: Repository,
    folder: TempDir,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChangedFile {
    /// For people and globs. `raw_path` differs from it if the name is not UTF-8.
    pub path: String,
    pub raw_path: Vec<u8>,
    /// `None` when it is deleted.
    pub new: Option<FileVersion>,
    /// Its attributes, before or after the change, say that Git LFS stores it.
    pub lfs: bool,
    /// The same for a `working-tree-encoding`.
    pub reencoded: bool,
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

impl Author {
    /// For commits that are made where Loops has no account.
    pub fn loops() -> Self {
        Self {
            name: "Loops".into(),
            email: "loops@localhost".into(),
        }
    }

    pub(super) fn now(&self) -> Result<Signature<'static>> {
        Ok(Signature::now(&self.name, &self.email)?)
    }
}

impl Objects {
    pub(super) fn new(repository: &Repository, parent: &Path, pack: &[u8]) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("loops-objects-")
            .tempdir_in(parent)?;
        create_bare(folder.path())?;
        let shallow = repository.common_dir().join("shallow");
        if shallow.exists() {
            fs::copy(shallow, folder.path().join("shallow"))?;
        }
        let git = open_over(folder.path(), repository)?;
        let objects = Self {
            git,
            repository: repository.clone(),
            folder,
        };
        objects.load(pack)?;
        Ok(objects)
    }

    /// Adds the objects of an untrusted `pack`, which may be empty.
    pub fn load(&self, pack: &[u8]) -> Result<()> {
        if !pack.is_empty() {
            pack::load(&self.git, pack).context("cannot read the proposal's objects")?;
        }
        Ok(())
    }

    /// Fetches a fork's `commit`, from `reference`, into this store alone. The repository has `trusted`.
    pub fn fetch_fork(
        &self,
        remote: &Remote,
        reference: &str,
        commit: &str,
        trusted: &str,
    ) -> Result<()> {
        let revision = (reference.to_owned(), Some(commit.to_owned()));
        obtain_untrusted(self, remote, &revision, trusted, &|| true).map(drop)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Makes more handles on the same store, for other threads.
    pub(super) fn opener(&self) -> impl Fn() -> Result<git2::Repository> + Sync + use<> {
        let (folder, repository): (PathBuf, _) = (self.folder().into(), self.repository.clone());
        move || open_over(&folder, &repository)
    }

    /// Tells remotes that the history of `commit` need not be sent.
    pub(super) fn advertise(&self, commit: Oid) -> Result<()> {
        let refs = Refs::from([("refs/heads/known".to_owned(), commit)]);
        Ok(fs::write(
            self.folder().join("packed-refs"),
            packed_refs(&refs),
        )?)
    }

    pub(super) fn base_tree(&self, commit: &str) -> Result<Tree<'_>> {
        Ok(self.git.find_commit(hash(commit)?)?.tree()?)
    }

    pub(super) fn tree(&self, tree: &str) -> Result<Tree<'_>> {
        Ok(self.git.find_tree(hash(tree)?)?)
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        Ok(self.base_tree(commit)?.id().to_string())
    }

    pub(super) fn differences(&self, base: &str, tree: &str) -> Result<Vec<Difference>> {
        trees::differences(
            &self.git,
            Some(self.base_tree(base)?.id()),
            hash(tree)?,
            100 * MAX_FILES,
        )
    }

    /// Sorted by path. Fails unless `tree` is exactly `base` with these changes, so that it hides nothing.
    pub fn changes(&self, base: &str, tree: &str) -> Result<Vec<ChangedFile>> {
        let differences = self.differences(base, tree)?;
        let (old, new) = (self.base_tree(base)?, self.tree(tree)?);
        let edits: Vec<_> = differences
            .iter()
            .map(|one| (&one.path[..], one.new))
            .collect();
        ensure!(
            trees::edited(&self.git, Some(&old), &edits)? == new.id(),
            "the proposed tree is malformed"
        );

        let mut files = Vec::new();
        for difference in &differences {
            files.push(ChangedFile {
                path: String::from_utf8_lossy(&difference.path).into_owned(),
                raw_path: difference.path.clone(),
                new: difference
                    .new
                    .map(|entry| self.version(entry))
                    .transpose()?,
                lfs: false,
                reencoded: false,
            });
        }
        for tree in [&old, &new] {
            let attributes =
                Attributes::load(&self.git, tree, edits.iter().map(|(path, _)| *path))?;
            for file in &mut files {
                file.lfs |= attributes.is_lfs(&file.raw_path)?;
                file.reencoded |= attributes.is_reencoded(&file.raw_path)?;
            }
        }
        Ok(files)
    }

    pub(super) fn version(&self, entry: Entry) -> Result<FileVersion> {
        let size = match entry.mode {
            SUBMODULE => 0,
            _ => self.git.odb()?.read_header(entry.id)?.0,
        };
        Ok(FileVersion {
            mode: entry.mode,
            blob: entry.id.to_string(),
            size: size as u64,
        })
    }

    pub fn content(&self, blob: &str) -> Result<Vec<u8>> {
        Ok(self.git.find_blob(hash(blob)?)?.content().to_vec())
    }

    /// As `git apply` takes it, binary files included.
    /// It is valid UTF-8: text in another encoding is given as binary.
    pub fn patch(&self, base: &str, tree: &str) -> Result<Vec<u8>> {
        let differences = self.differences(base, tree)?;
        let paths: BTreeSet<_> = differences.into_iter().map(|one| one.path).collect();
        let (patch, not_utf8) = self.patch_of(base, tree, &paths, false)?;
        if not_utf8.is_empty() {
            return Ok(patch);
        }
        let (text, _) = self.patch_of(base, tree, &(&paths - &not_utf8), false)?;
        let (binary, _) = self.patch_of(base, tree, &not_utf8, true)?;
        Ok([text, binary].concat())
    }

    /// With those of `paths` whose part of the patch is not UTF-8.
    fn patch_of(
        &self,
        base: &str,
        tree: &str,
        paths: &BTreeSet<Vec<u8>>,
        as_binary: bool,
    ) -> Result<(Vec<u8>, BTreeSet<Vec<u8>>)> {
        // To libgit2, no paths means all of them.
        if paths.is_empty() {
            return Ok(Default::default());
        }
        let mut options = DiffOptions::new();
        options
            .show_binary(true)
            .force_binary(as_binary)
            .disable_pathspec_match(true)
            .id_abbrev(40);
        for path in paths {
            options.pathspec(path.clone())?;
        }
        let (old, new) = (self.base_tree(base)?, self.tree(tree)?);
        // Without attributes, no `-diff` can hide a change from whoever approves it.
        self.git.set_index(&mut git2::Index::new()?)?;
        let mut diff = self
            .git
            .diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?;
        diff.find_similar(Some(
            DiffFindOptions::new().renames(true).exact_match_only(true),
        ))?;
        let (mut patch, mut not_utf8) = (Vec::new(), BTreeSet::new());
        diff.print(DiffFormat::Patch, |file, _, line| {
            if str::from_utf8(line.content()).is_err() {
                not_utf8.extend(file.new_file().path_bytes().map(<[u8]>::to_vec));
            }
            if matches!(line.origin(), '+' | '-' | ' ') {
                patch.push(line.origin() as u8);
            }
            patch.extend(line.content());
            true
        })?;
        Ok((patch, not_utf8))
    }

    /// The same for the same added and removed lines in the same files, whatever the base around them.
    pub fn patch_id(&self, base: &str, tree: &str) -> Result<String> {
        let mut id = Sha256::new();
        let mut add = |kind: char, bytes: &[u8]| {
            id.update(format!("{kind}{}:", bytes.len()));
            id.update(bytes);
        };
        for Difference { path, old, new } in self.differences(base, tree)? {
            add('p', &path);
            let mode = |entry: Option<Entry>| entry.map_or(0, |entry| entry.mode);
            if mode(old) != mode(new) {
                add('m', &mode(new).to_be_bytes());
            }
            let Some(new) = new else { continue };
            let Some(old) = old.filter(|old| old.is_file() && new.is_file()) else {
                add('b', new.id.as_bytes());
                continue;
            };
            let (old, new) = (self.git.find_blob(old.id)?, self.git.find_blob(new.id)?);
            if old.is_binary() || new.is_binary() {
                add('b', new.id().as_bytes());
                continue;
            }
            let mut options = DiffOptions::new();
            options.context_lines(0).force_text(true);
            Patch::from_blobs(&old, None, &new, None, Some(&mut options))?.print(
                &mut |_, _, line| {
                    if matches!(line.origin(), '+' | '-') {
                        add(line.origin(), line.content());
                    }
                    true
                },
            )?;
        }
        Ok(hex::encode(&id.finalize()[..20]))
    }

    /// The tree of `onto` with the same change; `None` if they conflict.
    pub fn apply_onto(&self, base: &str, tree: &str, onto: &str) -> Result<Option<String>> {
        let (base, ours, theirs) = (
            self.base_tree(base)?,
            self.base_tree(onto)?,
            self.tree(tree)?,
        );
        if base.id() == ours.id() {
            return Ok(Some(tree.to_owned()));
        }
        let mut merged = self.git.merge_trees(&base, &ours, &theirs, None)?;
        if merged.has_conflicts() {
            return Ok(None);
        }
        Ok(Some(merged.write_tree_to(&self.git)?.to_string()))
    }

    pub fn commit(
        &self,
        parent: &str,
        tree: &str,
        message: &str,
        author: &Author,
    ) -> Result<String> {
        let (parent, author) = (self.git.find_commit(hash(parent)?)?, author.now()?);
        let message = tidy_message(message)?;
        Ok(self
            .git
            .commit(
                None,
                &author,
                &author,
                &message,
                &self.tree(tree)?,
                &[&parent],
            )?
            .to_string())
    }

    /// Puts a commit that was signed elsewhere together again.
    pub fn signed_commit(&self, payload: &str, signature: &str) -> Result<String> {
        let commit = self.git.commit_signed(payload, signature, None)?;
        Ok(commit.to_string())
    }

    /// Moves `branch` (a short name) to `commit` if it is at `expected`; `None` expects no such branch.
    pub fn push(
        &self,
        remote: &Remote,
        commit: &str,
        branch: &str,
        expected: Option<&str>,
    ) -> Result<(), PushError> {
        let commit = hash(commit)?;
        if let Ok(parent) = self
            .git
            .find_commit(commit)
            .and_then(|commit| commit.parent_id(0))
        {
            self.advertise(parent)?;
        }
        transfer::push(
            &self.git,
            remote,
            commit,
            branch,
            expected.map(hash).transpose()?,
        )
    }

    /// The pack for a proposal of `trees`.
    pub fn pack(&self, base: &str, trees: &[String]) -> Result<Vec<u8>> {
        let trees: Vec<Oid> = trees.iter().map(|tree| hash(tree)).collect::<Result<_>>()?;
        pack::write(&self.git, self.base_tree(base)?.id(), &trees)
    }
}

pub fn tidy_message(message: &str) -> Result<String> {
    Ok(git2::message_prettify(message.replace('\0', ""), None)?)
}

fn open_over(folder: &Path, repository: &Repository) -> Result<git2::Repository> {
    let git = open_scratch(folder)?;
    let objects = repository.common_dir().join("objects");
    git.odb()?.add_disk_alternate(
        objects
            .to_str()
            .context("the repository's path is not UTF-8")?,
    )?;
    Ok(git)
}
