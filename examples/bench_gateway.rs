//! Measures what the gateway adds to a model call: the time to the first token beside a direct call,
//! and the process's peak memory as a stream grows.
//!
//! `cargo run --release --example bench_gateway`

#[path = "../tests/support/host.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod host;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use futures_util::stream;
use http::HeaderMap;
use loops::gateway::{Door, Gateway};
use loops::settings::{Protocol, Provider, Settings};
use reqwest::{Client, RequestBuilder};
use serde_json::json;

const REPEATS: usize = 5;
const CALLS: usize = 200;
const EVENTS_IN_A_CHUNK: usize = 64;

/// Answers at once, with as many chunks as the `x-app` header says.
async fn provider(headers: HeaderMap, _request: Bytes) -> impl IntoResponse {
    let event = |event: serde_json::Value| format!("data: {event}\n\n");
    let chunks = headers
        .get("x-app")
        .and_then(|count| count.to_str().ok()?.parse().ok());
    let start = event(
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1, "output_tokens": 1}}}),
    );
    let token = event(
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}}),
    );
    let end = event(json!({"type": "message_delta", "usage": {"output_tokens": 1}}));
    let middle = std::iter::repeat_n(
        Bytes::from(token.repeat(EVENTS_IN_A_CHUNK)),
        chunks.unwrap_or(0),
    );
    let parts = [Bytes::from(start + &token)]
        .into_iter()
        .chain(middle)
        .chain([end.into()]);
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(stream::iter(parts.map(anyhow::Ok))),
    )
}

/// A conversation of about `kib` KiB, in turns like an agent's.
fn conversation(kib: usize) -> Bytes {
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": "    let line = \"of code\";\n".repeat(33)});
    let messages = vec![json!({"role": "user", "content": [result]}); kib];
    let request = json!({"model": "claude-sonnet-5-5", "stream": true, "max_tokens": 128_000, "messages": messages});
    request.to_string().into()
}

/// Gives the milliseconds to the first token, and the length of the answer.
async fn call(request: RequestBuilder) -> Result<(f64, usize)> {
    let start = Instant::now();
    let mut response = request.send().await?.error_for_status()?;
    let mut length = response
        .chunk()
        .await?
        .context("the answer is empty")?
        .len();
    let first_token = start.elapsed().as_secs_f64() * 1e3;
    while let Some(chunk) = response.chunk().await? {
        length += chunk.len();
    }
    Ok((first_token, length))
}

/// The median, the least and the most.
fn spread(mut values: Vec<f64>) -> (f64, f64, f64) {
    values.sort_by(f64::total_cmp);
    (
        values[values.len() / 2],
        values[0],
        values[values.len() - 1],
    )
}

fn peak_memory() -> Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    Ok(peak.context("the system does not tell")?.trim().to_owned())
}

#[tokio::main]
async fn main() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, Router::new().fallback(provider)).into_future());

    let mut settings = Settings::new("unused".into());
    let provider = Provider {
        url: url.parse()?,
        key: Some("bench-key".into()),
        protocol: Protocol::Anthropic,
    };
    settings.providers.insert("anthropic".into(), provider);
    let job = host::job(
        host::definition("prompt: Measure.\nbudget: 100"),
        Path::new("unused"),
    );
    let gateway = Gateway::start(&job, &settings, Arc::new(host::RecordingHost::default())).await?;
    let socket = gateway.open(Door::Work)?;
    let outside = Client::builder().no_proxy().build()?;
    let inside = Client::builder().unix_socket(socket.path()).build()?;
    let direct = |body: &Bytes| {
        outside
            .post(format!("{url}/v1/messages"))
            .body(body.clone())
    };
    let through = |body: &Bytes| {
        inside
            .post("http://127.0.0.1:8787/v1/messages")
            .body(body.clone())
    };

    println!("| stream | peak memory of the process |\n|---|---|");
    for chunks in [150, 1500, 15_000, 150_000] {
        let (_, length) = call(through(&conversation(1)).header("x-app", chunks)).await?;
        println!("| {} MB | {} |", length / 1_000_000, peak_memory()?);
    }

    println!(
        "\n| request | first token, direct | added by the gateway (least to most of {REPEATS}) |\n|---|---|---|"
    );
    for kib in [5, 50, 500] {
        let body = conversation(kib);
        let (mut directs, mut additions) = (Vec::new(), Vec::new());
        for _ in 0..REPEATS {
            let (mut plain, mut metered) = (Vec::new(), Vec::new());
            for _ in 0..CALLS {
                plain.push(call(direct(&body)).await?.0);
                metered.push(call(through(&body)).await?.0);
            }
            let plain = spread(plain).0;
            directs.push(plain);
            additions.push(spread(metered).0 - plain);
        }
        let (direct, (added, least, most)) = (spread(directs).0, spread(additions));
        println!("| {kib} KiB | {direct:.2} ms | {added:.2} ms ({least:.2} to {most:.2}) |");
    }
    ensure!(
        gateway.close().await.output_tokens > 0,
        "nothing was metered"
    );
    Ok(())
}
