//! Keeps a search within one repository.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::github::Issue;

/// GitHub's limit, less its qualifiers, is 256.
const LONGEST_QUERY: usize = 1000;
/// Each of these adds repositories to those that are searched.
const WIDENING: [&str; 4] = ["repo:", "org:", "user:", "owner:"];

#[derive(Deserialize)]
pub struct Found {
    #[serde(flatten)]
    pub issue: Issue,
    repository_url: String,
}

impl Found {
    /// What the query's wording may have let through is dropped by this.
    pub fn is_in(&self, repository: &str) -> bool {
        let url = self.repository_url.to_lowercase();
        url.ends_with(&format!("/repos/{}", repository.to_lowercase()))
    }
}

/// `words` as a query over `repository` alone.
pub fn within(repository: &str, words: &str) -> Result<String> {
    ensure!(
        words.len() <= LONGEST_QUERY,
        "the query is longer than {LONGEST_QUERY} characters"
    );
    let own = format!("repo:{repository}");
    let terms = words
        .split_whitespace()
        .filter(|term| !term.eq_ignore_ascii_case(&own));
    for term in terms.clone() {
        let bare = term.trim_start_matches(['(', '-']).to_lowercase();
        ensure!(
            !WIDENING.iter().any(|qualifier| bare.starts_with(qualifier)),
            "`{term}` is not allowed: the search always covers {repository}, and nothing else"
        );
    }
    Ok(format!("{own} {}", terms.format(" ")))
}
