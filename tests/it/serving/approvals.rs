//! Work that waits for a person.

use chrono::TimeDelta;
use loops::publish::Published;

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

const PROTECTED: &str = "own: { schedule: hourly, run: echo '* @writer' > CODEOWNERS }";

#[tokio::test]
async fn a_change_that_waits_or_was_denied_is_asked_about_again_only_by_a_person() {
    let (scene, issue) = waiting(PROTECTED).await;
    scene.advance(TimeDelta::hours(1)).await;
    say(&scene, "writer", issue, "/loops deny 1").await;
    scene.advance(TimeDelta::hours(1)).await;
    say(&scene, "writer", issue, "/loops run").await;

    let runs = runs(&scene).await;
    let reasons = runs[1..3].iter().map(|run| run.reason.as_deref().unwrap());
    assert_eq!(
        reasons.collect::<Vec<_>>(),
        [
            "The same change waits already, in approval 1.",
            "writer denied the same change, in approval 1. Run now asks again."
        ]
    );
    assert_eq!(
        states(&scene).await,
        ["cancelled", "skipped", "skipped", "needs-approval"]
    );
}

#[tokio::test]
async fn nobody_is_asked_about_a_change_that_is_open_or_was_rejected() {
    let (scene, issue) = waiting(PROTECTED).await;
    say(&scene, "writer", issue, "/loops approve 1").await;
    scene.advance(TimeDelta::hours(1)).await;
    scene.repo.close("writer", scene.repo.pulls()[0].number);
    scene.advance(TimeDelta::hours(1)).await;

    assert_eq!(states(&scene).await, ["succeeded"; 3]);
    let runs = runs(&scene).await;
    let note = |at: usize| Published::of(&runs[at]).notes.concat();
    assert!(note(1).contains("open already"), "{}", note(1));
    assert!(note(2).contains("closed unmerged"), "{}", note(2));
    assert_eq!(scene.repo.pulls().len(), 1);
}

#[tokio::test]
async fn the_run_after_one_that_was_held_back_still_sees_the_same_commits_as_new() {
    let scene = with_loops("count: { run: echo $LOOPS_RUN > COUNT }").await;
    scene.ask("/loops run").await;
    let before = row(&scene, "count").await;
    assert!(before.last_commit.is_some());
    scene
        .repo
        .push_to("writer", "loops/count/update", &[("mine", "")]);
    scene.repo.push("writer", &[("more", "")]);
    scene.ask("/loops run").await;

    let run = scene.last_run().await;
    assert!(run.state.is_good() && Published::of(&run).held_back);
    let after = row(&scene, "count").await;
    assert_eq!(
        (after.last_commit, after.last_time),
        (before.last_commit, before.last_time)
    );
}

#[tokio::test]
async fn a_change_that_was_rejected_is_not_left_for_the_next_run() {
    let scene = with_loops("greet: { run: echo hello > GREETING }").await;
    scene.ask("/loops run").await;
    scene.repo.close("writer", scene.repo.pulls()[0].number);
    let newer = scene.repo.push("writer", &[("more", "")]);
    scene.ask("/loops run").await;
    assert!(Published::of(&scene.last_run().await).held_back);
    assert_eq!(row(&scene, "greet").await.last_commit, Some(newer));
}

#[tokio::test]
async fn a_change_that_is_approved_late_does_not_replace_a_newer_one() {
    let (scene, issue) = waiting("count: { permissions: ask, run: echo $LOOPS_RUN > COUNT }").await;
    let newer = scene.repo.push("writer", &[("more", "")]);
    scene.advance(TimeDelta::minutes(1)).await;
    say(&scene, "writer", issue, "/loops run").await;
    say(&scene, "writer", issue, "/loops approve 2").await;
    say(&scene, "writer", issue, "/loops approve 1").await;

    assert_eq!(
        scene.repo.file("loops/count/update", "COUNT").unwrap(),
        "2\n"
    );
    let notes = Published::of(&runs(&scene).await[0]).notes.concat();
    assert!(notes.contains("a later run has written"), "{notes}");
    assert_eq!(row(&scene, "count").await.last_commit, Some(newer));
}

#[tokio::test]
async fn an_issue_that_is_approved_late_does_not_close_a_newer_one() {
    let (scene, issue) = waiting(
        r#"digest: { permissions: ask, outputs: { issues: { close-older: true } }, run: "loops tool propose_issue '{\"title\": \"Run '$LOOPS_RUN'\"}'" }"#,
    )
    .await;
    for command in ["run", "approve 2", "approve 1"] {
        say(&scene, "writer", issue, &format!("/loops {command}")).await;
    }

    let newer = scene
        .repo
        .issues()
        .into_iter()
        .find(|it| it.title == "Run 2");
    assert_eq!(newer.unwrap().state(), "open");
    assert_eq!(states(&scene).await, ["succeeded"; 2]);
}

#[tokio::test]
async fn a_change_is_asked_about_again_once_the_one_that_waits_is_overtaken() {
    let scene = with_loops("copy: { on: push, permissions: ask, run: cp wanted made }").await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    let want = async |text| {
        scene.repo.push("writer", &[("wanted", text)]);
        scene.settle().await;
    };
    want("a").await;
    want("b").await;
    say(&scene, "writer", issue, "/loops approve 2").await;
    want("a").await;

    assert_eq!(states(&scene).await.last().unwrap(), "needs-approval");
}

#[tokio::test]
async fn runs_that_repeat_a_waiting_change_count_against_an_outsiders_three() {
    let scene =
        with_loops("greet: { on: issue.commented, outsiders: true, run: echo hello > GREETING }")
            .await;
    let issue = scene.repo.open_issue("writer", "A place to talk", "");
    for number in 0..4 {
        say(&scene, "stranger", issue, &format!("Remark {number}")).await;
    }

    assert_eq!(row(&scene, "greet").await.runs_started, 3);
}
