//! Calls on one repository, with a token that reaches no other.

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use http::Method;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::auth::Scope;
use super::client::{Caller, Credential, GitHub};
use super::transport::{Reply, Request, unreadable, unusable};
use super::{Error, Page, Result, segments};

/// Cheap to clone. A `path` is relative to the repository (`issues/7`), or with a leading slash to
/// the API's root (`/search/issues`). Put text into it with `segment`, `segments` and `query`.
#[derive(Clone)]
pub struct Repo {
    pub(super) github: GitHub,
    installation_id: i64,
    id: i64,
    full_name: String,
}

impl GitHub {
    /// A fixed token needs no `installation_id`, and takes 0 for a `repository_id` that is not known.
    pub fn repo(&self, installation_id: i64, repository_id: i64, full_name: &str) -> Repo {
        Repo {
            github: self.clone(),
            installation_id,
            id: repository_id,
            full_name: full_name.to_owned(),
        }
    }
}

impl Repo {
    pub fn id(&self) -> i64 {
        self.id
    }

    pub fn installation_id(&self) -> i64 {
        self.installation_id
    }

    /// `owner/name`.
    pub fn full_name(&self) -> &str {
        &self.full_name
    }

    pub fn owner(&self) -> &str {
        self.full_name.split('/').next().unwrap_or_default()
    }

    pub fn html_url(&self) -> String {
        self.github
            .web_url(&format!("/{}", segments(&self.full_name)))
    }

    pub fn git_url(&self) -> String {
        format!("{}.git", self.html_url())
    }

    /// For fetching. An App's can only read the contents; a fixed token is given as it is.
    pub async fn read_token(&self) -> Result<SecretString> {
        self.token(self.scope(true)).await
    }

    /// For pushing. An App's is good for ten more minutes at least.
    pub async fn write_token(&self) -> Result<SecretString> {
        self.token(self.scope(false)).await
    }

    /// The author of what we write.
    pub async fn bot_login(&self) -> Result<String> {
        self.github.bot_login().await
    }

    /// Whether less than a tenth of the rate limit is left, so that what can wait should.
    pub fn limit_is_near(&self) -> bool {
        self.github.limits(self.caller()).is_near(self.github.now())
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Request::get(self.url(path))).await?.json().await
    }

    /// To ignore the answer, ask for `serde::de::IgnoredAny`.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.write(Method::POST, path, body).await
    }

    pub async fn patch<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.write(Method::PATCH, path, body).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        let request = Request::new(Method::DELETE, self.url(path));
        self.send(request).await.map(drop)
    }

    /// One page of a list, plain or wrapped in an object.
    pub async fn page<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>> {
        self.github.page(self.caller(), self.url(path)).await
    }

    /// A whole list. Later pages are fetched only if the stream is read that far.
    pub fn items<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &str,
    ) -> BoxStream<'static, Result<T>> {
        self.github.items(self.caller(), &self.url(path))
    }

    /// The first `most` items of a list.
    pub async fn list<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &str,
        most: usize,
    ) -> Result<Vec<T>> {
        self.items(path).take(most).try_collect().await
    }

    /// The body as it arrives. A redirect to another host is followed without the token.
    pub async fn download(
        &self,
        path: &str,
        accept: &'static str,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let request = Request {
            accept,
            streamed: true,
            ..Request::get(self.url(path))
        };
        Ok(self.send(request).await?.body)
    }

    /// The `data` of a query, or of a `mutation`, which counts as a write.
    pub async fn graphql<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<T> {
        #[derive(Deserialize)]
        struct Answer {
            #[serde(default)]
            data: Value,
            #[serde(default)]
            errors: Vec<Problem>,
        }
        #[derive(Deserialize)]
        struct Problem {
            #[serde(rename = "type")]
            kind: Option<String>,
            message: String,
        }

        let mut request = Request::new(Method::POST, self.github.graphql_url())
            .json(&json!({"query": query, "variables": variables}))?;
        let write = query.trim_start().starts_with("mutation");
        request.write = write;
        let answer: Answer = self.send(request).await?.json().await?;
        let Some(problem) = answer.errors.into_iter().next() else {
            return serde_json::from_value(answer.data).map_err(|error| unreadable(error, write));
        };
        Err(match problem.kind.as_deref() {
            Some("NOT_FOUND") => Error::NotFound,
            Some("RATE_LIMITED") => Error::RateLimited {
                until: self.github.now() + super::limits::USUAL_WAIT,
            },
            kind => Error::Refused {
                status: if kind == Some("FORBIDDEN") { 403 } else { 422 },
                message: problem.message,
            },
        })
    }

    pub(super) fn url(&self, path: &str) -> String {
        if path.starts_with('/') {
            return self.github.url(path);
        }
        let root = format!("/repos/{}/{path}", segments(&self.full_name));
        self.github.url(root.trim_end_matches('/'))
    }

    pub(super) async fn send(&self, request: Request) -> Result<Reply> {
        self.github.send(self.caller(), request).await
    }

    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let request = Request::new(method, self.url(path)).json(body)?;
        self.send(request).await?.json().await
    }

    fn scope(&self, read_only: bool) -> Scope {
        Scope {
            installation: self.installation_id,
            repository: Some(self.id),
            read_only,
        }
    }

    fn caller(&self) -> Caller {
        Caller::Installation(self.scope(false))
    }

    async fn token(&self, scope: Scope) -> Result<SecretString> {
        match &self.github.identity.credential {
            Credential::App(app) => Ok(app.token(&self.github, scope).await?.token),
            Credential::Token(token) => Ok(token.clone()),
            Credential::None => Err(unusable("there is no App and no token")),
        }
    }
}
