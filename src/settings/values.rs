//! The settings, checked and with every default filled in.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use super::{Destination, McpServer, Offered};
use crate::config::{AgentKind, Effort, Money};

#[derive(Clone, Debug)]
pub struct Settings {
    pub data_dir: PathBuf,
    /// The `loops.toml` that was read, which no sandbox may see.
    pub file: Option<PathBuf>,
    /// The files that secrets were read from, which no sandbox may see either.
    pub secret_files: Vec<PathBuf>,
    /// PostgreSQL; else SQLite in `data_dir`.
    pub database_url: Option<SecretString>,
    pub listen: SocketAddr,
    pub public_url: Option<Url>,
    /// Opens `/metrics`.
    pub metrics_token: Option<SecretString>,
    pub workers: usize,

    pub app: Option<AppCredentials>,
    pub github_url: Url,
    pub github_api_url: Url,
    /// The time between two writes that GitHub asks for.
    pub write_interval: Duration,

    pub agent: AgentKind,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub providers: BTreeMap<String, Provider>,
    /// By `provider/model`.
    pub prices: BTreeMap<String, Price>,

    pub mcp: BTreeMap<String, Offered<McpServer>>,
    pub secrets: BTreeMap<String, Offered<SecretString>>,
    pub destinations: BTreeMap<String, Offered<Destination>>,
    pub sandbox: SandboxSettings,
    pub allow_full: bool,

    pub retention_days: u32,
    /// The accounts that may install the App. None: only its owner.
    pub accounts: Vec<String>,
    /// Per installation.
    pub dollars_per_day: Money,
    /// Per repository.
    pub pull_requests_per_day: u32,
}

impl Settings {
    /// The defaults.
    pub fn new(data_dir: PathBuf) -> Self {
        Self {
            data_dir,
            file: None,
            secret_files: Vec::new(),
            database_url: None,
            listen: SocketAddr::from(([127, 0, 0, 1], 3000)),
            public_url: None,
            metrics_token: None,
            workers: 4,
            app: None,
            github_url: Url::parse("https://github.com").expect("a valid address"),
            github_api_url: Url::parse("https://api.github.com").expect("a valid address"),
            write_interval: Duration::from_secs(1),
            agent: AgentKind::Builtin,
            model: None,
            effort: None,
            providers: BTreeMap::new(),
            prices: BTreeMap::new(),
            mcp: BTreeMap::new(),
            secrets: BTreeMap::new(),
            destinations: BTreeMap::new(),
            sandbox: SandboxSettings::default(),
            allow_full: false,
            retention_days: 90,
            accounts: Vec::new(),
            dollars_per_day: Money::dollars(100),
            pull_requests_per_day: 20,
        }
    }

    /// The dashboard's page at `path`, if the server has a public address.
    pub fn link(&self, path: &str) -> Option<String> {
        let base = self.public_url.as_ref()?.as_str().trim_end_matches('/');
        Some(format!("{base}/{path}"))
    }
}

#[derive(Clone, Debug)]
pub struct AppCredentials {
    pub id: u64,
    /// PEM.
    pub private_key: SecretString,
    pub webhook_secret: SecretString,
    pub client_id: Option<String>,
    pub client_secret: Option<SecretString>,
}

#[derive(Clone, Debug)]
pub struct Provider {
    /// As the provider's own SDK takes it: without `/v1` for Anthropic's protocol, with it for OpenAI's.
    pub url: Url,
    pub key: Option<SecretString>,
    /// The protocol in which `builtin` and Loops itself talk to it.
    pub protocol: Protocol,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Protocol {
    Anthropic,
    Responses,
    Chat,
}

/// Per million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: Money,
    pub output: Money,
    pub cache_read: Money,
    pub cache_write: Money,
}

#[derive(Clone, Debug)]
pub struct SandboxSettings {
    /// Folders shown read-only beside the system's: toolchains, and agents' programs.
    pub tools: Vec<PathBuf>,
    /// The operator's `PATH`. Agents' programs and `bwrap` are found on it.
    pub path: Vec<PathBuf>,
    /// The `loops` program that runs as the sandbox's first process. `None`: this one.
    pub program: Option<PathBuf>,
    /// Loopback, private or link-local hosts (`host` or `host:port`) that runs may reach.
    pub private_hosts: Vec<String>,
    pub memory_bytes: u64,
    pub processes: u64,
    pub disk_bytes: u64,
    pub output_bytes: u64,
    /// For all mirrors, kept checkouts and caches together.
    pub cache_bytes: u64,
    /// `false` copies the checkout for each run, for tools that must rename its folders.
    pub overlay: bool,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        const GIB: u64 = 1 << 30;
        Self {
            tools: Vec::new(),
            path: std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
            program: None,
            private_hosts: Vec::new(),
            memory_bytes: 4 * GIB,
            processes: 1024,
            disk_bytes: 10 * GIB,
            output_bytes: 64 << 20,
            cache_bytes: 50 * GIB,
            overlay: true,
        }
    }
}
