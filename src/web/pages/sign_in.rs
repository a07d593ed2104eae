//! Signing in with GitHub, and out.

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use serde::Deserialize;

use super::frame::plain_page;
use super::visit::{Fields, Posted, SESSION, Visit, local};
use crate::github::query;
use crate::service::Secret;
use crate::settings::Settings;
use crate::web::Site;
use crate::web::cookies::Cookies;
use crate::web::problem::{Outcome, Problem};

pub const CALLBACK: &str = "/sign-in/callback";
/// The attempt's secret, a space, and the page to go on to.
const ATTEMPT: &str = "sign-in";

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/sign-in", get(page))
        .route("/sign-in/start", get(start))
        .route(CALLBACK, get(callback))
        .route("/sign-out", post(sign_out))
        .route("/refresh", get(refresh))
}

/// The address by which the browser reached this server, as far as the request tells.
pub fn origin(headers: &HeaderMap) -> String {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = if text("x-forwarded-proto") == Some("https") {
        "https"
    } else {
        "http"
    };
    format!(
        "{scheme}://{}",
        text(header::HOST.as_str()).unwrap_or("localhost")
    )
}

/// GitHub refuses a callback that is not the App's own, so a false `Host` gains nothing.
fn address(settings: &Settings, headers: &HeaderMap, path: &str) -> String {
    settings
        .link(&path[1..])
        .unwrap_or_else(|| origin(headers) + path)
}

#[derive(Deserialize)]
struct Next {
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "web/sign_in.html")]
struct SignInPage {
    start: String,
}

async fn page(State(site): State<Site>, Fields(Next { next }): Fields<Next>) -> Outcome {
    let settings = &site.node.service().settings;
    if settings.app.is_none() {
        let message = "Loops is not set up yet. Open the link that `loops serve` printed.";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, message));
    }
    // The attempt's cookie must be set on the host that GitHub returns to.
    let start = settings
        .link("sign-in/start")
        .unwrap_or_else(|| "/sign-in/start".into());
    let page = SignInPage {
        start: query(&start, &[("next", local(next.as_deref()))]),
    };
    Ok(plain_page("Sign in", &page)?.into_response())
}

async fn start(
    State(site): State<Site>,
    headers: HeaderMap,
    Fields(Next { next }): Fields<Next>,
) -> Outcome {
    let (service, attempt) = (site.node.service(), Secret::random());
    let url = service.sign_in_url(address(&service.settings, &headers, CALLBACK), &attempt)?;
    let kept = format!("{} {}", attempt.expose(), local(next.as_deref()));
    Ok((
        Cookies::new(&headers, &service.settings).set(ATTEMPT, &kept),
        Redirect::to(&url),
    )
        .into_response())
}

#[derive(Deserialize)]
struct Callback {
    code: Option<String>,
    state: Option<String>,
}

async fn callback(
    State(site): State<Site>,
    headers: HeaderMap,
    Fields(back): Fields<Callback>,
) -> Outcome {
    let service = site.node.service();
    let cookies = Cookies::new(&headers, &service.settings);
    let attempt = cookies.get(ATTEMPT).and_then(|kept| kept.split_once(' '));
    let (Some((attempt, next)), Some(code), Some(state)) = (attempt, back.code, back.state) else {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "The sign-in was cancelled, or was not started in this browser.",
        ));
    };
    let callback = address(&service.settings, &headers, CALLBACK);
    let session = service
        .finish_sign_in(callback, &attempt.into(), &state, &code)
        .await?;
    Ok((
        cookies.clear(ATTEMPT),
        cookies.set(SESSION, session.expose()),
        Redirect::to(local(Some(next))),
    )
        .into_response())
}

async fn sign_out(Posted(visit, _): Posted) -> Outcome {
    visit.viewer.service.sign_out(&visit.session).await?;
    Ok((visit.cookies.clear(SESSION), Redirect::to("/sign-in")).into_response())
}

/// Where somebody lands who has just changed which repositories the App is installed on.
async fn refresh(State(site): State<Site>, visit: Visit) -> Redirect {
    site.sessions.refresh(&visit.session);
    Redirect::to("/")
}
