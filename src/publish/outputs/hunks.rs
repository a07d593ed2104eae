//! Which lines of a file a pull request's diff shows.

use std::ops::Range;

use crate::github::NewLineComment;
use crate::run::ReviewComment;

/// The lines of the new version, hunk by hunk.
#[derive(Debug, Default)]
pub struct Hunks(Vec<Range<u32>>);

impl Hunks {
    pub fn of(patch: &str) -> Self {
        let hunks = patch.lines().filter_map(|line| {
            let new = line
                .strip_prefix("@@ -")?
                .split(' ')
                .nth(1)?
                .strip_prefix('+')?;
            let (start, count) = new.split_once(',').unwrap_or((new, "1"));
            let start: u32 = start.parse().ok()?;
            Some(start..start.checked_add(count.parse().ok()?)?)
        });
        Self(hunks.collect())
    }

    /// The comment as GitHub takes it; `None` unless all its lines are in one hunk.
    pub fn place(&self, comment: &ReviewComment) -> Option<NewLineComment> {
        let other = comment.start_line.unwrap_or(comment.line);
        let (first, last) = (other.min(comment.line), other.max(comment.line));
        let fits = self
            .0
            .iter()
            .any(|hunk| hunk.contains(&first) && hunk.contains(&last));
        fits.then(|| NewLineComment {
            path: comment.path.clone(),
            line: last,
            start_line: (first < last).then_some(first),
            body: comment.body.clone(),
        })
    }
}
