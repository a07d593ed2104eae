//! Writing loops: the gallery, edits, drafts and previews.

mod any_file;
mod command_line;
mod drafting;
mod editing;
mod gallery;
mod preview;
mod talking;

use loops::authoring::{LoopsFile, Snippet};
use loops::config::Scope;

fn file(text: &str) -> LoopsFile {
    LoopsFile::new(text.to_owned(), Scope::Organisation).unwrap_or_else(|error| panic!("{error}"))
}

fn snippet(text: &str) -> Snippet {
    Snippet::parse(text).unwrap()
}

/// A Monday.
fn now() -> chrono::DateTime<chrono::Utc> {
    "2027-01-04T12:00:00Z".parse().unwrap()
}
