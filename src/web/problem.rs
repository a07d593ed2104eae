//! Errors. Ours and axum's start as plain text, and leave as a page or as JSON.

use axum::body::to_bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::github;
use crate::service::ActionError;

pub type Outcome<T = Response> = Result<T, Problem>;

pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn new(status: StatusCode, message: &str) -> Self {
        Self(status, message.to_owned())
    }
}

impl From<ActionError> for Problem {
    fn from(error: ActionError) -> Self {
        match error {
            ActionError::NotFound(message) => Self(StatusCode::NOT_FOUND, message),
            ActionError::Forbidden(message) => Self(StatusCode::FORBIDDEN, message),
            ActionError::Invalid(message) => Self(StatusCode::UNPROCESSABLE_ENTITY, message),
            ActionError::Internal(error) => error.into(),
        }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("a request failed: {error:#}");
        match error.downcast_ref::<github::Error>() {
            Some(error) if error.is_temporary() => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "GitHub is not answering just now. Try again in a minute.",
            ),
            _ => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "Something went wrong here. The server's log says what.",
            ),
        }
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

/// Gives a plain error the body that `dress` makes of it. Any other response passes.
pub async fn dressed(response: Response, dress: fn(Problem) -> Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_plain = kind.is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() < 400 || !is_plain {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let message = match String::from_utf8_lossy(&text) {
        text if text.is_empty() => head
            .status
            .canonical_reason()
            .unwrap_or_default()
            .to_owned(),
        text => text.into_owned(),
    };
    let (new, body) = dress(Problem(head.status, message)).into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.extend(new.headers);
    Response::from_parts(head, body)
}
