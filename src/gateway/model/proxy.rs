//! The model as a sandbox sees it.

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode};
use hyper::body::Incoming;
use serde_json::json;

use super::Model;
use super::farewell::farewell;
use super::request::Inference;
use super::upstream::Endpoint;

/// The providers' own limit.
const LARGEST_REQUEST: usize = 32 << 20;

/// In the names of models that search the web by themselves.
const SEARCHING: [&str; 4] = ["-search", "-research", ":online", "sonar"];

impl Model {
    pub(in crate::gateway) async fn proxy(
        &self,
        endpoint: Endpoint,
        request: Request<Incoming>,
        agent_is_done: bool,
    ) -> Response {
        self.try_proxy(endpoint, request, agent_is_done)
            .await
            .into_response()
    }

    async fn try_proxy(
        &self,
        endpoint: Endpoint,
        request: Request<Incoming>,
        agent_is_done: bool,
    ) -> Result<Response, Rejection> {
        let protocol = endpoint.protocol();
        let route = self
            .routes
            .iter()
            .find(|route| route.upstream.serves(protocol));
        let route = route.ok_or_else(|| {
            Rejection::Invalid(format!(
                "this loop's model is at `{}`, which does not speak this protocol",
                self.choice.provider
            ))
        })?;
        let _place = self.places.acquire().await;
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(Body::new(body), LARGEST_REQUEST).await;
        let inference = Inference::parse(
            protocol,
            &body.map_err(|_| Rejection::TooLarge)?,
            &self.repeats,
        )
        .map_err(Rejection::Invalid)?;
        let model = &inference.model;
        if *model != self.choice.model && SEARCHING.iter().any(|mark| model.contains(mark)) {
            return Err(Rejection::Invalid(format!(
                "`{model}` searches the web, so only the loop's `model` can name it"
            )));
        }
        if let Some(failure) = self.status.failure() {
            return Err(Rejection::CutOff(failure.reason));
        }
        match endpoint {
            Endpoint::Inference(_) if agent_is_done && inference.streams() => {
                Ok(farewell(protocol, model))
            }
            Endpoint::Inference(_) => {
                let answer = route.call(inference, &head.headers).await;
                answer.map_err(|failure| Rejection::CutOff(failure.reason))
            }
            Endpoint::Count(_) => {
                let count = route.count(&inference, &head.headers).await;
                let count = count.ok_or_else(|| {
                    Rejection::Invalid("the provider did not count this request".into())
                })?;
                Ok(Json(json!({"input_tokens": count})).into_response())
            }
        }
    }
}

enum Rejection {
    Invalid(String),
    TooLarge,
    CutOff(String),
}

/// One shape that both providers' clients read.
impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let (status, kind, message) = match self {
            Self::Invalid(message) => (StatusCode::BAD_REQUEST, "invalid_request_error", message),
            Self::TooLarge => (
                StatusCode::PAYLOAD_TOO_LARGE,
                "request_too_large",
                "the request is over 32 MiB".into(),
            ),
            // The one answer at which both Claude Code and Codex stop at once.
            Self::CutOff(message) => (StatusCode::TOO_MANY_REQUESTS, "insufficient_quota", message),
        };
        let error =
            json!({"type": "error", "error": {"type": kind, "code": kind, "message": message}});
        (status, [("x-should-retry", "false")], Json(error)).into_response()
    }
}
