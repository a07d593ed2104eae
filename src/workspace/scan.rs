//! Finds what `git add -A` would take of the changes in one layer.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::Tree;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::layer::{Folder, Layer, Node};
use super::platform::{self, path_of};
use super::trees::{self, EXECUTABLE, Entry, FILE, LINK, MAX_DEPTH, SUBMODULE};

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
/// Of the files that are changed, and of those in one folder. It bounds the host's memory.
const MAX_LISTED: usize = 500_000;

#[derive(Default)]
pub struct Scan {
    pub touched: Vec<Touched>,
    /// Nested clones, changed submodules, and names that git refuses.
    pub left_out: Vec<String>,
}

/// A file that differs from the layer below.
#[derive(Clone)]
pub struct Touched {
    pub path: String,
    pub size: u64,
    pub(super) raw_path: Vec<u8>,
    /// Where it is on the host, and its mode. `None` when it is deleted.
    pub(super) source: Option<(PathBuf, u32)>,
}

/// One path as it is now, as it was in the layer below, and as the commit has it.
struct Sides<Real, Tracked> {
    now: Option<Real>,
    before: Option<Real>,
    tracked: Option<Tracked>,
}

struct Scanner<'a> {
    git: &'a git2::Repository,
    layer: &'a Layer,
    /// From the top folder down.
    ignore_files: Vec<(Vec<u8>, Gitignore)>,
    found: Scan,
}

/// With `tracked_only`, new files are not looked for.
pub fn scan(git: &git2::Repository, layer: &Layer, base: Tree, tracked_only: bool) -> Result<Scan> {
    let mut scanner = Scanner {
        git,
        layer,
        ignore_files: Vec::new(),
        found: Scan::default(),
    };
    let before = layer.below.as_ref().map(|below| below.root());
    scanner.folder(
        b"",
        Sides {
            now: Some(layer.root()),
            before,
            tracked: Some(base),
        },
        tracked_only,
    )?;
    Ok(scanner.found)
}

impl Scanner<'_> {
    fn folder(&mut self, path: &[u8], sides: Sides<Folder, Tree>, ignored: bool) -> Result<()> {
        ensure!(
            trees::parents(path).count() < MAX_DEPTH,
            "folders are nested more than {MAX_DEPTH} deep"
        );
        let Sides {
            now,
            before,
            tracked,
        } = sides;
        let mut names = BTreeSet::new();
        if let Some(now) = &now {
            for entry in fs::read_dir(&now.parts[0]).with_context(|| unreadable(path))? {
                names.insert(entry?.file_name().into_encoded_bytes());
                ensure!(
                    names.len().max(self.found.touched.len()) <= MAX_LISTED,
                    "the run left more than {MAX_LISTED} files, some in `{}/`. Add generated files to .gitignore",
                    String::from_utf8_lossy(path)
                );
            }
        }
        // Where nothing shows through from below, a deleted file leaves no mark.
        if now.as_ref().is_none_or(|now| now.parts.len() == 1) {
            names.extend(
                tracked
                    .iter()
                    .flatten()
                    .map(|entry| entry.name_bytes().to_vec()),
            );
        }
        let rules = now
            .as_ref()
            .filter(|_| !ignored)
            .map(ignore_file)
            .transpose()
            .with_context(|| unreadable(path))?
            .flatten();
        let depth = self.ignore_files.len();
        self.ignore_files
            .extend(rules.map(|rules| (path.to_vec(), rules)));

        for name in names.into_iter().filter(|name| name != b".git") {
            let path = trees::join(path, &name);
            let get = |folder: &Option<Folder>| match folder {
                Some(folder) => folder
                    .get(&path_of(&name))
                    .with_context(|| unreadable(&path)),
                None => Ok(None),
            };
            let tracked = tracked
                .as_ref()
                .and_then(|tree| tree.get_name_bytes(&name))
                .as_ref()
                .map(Entry::of);
            if tracked.is_some() || !ignored {
                self.entry(
                    &path,
                    Sides {
                        now: get(&now)?,
                        before: get(&before)?,
                        tracked,
                    },
                    ignored,
                )?;
            }
        }
        self.ignore_files.truncate(depth);
        Ok(())
    }

    fn entry(&mut self, path: &[u8], sides: Sides<Node, Entry>, in_ignored: bool) -> Result<()> {
        let Sides {
            now,
            before,
            tracked,
        } = sides;
        let text = || String::from_utf8_lossy(path).into_owned();
        let is_folder = matches!(now, Some(Node::Folder(_)));
        let ignored = in_ignored || self.is_ignored(path, is_folder);
        let tracked_file = tracked.filter(|entry| !entry.is_folder());
        let tracked_folder = tracked.filter(Entry::is_folder);
        if tracked.is_none() && (ignored || now.is_none()) {
            return Ok(());
        }
        if !trees::is_safe_name(trees::name_of(path)) {
            self.found.left_out.push(text());
            return Ok(());
        }
        if let Some(Node::Folder(folder)) = &now {
            if !folder.parts[0].starts_with(self.layer.folder()) {
                return Ok(());
            }
            let is_submodule = tracked.is_some_and(|entry| entry.mode == SUBMODULE);
            if is_submodule
                || tracked.is_none() && is_clone(folder).with_context(|| unreadable(path))?
            {
                if self.has_writes(&folder.parts[0]) {
                    self.found.left_out.push(text());
                }
                return Ok(());
            }
        }

        let touched = |size, source| Touched {
            path: text(),
            size,
            raw_path: path.to_vec(),
            source,
        };
        match &now {
            Some(Node::File(real, file)) if tracked_file.is_some() || !ignored => {
                let unchanged = !self.layer.has_written(real, file)
                    || matches!(&before, Some(Node::File(old_real, old)) if same(real, file, old_real, old).with_context(|| unreadable(path))?);
                if !unchanged {
                    self.found
                        .touched
                        .push(touched(file.len(), Some((real.clone(), mode_of(file)))));
                }
            }
            _ if tracked_file.is_some() && before.is_some() => {
                self.found.touched.push(touched(0, None))
            }
            _ => {}
        }
        if is_folder || tracked_folder.is_some() {
            let folder = |node| match node {
                Some(Node::Folder(folder)) => Some(folder),
                _ => None,
            };
            let tracked = tracked_folder
                .map(|entry| self.git.find_tree(entry.id))
                .transpose()?;
            self.folder(
                path,
                Sides {
                    now: folder(now),
                    before: folder(before),
                    tracked,
                },
                ignored,
            )?;
        }
        Ok(())
    }

    /// The deepest file that has a rule for `path` decides.
    fn is_ignored(&self, path: &[u8], is_folder: bool) -> bool {
        let verdicts = self.ignore_files.iter().rev().map(|(folder, rules)| {
            let inside = if folder.is_empty() {
                path
            } else {
                &path[folder.len() + 1..]
            };
            rules.matched(path_of(inside), is_folder)
        });
        verdicts
            .into_iter()
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }

    fn has_writes(&self, folder: &Path) -> bool {
        let mut entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        entries.any(|entry| {
            entry
                .metadata()
                .is_ok_and(|file| !file.is_dir() && self.layer.has_written(entry.path(), &file))
        })
    }
}

pub fn unreadable(path: &[u8]) -> String {
    format!(
        "cannot read `{}` in the work tree",
        String::from_utf8_lossy(path)
    )
}

fn is_clone(folder: &Folder) -> io::Result<bool> {
    Ok(match folder.get(Path::new(".git"))? {
        Some(Node::Folder(git_dir)) => git_dir.get(Path::new("HEAD"))?.is_some(),
        other => other.is_some(),
    })
}

/// libgit2 drops a `!rule` that undoes one of a higher folder, so its matcher is not used.
fn ignore_file(folder: &Folder) -> Result<Option<Gitignore>> {
    let Some(Node::File(path, file)) = folder.get(Path::new(".gitignore"))? else {
        return Ok(None);
    };
    if !file.is_file() || file.len() > MAX_IGNORE_FILE_BYTES {
        return Ok(None);
    }
    let mut rules = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(&fs::read(path)?)
        .trim_start_matches('\u{feff}')
        .lines()
    {
        // Braces mean nothing to git, and a pattern that it cannot read matches nothing.
        let _ = rules.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
    }
    Ok(Some(rules.build()?))
}

fn mode_of(file: &Metadata) -> u32 {
    match (file.is_symlink(), platform::is_executable(file)) {
        (true, _) => LINK,
        (false, true) => EXECUTABLE,
        (false, false) => FILE,
    }
}

fn same(a: &Path, a_file: &Metadata, b: &Path, b_file: &Metadata) -> io::Result<bool> {
    if mode_of(a_file) != mode_of(b_file) || a_file.len() != b_file.len() {
        return Ok(false);
    }
    if a_file.is_symlink() {
        return Ok(fs::read_link(a)?.as_os_str() == fs::read_link(b)?.as_os_str());
    }
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(64 << 10, file));
    let (mut a, mut b) = (open(a)?, open(b)?);
    loop {
        let (a_bytes, b_bytes) = (a.fill_buf()?, b.fill_buf()?);
        let length = a_bytes.len().min(b_bytes.len());
        if length == 0 || a_bytes[..length] != b_bytes[..length] {
            return Ok(length == 0);
        }
        a.consume(length);
        b.consume(length);
    }
}
