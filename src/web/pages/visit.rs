//! A signed-in person's request, and a form that they really sent.

use askama::Template;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::frame::Frame;
use crate::github::query;
use crate::service::views::Viewer;
use crate::service::{ActionError, ActionResult, Secret};
use crate::store::Time;
use crate::web::Site;
use crate::web::cookies::Cookies;
use crate::web::problem::{Outcome, Problem};

pub const SESSION: &str = "session";
const NOTICE: &str = "notice";
/// A cookie holds 4,096 bytes, and escaping can triple the text.
const LONGEST_NOTICE: usize = 1000;

pub struct Visit {
    pub viewer: Viewer,
    pub session: Secret,
    pub cookies: Cookies,
    pub csrf: String,
    pub now: Time,
}

impl FromRequestParts<Site> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Response> {
        let service = site.node.service();
        let (cookies, now) = (
            Cookies::new(&parts.headers, &service.settings),
            service.clock.now(),
        );
        if let Some(session) = cookies.get(SESSION).map(Secret::from) {
            let viewer = site.sessions.of_cookie(service, &session).await;
            if let Some(viewer) = viewer.map_err(|error| Problem::from(error).into_response())? {
                return Ok(Self {
                    viewer,
                    csrf: session.derive("csrf"),
                    session,
                    cookies,
                    now,
                });
            }
        }
        Err(if matches!(parts.method, Method::GET | Method::HEAD) {
            let here = parts.uri.path_and_query().map_or("/", |here| here.as_str());
            Redirect::to(&query("/sign-in", &[("next", here)])).into_response()
        } else {
            let message =
                "Your session has ended. Sign in again in another tab, then reload that form.";
            Problem::new(StatusCode::UNAUTHORIZED, message).into_response()
        })
    }
}

impl Visit {
    pub fn page(&self, section: &str, title: &str, content: &impl Template) -> Outcome {
        let notice = self.cookies.get(NOTICE).filter(|notice| !notice.is_empty());
        let frame = Frame {
            title,
            section,
            login: self.viewer.login(),
            csrf: &self.csrf,
            notice,
            ..Frame::default()
        };
        Ok((
            notice.map(|_| self.cookies.clear(NOTICE)),
            frame.around(content)?,
        )
            .into_response())
    }

    /// Sends the browser to `path`, where it shows `notice` once.
    pub fn done(&self, path: &str, notice: &str) -> Outcome {
        let notice = &notice[..notice.floor_char_boundary(LONGEST_NOTICE)];
        Ok((self.cookies.set(NOTICE, notice), Redirect::to(path)).into_response())
    }

    /// The address of `path` on GitHub.
    pub fn github(&self, path: &str) -> String {
        self.viewer.service.github.web_url(&format!("/{path}"))
    }
}

pub struct Posted<T = NoFields>(pub Visit, pub T);

#[derive(Deserialize)]
pub struct NoFields {}

impl<T: DeserializeOwned> FromRequest<Site> for Posted<T> {
    type Rejection = Response;

    async fn from_request(request: Request, site: &Site) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let visit = Visit::from_request_parts(&mut parts, site).await?;
        let form = read_form(Request::from_parts(parts, body), &visit.session).await;
        Ok(Self(visit, form.map_err(IntoResponse::into_response)?))
    }
}

/// The fields of a form that carries the token derived from `secret`, which no other site can know.
pub async fn read_form<T: DeserializeOwned>(request: Request, secret: &Secret) -> Outcome<T> {
    let body = Bytes::from_request(request, &())
        .await
        .map_err(|error| Problem(error.status(), error.body_text()))?;
    if !url::form_urlencoded::parse(&body)
        .any(|(name, value)| name == "csrf" && secret.vouches_for("csrf", &value))
    {
        let message = "This form is from another site or an earlier session. Reload its page and send it again.";
        return Err(Problem::new(StatusCode::FORBIDDEN, message));
    }
    read_fields(&body)
}

/// A query, in which an empty field counts as left out.
pub struct Fields<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Site> for Fields<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Site) -> Outcome<Self> {
        read_fields(parts.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

fn read_fields<T: DeserializeOwned>(encoded: &[u8]) -> Outcome<T> {
    serde_html_form::from_bytes(encoded).map_err(|error| {
        Problem(
            StatusCode::BAD_REQUEST,
            format!("A field is wrong: {error}"),
        )
    })
}

/// Tells a mistake, which is shown beside what was typed, from what ends the request.
pub fn or_mistake<T>(result: ActionResult<T>) -> Outcome<Result<T, String>> {
    match result {
        Err(ActionError::Invalid(mistake)) => Ok(Err(mistake)),
        other => Ok(Ok(other?)),
    }
}

/// A page that shows a form again with its mistake.
pub fn rejected(page: Outcome<impl IntoResponse>) -> Outcome {
    Ok((StatusCode::UNPROCESSABLE_ENTITY, page?).into_response())
}

/// Browsers send a text area's lines with CRLF.
pub fn typed(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// `path` if it stays on this site, else the front page.
pub fn local(path: Option<&str>) -> &str {
    let stays = |path: &&str| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.chars().all(|it| it.is_ascii_graphic() && it != '\\')
    };
    path.filter(stays).unwrap_or("/")
}
