//! Only the default branch's file is obeyed, as it is at the branch's head.

use super::*;
use crate::support::github::Webhooks;

async fn command(scene: &Scene) -> String {
    row(scene, "greet").await.definition.run.unwrap()
}

#[tokio::test]
async fn a_broken_file_gets_a_failing_check_and_the_last_good_one_stays_in_force() {
    let scene = with_loops("greet: { run: echo one }").await;
    push_loops(&scene, "writer", "greet: { run: echo two, shedule: daily }").await;

    let [check] = &scene.repo.check_runs()[..] else {
        panic!("{}", scene.repo.show_all())
    };
    assert_eq!(check.conclusion.as_deref(), Some("failure"));
    assert_eq!(
        (
            &check.annotations[0]["path"],
            &check.annotations[0]["start_line"]
        ),
        (&".loops.yml".into(), &2.into())
    );
    assert!(
        check.annotations[0]["message"]
            .as_str()
            .unwrap()
            .contains("schedule")
    );
    assert_eq!(command(&scene).await, "echo one");
}

#[tokio::test]
async fn both_file_names_at_once_are_an_error() {
    let scene = with_loops("greet: { run: echo one }").await;
    scene.repo.push(
        "writer",
        &[(".loops.yaml", &file_of("greet: { run: echo two }"))],
    );
    scene.settle().await;
    assert_eq!(
        scene.repo.check_runs()[0].conclusion.as_deref(),
        Some("failure")
    );
    assert_eq!(command(&scene).await, "echo one");

    scene.repo.delete_file("writer", ".loops.yml");
    scene.settle().await;
    assert_eq!(command(&scene).await, "echo two");
}

#[tokio::test]
async fn of_two_pushes_out_of_order_the_branchs_head_wins() {
    let scene = with_loops("greet: { run: echo one }").await;
    scene.github.set(|it| it.webhooks = Webhooks::Held);
    for word in ["two", "three"] {
        scene.repo.push(
            "writer",
            &[(
                ".loops.yml",
                &file_of(&format!("greet: {{ run: echo {word} }}")),
            )],
        );
    }
    scene.github.release_webhooks_reversed();
    scene.settle().await;

    assert_eq!(command(&scene).await, "echo three");
}

#[tokio::test]
async fn a_pull_request_that_edits_the_file_is_run_by_the_default_branchs() {
    let scene = with_loops("greet: { on: pr.opened, run: echo ours }").await;
    scene.repo.push_to(
        "writer",
        "topic",
        &[(
            ".loops.yml",
            &file_of("greet: { on: pr.opened, run: echo theirs }"),
        )],
    );
    scene
        .repo
        .open_pull("writer", "topic", "Change the loop", "");
    scene.settle().await;

    assert_eq!(history(&scene).await, "greet: nothing-to-do: ours\n");
}

#[tokio::test]
async fn deliveries_that_failed_while_we_were_down_are_fetched_and_handled_once() {
    let mut scene = with_loops("greet: { on: issue.opened, run: echo one }").await;
    scene.stop().await;
    scene.repo.push(
        "writer",
        &[(
            ".loops.yml",
            &file_of("greet: { on: issue.opened, run: echo two }"),
        )],
    );
    scene.repo.open_issue("writer", "While it was down", "");
    scene.github.delivered().await;
    for _ in 0..2 {
        scene.restart().await;
    }

    assert_eq!(history(&scene).await, "greet: nothing-to-do: two\n");
}

#[tokio::test]
async fn a_push_whose_webhook_left_no_trace_is_found_by_the_periodic_comparison() {
    let scene = with_loops("greet: { run: echo one }").await;
    scene.github.set(|it| it.webhooks = Webhooks::Lost);
    push_loops(&scene, "writer", "greet: { run: echo two }").await;
    assert_eq!(command(&scene).await, "echo one");

    scene.advance(chrono::TimeDelta::hours(7)).await;
    assert_eq!(command(&scene).await, "echo two");

    scene.github.forget_requests();
    scene.advance(chrono::TimeDelta::hours(7)).await;
    let on_repository: Vec<_> = scene
        .github
        .requests()
        .into_iter()
        .map(|call| call.path)
        .filter(|path| path.starts_with("/repos/"))
        .collect();
    assert_eq!(on_repository, [""; 0], "an idle repository costs no call");
}
