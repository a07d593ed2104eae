//! Comparing and editing git trees, at a cost that follows the change and not the repository.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use git2::{Oid, Repository, Tree, TreeEntry};

use super::platform::path_of;

pub const FILE: u32 = 0o100644;
pub const EXECUTABLE: u32 = 0o100755;
pub const LINK: u32 = 0o120000;
pub const SUBMODULE: u32 = 0o160000;
pub const FOLDER: u32 = 0o040000;

/// Deeper than any real project, and shallow enough for the stack.
pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    pub id: Oid,
}

impl Entry {
    pub fn of(entry: &TreeEntry) -> Self {
        Self {
            mode: entry.filemode() as u32,
            id: entry.id(),
        }
    }

    pub fn at(tree: &Tree, path: &[u8]) -> Option<Self> {
        tree.get_path(&path_of(path)).ok().as_ref().map(Self::of)
    }

    pub fn is_folder(&self) -> bool {
        self.mode == FOLDER
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, FILE | EXECUTABLE)
    }
}

/// Of one file, link or submodule.
pub struct Difference {
    pub path: Vec<u8>,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() {
        name.to_vec()
    } else {
        [folder, name].join(&b'/')
    }
}

/// The folders that lead to `path`, from the top one down.
pub fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let slashes = path.iter().enumerate().filter(|(_, byte)| **byte == b'/');
    slashes.map(|(end, _)| &path[..end])
}

pub fn name_of(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

/// Whether `name` stays in its folder, and is not one that some file system takes for `.git`.
pub fn is_safe_name(name: &[u8]) -> bool {
    let stem = name
        .split(|byte| matches!(byte, b'\\' | b':'))
        .next()
        .unwrap_or(name);
    let padding = stem
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b'.' | b' '));
    let stem = &stem[..stem.len() - padding.count()];
    !matches!(name, b"" | b"." | b"..")
        && !name.contains(&b'/')
        && !stem.eq_ignore_ascii_case(b".git")
        && !stem.eq_ignore_ascii_case(b"git~1")
}

/// Fails once it has met `limit` differing entries: a small pack can hold a tree of billions.
pub fn differences(
    git: &Repository,
    old: Option<Oid>,
    new: Oid,
    limit: usize,
) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    let mut seen = 0;
    let mut folders = vec![(Vec::new(), old, Some(new))];
    while let Some((folder, old, new)) = folders.pop() {
        ensure!(
            parents(&folder).count() < MAX_DEPTH,
            "folders are nested more than {MAX_DEPTH} deep"
        );
        let read = |id: Option<Oid>| id.map(|id| git.find_tree(id)).transpose();
        let mut names: BTreeMap<Vec<u8>, [Option<Entry>; 2]> = BTreeMap::new();
        for (side, tree) in [read(old)?, read(new)?].iter().enumerate() {
            for entry in tree.iter().flatten() {
                names.entry(entry.name_bytes().to_vec()).or_default()[side] =
                    Some(Entry::of(&entry));
            }
        }
        for (name, sides) in names.into_iter().filter(|(_, [old, new])| old != new) {
            seen += 1;
            ensure!(seen <= limit, "more than {limit} files and folders differ");
            let path = join(&folder, &name);
            ensure!(
                is_safe_name(&name),
                "git does not allow the path `{}`",
                String::from_utf8_lossy(&path)
            );
            let [old, new] = sides.map(|side| side.filter(Entry::is_folder).map(|entry| entry.id));
            if old.or(new).is_some() {
                folders.push((path.clone(), old, new));
            }
            let [old, new] = sides.map(|side| side.filter(|entry| !entry.is_folder()));
            if old.or(new).is_some() {
                found.push(Difference { path, old, new });
            }
        }
    }
    found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// The trees and blobs that the tree `new` has where it differs from `old`.
pub fn new_objects(git: &Repository, old: Oid, new: Oid) -> Result<BTreeSet<Oid>> {
    let tree = git.find_tree(new)?;
    let differences = differences(git, Some(old), new, usize::MAX)?;
    let folders: BTreeSet<&[u8]> = differences
        .iter()
        .flat_map(|one| parents(&one.path))
        .collect();
    let folders = folders
        .into_iter()
        .filter_map(|path| Entry::at(&tree, path));
    let entries = folders.chain(differences.iter().filter_map(|one| one.new));
    Ok(entries
        .filter(|entry| entry.mode != SUBMODULE)
        .map(|entry| entry.id)
        .chain([new])
        .collect())
}

/// A path with its new entry, or with none to delete it.
pub type Edit<'a> = (&'a [u8], Option<Entry>);

/// Writes the tree `base` with `edits`. Folders that end up empty are dropped.
pub fn edited(git: &Repository, base: Option<&Tree>, edits: &[Edit]) -> Result<Oid> {
    #[derive(Default)]
    struct OfName<'a> {
        own: Option<Option<Entry>>,
        inside: Vec<Edit<'a>>,
    }
    let mut builder = git.treebuilder(base)?;
    let mut names: BTreeMap<&[u8], OfName> = BTreeMap::new();
    for &(path, entry) in edits {
        match parents(path).next() {
            Some(folder) => names
                .entry(folder)
                .or_default()
                .inside
                .push((&path[folder.len() + 1..], entry)),
            None => names.entry(path).or_default().own = Some(entry),
        }
    }
    for (name, OfName { own, inside }) in names {
        let old = base
            .and_then(|tree| tree.get_name_bytes(name))
            .as_ref()
            .map(Entry::of);
        let old_folder = old.filter(Entry::is_folder);
        // Deleting a file leaves a folder of that name alone, and the other way round.
        let mut new = own.map_or(old, |own| own.or(old_folder));
        if own.flatten().is_none() && !inside.is_empty() {
            let old_tree = old_folder
                .map(|entry| git.find_tree(entry.id))
                .transpose()?;
            let id = edited(git, old_tree.as_ref(), &inside)?;
            new = match git.find_tree(id)?.is_empty() {
                true => new.filter(|entry| !entry.is_folder()),
                false => Some(Entry { mode: FOLDER, id }),
            };
        }
        match new {
            Some(entry) => {
                let refused = || format!("git cannot store `{}`", String::from_utf8_lossy(name));
                builder
                    .insert(name, entry.id, entry.mode as i32)
                    .with_context(refused)?;
            }
            None if old.is_some() => builder.remove(name)?,
            None => {}
        }
    }
    Ok(builder.write()?)
}
