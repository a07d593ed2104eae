//! The stand-in for GitHub is tested too, since every other test believes it.

mod access;
mod description;
mod faults;
mod git;
mod scene;

use reqwest::{Method, Response};
use serde_json::Value;

use crate::support::github::{GitHub, Repo};

/// A repository with the App on it, and a plain client with the App's token.
struct Client {
    github: GitHub,
    repo: Repo,
    token: String,
}

impl Client {
    fn start() -> Self {
        let github = GitHub::start();
        let repo = github.create_repo("acme/widgets");
        github.install("acme");
        let token = github.installation_token("acme");
        Self {
            github,
            repo,
            token,
        }
    }

    fn with_token(&self, token: &str) -> Self {
        Self {
            github: self.github.clone(),
            repo: self.repo.clone(),
            token: token.to_owned(),
        }
    }

    /// `GET issues` is below the repository, `GET /app` below the API.
    fn request(&self, line: &str, body: &Value) -> reqwest::RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap_or((line, ""));
        let base = self.github.api_url().join("/repos/acme/widgets/").unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client
            .redirect(reqwest::redirect::Policy::none())
            .user_agent("test");
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let request = client
            .build()
            .unwrap()
            .request(method, base.join(path).unwrap());
        let request = request.bearer_auth(&self.token);
        if body.is_null() {
            request
        } else {
            request.json(body)
        }
    }

    async fn send(&self, line: &str, body: Value) -> Response {
        self.request(line, &body).send().await.unwrap()
    }

    async fn status(&self, line: &str, body: Value) -> u16 {
        self.send(line, body).await.status().as_u16()
    }

    /// The body of an answer that must be a success.
    async fn call(&self, line: &str, body: Value) -> Value {
        let response = self.send(line, body).await;
        let (status, text) = (response.status(), response.text().await.unwrap());
        assert!(status.is_success(), "{line}: {status} {text}");
        text.parse().unwrap_or_default()
    }

    async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    /// The text of an answer that must have this status.
    async fn refusal(&self, status: u16, line: &str, body: Value) -> String {
        let response = self.send(line, body).await;
        assert_eq!(response.status(), status, "{line}");
        response.text().await.unwrap()
    }

    /// As the App itself, with a JWT that expires in this many seconds.
    fn as_app(&self, seconds: i64) -> Self {
        use secrecy::ExposeSecret;
        let (app, now) = (self.github.credentials(), chrono::Utc::now().timestamp());
        let key =
            jsonwebtoken::EncodingKey::from_rsa_pem(app.private_key.expose_secret().as_bytes());
        let claims = serde_json::json!({"iss": app.id, "iat": now - 60, "exp": now + seconds});
        let header = jsonwebtoken::Header::new(jsonwebtoken::Algorithm::RS256);
        self.with_token(&jsonwebtoken::encode(&header, &claims, &key.unwrap()).unwrap())
    }
}
