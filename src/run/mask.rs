//! Finds and hides known secrets.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::Value;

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
            .flat_map(forms)
            .filter(|secret| secret.len() >= SHORTEST_SECRET);
        let secrets = AhoCorasick::builder()
            // A mask is made often, and a DFA for a private key takes milliseconds to build.
            .kind(Some(AhoCorasickKind::ContiguousNFA))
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

    /// Hides secrets in every string, where JSON's escapes would keep them from being found.
    pub fn hide_in_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.hide(&text).into(),
            Value::Array(items) => items
                .into_iter()
                .map(|item| self.hide_in_json(item))
                .collect(),
            Value::Object(fields) => {
                let hide =
                    |(name, value): (String, _)| (self.hide(&name), self.hide_in_json(value));
                fields.into_iter().map(hide).collect()
            }
            other => other,
        }
    }

    pub fn finds_secret(&self, bytes: &[u8]) -> bool {
        self.secrets.is_match(bytes)
    }
}

/// A secret, and the parts of it that give it away: a header's token, and each line of a key file.
fn forms(secret: &str) -> impl Iterator<Item = &str> {
    const SHORTEST_LINE: usize = 32;
    let secret = secret.trim();
    let lines = secret.lines().map(str::trim);
    lines
        .filter(|line| line.len() >= SHORTEST_LINE && !line.contains(' '))
        .chain(secret.strip_prefix("Bearer "))
        .chain([secret])
}
