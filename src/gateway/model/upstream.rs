//! HTTP to one provider, with its real key.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::run::{Cause, Failure, shorten};
use crate::settings::{Protocol, Provider};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A model can think for minutes and send nothing.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// For calls that run no model.
pub const LOOKUP_TIMEOUT: Duration = Duration::from_secs(20);

/// The client's headers that reach the provider. Others could pick an account or a tier, or hide the counts.
const FORWARDED: [&str; 11] = [
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "originator",
    "session-id",
    "user-agent",
    "x-app",
    "x-claude-code-session-id",
    "x-codex-beta-features",
    "x-codex-turn-state",
    "x-openai-internal-codex-responses-lite",
];

/// Whether the key is from `claude setup-token`, and so for Claude Code's own calls.
pub fn has_claude_token(provider: &Provider) -> bool {
    let key = provider.key.as_ref();
    key.is_some_and(|key| key.expose_secret().starts_with("sk-ant-oat"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Endpoint {
    Inference(Protocol),
    Count(Protocol),
}

impl Endpoint {
    const ALL: [(Self, &str); 5] = [
        (Self::Inference(Protocol::Anthropic), "messages"),
        (Self::Count(Protocol::Anthropic), "messages/count_tokens"),
        (Self::Inference(Protocol::Responses), "responses"),
        (Self::Count(Protocol::Responses), "responses/input_tokens"),
        (Self::Inference(Protocol::Chat), "chat/completions"),
    ];

    pub fn at(path: &str) -> Option<Self> {
        let path = path.strip_prefix("/v1/")?;
        Self::ALL
            .iter()
            .find(|(_, known)| *known == path)
            .map(|(endpoint, _)| *endpoint)
    }

    /// Below `/v1`. Chat Completions has no way to count.
    pub fn path(self) -> Option<&'static str> {
        Self::ALL
            .iter()
            .find(|(endpoint, _)| *endpoint == self)
            .map(|(_, path)| *path)
    }

    pub fn protocol(self) -> Protocol {
        let (Self::Inference(protocol) | Self::Count(protocol)) = self;
        protocol
    }
}

pub struct Upstream {
    pub name: String,
    provider: Provider,
    client: OnceCell<Client>,
}

impl Upstream {
    pub fn new(name: &str, provider: &Provider) -> Self {
        Self {
            name: name.to_owned(),
            provider: provider.clone(),
            client: OnceCell::new(),
        }
    }

    /// OpenAI's two protocols live side by side at one address.
    pub fn serves(&self, protocol: Protocol) -> bool {
        (protocol == Protocol::Anthropic) == (self.provider.protocol == Protocol::Anthropic)
    }

    /// OpenAI's newer models refuse `max_tokens`, and other servers ignore anything else.
    pub fn chat_limit_field(&self) -> &'static str {
        let host = self.provider.url.host_str().unwrap_or_default();
        let is_openai = host.ends_with(".openai.com") || host.ends_with(".azure.com");
        if is_openai {
            "max_completion_tokens"
        } else {
            "max_tokens"
        }
    }

    pub async fn client(&self) -> Result<&Client, Failure> {
        let build = || async {
            let mut builder = Client::builder()
                .user_agent(concat!("loops/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(SILENCE_TIMEOUT);
            if self.provider.url.scheme() == "http" {
                builder = builder.tls_certs_only([]).no_proxy();
            }
            // Loading the system's certificates takes tens of milliseconds.
            anyhow::Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
        };
        self.client.get_or_try_init(build).await.map_err(|error| {
            Cause::Machine.because(format!(
                "No connection to `{}` can be made: {error:#}.",
                self.name
            ))
        })
    }

    pub async fn post(
        &self,
        path: &str,
        headers: &HeaderMap,
        body: Vec<u8>,
    ) -> Result<RequestBuilder, Failure> {
        let request = self.request(Method::POST, path, headers).await?;
        Ok(request
            .header(header::CONTENT_TYPE, "application/json")
            .body(body))
    }

    async fn request(
        &self,
        method: Method,
        path: &str,
        from_client: &HeaderMap,
    ) -> Result<RequestBuilder, Failure> {
        let forwarded = from_client
            .iter()
            .filter(|(name, _)| FORWARDED.contains(&name.as_str()));
        let mut headers: HeaderMap = forwarded
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let is_anthropic = self.provider.protocol == Protocol::Anthropic;
        if is_anthropic {
            headers
                .entry("anthropic-version")
                .or_insert(HeaderValue::from_static("2023-06-01"));
        }
        let request = self
            .client()
            .await?
            .request(method, self.url(path))
            .headers(headers);
        Ok(
            match self
                .provider
                .key
                .as_ref()
                .map(|key| key.expose_secret().trim())
            {
                None => request,
                Some(key) if !is_anthropic => request.bearer_auth(key),
                Some(key) if has_claude_token(&self.provider) => request
                    .bearer_auth(key)
                    .header("anthropic-beta", "oauth-2025-04-20"),
                Some(key) => request.header("x-api-key", key),
            },
        )
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.provider.url.clone();
        let base = url.path().trim_end_matches('/');
        let lacks_version = self.provider.protocol == Protocol::Anthropic && !base.ends_with("/v1");
        url.set_path(&format!(
            "{base}{}/{path}",
            if lacks_version { "/v1" } else { "" }
        ));
        url
    }
}

/// A transport error with its causes, and without the address, which can hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}

/// A status, and the provider's own words for it.
pub fn complaint(status: StatusCode, body: &[u8]) -> String {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = [
        &answer["error"]["message"],
        &answer["error"],
        &answer["message"],
    ];
    match places.into_iter().find_map(Value::as_str) {
        Some(message) => format!(
            "{}: {}",
            status.as_u16(),
            shorten(message.trim_end_matches('.'), 500)
        ),
        None => format!("status {}", status.as_u16()),
    }
}

/// Whether `provider` takes its key. Listing its models costs nothing.
pub async fn test_key(name: &str, provider: &Provider) -> Result<(), Failure> {
    let upstream = Upstream::new(name, provider);
    // OpenRouter lists its models to anybody.
    let path = match provider.url.host_str() {
        Some("openrouter.ai") => "key",
        _ => "models",
    };
    let request = upstream
        .request(Method::GET, path, &HeaderMap::new())
        .await?;
    let response = request
        .timeout(LOOKUP_TIMEOUT)
        .send()
        .await
        .map_err(|error| {
            if error.is_builder() {
                Cause::Refused.because("The key has characters that no key has. Copy it again.")
            } else {
                Cause::Machine.because(format!("`{name}` cannot be reached: {}.", describe(error)))
            }
        })?;
    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Err(Cause::Refused.because(format!("`{name}` refuses this key. Check that it is whole, and has not been revoked.")))
        }
        status => Err(Cause::Machine.because(format!(
            "`{name}` answered with status {}, so the key was not tested. Check the provider's address.",
            status.as_u16()
        ))),
    }
}
