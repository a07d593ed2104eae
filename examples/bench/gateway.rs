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

/// `count` turns of about 1 KiB, like an agent's.
fn turns(count: usize, label: &str) -> String {
    let result = json!({"type": "tool_result", "tool_use_id": label, "content": "    let line = \"of code\";\n".repeat(33)});
    let turn = json!({"role": "user", "content": [result]});
    std::iter::repeat_n(turn, count).join(",")
}

/// `count` definitions of about 1 KiB, like those of an agent's tools.
fn tools(count: usize) -> String {
    let field = json!({"type": "string", "description": "What this argument is for, and what it may hold."});
    let schema = json!({"type": "object", "properties": {"a": field, "b": field, "c": field}, "required": ["a"]});
    let description = "A sentence on when to use this tool, and when not to.\n".repeat(12);
    let tool = json!({"name": "tool", "description": description, "input_schema": schema});
    std::iter::repeat_n(tool, count).join(",")
}

/// Calls on one connection, each of `kib`.
struct Calls {
    count: usize,
    kib: usize,
    /// Each call opens differently. Otherwise only its last turns are new, as an agent's are.
    all_new: bool,
    chunks: usize,
    /// Between two calls the machine idles, as it does in a run.
    paced: bool,
}

impl Calls {
    const NEW_TURNS: usize = 4;
    const MOST_TOOLS: usize = 50;

    fn name(&self) -> String {
        let Self {
            kib,
            all_new,
            chunks,
            paced,
            ..
        } = self;
        format!("ask-{kib}-{all_new}-{chunks}-{paced}")
    }

    /// It prints the seconds which each call took.
    fn command(&self) -> String {
        format!("sh {}.sh", self.name())
    }

    /// `curl` joins the pieces of a request before it starts its clock.
    fn files(&self) -> [(String, String); 3] {
        let (name, chunks) = (self.name(), self.chunks);
        let call = |number: usize| {
            let new = turns(Self::NEW_TURNS, &format!("toolu_{number}"));
            let list = if self.all_new {
                format!("--json '{new},' --json @{name}.json")
            } else {
                format!("--json @{name}.json --json ',{new}'")
            };
            format!(
                r#"-sSf -o /dev/null -w '%{{time_total}} ' -H Expect: -H x-app:{chunks} --json '{{"model":"claude-sonnet-5-5","stream":true,"max_tokens":128000,"messages":[' {list} --json '],"tools":[' --json @{name}.tools --json ']}}' "$ANTHROPIC_BASE_URL/v1/messages""#
            )
        };
        let pace = if self.paced { "--rate 10/s" } else { "" };
        let script = format!("curl {pace} {}", (0..self.count).map(call).join(" --next "));
        let tool_count = (self.kib / 2).min(Self::MOST_TOOLS);
        let old = turns(self.kib - Self::NEW_TURNS - tool_count, "toolu_old");
        [
            (format!("{name}.sh"), script),
            (format!("{name}.json"), old),
            (format!("{name}.tools"), tools(tool_count)),
        ]
    }
}

fn median_milliseconds(output: &str) -> f64 {
    let seconds = output
        .split_whitespace()
        .map(|it| it.parse().expect(output));
    median(&seconds.collect_vec()) * 1e3
}

pub async fn measure() {
    // The size, whether all is new, and whether the calls are paced.
    const KINDS: [(usize, bool, bool); 7] = [
        (10, false, false),
        (100, false, false),
        (500, false, false),
        (100, false, true),
        (500, false, true),
        (100, true, false),
        (500, true, false),
    ];
    const STREAMS: [(usize, usize); 2] = [(1, 150), (1000, 165_000)];
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, Router::new().fallback(provider)).into_future());

    let mut scene = crate::quick_scene().await;
    scene
        .variables
        .extend([("ANTHROPIC_BASE_URL", (&url).into())]);
    let short = KINDS.map(|(kib, all_new, paced)| Calls {
        count: if paced { 15 } else { 200 },
        kib,
        all_new,
        paced,
        chunks: 0,
    });
    let long = STREAMS.map(|(_, chunks)| Calls {
        count: 1,
        kib: 10,
        all_new: false,
        paced: false,
        chunks,
    });
    for (name, text) in short.iter().chain(&long).flat_map(Calls::files) {
        scene.repo.push("writer", &[(&name, &text)]);
        std::fs::write(scene.folder().join(name), text).unwrap();
    }
    let loops = short.iter().chain(&long).map(|calls| {
        let (name, command) = (calls.name(), calls.command());
        format!("  {name}: {{ prompt: Measure., model: claude-sonnet-5-5, budget: 20, run: {command} }}\n")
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

    for ((megabytes, _), calls) in STREAMS.into_iter().zip(&long) {
        let time = through_gateway(&calls.name()).await;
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
    for calls in &short {
        let (mut directs, mut additions) = (Vec::new(), Vec::new());
        for _ in 0..REPEATS {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &calls.command()])
                .current_dir(scene.folder());
            let output = shell.env("ANTHROPIC_BASE_URL", &url).output().unwrap();
            let direct = median_milliseconds(&String::from_utf8_lossy(&output.stdout));
            directs.push(direct);
            additions.push(through_gateway(&calls.name()).await - direct);
        }
        let new = if calls.all_new {
            calls.kib
        } else {
            Calls::NEW_TURNS
        };
        let pace = if calls.paced { ", ten a second" } else { "" };
        row(
            &format!(
                "a direct call of {} KiB, {new} of them new{pace}",
                calls.kib
            ),
            &directs,
            "ms",
        );
        row("added by the gateway", &additions, "ms");
    }
}
