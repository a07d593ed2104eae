//! What is wrong with a file, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::wording::Mistake;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diagnostic {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// How many characters are meant.
    pub width: usize,
    pub message: String,
    pub help: Option<String>,
}

/// Never empty, and in the order of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().join("\n"))]
pub struct Diagnostics(pub Vec<Diagnostic>);

/// As many as GitHub takes as annotations in one call.
const MOST_SHOWN: usize = 50;

pub type Read<T> = Result<T, Diagnostics>;

/// A stretch of one line.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    pub width: usize,
}

impl Place {
    pub const START: Self = Self {
        line: 1,
        column: 1,
        width: 0,
    };

    pub fn blame(self, Mistake { message, help }: Mistake) -> Diagnostics {
        let Self {
            line,
            column,
            width,
        } = self;
        Diagnostics(vec![Diagnostic {
            line,
            column,
            width,
            message,
            help: Some(help),
        }])
    }

    pub fn error(self, message: impl Into<String>, help: impl Into<String>) -> Diagnostics {
        self.blame(Mistake::new(message, help))
    }
}

/// Gathers errors, so that one reading shows them all.
#[derive(Default)]
pub struct Findings(Vec<Diagnostic>);

impl Findings {
    pub fn add(&mut self, errors: Diagnostics) {
        self.0.extend(errors.0);
    }

    pub fn keep<T>(&mut self, result: Read<T>) -> Option<T> {
        result.map_err(|errors| self.add(errors)).ok()
    }

    /// Reads items until there are more errors than could be shown.
    pub fn keep_all<T>(&mut self, results: impl IntoIterator<Item = Read<T>>) -> Vec<T> {
        let mut failures = 0;
        let results = results.into_iter().take_while(|result| {
            failures += usize::from(result.is_err());
            failures <= MOST_SHOWN
        });
        results.filter_map(|result| self.keep(result)).collect()
    }

    pub fn finish<T>(self, value: T) -> Read<T> {
        if self.0.is_empty() {
            return Ok(value);
        }
        // A mistake in `defaults` or behind an alias is found once for each use.
        Err(Diagnostics(
            self.0
                .into_iter()
                .sorted()
                .dedup()
                .take(MOST_SHOWN)
                .collect(),
        ))
    }
}

/// All the values, or all the errors.
pub fn all<T>(results: impl IntoIterator<Item = Read<T>>) -> Read<Vec<T>> {
    let mut findings = Findings::default();
    let values = findings.keep_all(results);
    findings.finish(values)
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "line {}, column {}: {}",
            self.line, self.column, self.message
        )?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

/// The lines of a file as YAML counts them.
pub fn lines(source: &str) -> impl Iterator<Item = &str> {
    source
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.split('\r'))
}

impl Diagnostics {
    /// Each error with its line of `source`, underlined.
    pub fn render(&self, file_name: &str, source: &str, colour: bool) -> String {
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let lines = lines(source).collect_vec();
        let mut rendered = self.0.iter().map(|error| {
            let line = lines
                .get(error.line.saturating_sub(1))
                .copied()
                .unwrap_or_default();
            let offset = |characters| {
                line.char_indices()
                    .nth(characters)
                    .map_or(line.len(), |(at, _)| at)
            };
            let start = error.column.saturating_sub(1);
            let span = offset(start)..offset(start.saturating_add(error.width));
            let snippet = Snippet::source(line)
                .line_start(error.line)
                .path(file_name)
                .annotation(AnnotationKind::Primary.span(span));
            let help = error.help.iter().map(|help| Level::HELP.message(help));
            renderer.render(&[Level::ERROR
                .primary_title(&error.message)
                .element(snippet)
                .elements(help)])
        });
        rendered.join("\n\n")
    }
}
