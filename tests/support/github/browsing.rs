//! Plain pages behind the links that Loops gives out, and the two clicks that have no REST call.
//!
//! They ask for no sign-in. A click is `writer`'s, or that of the person in `?as=`.

use serde_json::json;

use super::call::{Answer, Call, Reply, not_found};
use super::repository::Repository;
use super::routes::{Route, plain};
use super::world::World;

pub const ROUTES: &[Route] = &[
    plain("GET /{owner}/{repo}", everything),
    plain("GET /{owner}/{repo}/issues/{issue_number}", issue),
    plain("GET /{owner}/{repo}/pull/{issue_number}", issue),
    plain("GET /{owner}/{repo}/runs/{run_id}", check_run),
    plain("POST /{owner}/{repo}/pull/{issue_number}/ready", mark_ready),
    plain("POST /{owner}/{repo}/buttons/{label}", click),
];

/// Answers with the text that `act` gives, and announces what it did.
fn within(
    world: &mut World,
    call: &Call,
    act: impl FnOnce(&mut Repository, &str) -> Option<String>,
) -> Answer {
    let name = format!("{}/{}", call.param("owner"), call.param("repo"));
    let (id, _) = world.find_repository(&name).ok_or_else(not_found)?;
    let text = act(world.repository(id), call.query("as").unwrap_or("writer"));
    world.announce(id);
    text.map(Reply::text).ok_or_else(not_found)
}

fn everything(world: &mut World, call: &Call) -> Answer {
    within(world, call, |repository, _| Some(repository.show_all()))
}

fn issue(world: &mut World, call: &Call) -> Answer {
    within(world, call, |repository, _| {
        repository.show(call.number("issue_number"))
    })
}

fn check_run(world: &mut World, call: &Call) -> Answer {
    within(world, call, |repository, _| {
        Some(
            repository
                .check_runs
                .get(&call.number("run_id"))?
                .to_string(),
        )
    })
}

fn mark_ready(world: &mut World, call: &Call) -> Answer {
    within(world, call, |repository, user| {
        repository
            .mark_ready(user, call.number("issue_number"))
            .ok()?;
        Some("It is ready for review.\n".to_owned())
    })
}

/// On the newest check run that shows the button.
fn click(world: &mut World, call: &Call) -> Answer {
    within(world, call, |repository, user| {
        let mut runs = repository.check_runs.values().rev();
        let (run, button) =
            runs.find_map(|run| Some((run.clone(), run.button(call.param("label"))?)))?;
        repository.emit_check_run(
            &run,
            "requested_action",
            user,
            json!({"requested_action": button}),
        );
        Some(format!("Clicked on {}.\n", run.name))
    })
}
