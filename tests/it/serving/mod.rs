//! The server, from a webhook or a due time to what people see on GitHub.

mod approvals;
mod commands;
mod events;
mod file;
mod intake;
mod life;
mod local;
mod main_job;
mod money;
mod neighbours;
mod organisation;
mod repositories;
mod thawed;
mod time;

use loops::store::{LoopRow, Run};

use crate::support::github::Repo;
use crate::support::scene::Scene;

/// A scene with no loops yet, on Monday 2027-03-01 at 08:00 UTC.
pub async fn bare(configure: impl FnOnce(&mut loops::settings::Settings)) -> Scene {
    let prepare = |scene: &mut Scene| {
        scene.clock.set("2027-03-01T08:00:00Z".parse().unwrap());
        configure(&mut scene.settings);
    };
    Scene::start_with(&[], prepare).await
}

/// The same, in which `writer` has pushed `.loops.yml` with these loops.
pub async fn with_loops(loops: &str) -> Scene {
    let scene = bare(|_| {}).await;
    push_loops(&scene, "writer", loops).await;
    scene
}

/// One loop a line, in flow style.
pub fn file_of(loops: &str) -> String {
    loops.lines().fold("loops:\n".to_owned(), |file, line| {
        format!("{file}  {}\n", line.trim())
    })
}

pub async fn push_loops(scene: &Scene, user: &str, loops: &str) {
    scene.repo.push(user, &[(".loops.yml", &file_of(loops))]);
    scene.settle().await;
}

pub async fn row_in(scene: &Scene, repo: &Repo, name: &str) -> Option<LoopRow> {
    let mut db = scene.db().await;
    db.loop_named(repo.id.cast_signed(), name).await.unwrap()
}

pub async fn row(scene: &Scene, name: &str) -> LoopRow {
    row_in(scene, &scene.repo, name).await.expect("the loop")
}

/// Every run of every loop, oldest first.
pub async fn runs(scene: &Scene) -> Vec<Run> {
    let mut db = scene.db().await;
    let mut runs = Vec::new();
    for id in 1..=100 {
        runs.extend(db.run(id).await.unwrap());
    }
    runs
}

pub async fn states(scene: &Scene) -> Vec<String> {
    runs(scene)
        .await
        .iter()
        .map(|run| run.state.to_string())
        .collect()
}

/// `name: state: reason or report`, one run a line.
pub async fn history(scene: &Scene) -> String {
    let line = |run: &Run| {
        let words = run.reason.as_ref().unwrap_or(&run.report);
        format!("{}: {}: {}\n", run.definition.name, run.state, words.trim())
    };
    runs(scene).await.iter().map(line).collect()
}

/// Writes a comment on the issue, and gives Loops' answer to it.
pub async fn say(scene: &Scene, user: &str, issue: u64, text: &str) -> String {
    let before = scene.repo.replies(issue).len();
    scene.repo.comment(user, issue, text);
    scene.settle().await;
    let answers = scene.repo.replies(issue).into_iter().skip(before);
    let visible = |body: String| {
        body.split("<!--")
            .next()
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    answers.map(|answer| visible(answer.body)).collect()
}

/// The status issue with its comments.
pub fn status_issue(scene: &Scene) -> String {
    let ours = scene
        .repo
        .issues()
        .into_iter()
        .filter(|issue| issue.author == scene.github.bot());
    ours.map(|issue| scene.tidy(&scene.repo.show(issue.number)))
        .collect()
}
