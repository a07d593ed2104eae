//! The set-up pages, open to the one browser that followed the printed link.

use askama::Template;
use axum::Router;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use parking_lot::Mutex;
use serde::Deserialize;
use url::{Host, Url};

use super::frame::plain_page;
use super::sign_in::{CALLBACK, origin};
use super::visit::{Fields, NoFields, or_mistake, read_form, rejected};
use super::{POLICY, format};
use crate::github::Manifest;
use crate::service::{Arrival, Secret};
use crate::settings::Settings;
use crate::web::Site;
use crate::web::cookies::Cookies;
use crate::web::problem::{Outcome, Problem};

const COOKIE: &str = "setup";

#[derive(Default)]
pub struct Setup(Mutex<Door>);

#[derive(Default)]
enum Door {
    #[default]
    Closed,
    /// The link's token.
    Waiting(Secret),
    /// The cookie that the link was exchanged for.
    Open(Secret),
}

impl Setup {
    /// Gives the path of the link.
    pub fn open(&self) -> String {
        let token = Secret::random();
        let path = format!("/setup?token={}", token.derive("link"));
        *self.0.lock() = Door::Waiting(token);
        path
    }

    fn enter(&self, token: &str) -> Option<Secret> {
        let mut door = self.0.lock();
        if !matches!(&*door, Door::Waiting(expected) if expected.vouches_for("link", token)) {
            return None;
        }
        let pass = Secret::random();
        *door = Door::Open(pass.clone());
        Some(pass)
    }

    fn pass(&self, headers: &HeaderMap) -> Outcome<Secret> {
        let cookies = cookies(headers);
        let message = match &*self.0.lock() {
            Door::Open(pass)
                if cookies
                    .get(COOKIE)
                    .is_some_and(|held| pass.vouches_for("cookie", held)) =>
            {
                return Ok(pass.clone());
            }
            Door::Open(_) => {
                "The set-up link has been used. Go on in that browser, or restart `loops serve`."
            }
            Door::Waiting(_) => "Open the set-up link that `loops serve` printed.",
            Door::Closed => "Set-up is over. Settings change in `loops.toml` or the environment.",
        };
        Err(Problem::new(StatusCode::FORBIDDEN, message))
    }
}

/// Set-up may go through a tunnel to a server whose public address is HTTPS.
fn cookies(headers: &HeaderMap) -> Cookies {
    Cookies::with_security(headers, origin(headers).starts_with("https:"))
}

struct Operator(Secret);

impl FromRequestParts<Site> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Outcome<Self> {
        site.setup.pass(&parts.headers).map(Self)
    }
}

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/setup", get(first_page).post(hand_over))
        .route("/setup/created", get(created))
        .route("/setup/key", get(key_page).post(take_key))
        .route("/setup/install", get(install_page))
        .route("/setup/installed", get(installed))
        .route("/setup/finish", post(finish))
}

#[derive(Template)]
#[template(path = "web/setup.html")]
struct SetupPage {
    csrf: String,
    step: Step,
    mistake: Option<String>,
}

enum Step {
    App(AppForm),
    HandOver {
        url: String,
        manifest: String,
        has_webhook: bool,
    },
    Key {
        provider: String,
        known: Vec<String>,
    },
    Install {
        arrival: Arrival,
        has_webhook: bool,
    },
}

impl Step {
    fn number(&self) -> usize {
        match self {
            Self::App(_) | Self::HandOver { .. } => 1,
            Self::Key { .. } => 2,
            Self::Install { .. } => 3,
        }
    }

    fn page(self, pass: &Secret, mistake: Option<String>) -> Outcome<Html<String>> {
        plain_page(
            "Set-up",
            &SetupPage {
                csrf: pass.derive("csrf"),
                step: self,
                mistake,
            },
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AppForm {
    name: String,
    organisation: String,
    address: String,
    projects: Option<String>,
}

#[derive(Deserialize)]
struct Link {
    token: Option<String>,
}

async fn first_page(
    State(site): State<Site>,
    headers: HeaderMap,
    Fields(link): Fields<Link>,
) -> Outcome {
    let entered = link.token.and_then(|token| site.setup.enter(&token));
    let pass = entered.map_or_else(|| site.setup.pass(&headers), Ok)?;
    let settings = &site.node.service().settings;
    if settings.app.is_some() {
        return Ok(Redirect::to("/setup/key").into_response());
    }
    let address = settings.public_url.as_ref().map_or_else(
        || origin(&headers),
        |url| url.origin().ascii_serialization(),
    );
    let page = Step::App(AppForm {
        address,
        ..AppForm::default()
    })
    .page(&pass, None)?;
    Ok((cookies(&headers).set(COOKIE, &pass.derive("cookie")), page).into_response())
}

async fn hand_over(
    State(site): State<Site>,
    Operator(pass): Operator,
    request: Request,
) -> Outcome {
    let here = origin(request.headers());
    let form: AppForm = read_form(request, &pass).await?;
    if site.node.service().settings.app.is_some() {
        return Ok(Redirect::to("/setup/key").into_response());
    }
    let (address, organisation) = match form.checked() {
        Ok(checked) => checked,
        Err(mistake) => return rejected(Step::App(form).page(&pass, Some(mistake.into()))),
    };
    site.node.store_public_url(&address).await?;
    let service = site.node.service();
    if let Some(fixed) = service
        .settings
        .public_url
        .as_ref()
        .filter(|url| url.origin() != address.origin())
    {
        let mistake = format!(
            "The settings fix the address as {fixed}. Use that one, or change LOOPS_PUBLIC_URL."
        );
        return rejected(Step::App(form).page(&pass, Some(mistake)));
    }

    let public = address.origin().ascii_serialization();
    let has_webhook = is_reachable(&service.settings);
    let manifest = Manifest {
        name: match form.name.trim() {
            "" => format!(
                "Loops {}",
                organisation.or(address.host_str()).unwrap_or_default()
            )
            .chars()
            .take(LONGEST_NAME)
            .collect(),
            name => name.to_owned(),
        },
        webhook: has_webhook.then(|| format!("{public}/webhook")),
        created: format!("{here}/setup/created"),
        signed_in: format!("{public}{CALLBACK}"),
        installed: format!("{public}/setup/installed"),
        homepage: public,
        projects: form.projects.is_some(),
    };
    let url = service
        .github
        .manifest_url(organisation, &pass.derive("state"));
    let policy = format!(
        "{POLICY} {}",
        service.settings.github_url.origin().ascii_serialization()
    );
    let page = Step::HandOver {
        url,
        manifest: manifest.to_json().to_string(),
        has_webhook,
    }
    .page(&pass, None)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], page).into_response())
}

/// GitHub's limit.
const LONGEST_NAME: usize = 34;

impl AppForm {
    fn checked(&self) -> Result<(Url, Option<&str>), &'static str> {
        let address = Url::parse(self.address.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let address = address.ok_or(
            "The address must start with https:// or http://, like https://loops.example.com.",
        )?;
        if address.as_str().trim_end_matches('/') != address.origin().ascii_serialization() {
            return Err(
                "The address must end after the host and port: Loops needs a host of its own.",
            );
        }
        let organisation = self.organisation.trim().trim_start_matches('@');
        if !organisation
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
        {
            return Err(
                "Give the organisation as it appears in its address on GitHub, like `acme`.",
            );
        }
        if self.name.trim().chars().count() > LONGEST_NAME {
            return Err("GitHub allows an App's name 34 characters.");
        }
        Ok((address, Some(organisation).filter(|name| !name.is_empty())))
    }
}

/// GitHub refuses a webhook on a loopback address, unless it runs on this machine itself.
fn is_reachable(settings: &Settings) -> bool {
    let is_loopback = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        None => true,
    };
    is_loopback(&settings.github_url) || !settings.public_url.as_ref().is_none_or(is_loopback)
}

#[derive(Deserialize)]
struct Created {
    code: String,
    state: String,
}

async fn created(
    State(site): State<Site>,
    Operator(pass): Operator,
    Fields(created): Fields<Created>,
) -> Outcome<Redirect> {
    if !pass.vouches_for("state", &created.state) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "This App was not created from this set-up.",
        ));
    }
    if site.node.service().settings.app.is_none() {
        // GitHub gives the key once, so a browser that hangs up must not cut this short.
        let adopt = tokio::spawn(async move { site.node.adopt_app(&created.code).await });
        adopt.await.map_err(anyhow::Error::from)??;
    }
    Ok(Redirect::to("/setup/key"))
}

#[derive(Deserialize)]
struct KeyForm {
    provider: String,
    key: String,
}

fn key_step(site: &Site, provider: String) -> Step {
    let settings = &site.node.service().settings;
    let known = settings
        .providers
        .iter()
        .filter(|(_, provider)| provider.key.is_some());
    Step::Key {
        provider,
        known: known.map(|(name, _)| name.clone()).collect(),
    }
}

async fn key_page(State(site): State<Site>, Operator(pass): Operator) -> Outcome<Html<String>> {
    key_step(&site, String::new()).page(&pass, None)
}

async fn take_key(State(site): State<Site>, Operator(pass): Operator, request: Request) -> Outcome {
    let form: KeyForm = read_form(request, &pass).await?;
    match or_mistake(site.node.adopt_key(&form.provider, &form.key).await)? {
        Ok(()) => Ok(Redirect::to("/setup/install").into_response()),
        Err(mistake) => {
            rejected(key_step(&site, form.provider).page(&pass, Some(format::sentence(&mistake))))
        }
    }
}

async fn install_page(State(site): State<Site>, Operator(pass): Operator) -> Outcome {
    let service = site.node.service();
    if service.settings.app.is_none() {
        return Ok(Redirect::to("/setup").into_response());
    }
    let step = Step::Install {
        arrival: service.arrival().await?,
        has_webhook: is_reachable(&service.settings),
    };
    Ok(step.page(&pass, None)?.into_response())
}

/// GitHub sends the browser here after every installation. Its `installation_id` proves nothing, and is not read.
async fn installed(State(site): State<Site>, headers: HeaderMap) -> Outcome<Redirect> {
    if site.setup.pass(&headers).is_err() {
        return Ok(Redirect::to("/refresh"));
    }
    // No webhook may come to say so, and a service reads the installations when it starts.
    if !is_reachable(&site.node.service().settings) {
        site.node.reload().await?;
    }
    Ok(Redirect::to("/setup/install"))
}

async fn finish(State(site): State<Site>, Operator(pass): Operator, request: Request) -> Outcome {
    let cookies = cookies(request.headers());
    let NoFields {} = read_form(request, &pass).await?;
    if site.node.service().settings.app.is_none() {
        return Ok(Redirect::to("/setup").into_response());
    }
    *site.setup.0.lock() = Door::Closed;
    Ok((cookies.clear(COOKIE), Redirect::to("/new")).into_response())
}
