//! The routes that programs call without signing in: GitHub, a load balancer, an editor.

use std::time::Duration;

use axum::body::{HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use secrecy::ExposeSecret;
use tokio::time::timeout;

use super::problem::{Outcome, Problem};
use super::{Site, bearer};
use crate::service::{Received, Secret, Webhook};

/// GitHub sends nothing larger.
const LARGEST_WEBHOOK: usize = 25 << 20;
/// GitHub has hung up by then.
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(30);
const READY_TIMEOUT: Duration = Duration::from_secs(5);

type Answer = (StatusCode, &'static str);

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/webhook", post(webhook))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .route("/schema.json", get(schema))
}

async fn webhook(State(site): State<Site>, request: Request) -> Answer {
    const TOO_LARGE: Answer = (
        StatusCode::PAYLOAD_TOO_LARGE,
        "a webhook holds 25 MB at most\n",
    );
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > LARGEST_WEBHOOK as u64 {
        return TOO_LARGE;
    }
    let body = match timeout(WEBHOOK_TIMEOUT, to_bytes(body, LARGEST_WEBHOOK)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return TOO_LARGE,
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body did not arrive\n"),
    };
    let service = site.node.service();
    if service.settings.app.is_none() {
        return (StatusCode::SERVICE_UNAVAILABLE, "Loops is not set up yet\n");
    }
    let header = |name| {
        head.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let webhook = Webhook {
        event: header("x-github-event"),
        delivery: header("x-github-delivery"),
        signature: header("x-hub-signature-256"),
        content_type: header("content-type"),
        body: &body,
    };
    match service.receive(webhook).await {
        Ok(Received::Kept) => (StatusCode::ACCEPTED, "kept\n"),
        Ok(Received::Dropped) => (StatusCode::OK, "no loop wants it\n"),
        Ok(Received::BadSignature) => (
            StatusCode::UNAUTHORIZED,
            "the signature does not fit the webhook secret\n",
        ),
        Ok(Received::Malformed) => (
            StatusCode::BAD_REQUEST,
            "X-GitHub-Event or X-GitHub-Delivery is missing\n",
        ),
        Err(error) => {
            tracing::error!(
                delivery = header("x-github-delivery"),
                "cannot store a webhook: {error:#}"
            );
            (StatusCode::SERVICE_UNAVAILABLE, "it could not be stored\n")
        }
    }
}

async fn ready(State(site): State<Site>) -> Answer {
    match timeout(READY_TIMEOUT, site.node.service().store.ping()).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database does not answer\n",
        ),
    }
}

async fn metrics(State(site): State<Site>, headers: HeaderMap) -> Outcome {
    let service = site.node.service();
    let Some(token) = &service.settings.metrics_token else {
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            "set LOOPS_METRICS_TOKEN to turn metrics on\n",
        ));
    };
    if !bearer(&headers).is_some_and(|given| Secret::from(token.expose_secret()).is(given)) {
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "send the metrics token as `Authorization: Bearer TOKEN`\n",
        ));
    }
    let kind = [(
        header::CONTENT_TYPE,
        "application/openmetrics-text; version=1.0.0; charset=utf-8",
    )];
    Ok((kind, service.metrics().await?).into_response())
}

/// Editors that run in a browser fetch it from another origin.
async fn schema() -> impl IntoResponse {
    (
        [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")],
        Json(crate::config::schema()),
    )
}
