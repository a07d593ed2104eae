//! Globs over the paths of a repository.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::wording::{Mistake, quoted};

/// `*` stays within a folder and `**` crosses folders. A folder stands for all that is in it,
/// and `!glob` leaves out.
#[derive(Clone, Debug)]
pub struct PathGlobs {
    /// `None` when there are only exclusions, which then apply to everything.
    wanted: Option<GlobSet>,
    left_out: GlobSet,
}

impl PathGlobs {
    /// An empty list matches nothing.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, Mistake> {
        let (mut wanted, mut left_out) = (GlobSet::builder(), GlobSet::builder());
        for pattern in patterns.iter().map(AsRef::as_ref) {
            let set = if pattern.starts_with('!') {
                &mut left_out
            } else {
                &mut wanted
            };
            for glob in globs(pattern)? {
                set.add(glob);
            }
        }
        let too_large = |error| {
            Mistake::new(
                format!("the globs cannot be used: {error}"),
                "write fewer or simpler ones",
            )
        };
        let wanted = wanted.build().map_err(too_large)?;
        Ok(Self {
            wanted: (patterns.is_empty() || !wanted.is_empty()).then_some(wanted),
            left_out: left_out.build().map_err(too_large)?,
        })
    }

    /// Checks one pattern, without the cost of compiling it.
    pub fn check(pattern: &str) -> Result<(), Mistake> {
        globs(pattern).map(drop)
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.wanted
            .as_ref()
            .is_none_or(|wanted| wanted.is_match(&path))
            && !self.leaves_out(&path)
    }

    pub fn leaves_out(&self, path: impl AsRef<Path>) -> bool {
        self.left_out.is_match(path)
    }
}

/// The globs for the path itself and for what is under it.
fn globs(pattern: &str) -> Result<[Glob; 2], Mistake> {
    const LONGEST: usize = 500;
    let refuse = |why: &str, help: &str| Mistake::new(format!("{} {why}", quoted(pattern)), help);
    let path = pattern.strip_prefix('!').unwrap_or(pattern);
    if path.is_empty() || path.len() > LONGEST || path.matches('{').count() > 20 {
        return Err(refuse(
            "is empty, too long or too involved for a glob",
            "write one like `docs/**` or `**/*.md`",
        ));
    }
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    if parts.contains(&"..") {
        return Err(refuse(
            "leads out of the repository",
            "write the path from the repository's root, without `..`",
        ));
    }
    let path = if parts.is_empty() {
        "**".to_owned()
    } else {
        parts.join("/")
    };
    let glob = |text: &str| {
        GlobBuilder::new(text)
            .literal_separator(true)
            .backslash_escape(true)
            .build()
            .map_err(|error| {
                refuse(
                    &format!("is not a glob: {}", error.kind()),
                    "put `\\` before a character that is meant as it is",
                )
            })
    };
    Ok([glob(&path)?, glob(&format!("{path}/**"))?])
}
