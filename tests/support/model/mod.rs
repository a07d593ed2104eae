//! A scripted model provider. It speaks Anthropic Messages, OpenAI Responses and Chat Completions,
//! streamed and not, and plays the same script to Claude Code, Codex and the built-in agent.
//!
//! Each request takes the next [`Act`]. When the script is used up, the model says "Done.".

mod dialect;
mod script;
mod server;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::HeaderMap;
use loops::settings::{Protocol, Provider, Settings};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use script::{Act, Gate};

use script::Script;

/// The only key that the server takes.
pub const KEY: &str = "sk-scripted-model-0123456789abcdef";

/// The counts are separate: `input` leaves out the cached tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub fn new(input: u64, output: u64) -> Self {
        Self {
            input,
            output,
            ..Self::default()
        }
    }

    pub fn all_input(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Request {
    /// Whether some string in the body holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }
}

struct State {
    script: Script,
    usage: Usage,
    requests: Vec<Request>,
    bill: Usage,
}

/// Stops when the last clone is dropped.
#[derive(Clone)]
pub struct Model {
    url: String,
    state: watch::Sender<State>,
    _server: Arc<AbortOnDropHandle<()>>,
}

impl Model {
    pub async fn start(script: impl IntoIterator<Item = Act>) -> Self {
        let state = watch::Sender::new(State {
            script: Script::default(),
            usage: Usage::new(100, 50),
            requests: Vec::new(),
            bill: Usage::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = server::router(state.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        let model = Self {
            url,
            state,
            _server: Arc::new(AbortOnDropHandle::new(server)),
        };
        model.then(script);
        model
    }

    /// Adds to the script.
    pub fn then(&self, acts: impl IntoIterator<Item = Act>) {
        self.when("", acts);
    }

    /// A script of its own, while it lasts, for requests that mention `text`: a judge's, say, or
    /// those of one of several loops that run at once.
    pub fn when(&self, text: &str, acts: impl IntoIterator<Item = Act>) {
        self.state.send_modify(|state| state.script.add(text, acts));
    }

    /// What each reply from now on counts as; at first, 100 tokens in and 50 out. Like a real
    /// provider, it never counts more input than a request has bytes, or more output than it allows.
    pub fn charge(&self, usage: Usage) {
        self.state.send_modify(|state| state.usage = usage);
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn provider(&self, protocol: Protocol) -> Provider {
        let version = if protocol == Protocol::Anthropic {
            ""
        } else {
            "/v1"
        };
        Provider {
            url: format!("{}{version}", self.url).parse().unwrap(),
            key: Some(KEY.into()),
            protocol,
        }
    }

    /// Makes this the providers `anthropic` and `openai`, and puts the pinned agents on the path.
    pub fn configure(&self, settings: &mut Settings) {
        settings.providers.extend([
            ("anthropic".into(), self.provider(Protocol::Anthropic)),
            ("openai".into(), self.provider(Protocol::Responses)),
        ]);
        settings.sandbox.path = path();
    }

    /// The same as [`Self::configure`], for a `loops` process.
    pub fn env(&self) -> [(&'static str, String); 5] {
        let path = std::env::join_paths(path()).unwrap();
        [
            ("ANTHROPIC_BASE_URL", self.url.clone()),
            ("ANTHROPIC_API_KEY", KEY.into()),
            ("OPENAI_BASE_URL", format!("{}/v1", self.url)),
            ("OPENAI_API_KEY", KEY.into()),
            ("PATH", path.into_string().unwrap()),
        ]
    }

    /// The inference requests so far, answered or not.
    pub fn requests(&self) -> Vec<Request> {
        self.state.borrow().requests.clone()
    }

    /// Waits until there have been `count` requests.
    pub async fn asked(&self, count: usize) {
        let mut state = self.state.subscribe();
        let enough = state.wait_for(|state| state.requests.len() >= count);
        enough.await.unwrap();
    }

    /// All the tokens served, those of cut streams included.
    pub fn bill(&self) -> Usage {
        self.state.borrow().bill
    }
}

/// This process's `PATH`, after the folder of the pinned Claude Code and Codex.
pub fn path() -> Vec<PathBuf> {
    let pinned = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/node_modules/.bin");
    assert!(
        pinned.is_dir(),
        "the agents are missing: run script/bootstrap"
    );
    let usual = std::env::var_os("PATH").unwrap_or_default();
    [pinned]
        .into_iter()
        .chain(std::env::split_paths(&usual))
        .collect()
}
