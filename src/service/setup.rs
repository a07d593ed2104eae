//! From no credentials to a working App.

use secrecy::SecretString;
use url::Url;

use super::{ActionError, ActionResult, Node, Secret, Service};
use crate::gateway::test_key;
use crate::github;
use crate::settings::{AppCredentials, Credentials, Provider, store_credentials};
use crate::store::Time;

/// How far the installation has come.
pub struct Arrival {
    pub install_url: String,
    /// The accounts that have installed the App and are served.
    pub accounts: Vec<String>,
    pub webhook: Option<Time>,
}

impl Node {
    pub async fn store_public_url(&self, url: &Url) -> ActionResult<()> {
        self.store(Credentials::PublicUrl(url)).await
    }

    /// Takes the credentials of the App that GitHub has just created.
    pub async fn adopt_app(&self, code: &str) -> ActionResult<()> {
        let created = match self.service().github.convert_manifest(code).await {
            Err(github::Error::NotFound | github::Error::Refused { .. }) => {
                return Err(ActionError::Invalid(
                    "GitHub's code is used or more than an hour old. Delete the App there, and create it again.".into(),
                ));
            }
            created => created?,
        };
        let credentials = AppCredentials {
            id: created.id,
            private_key: created.pem,
            // An App without a webhook has none, and then no delivery must pass.
            webhook_secret: created
                .webhook_secret
                .unwrap_or_else(|| Secret::random().expose().into()),
            client_id: Some(created.client_id),
            client_secret: Some(created.client_secret),
        };
        self.store(Credentials::App(&credentials)).await
    }

    /// Stores the key only if its provider takes it.
    pub async fn adopt_key(&self, name: &str, key: &str) -> ActionResult<()> {
        let key = key.trim();
        if key.is_empty() || !key.chars().all(|character| character.is_ascii_graphic()) {
            return Err(ActionError::Invalid(
                "Paste the key alone, with no spaces in it.".into(),
            ));
        }
        let provider = self
            .service()
            .settings
            .providers
            .get(name)
            .cloned()
            .or_else(|| Provider::usual(name));
        let provider =
            provider.ok_or_else(|| ActionError::Invalid("Choose one of the providers.".into()))?;
        let key = SecretString::from(key);
        let provider = Provider {
            key: Some(key.clone()),
            ..provider
        };
        test_key(name, &provider)
            .await
            .map_err(|failure| ActionError::Invalid(failure.reason))?;
        self.store(Credentials::ProviderKey {
            provider: name,
            key: &key,
        })
        .await
    }

    async fn store(&self, credentials: Credentials<'_>) -> ActionResult<()> {
        let folder = &self.service().settings.data_dir;
        store_credentials(folder, credentials)?;
        Ok(self.reload().await?)
    }
}

impl Service {
    pub async fn arrival(&self) -> ActionResult<Arrival> {
        let install_url = format!("{}/installations/new", self.github.app().await?.html_url);
        let mut db = self.store.read().await?;
        let accounts = db
            .installations()
            .await?
            .into_iter()
            .map(|installation| installation.account);
        let webhook = self.last_webhook();
        Ok(Arrival {
            install_url,
            accounts: accounts.collect(),
            webhook,
        })
    }
}
