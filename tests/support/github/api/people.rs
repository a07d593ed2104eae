//! People: who they are, where they belong and what they reach.

use super::prelude::*;

pub const ROUTES: &[Route] = &[
    plain("GET /user", me),
    plain("GET /users/{username}", user),
    plain("GET /user/repos", repositories),
    plain("GET /user/installations", installations),
    plain(
        "GET /user/installations/{installation_id}/repositories",
        installed_repositories,
    ),
    plain("GET /orgs/{org}/members/{username}", member),
    plain("GET /orgs/{org}/memberships/{username}", membership),
    plain("GET /orgs/{org}/teams/{team_slug}/members", team),
    plain(
        "GET /orgs/{org}/teams/{team_slug}/memberships/{username}",
        team_membership,
    ),
    repo(
        "GET collaborators/{username}/permission",
        "metadata",
        permission,
    ),
];

fn person(call: &Call) -> Result<&str, Reply> {
    let holder = call
        .caller
        .holder()
        .ok_or_else(|| Reply::error(401, "Requires authentication"))?;
    holder
        .person()
        .ok_or_else(|| Reply::error(403, "Resource not accessible by integration"))
}

fn me(world: &mut World, call: &Call) -> Answer {
    let reply = Reply::json(200, world.site.user(person(call)?));
    Ok(match call.caller.holder() {
        Some(Holder::Person(_)) => reply.with_header("x-oauth-scopes", "repo, workflow"),
        _ => reply,
    })
}

fn user(world: &mut World, call: &Call) -> Answer {
    let account = world.account(call.param("username"));
    ok(world.site.account(&account))
}

/// Where the caller has a role of their own, which being public does not give.
fn reached<'a>(world: &'a World, call: &'a Call) -> impl Iterator<Item = &'a Repository> {
    let all = world.repositories.values();
    all.filter(|it| it.roles.contains_key(&call.actor) && auth::reaches(world, &call.caller, it))
}

fn as_seen_by(repository: &Repository, call: &Call) -> Value {
    merged(
        repository.json(),
        json!({"permissions": repository.permissions_json(&call.actor)}),
    )
}

fn repositories(world: &mut World, call: &Call) -> Answer {
    person(call)?;
    call.page(
        reached(world, call)
            .map(|it| as_seen_by(it, call))
            .collect(),
    )
}

fn require_sign_in(call: &Call) -> Result<(), Reply> {
    person(call)?;
    match call.caller.holder() {
        Some(Holder::SignedIn(_)) => Ok(()),
        _ => Err(Reply::error(
            403,
            "You must authenticate with an access token authorized to a GitHub App in order to list installations",
        )),
    }
}

fn installations(world: &mut World, call: &Call) -> Answer {
    require_sign_in(call)?;
    let all = world.installations.iter();
    let visible = all.filter(|it| reached(world, call).any(|repository| it.covers(repository)));
    call.counted_page(
        "installations",
        visible.map(|it| world.installation_json(it)).collect(),
    )
}

fn installed_repositories(world: &mut World, call: &Call) -> Answer {
    require_sign_in(call)?;
    let installation = world
        .installation(call.number("installation_id"))
        .ok_or_else(not_found)?;
    let covered = reached(world, call).filter(|it| installation.covers(it));
    call.counted_page(
        "repositories",
        covered.map(|it| as_seen_by(it, call)).collect(),
    )
}

fn organization<'a>(
    world: &'a mut World,
    call: &Call,
) -> Result<&'a crate::support::github::world::Organization, Reply> {
    let name = call.param("org");
    let elsewhere = match call.caller.holder() {
        Some(Holder::Installation(id)) => world
            .installation(*id)
            .is_none_or(|it| !it.account.login.eq_ignore_ascii_case(name)),
        _ => false,
    };
    if elsewhere || !call.caller.has("members", "read") {
        return Err(auth::not_accessible("members", "read"));
    }
    Ok(world.organization(name).ok_or_else(not_found)?)
}

/// The member's place in the list, where the owner is first.
fn rank(world: &mut World, call: &Call) -> Result<usize, Reply> {
    let mut members = organization(world, call)?.members.iter();
    members
        .position(|it| it.eq_ignore_ascii_case(call.param("username")))
        .ok_or_else(not_found)
}

fn member(world: &mut World, call: &Call) -> Answer {
    rank(world, call).map(|_| Reply::empty(204))
}

fn membership(world: &mut World, call: &Call) -> Answer {
    let role = if rank(world, call)? == 0 {
        "admin"
    } else {
        "member"
    };
    ok(json!({"state": "active", "role": role, "user": world.site.user(call.param("username"))}))
}

fn team(world: &mut World, call: &Call) -> Answer {
    let site = world.site.clone();
    let team = organization(world, call)?
        .teams
        .get(call.param("team_slug"))
        .ok_or_else(not_found)?;
    let active = team.iter().filter(|(_, state)| **state == "active");
    call.page(active.map(|(login, _)| site.user(login)).collect())
}

fn team_membership(world: &mut World, call: &Call) -> Answer {
    let team = organization(world, call)?
        .teams
        .get(call.param("team_slug"))
        .ok_or_else(not_found)?;
    let state = team
        .get(&call.param("username").to_lowercase())
        .ok_or_else(not_found)?;
    ok(json!({"role": "member", "state": state}))
}

fn permission(repository: &mut Repository, call: &Call) -> Answer {
    let user = call.param("username");
    let role = if user.ends_with("[bot]") {
        "none"
    } else {
        repository.role(user)
    };
    let permission = match role {
        "maintain" => "write",
        "triage" => "read",
        role => role,
    };
    let details = json!({"role_name": role, "permissions": repository.permissions_json(user)});
    let user = merged(repository.site.user(user), details);
    ok(json!({"permission": permission, "role_name": role, "user": user}))
}
