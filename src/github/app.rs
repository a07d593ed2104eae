//! The App, its installations and its webhook deliveries.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use futures_util::stream::{BoxStream, TryStreamExt};
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::auth::Scope;
use super::client::{Caller, Credential, GitHub};
use super::transport::Request;
use super::{Account, Repository, Result};

#[derive(Clone, Debug, Deserialize)]
pub struct App {
    pub id: u64,
    pub slug: String,
    pub owner: Option<Account>,
    pub html_url: String,
    /// `contents` to `write`, and so on.
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    #[serde(default)]
    pub events: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Installation {
    pub id: i64,
    pub account: Option<Account>,
    /// Those that it has accepted, which can be fewer than the App's.
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    pub suspended_at: Option<DateTime<Utc>>,
}

/// One attempt to deliver a webhook.
#[derive(Clone, Debug, Deserialize)]
pub struct DeliveryAttempt {
    pub id: i64,
    /// The same for every attempt at one delivery.
    pub guid: String,
    pub delivered_at: DateTime<Utc>,
    pub status_code: u16,
    pub event: String,
}

impl DeliveryAttempt {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status_code)
    }
}

impl GitHub {
    pub async fn app(&self) -> Result<App> {
        self.get("/app").await
    }

    /// The author of what we write: `SLUG[bot]`, or a fixed token's user. GitHub is asked once.
    pub async fn bot_login(&self) -> Result<String> {
        let login = self.identity.login.get_or_try_init(|| async {
            if let Credential::App(_) = self.identity.credential {
                return Ok(format!("{}[bot]", self.app().await?.slug));
            }
            match self.user().await {
                // A workflow's token belongs to no user.
                Err(error) if error.says(403, "integration") => Ok("github-actions[bot]".into()),
                user => user.map(|user| user.login),
            }
        });
        login.await.cloned()
    }

    /// Whose fixed token this is.
    pub async fn user(&self) -> Result<Account> {
        self.get("/user").await
    }

    pub async fn installations(&self) -> Result<Vec<Installation>> {
        let url = self.url("/app/installations");
        self.items(Caller::Itself, &url).try_collect().await
    }

    pub async fn installation(&self, id: i64) -> Result<Installation> {
        self.get(&format!("/app/installations/{id}")).await
    }

    pub async fn repositories(&self, installation: i64) -> Result<Vec<Repository>> {
        let caller = Caller::Installation(Scope {
            installation,
            repository: None,
            read_only: true,
        });
        let url = self.url("/installation/repositories");
        self.items(caller, &url).try_collect().await
    }

    /// The newest first.
    pub fn delivery_attempts(&self) -> BoxStream<'static, Result<DeliveryAttempt>> {
        self.items(Caller::Itself, &self.url("/app/hook/deliveries"))
    }

    /// The last attempt at each delivery since `since` that never succeeded, the oldest first.
    pub async fn failed_deliveries(&self, since: DateTime<Utc>) -> Result<Vec<DeliveryAttempt>> {
        let mut attempts = self.delivery_attempts();
        let mut failed = BTreeMap::new();
        while let Some(attempt) = attempts.try_next().await?
            && attempt.delivered_at >= since
        {
            if attempt.succeeded() {
                failed.insert(attempt.guid, None);
            } else {
                failed.entry(attempt.guid.clone()).or_insert(Some(attempt));
            }
        }
        let mut failed: Vec<_> = failed.into_values().flatten().collect();
        failed.sort_by_key(|attempt| (attempt.delivered_at, attempt.id));
        Ok(failed)
    }

    /// Has GitHub send the delivery of the attempt `id` again.
    pub async fn redeliver(&self, id: i64) -> Result<()> {
        let url = self.url(&format!("/app/hook/deliveries/{id}/attempts"));
        let request = Request::new(Method::POST, url);
        self.send(Caller::Itself, request).await.map(drop)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let request = Request::get(self.url(path));
        self.send(Caller::Itself, request).await?.json().await
    }
}
