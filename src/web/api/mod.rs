//! `/api/v1`: JSON in and out, with a GitHub token as the credential.

mod operations;
mod table;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use operations::{Denial, Start};

use super::problem::{Problem, dressed};
use super::{Site, bearer};
use crate::service::views::Viewer;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ApiError {
    /// For people: what is wrong, and what to do.
    pub error: String,
}

pub(super) fn routes() -> Router<Site> {
    operations::all(table::Routes(Router::new()))
        .0
        .route(
            "/openapi.json",
            get(async || Json(operations::all(table::Description::new()).finish())),
        )
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "There is no such route; see /api/v1/openapi.json.",
            )
        })
        .layer(map_response(finish))
}

async fn finish(response: Response) -> impl IntoResponse {
    let as_json = |Problem(_, error)| Json(ApiError { error }).into_response();
    let challenge = (response.status() == StatusCode::UNAUTHORIZED)
        .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, challenge, dressed(response, as_json).await)
}

/// Cookies count for nothing here, so no other site can make a browser call the API.
struct Caller(Viewer);

impl FromRequestParts<Site> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Problem> {
        let refused = |message| Problem::new(StatusCode::UNAUTHORIZED, message);
        let token = bearer(&parts.headers)
            .ok_or_else(|| refused("Send a GitHub token as `Authorization: Bearer TOKEN`."))?;
        let viewer = site.sessions.of_token(site.node.service(), token).await?;
        viewer
            .map(Self)
            .ok_or_else(|| refused("GitHub does not know this token as a person's."))
    }
}
