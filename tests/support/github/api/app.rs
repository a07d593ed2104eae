//! The App, its installations and their tokens.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::support::github::world::Installation;

pub const ROUTES: &[Route] = &[
    plain("GET /app", app),
    plain("POST /app-manifests/{code}/conversions", convert),
    plain("GET /app/hook/config", hook),
    plain("PATCH /app/hook/config", hook),
    plain("GET /app/installations", installations),
    plain("GET /app/installations/{installation_id}", installation),
    plain("GET /repos/{owner}/{repo}/installation", installation),
    plain(
        "POST /app/installations/{installation_id}/access_tokens",
        mint,
    ),
    plain("GET /installation/repositories", repositories),
    plain("DELETE /installation/token", revoke),
];

pub fn require_jwt(call: &Call) -> Result<(), Reply> {
    match call.caller {
        Caller::App => Ok(()),
        _ => Err(Reply::error(401, "A JSON web token could not be decoded")),
    }
}

fn app_json(world: &mut World) -> Value {
    let owner = world.account(&world.app.owner.clone());
    let details = json!({
        "owner": world.site.account(&owner),
        "client_id": world.app.client_id,
        "permissions": world.app.permissions,
        "events": world.app.events,
        "installations_count": world.installations.len(),
    });
    merged(world.site.app_of(&world.app.bot()), details)
}

fn app(world: &mut World, call: &Call) -> Answer {
    require_jwt(call)?;
    ok(app_json(world))
}

fn convert(world: &mut World, call: &Call) -> Answer {
    let expires = world.codes.manifests.remove(call.param("code"));
    expires
        .filter(|&time| world.site.now() < time)
        .ok_or_else(not_found)?;
    let secrets = json!({
        "pem": auth::private_key(),
        "client_secret": world.app.client_secret,
        "webhook_secret": world.app.webhook_secret,
    });
    created(merged(app_json(world), secrets))
}

fn hook(world: &mut World, call: &Call) -> Answer {
    require_jwt(call)?;
    let app = &mut world.app;
    for (key, setting) in [
        ("url", &mut app.webhook_url),
        ("secret", &mut app.webhook_secret),
    ] {
        if let Some(text) = call.text(key) {
            *setting = Some(text.to_owned());
        }
    }
    let url = app.webhook_url.as_ref().ok_or_else(not_found)?;
    ok(json!({"url": url, "content_type": "json", "insecure_ssl": "0", "secret": "********"}))
}

fn installations(world: &mut World, call: &Call) -> Answer {
    require_jwt(call)?;
    call.page(
        world
            .installations
            .iter()
            .map(|it| world.installation_json(it))
            .collect(),
    )
}

fn named<'a>(world: &'a World, call: &Call) -> Result<&'a Installation, Reply> {
    require_jwt(call)?;
    let found = match call.params.get("repo") {
        Some(name) => world
            .find_repository(&format!("{}/{name}", call.param("owner")))
            .and_then(|(id, _)| world.installation_on(id)),
        None => world.installation(call.number("installation_id")),
    };
    found.ok_or_else(not_found)
}

fn installation(world: &mut World, call: &Call) -> Answer {
    ok(world.installation_json(named(world, call)?))
}

fn mint(world: &mut World, call: &Call) -> Answer {
    let installation = named(world, call)?.clone();
    if installation.suspended_at.is_some() {
        return Err(auth::suspended());
    }
    let covered = world.covered_by(&installation);
    let asked = ["repository_ids", "repositories"]
        .map(|key| elements(&call.body[key]))
        .concat();
    let find = |asked: &Value| {
        covered
            .iter()
            .find(|it| *asked == it.id || *asked == it.name)
    };
    let narrowed: Option<BTreeSet<_>> = asked.iter().map(|it| Some(find(it)?.id)).collect();
    let narrowed = narrowed.ok_or_else(|| {
        Reply::error(422, "There is at least one repository that does not exist or is not accessible to the parent installation.")
    })?;
    let permissions: auth::Permissions =
        serde_json::from_value(call.body["permissions"].clone()).unwrap_or_default();
    if !permissions
        .iter()
        .all(|(name, level)| auth::grants(&installation.permissions, name, level))
    {
        return Err(Reply::error(
            422,
            "The permissions requested are not granted to this installation.",
        ));
    }

    let secret = auth::issue(world, Holder::Installation(installation.id)).secret;
    let token = world.tokens.get_mut(&secret).unwrap();
    token.repositories = (!narrowed.is_empty()).then_some(narrowed);
    if !permissions.is_empty() {
        token.permissions = permissions;
    }
    created(json!({
        "token": secret,
        "expires_at": stamp(token.expires),
        "permissions": token.permissions,
        "repository_selection": token.repositories.as_ref().map_or(installation.selection(), |_| "selected"),
    }))
}

fn repositories(world: &mut World, call: &Call) -> Answer {
    if call
        .caller
        .holder()
        .is_none_or(|holder| holder.person().is_some())
    {
        return Err(Reply::error(
            403,
            "You must authenticate with an installation access token",
        ));
    }
    let reached = world
        .repositories
        .values()
        .filter(|it| auth::reaches(world, &call.caller, it));
    call.counted_page("repositories", reached.map(Repository::json).collect())
}

fn revoke(world: &mut World, call: &Call) -> Answer {
    let Caller::Token(token) = &call.caller else {
        return Err(Reply::error(401, "Requires authentication"));
    };
    world.tokens.remove(&token.secret);
    Ok(Reply::empty(204))
}
