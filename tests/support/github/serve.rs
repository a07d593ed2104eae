//! The way of a request: the log, the faults, the handler, and the check of both directions.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use super::call::{Call, Content, Reply, not_found};
use super::faults::{self, Effect, Fault};
use super::site::Site;
use super::world::World;
use super::{api, browsing, contract, git, pages, routes, sink};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As it was sent, less `/api/v3`.
    pub path: String,
    pub query: String,
    /// Null unless it is JSON or a form.
    pub body: Value,
    /// A login; the App's slug for its JWT; empty if nobody was recognised.
    pub caller: String,
    /// 0 while there is no answer.
    pub status: u16,
    pub received: Instant,
}

impl Request {
    /// `POST /repos/acme/widgets/pulls`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub(super) fn is_write(&self) -> bool {
        let query = self.body["query"].as_str().unwrap_or_default();
        match self.path.as_str() {
            "/graphql" => query.trim_start().starts_with("mutation"),
            path if path.starts_with("/app/") || path.ends_with("/git-upload-pack") => false,
            "/installation/token" | "/login/oauth/access_token" => false,
            _ => self.method != "GET",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    GitHub,
    Elsewhere,
}

type Shared = Arc<Mutex<World>>;

pub async fn serve(listener: std::net::TcpListener, world: Shared, origin: Origin) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let handler = move |request: axum::extract::Request| async move {
        // A task of its own, since a request goes on when its sender has left.
        match tokio::spawn(receive(world.clone(), origin, request)).await {
            Ok(Some(response)) => return response,
            Err(failure) if failure.is_panic() => {
                let violation = format!("the stand-in failed: {failure}");
                world.lock().violations.push(violation);
            }
            _ => {}
        }
        // The one way to have axum close a connection without a word.
        std::panic::resume_unwind(Box::new(()))
    };
    let router = axum::Router::new().fallback(handler);
    axum::serve(listener, router).await.unwrap();
}

async fn receive(
    world: Shared,
    origin: Origin,
    request: axum::extract::Request,
) -> Option<Response> {
    let site = world.lock().site.clone();
    let query = request.uri().query().unwrap_or_default().to_owned();
    let (mut call, in_api) = read(&site, request).await?;
    let entry = Request {
        method: call.method.clone(),
        path: call.path.clone(),
        query,
        body: call.body.clone(),
        caller: String::new(),
        status: 0,
        received: Instant::now(),
    };
    let received = entry.received;
    let (switches, (before, after)) = {
        let world = &mut *world.lock();
        let content = format!("{} {}", entry.query, String::from_utf8_lossy(&call.raw));
        let effects = faults::spring(&mut world.traps, &mut world.chance, &entry.line(), &content);
        world.requests.push(entry);
        (world.switches.clone(), effects)
    };
    if !switches.delay.is_zero() {
        tokio::time::sleep(switches.delay).await;
    }
    call.page_size = switches.page_size;
    call.listed_until = (!switches.list_lag.is_zero()).then(|| site.now() - switches.list_lag);

    let mut reply = match suffer(&site, before.as_ref()).await? {
        Some(reply) => reply,
        None => answer(&world, &site, origin, in_api, &mut call).await,
    };
    reply = suffer(&site, after.as_ref()).await?.unwrap_or(reply);
    if let Content::Json(body) = &mut reply.content {
        if let Some(Effect::Fail(Fault::Rewrite(rewrite))) = after {
            rewrite(body);
        }
        if switches.unknown_fields {
            add_unknown_fields(body);
        }
    }
    if let Some(entry) = world
        .lock()
        .requests
        .iter_mut()
        .rfind(|it| it.received == received)
    {
        (entry.status, entry.caller) = (reply.status, call.actor);
    }
    Some(write(
        &site,
        reply,
        matches!(after, Some(Effect::Fail(Fault::CutOff))),
    ))
}

/// The call, and whether its path is under the API's base.
async fn read(site: &Site, request: axum::extract::Request) -> Option<(Call, bool)> {
    let (parts, body) = request.into_parts();
    let raw = axum::body::to_bytes(body, usize::MAX).await.ok()?;
    let (path, base) = (parts.uri.path(), &site.api[site.web.len()..]);
    let in_api = match path.strip_prefix(base.trim_end_matches("/v3")) {
        Some("/graphql") => Some("/graphql"),
        _ => path.strip_prefix(base),
    };
    // `curl -d` calls JSON a form, and GitHub reads it all the same.
    let is_form = parts
        .headers
        .get("content-type")
        .is_some_and(|it| it.as_bytes().starts_with(b"application/x-www-form"));
    let form = || {
        serde_urlencoded::from_bytes(&raw)
            .ok()
            .filter(|_| is_form)
            .map(Value::Object)
    };
    let call = Call {
        method: parts.method.to_string(),
        url: format!("{}{path}", site.web),
        path: in_api.unwrap_or(path).to_owned(),
        query: serde_urlencoded::from_str(parts.uri.query().unwrap_or_default())
            .unwrap_or_default(),
        body: serde_json::from_slice(&raw)
            .ok()
            .or_else(form)
            .unwrap_or_default(),
        headers: parts.headers.clone(),
        raw,
        ..Call::default()
    };
    Some((call, in_api.is_some()))
}

/// `None` ends the connection; `Some(None)` lets the request go on.
async fn suffer(site: &Site, effect: Option<&Effect>) -> Option<Option<Reply>> {
    match effect {
        Some(Effect::Fail(Fault::Disconnect)) => None,
        Some(Effect::Fail(Fault::Hang(time))) => {
            tokio::time::sleep(*time).await;
            None
        }
        Some(Effect::Fail(fault)) => Some(fault.reply(site)),
        Some(Effect::Hold(gate)) => {
            gate.pass().await;
            Some(None)
        }
        None => Some(None),
    }
}

async fn answer(
    world: &Shared,
    site: &Site,
    origin: Origin,
    in_api: bool,
    call: &mut Call,
) -> Reply {
    let answer = if origin == Origin::Elsewhere {
        routes::run(&[sink::ROUTES, api::LOG_STORAGE], &mut world.lock(), call)
    } else if let Some(route) = routes::find(api::ROUTES, call).filter(|_| in_api) {
        Ok(answer_api(world, site, route, call))
    } else if let Some(route) = routes::find(&[git::TRANSPORT], call) {
        git::serve(world, route, call).await
    } else if let Some(route) = routes::find(&[pages::ROUTES, browsing::ROUTES], call)
        .filter(|_| call.header("authorization").is_none())
    {
        route.run(&mut world.lock(), call)
    } else {
        if site.validate && call.header("authorization").is_some() {
            let violation = format!(
                "{} {}: the stand-in has no such route",
                call.method, call.url
            );
            world.lock().violations.push(violation);
        }
        Err(not_found())
    };
    answer.unwrap_or_else(|refusal| refusal)
}

fn answer_api(world: &Shared, site: &Site, route: &routes::Route, call: &mut Call) -> Reply {
    // GraphQL is not in the description; its handler knows its own fields.
    if !site.validate || call.path == "/graphql" {
        return routes::answer(&mut world.lock(), call);
    }
    let operation = contract::Operation::new(route.method(), &route.template());
    if let Err(problem) = operation.check_request(call) {
        let violation = format!("{} {}: {problem}", call.method, call.path);
        world.lock().violations.push(violation);
        return Reply::error(422, &format!("Invalid request.\n\n{problem}"));
    }
    let mut reply = routes::answer(&mut world.lock(), call);
    if let Err(problem) = operation.complete_reply(&mut reply) {
        let violation = format!("the answer to {} {}: {problem}", call.method, call.path);
        world.lock().violations.push(violation);
    }
    reply
}

fn write(site: &Site, reply: Reply, cut_off: bool) -> Response {
    let mut response = Response::builder()
        .status(reply.status)
        .header("date", site.now().format("%a, %d %b %Y %T GMT").to_string());
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    let bytes = Bytes::from(match reply.content {
        Content::Json(body) => body.to_string().into_bytes(),
        Content::Bytes(bytes) => bytes,
    });
    if !cut_off {
        return response.body(Body::from(bytes)).unwrap();
    }
    let cut = stream::once(async {
        // So that the first half is sent before the connection breaks.
        tokio::task::yield_now().await;
        Err(std::io::Error::other("cut off"))
    });
    let body = stream::iter([Ok(bytes.slice(..bytes.len() / 2))]).chain(cut);
    let response = response.header("content-length", bytes.len());
    response.body(Body::from_stream(body)).unwrap()
}

pub fn add_unknown_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_unknown_fields),
        Value::Object(fields) => {
            fields.values_mut().for_each(add_unknown_fields);
            // Not to maps such as `permissions`.
            if fields.contains_key("id") {
                fields.insert("added_next_year".to_owned(), vec![true].into());
            }
        }
        _ => {}
    }
}
