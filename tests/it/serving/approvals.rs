//! Work that waits for a person.

use chrono::TimeDelta;

use super::*;
use crate::support::model::{Act, Gate};

async fn waiting(definition: &str) -> (Scene, u64) {
    let scene = with_loops(definition).await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    let answer = say(&scene, "writer", issue, "/loops run").await;
    assert!(answer.contains("/loops approve 1"), "{answer}");
    assert!(scene.repo.pulls().is_empty());
    (scene, issue)
}

const ASK: &str = "greet: { permissions: ask, run: echo hello > GREETING }";

#[tokio::test]
async fn an_approved_proposal_is_published_after_a_restart_without_running_again() {
    let (mut scene, issue) = waiting(ASK).await;
    scene.restart().await;
    say(&scene, "reader", issue, "/loops approve 1").await;
    say(&scene, "writer", issue, "/loops permissions 1 auto").await;
    assert_eq!(states(&scene).await, ["needs-approval"]);

    say(&scene, "writer", issue, "/loops approve 1").await;
    assert_eq!(scene.repo.pulls()[0].files, ["GREETING"]);
    assert_eq!(row(&scene, "greet").await.runs_started, 1);
    assert_eq!(
        say(&scene, "writer", issue, "/loops deny 1").await,
        "Approval 1 is approved already."
    );
}

#[tokio::test]
async fn a_protected_path_waits_and_the_check_runs_button_approves_it() {
    let (scene, _) = waiting("own: { run: echo '* @writer' > CODEOWNERS }").await;
    scene
        .repo
        .click("writer", scene.repo.check("loops / own").id, "approve:1");
    scene.settle().await;

    assert_eq!(scene.repo.pulls()[0].files, ["CODEOWNERS"]);
}

#[tokio::test]
async fn a_denial_and_an_expiry_publish_nothing_and_keep_the_patch() {
    let (scene, issue) = waiting(ASK).await;
    say(&scene, "writer", issue, "/loops run").await;
    say(&scene, "writer", issue, "/loops deny 1 not this week").await;
    scene.advance(TimeDelta::days(8)).await;

    insta::assert_snapshot!(history(&scene).await, @r"
    greet: cancelled: Denied by writer. not this week
    greet: cancelled: Not approved. Nobody answered in time.
    ");
    assert!(scene.repo.pulls().is_empty());
    let patch = scene.db().await.patch(1).await.unwrap();
    assert!(patch.unwrap().contains("+hello"));
}

#[tokio::test]
async fn the_mode_of_a_live_run_can_be_tightened_but_full_needs_the_operator() {
    let scene = with_loops("greet: { prompt: Greet. }").await;
    let gate = Gate::default();
    scene.model.then([
        Act::write("GREETING", "hello"),
        Act::wait(&gate),
        Act::say("Done."),
    ]);
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    scene.repo.comment("writer", issue, "/loops run");
    scene.model.asked(2).await;
    scene.repo.comment(
        "writer",
        issue,
        "/loops permissions 1 full\n/loops permissions 1 ask",
    );
    scene
        .until(async || {
            scene
                .repo
                .show(issue)
                .contains("now has `ask`")
                .then_some(())
        })
        .await;
    gate.open();
    scene.settle().await;

    assert!(
        scene
            .repo
            .show(issue)
            .contains("`full` needs the consent of the operator")
    );
    assert_eq!(states(&scene).await, ["needs-approval"]);
}
