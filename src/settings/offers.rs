//! What the operator offers to named repositories.

use std::collections::BTreeMap;

use globset::GlobBuilder;
use secrecy::SecretString;
use url::Url;

use crate::config::Visibility;

#[derive(Clone, Debug)]
pub struct Offered<T> {
    pub value: T,
    /// Globs over `owner/name`.
    pub repos: Vec<String>,
}

impl<T> Offered<T> {
    /// The value, if `repository` may have it.
    pub fn to(&self, repository: &str) -> Option<&T> {
        selects(&self.repos, repository).then_some(&self.value)
    }
}

/// Whether some glob fits `name` and no `!glob` does, without regard to letter case.
pub fn selects(globs: &[String], name: &str) -> bool {
    let fits = |glob: &str| {
        let glob = GlobBuilder::new(glob).case_insensitive(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(name))
    };
    globs
        .iter()
        .any(|glob| !glob.starts_with('!') && fits(glob))
        && !globs
            .iter()
            .filter_map(|glob| glob.strip_prefix('!'))
            .any(fits)
}

#[derive(Clone, Debug)]
pub struct McpServer {
    pub transport: McpTransport,
    /// Tools that need no approval under `auto`, although the server does not mark them as harmless.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum McpTransport {
    Stdio {
        command: Vec<String>,
        env: BTreeMap<String, SecretString>,
    },
    Http {
        url: Url,
        headers: BTreeMap<String, SecretString>,
    },
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub kind: DestinationKind,
    /// Who can read there. A run that reads a private repository may not write to a public place.
    pub visibility: Visibility,
}

#[derive(Clone, Debug)]
pub enum DestinationKind {
    Telegram {
        api_url: Url,
        token: SecretString,
        chat: String,
    },
    Slack {
        url: SecretString,
    },
    Webhook {
        url: SecretString,
    },
}
