//! Who we are to GitHub, and which calls are tried again.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use secrecy::SecretString;
use tokio::sync::OnceCell;
use url::Url;

use super::auth::{AppAuth, Scope};
use super::limits::Limits;
use super::transport::{Reply, Request, Transport, unusable};
use super::{Error, Result, path};
use crate::clock::Clock;
use crate::settings::{AppCredentials, Settings};

const READ_RETRIES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
const NEW_TOKEN_RETRIES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_millis(800),
    Duration::from_secs(2),
];
const LARGEST_ERROR: usize = 1 << 20;
const MOST_REDIRECTS: usize = 3;

/// Cheap to clone.
#[derive(Clone)]
pub struct GitHub {
    site: Arc<Site>,
    pub(super) identity: Arc<Identity>,
}

/// What all identities share.
struct Site {
    transport: Transport,
    api: Url,
    web: Url,
    write_interval: Duration,
    clock: Clock,
    /// How far GitHub's clock is ahead of ours.
    skew: Mutex<TimeDelta>,
}

pub(super) struct Identity {
    pub credential: Credential,
    pub login: OnceCell<String>,
    limits: Arc<Limits>,
}

pub(super) enum Credential {
    App(AppAuth),
    Token(SecretString),
    None,
}

/// In whose name a call is made. A fixed token stands for both.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    Itself,
    Installation(Scope),
}

impl GitHub {
    /// With no credentials, which is enough to create the App.
    pub fn anonymous(settings: &Settings, clock: Clock) -> Self {
        let site = Site {
            transport: Transport::default(),
            api: settings.github_api_url.clone(),
            web: settings.github_url.clone(),
            write_interval: settings.write_interval,
            clock,
            skew: Mutex::default(),
        };
        Self::at(Arc::new(site), Credential::None)
    }

    /// The same GitHub and connections, as an App. Fails if its key cannot be read.
    pub fn as_app(&self, credentials: &AppCredentials) -> Result<Self> {
        let credential = Credential::App(AppAuth::new(credentials)?);
        Ok(Self::at(self.site.clone(), credential))
    }

    /// The same GitHub and connections, as a person or a workflow.
    pub fn with_token(&self, token: SecretString) -> Self {
        Self::at(self.site.clone(), Credential::Token(token))
    }

    pub(super) fn anonymously(&self) -> Self {
        Self::at(self.site.clone(), Credential::None)
    }

    fn at(site: Arc<Site>, credential: Credential) -> Self {
        let identity = Arc::new(Identity {
            credential,
            login: OnceCell::new(),
            limits: Arc::default(),
        });
        Self { site, identity }
    }

    /// The address of `path`, which starts with a slash, on GitHub's website.
    pub fn web_url(&self, path: &str) -> String {
        format!("{}{path}", self.site.web.as_str().trim_end_matches('/'))
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.site.api.as_str().trim_end_matches('/'))
    }

    /// Enterprise Server has it beside `/api/v3`, not under it.
    pub(super) fn graphql_url(&self) -> String {
        let root = self.url("");
        format!("{}/graphql", root.strip_suffix("/v3").unwrap_or(&root))
    }

    /// `link`, if a token may follow it.
    pub(super) fn own_link(&self, link: &str) -> Result<String> {
        let url = self.site.api.join(link).ok();
        url.filter(|url| url.origin() == self.site.api.origin())
            .map(String::from)
            .ok_or_else(|| unusable("it points to another host; check LOOPS_GITHUB_API_URL"))
    }

    pub(super) fn now(&self) -> DateTime<Utc> {
        self.site.clock.now()
    }

    pub(super) fn its_time(&self) -> DateTime<Utc> {
        self.now() + *self.site.skew.lock()
    }

    /// For each installation, what GitHub last said is left of its rate limit.
    pub fn calls_left(&self) -> Vec<(i64, i64)> {
        match &self.identity.credential {
            Credential::App(app) => app.calls_left(),
            _ => Vec::new(),
        }
    }

    pub(super) fn limits(&self, caller: Caller) -> Arc<Limits> {
        match (&self.identity.credential, caller) {
            (Credential::App(app), Caller::Installation(scope)) => app.limits(scope.installation),
            _ => self.identity.limits.clone(),
        }
    }

    /// Gives a 2xx reply. Boxed, because minting a token comes back here.
    pub(super) fn send(&self, caller: Caller, request: Request) -> BoxFuture<'_, Result<Reply>> {
        async move {
            if path::climbs(&request.url) {
                return Err(Error::NotFound);
            }
            let limits = self.limits(caller);
            if request.write && matches!(caller, Caller::Installation(_)) {
                limits.wait_to_write(self.site.write_interval).await;
            }
            limits.check(self.now())?;
            match (&self.identity.credential, caller) {
                (Credential::App(app), Caller::Installation(scope)) => {
                    self.send_as_installation(app, scope, &request, &limits)
                        .await
                }
                (Credential::App(app), Caller::Itself) => {
                    self.send_as_app(app, &request, &limits).await
                }
                (Credential::Token(token), _) => self.persist(&request, Some(token), &limits).await,
                (Credential::None, _) => self.persist(&request, None, &limits).await,
            }
        }
        .boxed()
    }

    async fn send_as_app(
        &self,
        app: &AppAuth,
        request: &Request,
        limits: &Limits,
    ) -> Result<Reply> {
        let jwt = app.jwt(self.its_time())?;
        match self.persist(request, Some(&jwt), limits).await {
            // The refusal has told us GitHub's time.
            Err(error) if blames_the_clock(&error) => {
                let jwt = app.jwt(self.its_time())?;
                self.persist(request, Some(&jwt), limits).await
            }
            result => result,
        }
    }

    /// A refused call changed nothing, so even a write may be sent again here.
    async fn send_as_installation(
        &self,
        app: &AppAuth,
        scope: Scope,
        request: &Request,
        limits: &Limits,
    ) -> Result<Reply> {
        let mut waits = NEW_TOKEN_RETRIES.into_iter();
        let mut replaced = false;
        loop {
            let token = app.token(self, scope).await?;
            let error = match self.persist(request, Some(&token.token), limits).await {
                Err(error) if error.says(401, "") || error.says(403, "not accessible") => error,
                result => return result,
            };
            if error.says(401, "") && !replaced {
                replaced = true;
                app.forget(scope, &token).await;
            } else if let Some(wait) = waits.next().filter(|_| token.is_new()) {
                tokio::time::sleep(wait).await;
            } else {
                // The next token has whatever permission is granted meanwhile.
                app.forget(scope, &token).await;
                return Err(error);
            }
        }
    }

    /// Tries a read again through a short outage.
    async fn persist(
        &self,
        request: &Request,
        token: Option<&SecretString>,
        limits: &Limits,
    ) -> Result<Reply> {
        let mut waits = READ_RETRIES.into_iter().filter(|_| !request.write);
        loop {
            match (self.attempt(request, token, limits).await, waits.next()) {
                (Err(Error::Unavailable { .. }), Some(wait)) => tokio::time::sleep(wait).await,
                (result, _) => return result,
            }
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        token: Option<&SecretString>,
        limits: &Limits,
    ) -> Result<Reply> {
        let mut reply = self.follow(request.clone(), token).await?;
        let error = if reply.status.is_success() {
            if !request.streamed {
                reply.gather().await?;
            }
            None
        } else {
            let body = reply.bytes(LARGEST_ERROR).await.unwrap_or_default();
            Some(Error::from_reply(reply.status, &body, request.write))
        };
        if error.as_ref().is_some_and(blames_the_clock)
            && let Some(Ok(date)) = reply.header("date").map(DateTime::parse_from_rfc2822)
        {
            *self.site.skew.lock() = date.to_utc() - self.now();
        }
        let skew = *self.site.skew.lock();
        limits.observe(&reply, error.as_ref(), self.now(), skew)?;
        match error {
            Some(error) if error.says(403, "suspended") => Err(Error::Suspended),
            Some(error) => Err(error),
            None => Ok(reply),
        }
    }

    /// Carries a body to a renamed repository's new address.
    async fn follow(&self, mut request: Request, token: Option<&SecretString>) -> Result<Reply> {
        for _ in 0..MOST_REDIRECTS {
            let reply = self.site.transport.send(&request, token).await?;
            match reply.header("location") {
                Some(link) if reply.status.is_redirection() => request.url = self.own_link(link)?,
                _ => return Ok(reply),
            }
        }
        Err(Error::unavailable("it redirects without end", false))
    }
}

fn blames_the_clock(error: &Error) -> bool {
    error.says(401, "'exp'") || error.says(401, "'iat'")
}
