//! What Loops writes to GitHub and to chats, and what its reading tools give.

mod branches;
mod calls;
mod caps;
mod closing;
mod faults;
mod inert;
mod messages;
mod outputs;
mod pull_requests;
mod reading;
mod reports;
mod review;
mod stories;

use chrono::TimeDelta;
use loops::publish::{Published, Publisher};
use loops::run::RunState;
use loops::store::Run;
use serde_json::Value;

use crate::support::github::{Hold, Repo};
use crate::support::scene::Scene;

/// The branch of the loop `sync`.
const BRANCH: &str = "loops/sync/update";
/// Its change follows `wanted.txt` on the default branch.
const COPY: &str = "run: cp wanted.txt made.txt";

/// A file with the one loop `sync`, which has these lines.
fn one_loop(lines: &[&str]) -> String {
    let lines = lines.iter().flat_map(|lines| lines.lines());
    lines.fold("loops:\n  sync:\n".to_owned(), |file, line| {
        format!("{file}    {line}\n")
    })
}

async fn hourly(lines: &[&str]) -> Scene {
    hourly_with(lines, |_| {}).await
}

async fn hourly_with(lines: &[&str], prepare: impl FnOnce(&mut Scene)) -> Scene {
    let file = one_loop(&[&["schedule: every hour"], lines].concat());
    Scene::start_with(&[(".loops.yml", &file), ("wanted.txt", "one\n")], prepare).await
}

/// A `run` key whose command calls these tools.
fn calling(calls: &[(&str, Value)]) -> String {
    let calls = calls
        .iter()
        .map(|(tool, arguments)| format!("\n  loops tool {tool} '{arguments}'"));
    format!("run: |{}", calls.collect::<String>())
}

async fn next_run(scene: &Scene) -> Run {
    scene.settle().await;
    scene.github.forget_requests();
    scene.advance(TimeDelta::hours(1)).await;
    scene.last_run().await
}

/// The next run, once `wanted.txt` holds `text`.
async fn next_run_wanting(scene: &Scene, text: &str) -> Run {
    scene.repo.push("writer", &[("wanted.txt", text)]);
    next_run(scene).await
}

/// The last run, once its retries are over.
async fn outlast_retries(scene: &Scene) -> Run {
    let has_ended = async || scene.last_run().await.state.is_finished();
    scene.advance_until(TimeDelta::seconds(10), has_ended).await;
    scene.last_run().await
}

/// Kills the server in the held write, and starts another once the leases have run out.
async fn die_in(scene: &mut Scene, write: Hold, meanwhile: impl FnOnce(&Repo)) {
    write.reached().await;
    scene.crash();
    write.release();
    meanwhile(&scene.repo);
    scene.clock.advance(TimeDelta::minutes(2));
    scene.serve().await;
}

fn written(run: &Run) -> Vec<String> {
    let written = Published::of(run).written;
    written.iter().map(|it| it.in_words()).collect()
}

/// The notes of a run that went well.
#[track_caller]
fn notes(run: &Run) -> String {
    assert!(run.state.is_good(), "{}: {:?}", run.state, run.reason);
    Published::of(run).notes.join("\n")
}

#[track_caller]
fn failure(run: &Run) -> &str {
    assert_eq!(run.state, RunState::Failed, "{:?}", run.reason);
    run.reason.as_deref().unwrap()
}

/// The writes since the last `next_run` began, but for those of check runs.
fn writes(scene: &Scene) -> Vec<String> {
    let lines = scene
        .github
        .writes()
        .into_iter()
        .map(|request| request.line());
    let lines = lines.filter(|line| !line.contains("/check-runs"));
    lines
        .map(|line| line.replace("/repos/acme/widgets/", ""))
        .collect()
}

/// Something that a person sees, without what varies from one test run to the next.
fn seen(scene: &Scene, text: &str) -> String {
    let short_hash = regex::Regex::new(r"\b(at|of) [0-9a-f]{7}\b").unwrap();
    short_hash
        .replace_all(&scene.tidy(text), "$1 [commit]")
        .replace('\u{200b}', "·")
}

async fn publisher(scene: &Scene) -> Publisher {
    let service = scene.service();
    let mut db = service.store.read().await.unwrap();
    let repository = db
        .repository(scene.repo.id.cast_signed())
        .await
        .unwrap()
        .unwrap();
    let github = loops::github::GitHub::anonymous(&scene.settings, scene.clock.clone());
    let github = github.as_app(&scene.github.credentials()).unwrap();
    Publisher {
        store: service.store.clone(),
        github: github.repo(repository.installation_id, repository.id, &repository.name),
        repository,
        settings: scene.settings.clone().into(),
        clock: scene.clock.clone(),
    }
}
