//! The web pages: creating the App from a manifest, installing it and signing in.
//!
//! Each step shows one button, whose form posts back to the same address.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::*;
use chrono::TimeDelta;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::auth::{self, Holder, Permissions};
use super::call::{Answer, Call, Reply, not_found, ok, texts};
use super::routes::{Route, plain};
use super::site::{Time, random_hex};
use super::world::{App, World};

pub const ROUTES: &[Route] = &[
    plain("POST /settings/apps/new", create_app),
    plain("POST /organizations/{org}/settings/apps/new", create_app),
    plain("GET /apps/{slug}/installations/new", install),
    plain("POST /apps/{slug}/installations/new", install),
    plain("GET /login/oauth/authorize", authorize),
    plain("POST /login/oauth/authorize", authorize),
    plain("POST /login/oauth/access_token", exchange),
];

#[derive(Default)]
pub struct Codes {
    /// When each expires.
    pub manifests: HashMap<String, Time>,
    sign_ins: HashMap<String, SignIn>,
}

struct SignIn {
    user: String,
    query: BTreeMap<String, String>,
    expires: Time,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}

fn form(heading: &str, controls: &str) -> Answer {
    let note = "<p>This is a stand-in for GitHub.</p>";
    Ok(Reply::html(&format!(
        "<h1>{}</h1>{note}<form method=post>{controls}</form>",
        escaped(heading)
    )))
}

fn refusal(reason: &str) -> Reply {
    Reply::html(&format!("<h1>{}</h1>", escaped(reason))).with_status(422)
}

/// Sends the browser back, with the `state` that it came with.
fn send_back(call: &Call, to: &str, pairs: &[(&str, &str)]) -> Answer {
    let mut url = Url::parse(to).map_err(|_| refusal("The address to return to is not valid"))?;
    let state = call.query("state").map(|state| ("state", state));
    url.query_pairs_mut()
        .extend_pairs(pairs)
        .extend_pairs(state);
    Ok(Reply::redirect(302, url.into()))
}

fn permission_for(event: &str) -> Option<&'static str> {
    Some(match event {
        "repository" => "metadata",
        "push" | "release" | "repository_dispatch" => "contents",
        "issues" | "issue_comment" | "sub_issues" | "issue_dependencies" => "issues",
        "pull_request" | "pull_request_review" | "pull_request_review_comment" => "pull_requests",
        "check_run" | "check_suite" => "checks",
        "workflow_run" => "actions",
        "organization" | "member" | "membership" | "team" => "members",
        "projects_v2_item" => "organization_projects",
        _ => return None,
    })
}

fn app_from(world: &World, manifest: &Value, name: &str, owner: &str) -> Result<App, Reply> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let permissions: Permissions =
        serde_json::from_value(manifest["default_permissions"].clone()).unwrap_or_default();
    let (events, hook) = (
        texts(&manifest["default_events"]),
        &manifest["hook_attributes"],
    );
    let allowed =
        |event: &&String| permission_for(event).is_some_and(|it| permissions.contains_key(it));
    let is_local = |url: &str| url.contains("//localhost") || url.contains("//127.");
    if let Some(event) = events.iter().find(|event| !allowed(event)) {
        return Err(refusal(&format!(
            "Default events are not supported by permissions: {event}"
        )));
    }
    if !manifest["url"].is_string() || (hook.is_object() && !hook["url"].is_string()) {
        return Err(refusal(
            "Invalid GitHub App configuration: \"url\" wasn't supplied",
        ));
    }
    if world.switches.refuse_local_webhooks && hook["url"].as_str().is_some_and(is_local) {
        return Err(refusal(
            "Hook url is not supported because it isn't reachable over the public Internet",
        ));
    }
    if name.is_empty() || name.chars().count() > 34 {
        return Err(refusal("Name cannot be blank or longer than 34 characters"));
    }
    let slug = name
        .to_lowercase()
        .replace(|letter: char| !letter.is_alphanumeric(), "-");
    Ok(App {
        permissions,
        events,
        webhook_url: text(&hook["url"]),
        webhook_secret: (hook.is_object() && !world.switches.no_webhook_secret).then(random_hex),
        callback_urls: texts(&manifest["callback_urls"]),
        setup_url: text(&manifest["setup_url"]),
        ..App::new(&slug, owner)
    })
}

/// The new App takes the place of the one that the stand-in started with.
fn create_app(world: &mut World, call: &Call) -> Answer {
    let text = call.required("manifest")?;
    let manifest: Value = text
        .parse()
        .map_err(|_| refusal("The manifest is not JSON"))?;
    let name = call
        .text("name")
        .or(manifest["name"].as_str())
        .unwrap_or("loops");
    let owner = call.params.get("org").or(world.switches.signed_in.as_ref());
    let app = app_from(
        world,
        &manifest,
        name,
        owner.map_or("admin", String::as_str),
    )?;
    if call.text("name").is_none() {
        let (text, name) = (escaped(text), escaped(name));
        let controls = format!(
            r#"<input type=hidden name=manifest value="{text}"><label>Name <input name=name value="{name}"></label><button>Create GitHub App</button>"#
        );
        return form("Create GitHub App", &controls);
    }
    *world.site.bot.lock() = app.bot();
    world.app = app;
    world.installations.clear();
    world.send(
        "ping",
        json!({"zen": "Keep it logically awesome.", "hook_id": world.app.id()}),
    );
    let code = random_hex();
    world
        .codes
        .manifests
        .insert(code.clone(), world.site.now() + TimeDelta::hours(1));
    send_back(
        call,
        manifest["redirect_url"].as_str().unwrap_or_default(),
        &[("code", &code)],
    )
}

fn install(world: &mut World, call: &Call) -> Answer {
    let app = world.app.clone();
    if call.param("slug") != app.slug {
        return Err(not_found());
    }
    if call.is_read() {
        return form(
            &format!("Install {} on {}", app.slug, app.owner),
            "<button>Install</button>",
        );
    }
    let id = world.install(&app.owner, None).to_string();
    match app.setup_url {
        Some(url) => send_back(
            call,
            &url,
            &[("installation_id", &id), ("setup_action", "install")],
        ),
        None => Ok(Reply::html("<h1>Installed</h1>")),
    }
}

fn authorize(world: &mut World, call: &Call) -> Answer {
    if call.query("client_id") != Some(&world.app.client_id) {
        return Err(not_found());
    }
    let callbacks = &world.app.callback_urls;
    let callback = callbacks
        .iter()
        .find(|url| call.query("redirect_uri").is_none_or(|it| it == *url));
    let callback = callback
        .ok_or_else(|| refusal("The redirect_uri is not associated with this application"))?;
    let Some(user) = call.text("user").or(world.switches.signed_in.as_deref()) else {
        let button = |user| format!("<button name=user value={user}>Sign in as {user}</button> ");
        return form(
            "Sign in",
            &["admin", "writer", "reader", "stranger"]
                .map(button)
                .concat(),
        );
    };
    let sign_in = SignIn {
        user: user.to_owned(),
        query: call.query.clone(),
        expires: world.site.now() + TimeDelta::minutes(10),
    };
    let code = random_hex();
    world.codes.sign_ins.insert(code.clone(), sign_in);
    send_back(call, callback, &[("code", &code)])
}

/// Failures, too, come with status 200.
fn exchange(world: &mut World, call: &Call) -> Answer {
    let field = |name: &str| call.text(name).or(call.query(name)).unwrap_or_default();
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(field("code_verifier")));
    let sign_in = world.codes.sign_ins.remove(field("code")).filter(|it| {
        world.site.now() < it.expires
            && it
                .query
                .get("code_challenge")
                .is_none_or(|it| *it == challenge)
    });
    let failure = |error: &str, words: &str| json!({"error": error, "error_description": words});
    let body = match sign_in {
        _ if field("client_id") != world.app.client_id
            || field("client_secret") != world.app.client_secret =>
        {
            failure(
                "incorrect_client_credentials",
                "The client_id and/or client_secret passed are incorrect.",
            )
        }
        None => failure(
            "bad_verification_code",
            "The code passed is incorrect or expired.",
        ),
        Some(sign_in) => {
            let token = auth::issue(world, Holder::SignedIn(sign_in.user));
            json!({"access_token": token.secret, "expires_in": 28_800, "scope": "", "token_type": "bearer"})
        }
    };
    match call.header("accept") {
        Some("application/json") => ok(body),
        _ => Ok(Reply::bytes(
            "application/x-www-form-urlencoded",
            serde_urlencoded::to_string(body).unwrap(),
        )),
    }
}
