//! A server's API, from outside.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use reqwest::RequestBuilder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::print;
use crate::cli::out;
use crate::cli::terminal::printable;
use crate::service::views::{LARGEST_PAGE, LoopQuery, LoopSummary, Paged};
use crate::web::api::ApiError;
use crate::wording::{did_you_mean, quoted};

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Connection {
    /// The server's address. GITHUB_TOKEN is the credential
    #[arg(long, env = "LOOPS_SERVER", value_name = "URL", value_parser = address)]
    server: Url,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

fn address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("give a whole address, like https://loops.example.com")
}

pub struct Client {
    http: reqwest::Client,
    server: String,
    token: String,
    pub json: bool,
}

impl Connection {
    pub fn open(self) -> Result<Client> {
        let token = std::env::var("GITHUB_TOKEN")
            .ok()
            .filter(|token| !token.trim().is_empty());
        Ok(Client {
            token: token.context(
                "set GITHUB_TOKEN to a token of yours, such as the one that `gh auth token` prints",
            )?,
            http: reqwest::Client::builder()
                .timeout(TIMEOUT)
                .redirect(reqwest::redirect::Policy::none())
                .build()?,
            server: self.server.as_str().trim_end_matches('/').to_owned(),
            json: self.json,
        })
    }
}

impl Client {
    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.send(self.http.get(self.url(path)).query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(self.http.post(self.url(path)).json(body)).await
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        most: usize,
    ) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        while items.len() < most {
            let limit = (most - items.len()).min(LARGEST_PAGE as usize);
            let request = self
                .http
                .get(self.url(path))
                .query(query)
                .query(&[("limit", limit)])
                .query(&[("cursor", cursor)]);
            let page: Paged<T> = self.send(request).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        Ok(items)
    }

    /// The repository and the name of the loop that `name` means.
    pub async fn locate(&self, name: &str, repository: Option<String>) -> Result<(String, String)> {
        if let Some((repository, name)) = name
            .rsplit_once('/')
            .or(repository.as_deref().zip(Some(name)))
        {
            if repository.split('/').count() != 2 {
                bail!(
                    "{} is not a repository; write it as OWNER/NAME",
                    quoted(repository)
                );
            }
            return Ok((repository.to_owned(), name.to_owned()));
        }
        let query = LoopQuery {
            name: Some(name.to_owned()),
            ..LoopQuery::default()
        };
        match &self.list::<LoopSummary>("loops", &query, 10).await?[..] {
            [only] => Ok((only.repository.clone(), only.name.clone())),
            [] => {
                let known: Vec<LoopSummary> =
                    self.list("loops", &(), LARGEST_PAGE as usize).await?;
                let hint = did_you_mean(name, known.iter().map(|it| it.name.as_str()));
                bail!(
                    "there is no loop named {}; {}",
                    quoted(name),
                    hint.as_deref().unwrap_or("`loops list` shows them")
                )
            }
            several => {
                let places = several.iter().map(|it| &it.repository).join(", ");
                bail!(
                    "{} is in several repositories ({places}); choose one with --repo",
                    quoted(name)
                )
            }
        }
    }

    pub fn show(&self, value: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        if self.json {
            // `print::line` escapes some characters in a way that JSON does not.
            out!("{}", serde_json::to_string_pretty(value)?)?;
        } else {
            print::line(&words())?;
        }
        Ok(())
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/v1/{path}", self.server)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let sent = request.bearer_auth(self.token.trim()).send().await;
        let response = sent
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach {}", self.server))?;
        let status = response.status();
        let not_ours = || {
            format!(
                "{} answered {status}, and not as a Loops server does; check --server",
                self.server
            )
        };
        if status.is_success() {
            return response.json().await.with_context(not_ours);
        }
        let refusal: ApiError = response.json().await.ok().with_context(not_ours)?;
        bail!("{}", printable(&refusal.error))
    }
}
