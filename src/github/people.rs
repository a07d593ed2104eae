//! Signing a person in, and what their token reaches.

use std::collections::HashMap;

use futures_util::stream::{BoxStream, TryStreamExt};
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::client::{Caller, GitHub};
use super::transport::Request;
use super::{Access, Account, Error, Installation, Result, query};

/// One sign-in through the App.
pub struct SignIn<'a> {
    pub client_id: &'a str,
    pub client_secret: &'a SecretString,
    /// Exactly one of the App's callback addresses.
    pub callback: String,
}

#[derive(Deserialize)]
pub struct UserToken {
    pub access_token: SecretString,
    /// In seconds. An App can opt out of expiry.
    pub expires_in: Option<u32>,
}

/// Somebody, and their access by repository id.
pub struct Reach {
    pub account: Account,
    pub access: HashMap<i64, Access>,
}

#[derive(Deserialize)]
struct Reached {
    id: i64,
    #[serde(default)]
    permissions: Roles,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Roles {
    admin: bool,
    push: bool,
}

impl GitHub {
    /// Where the browser goes. `challenge` is PKCE's, by SHA-256.
    pub fn sign_in_url(&self, sign_in: &SignIn<'_>, state: &str, challenge: &str) -> String {
        let pairs = [
            ("client_id", sign_in.client_id),
            ("redirect_uri", &sign_in.callback),
            ("state", state),
            ("code_challenge", challenge),
            ("code_challenge_method", "S256"),
        ];
        query(&self.web_url("/login/oauth/authorize"), &pairs)
    }

    /// Exchanges the `code` that the browser came back with.
    pub async fn user_token(
        &self,
        sign_in: &SignIn<'_>,
        code: &str,
        verifier: &str,
    ) -> Result<UserToken> {
        // A failure comes with status 200.
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Answer {
            Token(UserToken),
            Failure {
                error: String,
                error_description: Option<String>,
            },
        }
        let mut request = Request::new(Method::POST, self.web_url("/login/oauth/access_token"))
            .json(&json!({
                "client_id": sign_in.client_id,
                "client_secret": sign_in.client_secret.expose_secret(),
                "redirect_uri": sign_in.callback,
                "code": code,
                "code_verifier": verifier,
            }))?;
        request.accept = "application/json";
        match self
            .anonymously()
            .send(Caller::Itself, request)
            .await?
            .json()
            .await?
        {
            Answer::Token(token) => Ok(token),
            Answer::Failure {
                error,
                error_description,
            } => Err(Error::Refused {
                status: 400,
                message: error_description.unwrap_or(error),
            }),
        }
    }

    /// For a token from [`Self::user_token`]: what both the person and the App reach.
    pub async fn reach_through_app(&self) -> Result<Reach> {
        let installations =
            self.items::<Installation>(Caller::Itself, &self.url("/user/installations"));
        let (account, installations) =
            tokio::try_join!(self.user(), installations.try_collect::<Vec<_>>())?;
        let mut access = HashMap::new();
        for installation in installations
            .iter()
            .filter(|installation| installation.suspended_at.is_none())
        {
            let url = self.url(&format!(
                "/user/installations/{}/repositories",
                installation.id
            ));
            access.extend(access_to(self.items(Caller::Itself, &url), Access::Admin).await?);
        }
        Ok(Reach { account, access })
    }

    /// For a personal token. One whose scopes allow no writing gets `Read` at most.
    pub async fn reach_of_token(&self) -> Result<Reach> {
        let reply = self
            .send(Caller::Itself, Request::get(self.url("/user")))
            .await?;
        let writes = reply.header("x-oauth-scopes").is_none_or(|scopes| {
            scopes
                .split(',')
                .any(|scope| matches!(scope.trim(), "repo" | "public_repo"))
        });
        let most = if writes { Access::Admin } else { Access::Read };
        let account = reply.json().await?;
        let access = access_to(self.items(Caller::Itself, &self.url("/user/repos")), most).await?;
        Ok(Reach { account, access })
    }
}

async fn access_to(
    repositories: BoxStream<'_, Result<Reached>>,
    most: Access,
) -> Result<HashMap<i64, Access>> {
    let access = |roles: Roles| match roles {
        Roles { admin: true, .. } => Access::Admin,
        Roles { push: true, .. } => Access::Write,
        _ => Access::Read,
    };
    repositories
        .map_ok(|repository| (repository.id, access(repository.permissions).min(most)))
        .try_collect()
        .await
}
