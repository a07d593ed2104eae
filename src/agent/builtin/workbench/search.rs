//! Finding files and text, less what git ignores.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{clip, files, fitting};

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
        Ok(listing(
            self.files()?.map(|path| path.display().to_string()),
        ))
    }

    fn files(&self) -> Result<impl Iterator<Item = PathBuf>> {
        let root = self.path.as_deref().filter(|it| !it.is_empty());
        let root = Path::new(root.unwrap_or("."));
        ensure!(root.exists(), "{} does not exist", root.display());
        let mut glob = OverrideBuilder::new(root);
        if let Some(pattern) = &self.glob {
            glob.add(pattern)?;
        }
        let glob = glob.build()?;
        let walk = WalkBuilder::new(root)
            .hidden(false)
            .require_git(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .sort_by_file_name(Ord::cmp)
            .build();
        Ok(walk
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
            .filter(move |entry| !glob.matched(entry.path(), false).is_ignore())
            .map(|entry| {
                entry
                    .path()
                    .strip_prefix(".")
                    .unwrap_or(entry.path())
                    .to_owned()
            }))
    }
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
        let matches = self.within.files()?.flat_map(|path| {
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
