//! Finds and hides known secrets.

use aho_corasick::{AhoCorasick, MatchKind};

/// A shorter value would match ordinary text, and guards nothing.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone)]
pub struct Mask {
    secrets: AhoCorasick,
}

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets = secrets
            .into_iter()
            .map(str::trim)
            .filter(|secret| secret.len() >= SHORTEST_SECRET);
        let secrets = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(secrets)
            .expect("the operator's secrets are far below the matcher's limits");
        Self { secrets }
    }

    pub fn hide(&self, text: &str) -> String {
        let mut hidden = String::with_capacity(text.len());
        self.secrets
            .replace_all_with(text, &mut hidden, |_, _, hidden| {
                hidden.push_str("***");
                true
            });
        hidden
    }

    pub fn finds_secret(&self, bytes: &[u8]) -> bool {
        self.secrets.is_match(bytes)
    }
}
