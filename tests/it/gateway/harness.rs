//! A gateway with an open door, and a provider whose every byte the test chooses.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode, Uri};
use loops::gateway::{Door, Entrance, Gateway};
use loops::run::{Job, Money};
use loops::settings::{Price, Protocol, Provider, Settings};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use url::Url;

use crate::support::host::{RecordingHost, definition, job};

pub const KEY: &str = "the-real-provider-key";
pub const PROTOCOLS: [Protocol; 3] = [Protocol::Anthropic, Protocol::Responses, Protocol::Chat];

/// In micro-dollars a token: 10 in, 1 from the cache, 20 into it, 100 out.
pub const PRICE: Price = Price {
    input: Money::dollars(10),
    cache_read: Money::dollars(1),
    cache_write: Money::dollars(20),
    output: Money::dollars(100),
};

#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// An HTTP server that remembers its requests.
pub struct Server {
    pub url: Url,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// `answer` gets each request, and how many came before it.
    pub async fn start(answer: impl Fn(&Seen, usize) -> Response + Send + Sync + 'static) -> Self {
        let (answer, seen) = (Arc::new(answer), Arc::new(Mutex::new(Vec::new())));
        let log = seen.clone();
        let handler = move |uri: Uri, headers, body: Bytes| async move {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let request = Seen {
                path: uri.to_string(),
                headers,
                body,
            };
            let mut log = log.lock();
            log.push(request.clone());
            answer(&request, log.len() - 1)
        };
        let url = serve(
            Router::new()
                .fallback(handler)
                .layer(DefaultBodyLimit::disable()),
        )
        .await;
        Self { url, seen }
    }

    /// A provider that answers every call alike, and cannot count tokens.
    pub async fn answering(protocol: Protocol, input: u64, output: u64) -> Self {
        Self::start(move |request, _| {
            if request.path.ends_with("_tokens") {
                return StatusCode::NOT_FOUND.into_response();
            }
            events(&answer(protocol, input, output))
        })
        .await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().expect("a request")
    }

    pub fn authority(&self) -> &str {
        self.url.authority()
    }

    /// Settings in which this is the provider `test`, and its `model` is the default.
    pub fn settings(&self, protocol: Protocol) -> Settings {
        let mut settings = no_settings();
        settings
            .providers
            .insert("test".into(), self.provider(protocol));
        settings.prices.insert("test/model".into(), PRICE);
        settings.model = Some("test/model".into());
        settings
    }

    pub fn provider(&self, protocol: Protocol) -> Provider {
        let path = if protocol == Protocol::Anthropic {
            ""
        } else {
            "v1"
        };
        Provider {
            url: self.url.join(path).unwrap(),
            key: Some(KEY.into()),
            protocol,
        }
    }
}

pub async fn serve(router: Router) -> Url {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url.parse().unwrap()
}

pub fn no_settings() -> Settings {
    Settings::new("unused".into())
}

/// The events of a whole streamed answer.
pub fn answer(protocol: Protocol, input: u64, output: u64) -> Vec<Value> {
    match protocol {
        Protocol::Anthropic => vec![
            json!({"type": "message_start", "message": {"usage": {"input_tokens": input, "output_tokens": 1}}}),
            json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hello"}}),
            json!({"type": "message_delta", "usage": {"output_tokens": output}}),
            json!({"type": "message_stop"}),
        ],
        Protocol::Responses => vec![
            json!({"type": "response.created", "response": {"usage": null}}),
            json!({"type": "response.output_text.delta", "delta": "Hello"}),
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": input, "output_tokens": output}}}),
        ],
        Protocol::Chat => vec![
            json!({"choices": [{"delta": {"role": "assistant"}}], "usage": null}),
            json!({"choices": [{"delta": {"content": "Hello"}}], "usage": null}),
            json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}}),
        ],
    }
}

pub fn event_text(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect()
}

pub fn event_stream(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

pub fn events(events: &[Value]) -> Response {
    event_stream(event_text(events))
}

/// Sends `first`, and then whatever `rest` gives.
pub fn events_then(
    first: &[Value],
    rest: impl Future<Output = Vec<Value>> + Send + 'static,
) -> Response {
    let parts = stream::iter([first.to_vec()]).chain(stream::once(rest));
    event_stream(Body::from_stream(
        parts.map(|part| anyhow::Ok(event_text(&part))),
    ))
}

/// An error that asks to be tried again at once.
pub fn error(status: u16, kind: &str, message: &str) -> Response {
    let body = Json(json!({"error": {"type": kind, "message": message}}));
    (
        StatusCode::from_u16(status).unwrap(),
        [("retry-after", "0")],
        body,
    )
        .into_response()
}

pub fn path_of(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Anthropic => "/v1/messages?beta=true",
        Protocol::Responses => "/v1/responses",
        Protocol::Chat => "/v1/chat/completions",
    }
}

pub fn job_with(keys: &str) -> Job {
    job(definition(keys), Path::new("unused"))
}

pub struct Run {
    pub gateway: Gateway,
    pub host: Arc<RecordingHost>,
    entrance: Entrance,
    pub address: SocketAddr,
    pub client: reqwest::Client,
}

impl Run {
    pub async fn start(keys: &str, settings: &Settings) -> Self {
        Self::of(&job_with(keys), settings).await
    }

    pub async fn of(job: &Job, settings: &Settings) -> Self {
        let host = Arc::new(RecordingHost::default());
        host.state().permissions = Some(job.definition.permissions);
        let gateway = Gateway::start(job, settings, host.clone()).await.unwrap();
        let entrance = gateway.open(Door::Work);
        let client = reqwest::Client::builder().tls_certs_only([]).no_proxy();
        Self {
            gateway,
            host,
            address: port_for(&entrance),
            entrance,
            client: client.build().unwrap(),
        }
    }

    pub fn enter(&mut self, door: Door) {
        self.entrance = self.gateway.open(door);
        self.address = port_for(&self.entrance);
    }

    pub fn post(&self, path: &str) -> reqwest::RequestBuilder {
        self.client.post(format!("http://{}{path}", self.address))
    }

    /// Calls the model with `fields` over a small streamed request.
    pub async fn send(&self, protocol: Protocol, fields: Value) -> reqwest::Response {
        let mut body = json!({"model": "model", "stream": true});
        body.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        self.post(path_of(protocol))
            .json(&body)
            .send()
            .await
            .unwrap()
    }

    /// Like `send`, and reads the answer to its end.
    pub async fn infer(&self, protocol: Protocol, fields: Value) -> (u16, String) {
        let response = self.send(protocol, fields).await;
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self
            .post("/mcp")
            .header("accept", "application/json, text/event-stream");
        let answer: Value = request
            .json(&call)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].clone()
    }

    pub async fn tool_names(&self) -> Vec<String> {
        let list = self.rpc("tools/list", json!({})).await;
        let tools = list["tools"].as_array().unwrap().iter();
        tools
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The tool's answer, or its refusal.
    pub async fn tool(&self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self
            .rpc("tools/call", json!({"name": name, "arguments": arguments}))
            .await;
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }
}

/// A port that leads to `entrance`, as a sandbox's does.
fn port_for(entrance: &Entrance) -> SocketAddr {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (listener, connections) = (socket.listen(1024).unwrap(), entrance.connections());
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await
            && connections.send(connection).await.is_ok()
        {}
    });
    address
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in {text:?}");
}
