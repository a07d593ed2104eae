//! The App's own credential, and the installation tokens that it buys.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use http::Method;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::client::{Caller, GitHub};
use super::limits::Limits;
use super::transport::{Request, unusable};
use super::{Error, Result};
use crate::settings::AppCredentials;

/// A token is replaced this long before its end, so that it outlasts a slow clone.
const MARGIN: TimeDelta = TimeDelta::minutes(10);
/// GitHub may refuse a token that is younger than this.
const SETTLING: Duration = Duration::from_secs(5);

/// What a token reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub installation: i64,
    /// `None`: all of the installation's.
    pub repository: Option<i64>,
    /// It can read the contents, and nothing else.
    pub read_only: bool,
}

#[derive(Clone, Deserialize)]
pub(super) struct Token {
    pub token: SecretString,
    expires_at: DateTime<Utc>,
    #[serde(skip, default = "Instant::now")]
    minted: Instant,
}

impl Token {
    pub fn is_new(&self) -> bool {
        self.minted.elapsed() < SETTLING
    }
}

type Slot = Arc<tokio::sync::Mutex<Option<Token>>>;

pub(super) struct AppAuth {
    id: u64,
    key: EncodingKey,
    /// With the second in which it was signed.
    jwt: Mutex<Option<(i64, SecretString)>>,
    tokens: Mutex<HashMap<Scope, Slot>>,
    limits: Mutex<HashMap<i64, Arc<Limits>>>,
}

impl AppAuth {
    pub fn new(credentials: &AppCredentials) -> Result<Self> {
        let key = EncodingKey::from_rsa_pem(credentials.private_key.expose_secret().as_bytes())
            .map_err(|_| {
                unusable("the App's private key is not the PEM file that GitHub gives out")
            })?;
        Ok(Self {
            id: credentials.id,
            key,
            jwt: Mutex::default(),
            tokens: Mutex::default(),
            limits: Mutex::default(),
        })
    }

    /// `now` is GitHub's time. It allows ten minutes, and refuses them from a clock a second fast.
    pub fn jwt(&self, now: DateTime<Utc>) -> Result<SecretString> {
        let (now, mut kept) = (now.timestamp(), self.jwt.lock());
        if let Some((_, jwt)) = kept.as_ref().filter(|(signed, _)| *signed == now) {
            return Ok(jwt.clone());
        }
        let claims = json!({"iss": self.id.to_string(), "iat": now - 60, "exp": now + 9 * 60});
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key)
            .map(SecretString::from)
            .map_err(|error| unusable(format!("the App's private key cannot sign: {error}")))?;
        *kept = Some((now, jwt.clone()));
        Ok(jwt)
    }

    pub fn calls_left(&self) -> Vec<(i64, i64)> {
        let limits = self.limits.lock();
        limits
            .iter()
            .filter_map(|(id, limits)| Some((*id, limits.calls_left()?)))
            .collect()
    }

    pub fn limits(&self, installation: i64) -> Arc<Limits> {
        self.limits.lock().entry(installation).or_default().clone()
    }

    /// A kept token, else a new one. Callers that ask at once share one minting.
    pub async fn token(&self, github: &GitHub, scope: Scope) -> Result<Token> {
        let slot = self.slot(scope);
        let mut kept = slot.lock().await;
        match &*kept {
            Some(token) if github.its_time() + MARGIN < token.expires_at => Ok(token.clone()),
            _ => Ok(kept.insert(mint(github, scope).await?).clone()),
        }
    }

    /// Drops `refused`, unless somebody has replaced it already.
    pub async fn forget(&self, scope: Scope, refused: &Token) {
        let slot = self.slot(scope);
        let mut kept = slot.lock().await;
        kept.take_if(|token| token.minted == refused.minted);
    }

    fn slot(&self, scope: Scope) -> Slot {
        self.tokens.lock().entry(scope).or_default().clone()
    }
}

async fn mint(github: &GitHub, scope: Scope) -> Result<Token> {
    let mut body = json!({});
    if let Some(repository) = scope.repository {
        body["repository_ids"] = json!([repository]);
    }
    if scope.read_only {
        body["permissions"] = json!({"contents": "read"});
    }
    let url = github.url(&format!(
        "/app/installations/{}/access_tokens",
        scope.installation
    ));
    let request = Request::new(Method::POST, url).json(&body)?.repeatable();
    match github.send(Caller::Itself, request).await {
        Ok(reply) => reply.json().await,
        Err(Error::NotFound) => Err(Error::InstallationGone),
        Err(error) if error.says(422, "repositor") => Err(Error::InstallationGone),
        Err(error) => Err(error),
    }
}
