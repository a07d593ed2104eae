//! From a request to its handler.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::auth::{self, Caller};
use super::call::{Answer, Call, Reply, not_found};
use super::repository::Repository;
use super::world::World;
use super::{api, limits};

const REPOSITORY: &str = "/repos/{owner}/{repo}";

pub struct Route {
    /// The method, and the path as GitHub's description spells it.
    request: &'static str,
    handler: Handler,
}

enum Handler {
    /// Asks for itself who is calling.
    Plain(fn(&mut World, &Call) -> Answer),
    /// The others have a path below a repository's, and need a permission there.
    InRepository(&'static str, fn(&mut Repository, &Call) -> Answer),
    AroundRepository(&'static str, fn(&mut World, &Call) -> Answer),
}

pub const fn plain(request: &'static str, handler: fn(&mut World, &Call) -> Answer) -> Route {
    let handler = Handler::Plain(handler);
    Route { request, handler }
}

pub const fn repo(
    request: &'static str,
    need: &'static str,
    handler: fn(&mut Repository, &Call) -> Answer,
) -> Route {
    let handler = Handler::InRepository(need, handler);
    Route { request, handler }
}

/// As [`repo`], for a handler that looks beyond the repository.
pub const fn around(
    request: &'static str,
    need: &'static str,
    handler: fn(&mut World, &Call) -> Answer,
) -> Route {
    let handler = Handler::AroundRepository(need, handler);
    Route { request, handler }
}

impl Route {
    pub fn method(&self) -> &'static str {
        self.request.split(' ').next().unwrap()
    }

    fn tail(&self) -> &'static str {
        self.request[self.method().len()..].trim_start()
    }

    /// The whole path.
    pub fn template(&self) -> String {
        match self.handler {
            Handler::Plain(_) => self.tail().to_owned(),
            _ => format!("{REPOSITORY}/{}", self.tail())
                .trim_end_matches('/')
                .to_owned(),
        }
    }

    fn fit(&self, path: &[&str]) -> Option<Params> {
        let prefix = match (&self.handler, path.first()) {
            (Handler::Plain(_), _) => "",
            (_, Some(&"repositories")) => "/repositories/{repository_id}",
            _ => REPOSITORY,
        };
        fit(&[segments(prefix), segments(self.tail())].concat(), path)
    }

    pub fn run(&self, world: &mut World, call: &mut Call) -> Answer {
        let need = match self.handler {
            Handler::Plain(handler) => return handler(world, call),
            Handler::InRepository(need, _) | Handler::AroundRepository(need, _) => need,
        };
        let moved;
        (call.repository, moved) = match call.params.contains_key("repository_id") {
            true => (call.number("repository_id"), false),
            false => {
                let name = format!("{}/{}", call.param("owner"), call.param("repo"));
                world.find_repository(&name).ok_or_else(not_found)?
            }
        };
        auth::authorize(
            world,
            call,
            need,
            if call.is_read() { "read" } else { "write" },
        )?;
        if moved {
            return Err(redirect(world, call));
        }
        let answer = match self.handler {
            Handler::InRepository(_, handler) => handler(world.repository(call.repository), call),
            Handler::AroundRepository(_, handler) | Handler::Plain(handler) => handler(world, call),
        };
        world.announce(call.repository);
        answer
    }
}

type Params = BTreeMap<&'static str, String>;

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|it| !it.is_empty()).collect()
}

fn fit(template: &[&'static str], path: &[&str]) -> Option<Params> {
    let Some((first, rest)) = template.split_first() else {
        return path.is_empty().then(Params::new);
    };
    let Some(name) = first.strip_prefix('{').and_then(|it| it.strip_suffix('}')) else {
        return (path.first() == Some(first)).then(|| fit(rest, &path[1..]))?;
    };
    let lengths = match name {
        "path" => 0..=path.len(),
        "ref" | "branch" | "basehead" => 1..=path.len(),
        _ => 1..=path.len().min(1),
    };
    let numeric = name.ends_with("_id") || name.ends_with("_number");
    lengths.into_iter().find_map(|length| {
        let value = path[..length].join("/");
        let value = percent_decode_str(&value).decode_utf8_lossy().into_owned();
        let mut params =
            fit(rest, &path[length..]).filter(|_| !numeric || value.parse::<u64>().is_ok())?;
        params.insert(name, value);
        Some(params)
    })
}

/// The route that spells out most of the path. Sets the call's `params`.
pub fn find(tables: &[&'static [Route]], call: &mut Call) -> Option<&'static Route> {
    let path = segments(&call.path);
    let routes = tables.iter().flat_map(|table| table.iter());
    let (route, params) = routes
        .filter(|route| route.method() == call.method)
        .filter_map(|route| Some((route, route.fit(&path)?)))
        .max_by_key(|(route, params)| (segments(route.tail()).len(), usize::MAX - params.len()))?;
    call.params = params;
    Some(route)
}

fn redirect(world: &World, call: &Call) -> Reply {
    let below = call.path.splitn(5, '/').nth(4).map(|it| format!("/{it}"));
    let query = serde_urlencoded::to_string(&call.query).unwrap();
    let (api, id) = (&world.site.api, call.repository);
    let to = format!(
        "{api}/repositories/{id}{}?{query}",
        below.unwrap_or_default()
    );
    Reply::error(if call.is_read() { 301 } else { 307 }, "Moved Permanently")
        .with_header("location", to.trim_end_matches('?'))
}

/// Answers a call of the API that came over HTTP.
pub fn answer(world: &mut World, call: &mut Call) -> Reply {
    if call.header("user-agent").is_none() {
        let advice = "Request forbidden by administrative rules. Please make sure your request has a User-Agent header.";
        return Reply::text(advice).with_status(403);
    }
    if call
        .header("x-github-api-version")
        .is_some_and(|it| it != "2022-11-28")
    {
        return Reply::error(
            400,
            "This version of the API is not one that the stand-in speaks",
        );
    }
    match auth::identify(world, call) {
        Ok(()) => limits::within(world, call, |world, call| {
            run(api::ROUTES, world, call).unwrap_or_else(|refusal| refusal)
        }),
        Err(refusal) => refusal,
    }
}

pub fn run(tables: &[&'static [Route]], world: &mut World, call: &mut Call) -> Answer {
    find(tables, call).ok_or_else(not_found)?.run(world, call)
}

/// For a verb: no HTTP, no faults, no limits and no entry in the log.
pub fn call_as(world: &mut World, user: &str, method: &str, target: &str, body: Value) -> Answer {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut call = Call {
        method: method.to_owned(),
        path: path.to_owned(),
        query: serde_urlencoded::from_str(query).unwrap(),
        body,
        caller: Caller::Verb,
        actor: user.to_owned(),
        page_size: 100,
        ..Call::default()
    };
    run(api::ROUTES, world, &mut call)
}
