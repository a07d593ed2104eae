//! From `.loops.yml` to a draft pull request, with the real Claude Code program in the real sandbox.

use chrono::TimeDelta;

use super::*;
use crate::support::model::Act;

const TIDY: &str =
    "tidy: { schedule: every weekday at 9am, agent: claude-code, prompt: Add a greeting. }";

fn script() -> [Act; 3] {
    [
        Act::shell("echo hello > GREETING"),
        Act::propose_pull_request("greeting", "Add a greeting", "It was missing."),
        Act::finish("done", "Added the greeting."),
    ]
}

fn assert_delivered(scene: &Scene) {
    let [pull] = &scene.repo.pulls()[..] else {
        panic!("{}", scene.repo.show_all())
    };
    assert!(pull.draft);
    assert_eq!(
        (&*pull.title, &*pull.head, &pull.files[..]),
        (
            "Add a greeting",
            "loops/tidy/greeting",
            &["GREETING".to_owned()][..]
        )
    );
    let check = scene.repo.check("loops / tidy");
    assert_eq!(
        (check.conclusion.as_deref(), Some(check.head_sha)),
        (Some("success"), scene.repo.sha("main"))
    );
    assert!(
        check.summary.contains("Added the greeting."),
        "{}",
        check.summary
    );
}

#[tokio::test]
async fn a_comment_brings_a_draft_pull_request_a_check_run_and_one_answer() {
    let scene = with_loops(TIDY).await;
    scene.model.then(script());
    let issue = scene.repo.open_issue("writer", "Greet people", "");
    let comment = scene.repo.comment("writer", issue, "/loops run tidy");
    scene.settle().await;

    assert_delivered(&scene);
    assert_eq!(scene.repo.reactions(comment), ["eyes"]);
    let [answer] = &scene.repo.replies(issue)[..] else {
        panic!("{}", scene.repo.show(issue))
    };
    assert!(
        answer.body.contains("/pull/2") || answer.body.contains("#2"),
        "{}",
        answer.body
    );
    assert!(runs(&scene).await[0].cost.0 > 0);
}

#[tokio::test]
async fn a_due_time_brings_a_draft_pull_request_and_no_comment() {
    let scene = with_loops(TIDY).await;
    scene.model.then(script());
    scene.advance(TimeDelta::hours(1)).await;

    assert_delivered(&scene);
    assert!(scene.repo.all_comments().is_empty());
    assert_eq!(
        row(&scene, "tidy").await.next_due,
        "2027-03-02T09:00:00Z".parse().ok()
    );
}

#[tokio::test]
async fn run_again_is_for_writers() {
    let scene = with_loops("greet: { schedule: hourly, run: echo hello }").await;
    scene.advance(TimeDelta::hours(1)).await;
    let check = scene.repo.check("loops / greet").id;
    scene.repo.click("reader", check, "run-again");
    scene.settle().await;
    assert_eq!(runs(&scene).await.len(), 1);

    scene.repo.click("writer", check, "run-again");
    scene.settle().await;
    assert_eq!(states(&scene).await, ["nothing-to-do", "nothing-to-do"]);
}

#[tokio::test]
async fn a_scheduled_run_that_precheck_ends_writes_nothing_and_calls_no_model() {
    let scene = with_loops("tidy: { schedule: hourly, precheck: exit 1, prompt: Tidy. }").await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.advance(TimeDelta::minutes(10)).await;

    assert_eq!(
        history(&scene).await,
        "tidy: nothing-to-do: `precheck` found nothing to do.\n"
    );
    assert!(scene.github.writes().is_empty() && scene.model.requests().is_empty());
    assert_eq!(row(&scene, "tidy").await.last_commit, None);
}

#[tokio::test]
async fn a_sandbox_that_cannot_start_fails_the_run_and_says_how_to_mend_the_machine() {
    let scene = bare(|settings| settings.sandbox.path.clear()).await;
    push_loops(&scene, "writer", "greet: { run: echo hello > GREETING }").await;
    let issue = scene.repo.open_issue("writer", "Greet", "");

    let answer = say(&scene, "writer", issue, "/loops run").await;
    assert!(answer.contains("bubblewrap"), "{answer}");
    assert_eq!(states(&scene).await, ["failed"]);
    assert!(scene.repo.pulls().is_empty());
}

#[tokio::test]
async fn a_stopped_server_hands_its_run_back_and_the_next_one_finishes_it() {
    let mut scene = with_loops("tidy: { schedule: hourly, prompt: Tidy. }").await;
    scene
        .model
        .then([Act::Hang, Act::finish("done", "Tidied.")]);
    scene.clock.advance(TimeDelta::hours(1));
    scene.model.asked(1).await;
    scene.restart().await;

    assert_eq!(history(&scene).await, "tidy: succeeded: Tidied.\n");
}
