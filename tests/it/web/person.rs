//! Somebody with a cookie jar and no browser.

use std::collections::BTreeMap;

use itertools::Itertools;
use regex::Regex;
use reqwest::header::{COOKIE, HeaderMap, SET_COOKIE};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::support::scene::Scene;

pub fn http() -> Client {
    let builder = Client::builder().no_proxy().tls_certs_only([]);
    builder
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The first group of `pattern`, with HTML's escapes undone.
    #[track_caller]
    pub fn find(&self, pattern: &str) -> String {
        let found = Regex::new(pattern).unwrap().captures(&self.text);
        unescaped(&found.unwrap_or_else(|| panic!("no {pattern} in {self:?}"))[1])
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.find(&format!(r#"name="{name}" value="([^"]*)""#))
    }

    #[track_caller]
    pub fn has(&self, text: &str) -> &Self {
        assert!(
            unescaped(&self.text).contains(text),
            "no {text:?} in {}",
            self.text
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(
            !unescaped(&self.text).contains(text),
            "{text:?} is in {}",
            self.text
        );
        self
    }

    #[track_caller]
    pub fn is(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }
}

fn unescaped(html: &str) -> String {
    let escapes = [
        ("&#34;", "\""),
        ("&#39;", "'"),
        ("&#60;", "<"),
        ("&#62;", ">"),
        ("&#38;", "&"),
    ];
    escapes
        .iter()
        .fold(html.to_owned(), |text, (escape, plain)| {
            text.replace(escape, plain)
        })
}

#[derive(Clone)]
pub struct Person {
    server: String,
    pub cookies: BTreeMap<String, String>,
    pub csrf: String,
    pub token: Option<String>,
}

impl Person {
    pub fn visitor(server: &str) -> Self {
        let server = server.trim_end_matches('/').to_owned();
        Self {
            server,
            cookies: BTreeMap::new(),
            csrf: String::new(),
            token: None,
        }
    }

    /// Goes as far as GitHub's answer, and gives the path that it sends the browser back to.
    pub async fn authorise(&mut self, login: &str, next: &str) -> String {
        let start = self
            .get(&loops::github::query("/sign-in/start", &[("next", next)]))
            .await;
        let request = http()
            .post(start.is(303).header("location"))
            .form(&[("user", login)]);
        let back = self.exchange(request).await;
        let back: url::Url = back.is(302).header("location").parse().unwrap();
        back[url::Position::BeforePath..].to_owned()
    }

    pub async fn get(&mut self, path: &str) -> Reply {
        self.browse(self.request("GET", path)).await
    }

    /// A form, with its token.
    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let fields = [fields, &[("csrf", &self.csrf)]].concat();
        self.browse(self.request("POST", path).form(&fields)).await
    }

    /// `line` is like `POST /runs/1/cancel`. A null `body` is left out.
    pub async fn api(&mut self, line: &str, body: Value) -> Reply {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = self.request(method, &format!("/api/v1{path}"));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        self.browse(if body.is_null() {
            request
        } else {
            request.json(&body)
        })
        .await
    }

    pub async fn read(&mut self, path: &str) -> Value {
        self.api(&format!("GET {path}"), Value::Null)
            .await
            .is(200)
            .json()
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        http().request(method.parse().unwrap(), format!("{}{path}", self.server))
    }

    pub async fn browse(&mut self, request: RequestBuilder) -> Reply {
        let cookies = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .join("; ");
        self.exchange(request.header(COOKIE, cookies)).await
    }

    async fn exchange(&mut self, request: RequestBuilder) -> Reply {
        let response = request.send().await.unwrap();
        for cookie in response.headers().get_all(SET_COOKIE) {
            match cookie
                .to_str()
                .unwrap()
                .split(';')
                .next()
                .unwrap()
                .split_once('=')
                .unwrap()
            {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }
}

pub trait People {
    fn visitor(&self) -> Person;
    /// With a session for the pages and a token for the API.
    async fn person(&self, login: &str) -> Person;
    /// `admin` runs the loop, until it ends or waits for somebody. Gives the run's id.
    async fn run(&self, name: &str) -> i64;
}

impl People for Scene {
    fn visitor(&self) -> Person {
        self.github
            .allow_callback(&format!("{}/sign-in/callback", self.url));
        Person::visitor(&self.url)
    }

    async fn person(&self, login: &str) -> Person {
        let mut person = self.visitor();
        let callback = person.authorise(login, "/").await;
        person.get(&callback).await.is(303);
        person.csrf = person.get("/").await.field("csrf");
        person.token = Some(self.github.personal_token(login));
        person
    }

    async fn run(&self, name: &str) -> i64 {
        self.settle().await;
        let mut admin = Person {
            token: Some(self.github.personal_token("admin")),
            ..self.visitor()
        };
        let started = admin
            .api(
                &format!("POST /loops/acme/widgets/{name}/runs"),
                Value::Null,
            )
            .await
            .is(200)
            .json();
        self.settle().await;
        started["items"][0]["id"].as_i64().unwrap()
    }
}
