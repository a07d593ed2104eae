//! The provider's HTTP side.

use std::io;

use axum::body::{Body, Bytes};
use axum::extract::{self, DefaultBodyLimit};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use loops::settings::Protocol;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::wire::Reply;
use super::{Act, KEY, Request, State, Usage, dialect};

pub(super) fn router(state: watch::Sender<State>) -> Router {
    let inference = |protocol| {
        let state = state.clone();
        post(move |headers: HeaderMap, body: Bytes| answer(state, protocol, headers, body))
    };
    let count = |body: Bytes| async move { Json(json!({"input_tokens": body.len() / 4})) };
    Router::new()
        .route("/v1/messages", inference(Protocol::Anthropic))
        .route("/v1/responses", inference(Protocol::Responses))
        .route("/v1/chat/completions", inference(Protocol::Chat))
        .route("/v1/messages/count_tokens", post(count))
        .route("/v1/responses/input_tokens", post(count))
        .route("/v1/models", get(async || Json(json!({"data": []}))))
        .layer(middleware::from_fn(require_key))
        .layer(DefaultBodyLimit::disable())
}

async fn require_key(request: extract::Request, next: Next) -> Response {
    let headers = request.headers();
    let has = |name, value: &str| headers.get(name).is_some_and(|it| it == value);
    if has("x-api-key", KEY) || has("authorization", &format!("Bearer {KEY}")) {
        return next.run(request).await;
    }
    error(401, "invalid API key")
}

async fn answer(
    state: watch::Sender<State>,
    protocol: Protocol,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = Request {
        protocol,
        headers,
        body: serde_json::from_slice(&body).expect("a request is JSON"),
    };
    let mut number = 0;
    state.send_modify(|state| {
        state.requests.push(request.clone());
        number = state.requests.len();
    });
    let act = loop {
        let mut act = Act::Hang;
        state.send_modify(|state| act = state.script.next(&request));
        match act {
            Act::Wait(gate) => gate.pass().await,
            Act::Overloaded => {
                let error = serde_json::json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
                return (
                    [("content-type", "text/event-stream")],
                    format!("event: error\ndata: {error}\n\n"),
                )
                    .into_response();
            }
            Act::Hang => std::future::pending().await,
            Act::Error { status, message } => return error(status, &message),
            act => break act,
        }
    };

    let usage = within(state.borrow().usage, body.len() as u64, &request.body);
    state.send_modify(|State { bill, .. }| {
        bill.input += usage.input;
        bill.cache_read += usage.cache_read;
        bill.cache_write += usage.cache_write;
        bill.output += usage.output;
    });
    let cut = matches!(act, Act::Cut);
    let reply = Reply {
        number,
        ran_out: matches!(act, Act::RunOut(_)),
        parts: dialect::parts(act, &request),
        request: &request,
        usage,
    };
    let (kind, mut text) = match request.body["stream"] == true {
        true => ("text/event-stream", reply.streamed()),
        false => ("application/json", reply.whole().to_string()),
    };
    if !cut {
        return ([("content-type", kind)], text).into_response();
    }
    text.truncate(text.floor_char_boundary(text.len() / 2));
    let breaks = stream::once(async {
        // Lets the first half leave before the connection is closed.
        tokio::task::yield_now().await;
        Err(io::Error::other("the script cuts this reply"))
    });
    let body = Body::from_stream(stream::iter([Ok(text)]).chain(breaks));
    ([("content-type", kind)], body).into_response()
}

fn within(usage: Usage, mut bytes: u64, body: &Value) -> Usage {
    let mut take = |wanted: u64| {
        let taken = wanted.min(bytes);
        bytes -= taken;
        taken
    };
    let limits = ["max_tokens", "max_output_tokens", "max_completion_tokens"];
    let limits = limits.iter().filter_map(|name| body[name].as_u64());
    Usage {
        input: take(usage.input),
        cache_read: take(usage.cache_read),
        cache_write: take(usage.cache_write),
        output: limits.fold(usage.output, u64::min),
    }
}

fn error(status: u16, message: &str) -> Response {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    let no_delay = [("retry-after-ms", "1"), ("retry-after", "0")];
    (StatusCode::from_u16(status).unwrap(), no_delay, Json(body)).into_response()
}
