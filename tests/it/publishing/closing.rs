//! A person closes or merges a pull request while a run is updating it.

use super::*;

/// #1 holds "one", and the next run will want to make that "two".
async fn about_to_update() -> Scene {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.repo.push("writer", &[("wanted.txt", "two\n")]);
    scene.settle().await;
    scene
}

#[tokio::test]
async fn closed_just_before_the_push_it_rejects_the_old_change_and_not_the_new() {
    let scene = about_to_update().await;
    let body = scene.repo.pull(1).body;
    let push = scene.github.on("POST */git-receive-pack").hold();
    scene.clock.advance(TimeDelta::hours(1));
    push.reached().await;
    scene.repo.close("writer", 1);
    push.release();

    assert_eq!(
        written(&outlast_retries(&scene).await),
        ["Opened pull request #2"]
    );
    assert!(scene.repo.pull(2).diff.contains("+two"));
    assert_eq!(scene.repo.pull(1).body, body);
    assert!(notes(&next_run_wanting(&scene, "one\n").await).contains("offered in #1"));
}

#[tokio::test]
async fn closed_after_the_push_of_a_worker_that_died_it_rejects_the_new_change() {
    let mut scene = about_to_update().await;
    let push = scene
        .github
        .on("POST */git-receive-pack")
        .after_effect()
        .hold();
    scene.clock.advance(TimeDelta::hours(1));
    die_in(&mut scene, push, |repo| repo.close("writer", 1)).await;

    assert_eq!(
        written(&outlast_retries(&scene).await),
        ["Updated pull request #1"]
    );
    assert!(notes(&next_run(&scene).await).contains("offered in #1"));
    assert_eq!(scene.repo.pulls().len(), 1);
}

#[tokio::test]
async fn merged_before_a_dead_workers_run_resumes_it_is_not_offered_again() {
    let mut scene = hourly(&[COPY]).await;
    scene.settle().await;
    let opening = scene.github.on("POST */pulls").after_effect().hold();
    scene.clock.advance(TimeDelta::hours(1));
    die_in(&mut scene, opening, |repo| drop(repo.merge("writer", 1))).await;

    assert_eq!(
        written(&outlast_retries(&scene).await),
        ["Opened pull request #1"]
    );
    assert_eq!(scene.repo.pulls().len(), 1);
}
