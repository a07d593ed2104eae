//! Changed files to a git tree.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::Tree;

use super::attributes::{self, Attributes};
use super::scan::{Touched, unreadable};
use super::trees::{self, Edit, Entry, LINK};

/// Stores the files, and writes the tree `base` with them.
pub fn store(git: &git2::Repository, base: &Tree, touched: &[Touched]) -> Result<git2::Oid> {
    // A change to the attributes holds for the files that come with it.
    let (first, rest): (Vec<_>, Vec<_>) = touched
        .iter()
        .partition(|file| trees::name_of(&file.raw_path) == attributes::FILE_NAME);
    let mut tree = base.clone();
    for files in [first, rest].into_iter().filter(|files| !files.is_empty()) {
        let mut attributes =
            Attributes::load(git, &tree, files.iter().map(|file| &file.raw_path[..]))?;
        let mut edits: Vec<Edit> = Vec::new();
        for Touched {
            raw_path, source, ..
        } in files
        {
            let mut store = |(real, mode): &(PathBuf, u32)| {
                let id = match *mode {
                    LINK => git.blob(fs::read_link(real)?.as_os_str().as_encoded_bytes())?,
                    _ => attributes.store(raw_path, Entry::at(base, raw_path), &fs::read(real)?)?,
                };
                anyhow::Ok(Entry { mode: *mode, id })
            };
            let entry = source.as_ref().map(&mut store).transpose();
            edits.push((raw_path, entry.with_context(|| unreadable(raw_path))?));
        }
        tree = git.find_tree(trees::edited(git, Some(&tree), &edits)?)?;
    }
    Ok(tree.id())
}
