//! Reading and changing files. The sandbox, not this code, decides which can be reached.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{clip, fitting};

const LARGEST_FILE: u64 = 32 << 20;

/// Read a text file. Each line comes after its number and a tab, which are not part of the file.
#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    path: String,
    /// The first line to show, from 1.
    offset: Option<usize>,
    /// How many lines to show.
    limit: Option<usize>,
}

impl ReadFile {
    pub fn run(self) -> Result<String> {
        let bytes = read(self.path.as_ref())?;
        let content = String::from_utf8_lossy(&bytes);
        let (first, total) = (self.offset.unwrap_or(1).max(1), content.lines().count());
        ensure!(first <= total.max(1), "the file has only {total} lines");
        let numbered = content.lines().zip(1..).skip(first - 1);
        let wanted = numbered.take(self.limit.unwrap_or(usize::MAX).max(1));
        let (mut lines, _) =
            fitting(wanted.map(|(line, at)| format!("{at}\t{}", clip(line, 2000))));
        let next = first + lines.len();
        if next <= total {
            lines.push(format!("[{total} lines in all; go on with offset {next}]"));
        }
        Ok(lines.join("\n"))
    }
}

/// Replace a passage of a file. `old` must match exactly, indentation included, and only once.
#[derive(Deserialize, JsonSchema)]
pub struct EditFile {
    path: String,
    old: String,
    new: String,
    /// Replace every occurrence of `old`.
    #[serde(default)]
    all: bool,
}

impl EditFile {
    pub fn run(self) -> Result<String> {
        let content = String::from_utf8(read(self.path.as_ref())?);
        let content = content.context("the file is not UTF-8; change it with `shell`")?;
        ensure!(
            !self.old.is_empty(),
            "`old` is empty; use `write_file` for a new file"
        );
        ensure!(self.old != self.new, "`old` and `new` are the same");
        // A passage of several lines shows its own line ends. Otherwise the file's usual ones count.
        let may_have_returns = self.old.contains('\n') || has_returns(&content);
        let (old, new) = match with_returns(&self.old) {
            old if may_have_returns && content.contains(&old) => (old, with_returns(&self.new)),
            _ => (self.old, self.new),
        };
        let count = content.matches(&old).count();
        if count == 0 {
            bail!("`old` is not in {}. {}", self.path, hint(&content, &old));
        }
        ensure!(
            count == 1 || self.all,
            "`old` is there {count} times; add lines around it, or set `all`"
        );
        write(&self.path, &content.replace(&old, &new))?;
        Ok(format!("Replaced {count} in {}.", self.path))
    }
}

/// Whether most lines end in CRLF. The model is never shown that, and the file must keep it.
fn has_returns(text: &str) -> bool {
    text.matches("\r\n").count() * 2 > text.matches('\n').count()
}

fn with_returns(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Most misses are of whitespace, or of a line that has changed since it was read.
fn hint(content: &str, old: &str) -> String {
    let first = old.trim().lines().next().unwrap_or_default().trim();
    match content.lines().position(|line| line.contains(first)) {
        Some(at) => {
            let lines = content.lines().skip(at).take(old.lines().count() + 2);
            let passage = lines.map(|line| clip(line, 2000)).join("\n");
            format!("From line {} it reads:\n{passage}", at + 1)
        }
        None => "Read the file again.".into(),
    }
}

/// Create a file, with its folders, or replace all of one.
#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    path: String,
    content: String,
}

impl WriteFile {
    pub fn run(self) -> Result<String> {
        const BOM: char = '\u{feff}';
        let earlier = read(self.path.as_ref()).unwrap_or_default();
        let (earlier, mut content) = (String::from_utf8_lossy(&earlier), self.content.clone());
        if has_returns(&earlier) {
            content = with_returns(&content);
        }
        if earlier.starts_with(BOM) && !content.starts_with(BOM) {
            content.insert(0, BOM);
        }
        write(&self.path, &content)?;
        let kept = match content == self.content {
            true => "",
            false => {
                " Its CRLF line ends or its byte order mark were kept; `shell` can change those."
            }
        };
        Ok(format!("Wrote {}.{kept}", self.path))
    }
}

/// Refuses what would hang the agent or fill its memory, and what is not text.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    let file = fs::metadata(path).with_context(|| format!("reading {name}"))?;
    ensure!(
        file.is_file(),
        "{name} is not a file; `list_files` shows what a folder holds"
    );
    ensure!(
        file.len() <= LARGEST_FILE,
        "{name} is too large; use `shell` to see a part"
    );
    let bytes = fs::read(path).with_context(|| format!("reading {name}"))?;
    ensure!(!bytes.contains(&0), "{name} is a binary file");
    Ok(bytes)
}

fn write(path: &str, content: &str) -> Result<()> {
    let folder = Path::new(path).parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("writing {path}"))
}
