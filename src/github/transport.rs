//! One request and its reply, with no retry.

use std::error::Error as _;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::BodyExt;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::{Error, Result};

/// How long one request may wait for its answer. GitHub itself gives up after ten seconds.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_JSON: usize = 64 << 20;

#[derive(Clone)]
pub(super) struct Request {
    pub method: Method,
    pub url: String,
    pub accept: &'static str,
    pub body: Bytes,
    /// It changes something, so it is paced, and never sent again on a doubt.
    pub write: bool,
    /// Its answer is handed on as it arrives. Any other is read whole, so that a cut one can be asked for again.
    pub streamed: bool,
}

impl Request {
    pub fn new(method: Method, url: String) -> Self {
        Self {
            write: method != Method::GET,
            method,
            url,
            accept: "application/vnd.github+json",
            streamed: false,
            body: Bytes::new(),
        }
    }

    pub fn get(url: String) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn json(mut self, body: &(impl Serialize + ?Sized)) -> Result<Self> {
        self.body = serde_json::to_vec(body).map_err(unusable)?.into();
        Ok(self)
    }

    /// For a POST that is safe to repeat.
    pub fn repeatable(mut self) -> Self {
        self.write = false;
        self
    }
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: BoxStream<'static, Result<Bytes>>,
    write: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub async fn bytes(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.body.try_next().await? {
            if bytes.len() + chunk.len() > limit {
                return Err(Error::TooLarge { limit });
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub async fn gather(&mut self) -> Result<()> {
        let whole = self.bytes(LARGEST_JSON).await?;
        self.body = stream::iter([Ok(whole.into())]).boxed();
        Ok(())
    }

    /// An empty body reads as `null`.
    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        let bytes = self.bytes(LARGEST_JSON).await?;
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes })
            .map_err(|error| unreadable(error, self.write))
    }
}

/// Connects on first use, since loading the system's certificates would slow every start.
#[derive(Default)]
pub(super) struct Transport(OnceCell<Octocrab>);

impl Transport {
    /// octocrab follows the redirects of requests without a body, and drops the token when the origin changes.
    pub async fn send(&self, request: &Request, token: Option<&SecretString>) -> Result<Reply> {
        let client = self.0.get_or_try_init(connect).await?;
        let mut builder = http::Request::builder()
            .method(request.method.clone())
            .uri(&request.url)
            .header(ACCEPT, request.accept)
            .header("x-github-api-version", "2022-11-28");
        if let Some(token) = token {
            builder = builder.header(AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
        }

        let built = if !request.body.is_empty() {
            builder
                .header(CONTENT_TYPE, "application/json")
                .body(request.body.clone().into())
        } else if request.method == Method::GET {
            builder.body(().into())
        } else {
            builder.header(CONTENT_LENGTH, 0).body(().into())
        };

        let write = request.write;
        let response = tokio::time::timeout(REQUEST_TIMEOUT, client.send(built.map_err(unusable)?))
            .await
            .map_err(|_| Error::unavailable("it did not answer in time", write))?
            .map_err(|error| broken(&error, write))?;
        let (head, body) = response.into_parts();
        let body = body
            .into_data_stream()
            .map_err(move |error| broken(&error, write));
        Ok(Reply {
            status: head.status,
            headers: head.headers,
            body: body.boxed(),
            write,
        })
    }
}

async fn connect() -> Result<Octocrab> {
    Octocrab::builder()
        .add_retry_config(RetryConfig::None)
        .set_connect_timeout(Some(CONNECT_TIMEOUT))
        .set_read_timeout(Some(REQUEST_TIMEOUT))
        .set_write_timeout(Some(REQUEST_TIMEOUT))
        .build()
        .map_err(|error| unusable(root_cause(&error)))
}

fn causes(error: &octocrab::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

fn root_cause(error: &octocrab::Error) -> String {
    causes(error)
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}

fn broken(error: &octocrab::Error, write: bool) -> Error {
    let never_connected = causes(error)
        .filter_map(|cause| cause.downcast_ref::<hyper_util::client::legacy::Error>())
        .any(hyper_util::client::legacy::Error::is_connect);
    Error::unavailable(root_cause(error), write && !never_connected)
}

pub(super) fn unusable(cause: impl ToString) -> Error {
    Error::Unusable(cause.to_string())
}

pub(super) fn unreadable(cause: impl std::fmt::Display, write: bool) -> Error {
    Error::unavailable(format!("its answer cannot be read: {cause}"), write)
}
