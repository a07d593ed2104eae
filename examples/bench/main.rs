//! Times the `loops` program beside its peers, and prints the rows of `docs/performance.md`.
//!
//! `script/bench [PART...]` builds and runs it.

#[path = "../../tests/support/mod.rs"]
#[expect(unused_imports, reason = "the tests use the rest")]
mod support;

#[path = "../../tests/it/web/person.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod person;

mod checkout;
mod figures;
mod gateway;
mod large;
mod latency;
mod pages;
mod scale;
mod webhooks;

use support::github::Options;
use support::scene::{Process, Scene};

/// A stand-in that checks nothing, so that it answers at once.
async fn quick_scene() -> Scene {
    Scene::on(Options {
        validate: false,
        ..Options::default()
    })
    .await
}

/// The real server, installed on a repository with this `.loops.yml`.
async fn serve(scene: &mut Scene, file: &str) -> Process {
    std::fs::create_dir_all(scene.folder().join("loops")).unwrap();
    std::fs::write(
        scene.folder().join("loops/loops.toml"),
        "pull-requests-per-day = 10000\n",
    )
    .unwrap();
    scene.repo.push("writer", &[(".loops.yml", file)]);
    let server = scene.spawn().await;
    scene.github.install("acme");
    scene.settle().await;
    server
}

#[tokio::main]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    if wants("commands") {
        checkout::commands().await;
    }
    if wants("checkout") {
        checkout::runs().await;
    }
    if wants("latency") {
        latency::measure().await;
    }
    if wants("idle") {
        webhooks::idle().await;
    }
    if wants("webhooks") {
        webhooks::measure().await;
    }
    if wants("due") {
        scale::due_together().await;
    }
    if wants("gateway") {
        gateway::measure().await;
    }
    if wants("pages") {
        pages::measure().await;
    }
    if wants("nodes") {
        scale::nodes().await;
    }
    if wants("large") {
        large::measure().await;
    }
}
