//! What the gateway adds to a model call from inside a sandbox, and its memory as a stream grows.

use std::process::Command;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use futures_util::stream;
use http::HeaderMap;
use itertools::Itertools;
use serde_json::json;

use crate::figures::{REPEATS, mebibytes, median, row};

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
fn conversation(kib: usize) -> String {
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": "    let line = \"of code\";\n".repeat(33)});
    let messages = vec![json!({"role": "user", "content": [result]}); kib];
    let request = json!({"model": "claude-sonnet-5-5", "stream": true, "max_tokens": 128_000, "messages": messages});
    request.to_string()
}

/// A command that prints the seconds which each call took, all on one connection.
fn calls(count: usize, kib: usize, chunks: usize) -> String {
    format!(
        r#"curl -sSf -o /dev/null -w "%{{time_total}} " -H Expect: -H x-app:{chunks} --json @{kib}.json "$ANTHROPIC_BASE_URL/v1/messages#[1-{count}]""#
    )
}

fn median_milliseconds(output: &str) -> f64 {
    let seconds = output
        .split_whitespace()
        .map(|it| it.parse().expect(output));
    median(&seconds.collect_vec()) * 1e3
}

pub async fn measure() {
    const SIZES: [usize; 3] = [5, 50, 500];
    const STREAMS: [(usize, usize); 2] = [(1, 150), (1000, 165_000)];
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, Router::new().fallback(provider)).into_future());

    let mut scene = crate::quick_scene().await;
    scene
        .variables
        .extend([("ANTHROPIC_BASE_URL", (&url).into())]);
    for kib in SIZES {
        let (name, body) = (format!("{kib}.json"), conversation(kib));
        scene.repo.push("writer", &[(&name, &body)]);
        std::fs::write(scene.folder().join(name), body).unwrap();
    }
    let short = SIZES.map(|kib| (format!("ask-{kib}"), calls(200, kib, 0)));
    let long =
        STREAMS.map(|(megabytes, chunks)| (format!("stream-{megabytes}"), calls(1, 5, chunks)));
    let loops = short.iter().chain(&long).map(|(name, command)| {
        format!("  {name}: {{ prompt: Measure., model: claude-sonnet-5-5, budget: 20, run: '{command}' }}\n")
    });
    let server = crate::serve(&mut scene, &format!("loops:\n{}", loops.format(""))).await;
    let through_gateway = async |name: &str| {
        scene.ask(&format!("/loops run {name}")).await;
        let run = scene.last_run().await;
        assert!(
            run.output_tokens > 0,
            "nothing was metered: {:?}",
            run.reason
        );
        median_milliseconds(&run.report)
    };

    for (megabytes, _) in STREAMS {
        let time = through_gateway(&format!("stream-{megabytes}")).await;
        let peak = mebibytes(server.id(), "VmHWM");
        let (kept, own) = (
            mebibytes(server.id(), "VmRSS"),
            mebibytes(server.id(), "RssAnon"),
        );
        println!(
            "| a stream of {megabytes} MB, in {time:.0} ms: the server's peak memory | {peak:.1} MiB |"
        );
        println!(
            "| its memory afterwards; of that, not pages of files | {kept:.1} MiB; {own:.1} MiB |"
        );
    }
    for (kib, (name, command)) in SIZES.into_iter().zip(short) {
        let (mut directs, mut additions) = (Vec::new(), Vec::new());
        for _ in 0..REPEATS {
            let mut shell = Command::new("sh");
            shell.args(["-c", &command]).current_dir(scene.folder());
            let output = shell.env("ANTHROPIC_BASE_URL", &url).output().unwrap();
            let direct = median_milliseconds(&String::from_utf8_lossy(&output.stdout));
            directs.push(direct);
            additions.push(through_gateway(&name).await - direct);
        }
        row(&format!("a direct call of {kib} KiB"), &directs, "ms");
        row("added by the gateway", &additions, "ms");
    }
}
