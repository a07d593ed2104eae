//! Puts other people's text into an address safely.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// One part of a path: a login, a label.
pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A part of a path whose slashes stay: a branch, a file.
pub fn segments(text: &str) -> String {
    itertools::join(text.split('/').map(segment), "/")
}

/// `path` with `pairs` added to its query.
pub fn query(path: &str, pairs: &[(&str, &str)]) -> String {
    pairs.iter().fold(path.to_owned(), |path, (key, value)| {
        let joint = if path.contains('?') { '&' } else { '?' };
        format!("{path}{joint}{key}={}", segment(value))
    })
}

/// Whether `address` has a `.` or `..`, which no escaping keeps a server from resolving.
pub(super) fn climbs(address: &str) -> bool {
    let path = address.split('?').next().unwrap_or_default();
    path.split('/').any(|part| matches!(part, "." | ".."))
}
