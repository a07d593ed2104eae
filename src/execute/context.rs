//! The files that an agent is given to read, never from an outsider's commit.

use anyhow::Result;

use crate::config::{Loop, PathGlobs};
use crate::run::shorten;
use crate::workspace::Workspace;

const GUIDES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const GUIDE_BYTES: usize = 64 << 10;
/// `context` is quoted up to this size in all. Past it files are named, for the agent to open.
const QUOTED_BYTES: u64 = 128 << 10;
const LISTED_FILES: usize = 200;

pub struct Quoted {
    pub path: String,
    pub text: String,
}

#[derive(Default)]
pub struct Reading {
    /// The repository's instructions for agents.
    pub guides: Vec<Quoted>,
    pub quoted: Vec<Quoted>,
    pub listed: Vec<String>,
    /// How many more files fit `context` than are quoted or listed.
    pub more: usize,
    /// The entries of `context` that name no file.
    pub unmatched: Vec<String>,
}

pub fn read(definition: &Loop, workspace: &Workspace) -> Result<Reading> {
    let mut reading = Reading::default();
    let commit = &workspace.trusted;
    for path in GUIDES {
        // A pull request does not instruct the agent that looks at it.
        let Some(file) = workspace.file(&workspace.unproposed, path)? else {
            continue;
        };
        let text = shorten(
            &String::from_utf8_lossy(&workspace.objects.content(&file.blob)?),
            GUIDE_BYTES,
        );
        if reading.guides.iter().all(|guide| guide.text != text) {
            reading.guides.push(Quoted {
                path: path.into(),
                text,
            });
        }
    }

    let is_report = |entry: &&String| entry.starts_with("loop:") || entry.starts_with("run:");
    let entries: Vec<_> = definition
        .context
        .iter()
        .filter(|entry| !is_report(entry))
        .collect();
    let paths = if entries.is_empty() {
        Vec::new()
    } else {
        workspace.paths(commit)?
    };
    let mut seen = std::collections::HashSet::new();
    let mut room = QUOTED_BYTES;
    for entry in entries {
        let globs = PathGlobs::new(std::slice::from_ref(entry))?;
        let matching: Vec<_> = paths.iter().filter(|path| globs.matches(path)).collect();
        if matching.is_empty() {
            reading.unmatched.push(entry.clone());
        }
        for path in matching.into_iter().filter(|path| seen.insert(*path)) {
            if reading.listed.len() == LISTED_FILES {
                reading.more += 1;
                continue;
            }
            let cost = |size: u64| size + path.len() as u64 + 32;
            let file = workspace
                .file(commit, path)?
                .filter(|file| cost(file.size) <= room);
            let content = file
                .map(|file| workspace.objects.content(&file.blob))
                .transpose()?;
            match content.filter(|content| !content.contains(&0)) {
                Some(content) => {
                    room -= cost(content.len() as u64);
                    reading.quoted.push(Quoted {
                        path: path.clone(),
                        text: String::from_utf8_lossy(&content).into_owned(),
                    });
                }
                None => reading.listed.push(path.clone()),
            }
        }
    }
    Ok(reading)
}
