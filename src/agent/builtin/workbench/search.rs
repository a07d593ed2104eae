//! Finding files and text, less what git ignores.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use ignore::overrides::OverrideBuilder;
use ignore::{DirEntry, WalkBuilder};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{clip, files, fitting};
use crate::sandbox::WORKSPACE;

/// List the files below a folder, but for those that git ignores.
#[derive(Deserialize, JsonSchema)]
pub struct ListFiles {
    /// Where to look. Default: the whole repository.
    path: Option<String>,
    /// Only files that fit this, such as `*.rs` or `src/**/test_*`.
    glob: Option<String>,
}

impl ListFiles {
    pub fn run(self) -> Result<String> {
        let files = self.files()?.into_iter();
        Ok(listing(files.map(|path| path.display().to_string())))
    }

    fn root(&self) -> &Path {
        let root = self.path.as_deref().filter(|it| !it.is_empty());
        Path::new(root.unwrap_or("."))
    }

    fn files(&self) -> Result<BTreeSet<PathBuf>> {
        let root = self.root();
        ensure!(root.exists(), "{} does not exist", root.display());
        let walk = WalkBuilder::new(root)
            .hidden(false)
            .ignore(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        let files = walk
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
            .map(DirEntry::into_path)
            .chain(tracked_though_ignored(root));
        let fits = self.filter()?;
        Ok(files
            .map(|path| shown(&path).to_owned())
            .filter(|path| fits(path))
            .collect())
    }

    /// Models write a glob from `path`, or from the top of the repository.
    fn filter(&self) -> Result<impl Fn(&Path) -> bool> {
        let mut glob = OverrideBuilder::new("");
        if let Some(pattern) = self.glob.as_ref().filter(|it| !it.is_empty()) {
            glob.add(pattern)?;
        }
        let (glob, root) = (glob.build()?, shown(self.root()));
        Ok(move |path: &Path| {
            let below = path.strip_prefix(root).ok().filter(|_| path != root);
            let mut forms = below.into_iter().chain([path]);
            let passes = |form| !glob.matched(form, false).is_ignore();
            match glob.num_whitelists() {
                0 => forms.all(passes),
                _ => forms.any(passes),
            }
        })
    }
}

fn shown(path: &Path) -> &Path {
    let inside = path.strip_prefix(WORKSPACE).or(path.strip_prefix("."));
    inside.unwrap_or(path)
}

/// Git ignores no file that it tracks. There are none where git cannot say.
fn tracked_though_ignored(root: &Path) -> Vec<PathBuf> {
    let mut git = Command::new("git");
    git.args(["ls-files", "-ciz", "--exclude-standard"]);
    let listed = git.current_dir(root).output().map(|it| it.stdout);
    String::from_utf8_lossy(&listed.unwrap_or_default())
        .split_terminator('\0')
        .map(|name| root.join(name))
        .filter(|path| path.exists())
        .collect()
}

/// Find the lines that match a regular expression, as `path:line:text`.
#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    /// In Rust's syntax. Start it with `(?i)` to ignore case.
    pattern: String,
    #[serde(flatten)]
    within: ListFiles,
}

impl Grep {
    pub fn run(self) -> Result<String> {
        let pattern = Regex::new(&self.pattern)?;
        // Among many, a file that is not text is passed over. Alone, it must not seem to have no match.
        if self.within.root().is_file() {
            files::read(self.within.root())?;
        }
        let matches = self.within.files()?.into_iter().flat_map(|path| {
            let bytes = files::read(&path).unwrap_or_default();
            let content = String::from_utf8_lossy(&bytes);
            let numbered = content.lines().zip(1..);
            let found = numbered.filter(|(line, _)| pattern.is_match(line));
            let found =
                found.map(|(line, at)| format!("{}:{at}:{}", path.display(), clip(line, 300)));
            found.collect::<Vec<_>>()
        });
        Ok(listing(matches))
    }
}

fn listing(lines: impl Iterator<Item = String>) -> String {
    match fitting(lines) {
        (lines, _) if lines.is_empty() => "Nothing found.".into(),
        (lines, true) => lines.join("\n") + "\n[there is more; narrow the search]",
        (lines, false) => lines.join("\n"),
    }
}
