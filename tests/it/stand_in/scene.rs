//! The scene, with the server in the test's process and as a process of its own.

use crate::support::scene::Scene;

const FILE: &str = "loops: {greet: {run: echo hello > hello.txt}}";

#[tokio::test]
async fn a_server_in_the_process_keeps_its_address_over_a_restart() {
    let mut scene = Scene::start(FILE).await;
    scene.restart().await;
    scene.ask("/loops run greet").await;
    assert_eq!(scene.history().await, "greet succeeded");
    assert_eq!(scene.repo.pulls()[0].files, ["hello.txt"]);
    let page = reqwest::get(scene.github.url().join("acme/widgets/pull/2").unwrap());
    assert!(page.await.unwrap().text().await.unwrap().contains("+hello"));
}

#[tokio::test]
async fn the_real_program_can_be_killed_and_started_again() {
    let mut scene = Scene::new().await;
    scene.repo.push("writer", &[(".loops.yml", FILE)]);
    let mut server = scene.spawn().await;
    scene.github.install("acme");
    scene.settle().await;
    server.restart().await;
    scene.ask("/loops run greet").await;
    assert_eq!(scene.history().await, "greet succeeded");
    assert!(server.stop().await.success());
}
