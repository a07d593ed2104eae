//! Makes text safe to post, and cuts it to GitHub's limits.

mod inert;
mod markdown;
pub(super) mod marker;

use std::borrow::Cow;

use itertools::Itertools;
use sha2::{Digest, Sha256};

pub use inert::Inert;

/// Bytes of a body that a run may fill. GitHub takes 65,536, and the rest is for our own lines.
pub const BODY: usize = 56_000;
/// Bytes of a sentence or two, such as a reason or a note.
pub const REMARK: usize = 2_000;

/// At most `bytes` of `text`, with an ellipsis where it is cut.
pub fn cut(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// `text` as a code block, which nothing in it can end.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_ticks(text).max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        text.trim_end_matches('\n')
    )
}

/// `text` as code within a line.
pub fn code(text: &str) -> String {
    let text = one_line(text);
    match longest_ticks(&text) {
        0 => format!("`{text}`"),
        ticks => format!("{0} {text} {0}", "`".repeat(ticks + 1)),
    }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}

pub(super) fn link(words: &str, url: Option<&str>) -> String {
    url.map_or_else(|| words.to_owned(), |url| format!("[{words}]({url})"))
}

pub(super) fn short_hash(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// Tells whether a text has changed. GitHub trims texts, and its editor changes their line ends.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text.trim().replace("\r\n", "\n"))[..12])
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}
