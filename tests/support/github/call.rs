//! A request as a handler sees it, and the handler's answer.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};

use super::auth::Caller;
use super::site::Time;

#[derive(Default)]
pub struct Call {
    pub method: String,
    /// Without the query.
    pub url: String,
    /// As it was sent, less the API's base.
    pub path: String,
    pub params: BTreeMap<&'static str, String>,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub raw: Bytes,
    /// From JSON or from a form.
    pub body: Value,
    pub caller: Caller,
    /// The login under which the caller writes.
    pub actor: String,
    /// The one that the path names.
    pub repository: u64,
    pub page_size: usize,
    /// Lists leave out what was made after this.
    pub listed_until: Option<Time>,
}

impl Call {
    pub fn is_read(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether it asks for this media type of GitHub's: `raw`, `diff`, `sha`.
    pub fn accepts(&self, format: &str) -> bool {
        let accept = self.header("accept").unwrap_or_default();
        accept
            .trim_end_matches("+json")
            .ends_with(&format!(".{format}"))
    }

    pub fn param(&self, name: &str) -> &str {
        &self.params[name]
    }

    pub fn number(&self, name: &str) -> u64 {
        self.param(name).parse().unwrap_or_default()
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// Whether the query leaves `name` open or asks for `value`.
    pub fn wants(&self, name: &str, value: &str) -> bool {
        self.query(name)
            .is_none_or(|it| it.eq_ignore_ascii_case(value))
    }

    /// Whether `time` fits the query's `since`.
    pub fn is_recent(&self, time: Time) -> bool {
        let since = self.query("since").and_then(|it| it.parse::<Time>().ok());
        since.is_none_or(|since| time >= since)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.body[key].as_str()
    }

    pub fn required(&self, key: &str) -> Result<&str, Reply> {
        let missing = || {
            Reply::error(
                422,
                &format!("Invalid request.\n\n\"{key}\" wasn't supplied."),
            )
        };
        self.text(key).ok_or_else(missing)
    }

    /// A text of at most `most` characters.
    pub fn limited(&self, key: &str, most: usize) -> Result<Option<&str>, Reply> {
        match self.text(key) {
            Some(text) if text.chars().count() > most => Err(Reply::invalid(&format!(
                "{key} is too long (maximum is {most} characters)"
            ))),
            text => Ok(text),
        }
    }

    pub fn texts(&self, key: &str) -> Option<Vec<String>> {
        self.body[key].is_array().then(|| texts(&self.body[key]))
    }

    /// One page of `items`, with a `Link` to the next.
    pub fn page(&self, items: Vec<Value>) -> Answer {
        self.page_as(items, |page, _| page)
    }

    /// The same, as `key` of an object with `total_count`.
    pub fn counted_page(&self, key: &str, items: Vec<Value>) -> Answer {
        self.page_as(
            items,
            |page, total| json!({"total_count": total, key: page}),
        )
    }

    pub fn per_page(&self) -> usize {
        let asked = self.query("per_page").and_then(|it| it.parse().ok());
        asked.unwrap_or(30).clamp(1, self.page_size)
    }

    fn page_as(&self, mut items: Vec<Value>, wrap: impl Fn(Value, usize) -> Value) -> Answer {
        if let Some(until) = self.listed_until {
            let made = |item: &Value| item["created_at"].as_str()?.parse::<Time>().ok();
            items.retain(|item| made(item).is_none_or(|made| made <= until));
        }
        let page: Option<usize> = self.query("page").and_then(|it| it.parse().ok());
        let (page, size, total) = (page.unwrap_or(1).max(1), self.per_page(), items.len());
        let last = total.div_ceil(size);
        let items = items.into_iter().skip((page - 1) * size).take(size);
        let reply = Reply::json(200, wrap(items.collect(), total));

        let mut links = Vec::new();
        let mut link = |rel, page: usize| links.push(self.link(rel, "page", &page.to_string()));
        if page > 1 {
            link("prev", page - 1);
        }
        if page < last {
            link("next", page + 1);
            link("last", last);
        }
        Ok(match links.is_empty() {
            true => reply,
            false => reply.with_header("link", links.join(", ")),
        })
    }

    /// To this request with one parameter changed.
    pub fn link(&self, rel: &str, name: &str, value: &str) -> String {
        let mut query = self.query.clone();
        query.insert(name.to_owned(), value.to_owned());
        let query = serde_urlencoded::to_string(query).unwrap();
        format!("<{}?{query}>; rel=\"{rel}\"", self.url)
    }
}

pub fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Of a list of strings, or of objects with a `name`.
pub fn texts(list: &Value) -> Vec<String> {
    let text = |item: &Value| item.as_str().or(item["name"].as_str()).map(str::to_owned);
    elements(list).iter().filter_map(text).collect()
}

/// A refusal is the error, so that `?` ends a handler.
pub type Answer = Result<Reply, Reply>;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Json(Value),
    Bytes(Vec<u8>),
}

pub fn ok(body: Value) -> Answer {
    Ok(Reply::json(200, body))
}

pub fn created(body: Value) -> Answer {
    Ok(Reply::json(201, body))
}

pub fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: vec![("content-type", "application/json; charset=utf-8".to_owned())],
            content: Content::Json(body),
        }
    }

    pub fn empty(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            content: Content::Bytes(Vec::new()),
        }
    }

    pub fn bytes(media_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: vec![("content-type", media_type.to_owned())],
            content: Content::Bytes(bytes.into()),
        }
    }

    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::bytes("text/plain; charset=utf-8", text)
    }

    pub fn html(body: &str) -> Self {
        let head = "<!doctype html><html lang=en><title>A stand-in for GitHub</title>";
        Self::bytes(
            "text/html; charset=utf-8",
            format!("{head}<main>{body}</main>"),
        )
    }

    pub fn redirect(status: u16, to: String) -> Self {
        Self::empty(status).with_header("location", to)
    }

    pub fn error(status: u16, message: &str) -> Self {
        let documentation = "https://docs.github.com/rest";
        let body = json!({"message": message, "documentation_url": documentation, "status": status.to_string()});
        Self::json(status, body)
    }

    /// A 422 with the reason in `errors`.
    pub fn invalid(reason: &str) -> Self {
        Self::failed(
            "Validation Failed",
            json!({"code": "custom", "message": reason}),
        )
    }

    pub fn failed(message: &str, error: Value) -> Self {
        let mut reply = Self::error(422, message);
        if let Content::Json(body) = &mut reply.content {
            body["errors"] = json!([error]);
        }
        reply
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn into_json(self) -> Value {
        match self.content {
            Content::Json(body) => body,
            Content::Bytes(_) => Value::Null,
        }
    }
}

impl From<git2::Error> for Reply {
    fn from(error: git2::Error) -> Self {
        Self::error(422, error.message())
    }
}
