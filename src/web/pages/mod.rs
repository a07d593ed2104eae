//! The dashboard: HTML made on the server, which works without its one script too.

mod assets;
mod charts;
mod editor;
mod format;
mod frame;
mod list;
mod markdown;
mod one_loop;
mod overview;
mod run;
mod runners;
mod setup;
mod sign_in;
mod visit;

use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::Response;

pub use setup::Setup;

use super::Site;
use super::problem::{Problem, dressed};

/// `form-action` comes last, so that set-up can add GitHub to it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; frame-ancestors 'none'; form-action 'self'";

pub fn routes() -> Router<Site> {
    Router::new()
        .merge(assets::routes())
        .merge(editor::routes())
        .merge(list::routes())
        .merge(one_loop::routes())
        .merge(overview::routes())
        .merge(run::routes())
        .merge(runners::routes())
        .merge(setup::routes())
        .merge(sign_in::routes())
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "There is no such page."))
        .layer(map_response(finish))
}

async fn finish(response: Response) -> Response {
    let mut response = dressed(response, frame::problem_page).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
