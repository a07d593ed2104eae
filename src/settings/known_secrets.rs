//! Which of the settings' values must never leave a run.
//!
//! A change that holds one is not published, so an ordinary word like `production` must not count.

use secrecy::{ExposeSecret, SecretString};

use super::{DestinationKind, McpTransport, Settings};

impl Settings {
    /// Every secret that the settings hold, to be masked wherever text leaves a run.
    pub fn known_secrets(&self) -> Vec<&str> {
        let app = self.app.iter().flat_map(|app| {
            [&app.private_key, &app.webhook_secret]
                .into_iter()
                .chain(&app.client_secret)
        });
        let destinations = self.destinations.values().map(|to| match &to.value.kind {
            DestinationKind::Telegram { token, .. } => token,
            DestinationKind::Slack { url } | DestinationKind::Webhook { url } => url,
        });
        let keys = self
            .providers
            .values()
            .filter_map(|provider| provider.key.as_ref());
        let mcp = self
            .mcp
            .values()
            .flat_map(|server| match &server.value.transport {
                McpTransport::Stdio { env, .. } => env,
                McpTransport::Http { headers, .. } => headers,
            });
        app.chain(destinations)
            .chain(&self.database_url)
            .chain(&self.metrics_token)
            .chain(keys.filter(|key| !is_placeholder(key.expose_secret())))
            .chain(self.secrets.values().map(|secret| &secret.value))
            .map(ExposeSecret::expose_secret)
            .chain(mcp.filter_map(|(name, value)| secret_in(name, value)))
            .collect()
    }
}

/// Local servers want some key, and their manuals suggest `ollama`, `EMPTY` or `not-needed`.
fn is_placeholder(key: &str) -> bool {
    key.len() < 12
        && !key.starts_with("sk-")
        && !key.contains(|character: char| character.is_ascii_digit())
}

/// An MCP server's variable or header counts if its name says so, or if it looks like a token.
fn secret_in<'a>(name: &str, value: &'a SecretString) -> Option<&'a str> {
    const TELLING: [&str; 7] = [
        "KEY",
        "TOKEN",
        "SECRET",
        "PASS",
        "AUTH",
        "CREDENTIAL",
        "COOKIE",
    ];
    let (name, value) = (name.to_uppercase(), value.expose_secret());
    let bare = ["Bearer ", "Basic ", "token "]
        .iter()
        .find_map(|scheme| value.strip_prefix(scheme));
    let is_named = TELLING.iter().any(|word| name.contains(word));
    let looks_it = value.len() >= 20
        && !value.starts_with(['/', '~', '.'])
        && !value.contains(' ')
        && !is_plain_address(value);
    bare.or((is_named || looks_it).then_some(value))
}

/// Like `https://acme.atlassian.net/wiki`, with no room for a password or a token.
fn is_plain_address(value: &str) -> bool {
    url::Url::parse(value).is_ok_and(|url| {
        ["http", "https"].contains(&url.scheme())
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
            && url.path().split('/').all(|part| part.len() < 12)
    })
}
