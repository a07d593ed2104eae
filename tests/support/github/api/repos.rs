//! A repository itself, its branches, releases and dispatches.

use super::prelude::*;

pub const ROUTES: &[Route] = &[
    repo("GET", "metadata", get),
    repo("GET branches", "contents", branches),
    repo("GET branches/{branch}", "contents", branch),
    repo("GET releases", "contents", releases),
    repo("GET releases/latest", "contents", latest_release),
    repo("POST releases", "contents", release),
    repo("POST dispatches", "contents", dispatch),
];

fn get(repository: &mut Repository, call: &Call) -> Answer {
    let permissions = json!({"permissions": repository.permissions_json(&call.actor)});
    ok(merged(repository.json(), permissions))
}

fn branches(repository: &mut Repository, call: &Call) -> Answer {
    let branch = |(name, id): (String, git2::Oid)| json!({"name": name["refs/heads/".len()..], "commit": {"sha": id.to_string()}});
    call.page(
        repository
            .refs("refs/heads/")
            .into_iter()
            .map(branch)
            .collect(),
    )
}

fn branch(repository: &mut Repository, call: &Call) -> Answer {
    let name = call.param("branch");
    let head = repository.target(&repository.ref_of(name));
    let head = head.ok_or_else(|| Reply::error(404, "Branch not found"))?;
    ok(json!({"name": name, "commit": repository.commit_json(head)}))
}

fn releases(repository: &mut Repository, call: &Call) -> Answer {
    call.page(repository.releases.iter().rev().cloned().collect())
}

fn latest_release(repository: &mut Repository, _: &Call) -> Answer {
    ok(repository.releases.last().ok_or_else(not_found)?.clone())
}

fn release(repository: &mut Repository, call: &Call) -> Answer {
    let tag = call.required("tag_name")?;
    let target = call
        .text("target_commitish")
        .unwrap_or(&repository.default_branch)
        .to_owned();
    let name = format!("refs/tags/{tag}");
    if repository.target(&name).is_none() {
        repository.move_ref(&call.actor, &name, repository.resolve(&target));
    }
    let now = stamp(repository.site.now());
    let release = json!({
        "id": repository.site.next_id(),
        "tag_name": tag,
        "target_commitish": target,
        "name": call.body["name"],
        "body": call.body["body"],
        "draft": false,
        "prerelease": call.body["prerelease"] == true,
        "author": repository.site.user(&call.actor),
        "html_url": format!("{}/releases/tag/{tag}", repository.html_url()),
        "created_at": now,
        "published_at": now,
    });
    repository.releases.push(release.clone());
    let last = if release["prerelease"] == true {
        "prereleased"
    } else {
        "released"
    };
    for action in ["created", "published", last] {
        repository.emit("release", action, &call.actor, json!({"release": release}));
    }
    created(release)
}

fn dispatch(repository: &mut Repository, call: &Call) -> Answer {
    let payload = json!({
        "branch": repository.default_branch,
        "client_payload": call.body["client_payload"],
    });
    repository.emit(
        "repository_dispatch",
        call.required("event_type")?,
        &call.actor,
        payload,
    );
    Ok(Reply::empty(204))
}
