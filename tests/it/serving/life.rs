//! Pauses, owners and notices.

use chrono::TimeDelta;
use loops::policy::PauseCause;

use super::*;
use crate::support::github::Webhooks;
use crate::support::model::Act;

async fn pause_of(scene: &Scene, name: &str) -> Option<PauseCause> {
    row(scene, name).await.pause.map(|pause| pause.cause)
}

#[tokio::test]
async fn five_failures_pause_a_loop_with_one_notice_and_resume_revives_it() {
    let scene = with_loops("build: { schedule: hourly, run: test -f MENDED && echo built }").await;
    for _ in 0..10 {
        scene.advance(TimeDelta::hours(1)).await;
    }
    assert_eq!(
        states(&scene).await,
        [["failed"; 5], ["skipped"; 5]].concat()
    );
    assert_eq!(
        (scene.repo.issues().len(), scene.repo.all_comments().len()),
        (1, 1)
    );
    assert_eq!(
        scene.repo.check("loops / build").conclusion.as_deref(),
        Some("neutral")
    );
    insta::assert_snapshot!(status_issue(&scene));

    scene.repo.push("writer", &[("MENDED", "")]);
    assert_eq!(
        say(&scene, "writer", 1, "/loops resume build").await,
        "`build` goes on."
    );
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(states(&scene).await.last().unwrap(), "nothing-to-do");
    assert_eq!(row(&scene, "build").await.notice, None);
}

#[tokio::test]
async fn run_now_works_on_a_paused_loop() {
    let scene = with_loops("greet: { schedule: hourly, run: echo hello }").await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    say(&scene, "writer", issue, "/loops pause greet").await;
    scene.advance(TimeDelta::hours(1)).await;
    say(&scene, "writer", issue, "/loops run").await;

    assert_eq!(states(&scene).await, ["skipped", "nothing-to-do"]);
    assert_eq!(pause_of(&scene, "greet").await, Some(PauseCause::Person));
}

#[tokio::test]
async fn a_provider_that_refuses_its_key_pauses_the_loop_at_once() {
    let scene = with_loops("tidy: { schedule: hourly, prompt: Tidy. }").await;
    scene.model.then([Act::status(401).forever()]);
    for _ in 0..2 {
        scene.advance(TimeDelta::hours(1)).await;
    }
    assert_eq!(states(&scene).await, ["failed", "skipped"]);
    assert_eq!(pause_of(&scene, "tidy").await, Some(PauseCause::Refused));
    assert_eq!(scene.repo.all_comments().len(), 1);
}

#[tokio::test]
async fn what_the_operator_does_not_offer_is_named_before_anything_is_spent() {
    let scene = with_loops("tidy: { schedule: hourly, prompt: Tidy., mcp: tracker, setup: 'true', secrets: NPM_TOKEN }").await;
    scene.advance(TimeDelta::hours(1)).await;

    let history = history(&scene).await;
    assert!(
        history.starts_with("tidy: failed")
            && history.contains("tracker")
            && history.contains("NPM_TOKEN"),
        "{history}"
    );
    assert!(scene.model.requests().is_empty());
}

#[tokio::test]
async fn a_loop_pauses_at_the_end_of_its_life_and_an_edit_revives_it() {
    let loops = "twice: { schedule: hourly, max-runs: 2, run: echo ran }
                 today: { on: issue.closed, expires: 2027-03-01, run: echo ran }
                 last: { schedule: daily at 9am, expires: 2027-03-01, run: echo ran }";
    let scene = with_loops(loops).await;
    for _ in 0..3 {
        scene.advance(TimeDelta::hours(1)).await;
    }
    assert_eq!(history(&scene).await.matches("nothing-to-do").count(), 3);
    assert_eq!(pause_of(&scene, "today").await, None);
    scene.advance(TimeDelta::days(1)).await;
    for name in ["twice", "today", "last"] {
        assert_eq!(
            pause_of(&scene, name).await,
            Some(PauseCause::Ended),
            "{name}"
        );
    }
    assert!(
        say(&scene, "writer", 1, "/loops resume twice")
            .await
            .contains("Raise that")
    );

    push_loops(
        &scene,
        "writer",
        &loops
            .replace("2027-03-01", "2027-04-01")
            .replace("runs: 2", "runs: 3"),
    )
    .await;
    for name in ["twice", "today", "last"] {
        assert_eq!(pause_of(&scene, name).await, None, "{name}");
    }
}

#[tokio::test]
async fn an_owner_leaves_and_an_admin_takes_the_loop_over() {
    let scene = with_loops("greet: { schedule: hourly, run: echo hello }").await;
    assert_eq!(row(&scene, "greet").await.owner.as_deref(), Some("writer"));
    scene.github.remove_member("acme", "writer");
    scene.settle().await;
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(states(&scene).await, ["skipped"]);
    insta::assert_snapshot!(status_issue(&scene));

    scene.repo.set_permission("reader", "write");
    assert!(
        say(&scene, "reader", 1, "/loops resume greet")
            .await
            .contains("cannot go on yet")
    );
    assert_eq!(
        say(&scene, "reader", 1, "/loops accept greet").await,
        "Only an admin can take `greet` over."
    );
    assert_eq!(
        say(&scene, "admin", 1, "/loops accept greet").await,
        "`greet` is accepted."
    );
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(states(&scene).await, ["skipped", "nothing-to-do"]);
    assert_eq!(row(&scene, "greet").await.owner.as_deref(), Some("admin"));
}

#[tokio::test]
async fn naming_somebody_else_as_owner_waits_for_their_accept() {
    let scene =
        with_loops("greet: { schedule: hourly, owner: '@acme/core', run: echo hello }").await;
    scene.github.join_team("acme/core", "admin");
    scene.advance(TimeDelta::hours(1)).await;
    assert!(
        say(&scene, "writer", 1, "/loops accept greet")
            .await
            .starts_with("That is not yours")
    );
    say(
        &scene,
        "writer",
        1,
        "/loops pause greet\n/loops resume greet",
    )
    .await;
    assert_eq!(pause_of(&scene, "greet").await, Some(PauseCause::Owner));

    say(&scene, "admin", 1, "/loops accept greet").await;
    scene.advance(TimeDelta::hours(1)).await;
    assert_eq!(states(&scene).await, ["skipped", "nothing-to-do"]);
    assert_eq!(
        row(&scene, "greet").await.owner.as_deref(),
        Some("acme/core")
    );
}

const GUARDED: &str = "loops:\n  greet: { managed-by: admins, run: echo $WORD }\n";

async fn guarded() -> Scene {
    let scene = bare(|_| {}).await;
    scene.repo.open_issue("writer", "A place to ask", "");
    scene.repo.push("admin", &[(".loops.yml", GUARDED)]);
    scene.settle().await;
    scene
}

#[tokio::test]
async fn the_answer_to_accept_says_which_change_it_took() {
    let scene = guarded().await;
    for command in ["echo harmless", "echo swapped"] {
        let file = GUARDED.replace("echo $WORD", command);
        scene.repo.push("writer", &[(".loops.yml", &file)]);
        scene.settle().await;
    }
    assert_eq!(
        say(&scene, "admin", 1, "/loops accept greet").await,
        "`greet` is accepted.\n- `run` goes from `echo $WORD` to `echo swapped`"
    );
}

#[tokio::test]
async fn a_change_by_somebody_who_does_not_manage_the_loop_waits_however_it_is_made() {
    let direct = GUARDED.replace("admins", "writers");
    let through_defaults = format!("defaults: {{ env: {{ WORD: other }} }}\n{GUARDED}");
    for pushes in [vec![&*direct], vec![&through_defaults], vec!["", &direct]] {
        let scene = guarded().await;
        let before = row(&scene, "greet").await.definition;
        for file in pushes {
            scene.repo.push("writer", &[(".loops.yml", file)]);
            scene.settle().await;
        }
        assert_eq!(
            say(&scene, "writer", 1, "/loops run").await,
            "`greet` is managed by the repository's admins."
        );
        say(&scene, "writer", 1, "/loops accept greet").await;
        assert_eq!(row(&scene, "greet").await.definition, before);

        say(&scene, "admin", 1, "/loops accept greet").await;
        let row = row(&scene, "greet").await;
        assert!(row.definition != before && row.pending.is_none() && row.notice.is_none());
    }
}

#[tokio::test]
async fn an_admins_push_does_not_carry_in_somebody_elses_change() {
    let scene = guarded().await;
    scene.github.set(|it| it.webhooks = Webhooks::Held);
    let theirs = GUARDED.replace("$WORD", "theirs");
    scene.repo.push("writer", &[(".loops.yml", &theirs)]);
    scene.repo.push(
        "admin",
        &[(
            ".loops.yml",
            &format!("{theirs}  other: {{ run: echo other }}\n"),
        )],
    );
    scene.github.release_webhooks_reversed();
    scene.settle().await;

    let greet = row(&scene, "greet").await;
    assert_eq!(greet.definition.run.as_deref(), Some("echo $WORD"));
    assert_eq!(greet.pending.unwrap().by.as_deref(), Some("writer"));
    assert_eq!(row(&scene, "other").await.owner.as_deref(), Some("admin"));
}

#[tokio::test]
async fn a_managers_own_change_holds_at_once() {
    let scene = guarded().await;
    scene.repo.push(
        "admin",
        &[(".loops.yml", &GUARDED.replace("$WORD", "mine"))],
    );
    scene.settle().await;

    assert_eq!(
        row(&scene, "greet").await.definition.run.as_deref(),
        Some("echo mine")
    );
    assert!(scene.github.writes().is_empty());
}

#[tokio::test]
async fn the_merge_of_loops_delete_takes_the_history_at_once() {
    let scene = with_loops("greet: { run: echo hello }\nother: { run: echo other }").await;
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    say(&scene, "writer", issue, "/loops run greet").await;
    say(&scene, "writer", issue, "/loops delete greet").await;
    assert_eq!(runs(&scene).await.len(), 1);
    scene.repo.merge("writer", scene.repo.pulls()[0].number);
    scene.settle().await;

    assert!(runs(&scene).await.is_empty() && row_in(&scene, &scene.repo, "greet").await.is_none());
    assert!(row(&scene, "other").await.removed_at.is_none());
}
