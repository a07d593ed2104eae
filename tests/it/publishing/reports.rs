//! Check runs, answers, the status issue, and what is written about `.loops.yml`.

use insta::assert_snapshot;
use loops::config::{Diagnostic, Diagnostics};
use loops::github::Reaction;
use loops::publish::{FileChange, PublishError};
use loops::run::{Asked, Place};

use super::*;
use crate::support::github::Fault;

const FAILS_WITHOUT_OK: &str = "run: echo private words; test -e ok";

#[tokio::test]
async fn one_comment_answers_a_command_and_all_the_runs_that_it_starts() {
    let scene =
        Scene::start("loops: {a: {run: touch a; echo Made a.}, b: {run: echo All is well.}}").await;
    let issue = scene.ask("/loops run a\n/loops run b\n/loops run c").await;
    assert_eq!(scene.repo.replies(issue).len(), 1);
    assert_snapshot!(seen(&scene, &scene.repo.replies(issue)[0].to_string()), @r"
    comment by loops[bot]
    | There is no loop `c`. `/loops list` shows them all.
    |
    | **`a` succeeded** ([run 1](https://loops.test/runs/1), $0.00, [time])
    |
    | - [Opened pull request #2](https://github.test/acme/widgets/pull/2)
    |
    | Made a.
    |
    | **`b` found nothing to do** ([run 2](https://loops.test/runs/2), $0.00, [time])
    |
    | All is well.
    ");

    scene.github.forget_requests();
    let publisher = publisher(&scene).await;
    for run in scene.runs().await {
        publisher.report(&run).await.unwrap();
    }
    assert_eq!(scene.github.writes().len(), 0, "nothing has changed");
}

#[tokio::test]
async fn a_public_repository_shows_only_the_state_unless_the_loop_says_otherwise() {
    for (report, shows) in [("report: private", false), ("report: public", true)] {
        let scene = hourly_with(
            &["run: touch private-file; echo private words; false", report],
            |scene| scene.repo.make_public(),
        )
        .await;
        scene.ask("/loops run sync").await;
        let all = scene.repo.show_all();
        for private in ["private words", "private-file", "$0.00"] {
            assert_eq!(all.contains(private), shows, "{private} in {all}");
        }
        if !shows {
            assert_snapshot!(seen(&scene, &all), @r"
            issue #1 by writer, open: Chores

            comment by writer :eyes:
            | /loops run sync

            comment by loops[bot]
            | **`sync` failed** ([run 1](https://loops.test/runs/1))
            |
            | This repository is public, so the reason is not shown. `report: public` shows it here; on a server, so do the dashboard and `loops logs 1`.

            issue #2 by loops[bot], open: Loops status
            | ### Needs attention
            |
            | - `sync`: It failed in [run 1](https://loops.test/runs/1).
            |
            | ### Loops
            |
            | | Loop | State | When | Next run | Last run | Runs | Success | Merged | This month |
            | |---|---|---|---|---|--:|--:|--:|--:|
            | | `sync` | active | every hour (UTC) | 2027-01-04 09:00 UTC | 2027-01-04 08:00 UTC, [failed](https://loops.test/runs/1) | 1 | 0% | – | – |
            |
            | Loops keeps this issue up to date. Comment `/loops help` to see what you can ask of it.

            comment by loops[bot]
            | @admin, the loop `sync` needs attention.
            |
            | It failed in [run 1](https://loops.test/runs/1).

            check run loops / sync, neutral: The run failed, which is no fault of this commit
            | **`sync` failed** ([run 1](https://loops.test/runs/1))
            |
            | This repository is public, so the reason is not shown. `report: public` shows it here; on a server, so do the dashboard and `loops logs 1`.
            buttons: Run again
            ");
        }
    }
}

#[tokio::test]
async fn a_run_that_needs_approval_shows_its_patch_and_buttons() {
    let scene = hourly(&[COPY, "permissions: ask"]).await;
    next_run(&scene).await;
    assert_snapshot!(seen(&scene, &scene.repo.show_all()), @r"
    issue #1 by loops[bot], open: Loops status
    | ### Needs attention
    |
    | - `sync`: In [run 1](https://loops.test/runs/1): Publishing needs approval because the loop has `permissions: ask`. Answer with `/loops approve 1` or `/loops deny 1`.
    |
    | ### Loops
    |
    | | Loop | State | When | Next run | Last run | Runs | Success | Merged | This month |
    | |---|---|---|---|---|--:|--:|--:|--:|
    | | `sync` | active | every hour (UTC) | 2027-01-04 10:00 UTC | – | 1 | – | – | $0.00 |
    |
    | Loops keeps this issue up to date. Comment `/loops help` to see what you can ask of it.

    comment by loops[bot]
    | @admin, the loop `sync` needs attention.
    |
    | In [run 1](https://loops.test/runs/1): Publishing needs approval because the loop has `permissions: ask`. Answer with `/loops approve 1` or `/loops deny 1`.

    check run loops / sync, action_required: Needs approval
    | **`sync` needs approval** ([run 1](https://loops.test/runs/1))
    |
    | Publishing needs approval because the loop has `permissions: ask`. Answer with `/loops approve 1` or `/loops deny 1`.
    |
    | ### Proposed
    |
    | ```
    | Changes from the loop sync
    |
    | This is what came of running:
    |
    |     cp wanted.txt made.txt
    | ```
    |
    | ### Patch
    |
    | ```diff
    | diff --git a/made.txt b/made.txt
    | new file mode 100644
    | index [commit]..[commit]
    | --- /dev/null
    | +++ b/made.txt
    | @@ -0,0 +1 @@
    | +one
    | ```
    buttons: Approve, Deny
    ");

    scene
        .repo
        .click("writer", scene.repo.check("loops / sync").id, "Approve");
    scene.advance(TimeDelta::minutes(1)).await;
    scene.advance(TimeDelta::minutes(1)).await;
    let [check] = &scene.repo.check_runs()[..] else {
        panic!("not one check run")
    };
    assert_eq!(
        (check.conclusion.as_deref(), check.buttons()),
        (Some("success"), vec!["Run again".to_owned()])
    );
    assert!(
        scene.repo.replies(1)[0]
            .body
            .starts_with("The loop `sync` no longer needs attention.")
    );
}

#[tokio::test]
async fn a_check_run_that_github_has_deleted_is_made_again() {
    let scene = hourly(&[COPY, "permissions: ask"]).await;
    next_run(&scene).await;
    scene
        .repo
        .delete_check_run(scene.repo.check("loops / sync").id);
    scene.ask("/loops approve 1").await;
    assert_eq!(scene.repo.check("loops / sync").title, "Succeeded");
}

async fn fail_or_not(scene: &Scene) {
    next_run(scene).await;
    scene.advance(TimeDelta::minutes(1)).await;
}

#[tokio::test]
async fn the_status_issue_opens_with_the_first_trouble_and_has_one_notice_per_loop() {
    let scene = hourly_with(&[FAILS_WITHOUT_OK], |scene| {
        drop(scene.repo.push("writer", &[("ok", "")]))
    })
    .await;
    fail_or_not(&scene).await;
    assert!(scene.repo.issues().is_empty());

    scene.repo.delete_file("writer", "ok");
    for _ in 0..3 {
        fail_or_not(&scene).await;
    }
    assert_snapshot!(seen(&scene, &scene.repo.show(1)), @r"
    issue #1 by loops[bot], open: Loops status
    | ### Needs attention
    |
    | - `sync`: Run 4 failed: the command exited with code 1
    |
    | ### Loops
    |
    | | Loop | State | When | Next run | Last run | Runs | Success | Merged | This month |
    | |---|---|---|---|---|--:|--:|--:|--:|
    | | `sync` | active | every hour (UTC) | 2027-01-04 13:00 UTC | 2027-01-04 12:03 UTC, [failed](https://loops.test/runs/4) | 4 | 25% | – | $0.00 |
    |
    | Loops keeps this issue up to date. Comment `/loops help` to see what you can ask of it.

    comment by loops[bot]
    | @admin, the loop `sync` needs attention.
    |
    | Run 4 failed: the command exited with code 1
    |
    | ```
    | private words
    | ```
    ");

    // Trouble that comes back soon edits the notice, and after a quiet day notifies anew.
    for (quiet, notices) in [(TimeDelta::zero(), 1), (TimeDelta::days(1), 2)] {
        scene.repo.push("writer", &[("ok", "")]);
        fail_or_not(&scene).await;
        assert!(
            scene
                .repo
                .replies(1)
                .iter()
                .all(|notice| notice.body.contains("no longer needs attention"))
        );
        scene.advance(quiet).await;
        scene.repo.delete_file("writer", "ok");
        fail_or_not(&scene).await;
        let replies = scene.repo.replies(1);
        assert_eq!(
            (replies.len(), replies[notices - 1].body.starts_with('@')),
            (notices, true)
        );
    }
    assert_eq!(scene.repo.issues().len(), 1);
}

#[tokio::test]
async fn a_closed_status_issue_stays_closed_and_a_deleted_one_is_replaced() {
    let scene = hourly(&[FAILS_WITHOUT_OK]).await;
    fail_or_not(&scene).await;
    scene.repo.close("writer", 1);
    fail_or_not(&scene).await;
    assert_eq!(
        (scene.repo.issues().len(), scene.repo.issue(1).state()),
        (1, "closed")
    );
    scene.repo.delete_issue("admin", 1);
    fail_or_not(&scene).await;
    assert_eq!(
        (&*scene.repo.issue(2).title, scene.repo.replies(2).len()),
        ("Loops status", 1)
    );
}

#[tokio::test]
async fn a_repository_without_issues_does_without_the_status_issue() {
    let scene = hourly_with(&[FAILS_WITHOUT_OK], |scene| {
        scene.repo.set(|it| it.no_issues = true)
    })
    .await;
    fail_or_not(&scene).await;
    publisher(&scene).await.status_issue().await.unwrap();
    assert!(scene.repo.issues().is_empty());
}

#[tokio::test]
async fn the_status_issue_has_the_merge_rate_and_the_cost_of_a_merge() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.repo.merge("writer", 1);
    next_run_wanting(&scene, "two\n").await;
    scene.repo.close("writer", 2);
    scene.repo.delete_file("writer", "wanted.txt");
    fail_or_not(&scene).await;
    let status = scene.repo.issue(3).body;
    assert!(
        status.contains("| 3 | 66% | 1 of 2, $0.00 each |"),
        "{status}"
    );
}

#[tokio::test]
async fn reports_wait_while_the_rate_limit_is_near() {
    let scene = hourly(&[COPY]).await;
    let (run, publisher) = (next_run(&scene).await, publisher(&scene).await);
    scene.github.set(|it| it.rate_limit = Some(60));
    while !publisher.github.limit_is_near() {
        publisher.github.pull(1).await.unwrap();
    }
    assert!(matches!(
        publisher.report(&run).await,
        Err(PublishError::Retry { .. })
    ));
}

#[tokio::test]
async fn a_command_gets_its_reaction_wherever_it_was_written() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    let (repo, publisher) = (&scene.repo, publisher(&scene).await);
    let (comment, on_line) = (
        repo.comment("writer", 1, "A"),
        repo.comment_on_line("writer", 1, ("made.txt", 1), "B"),
    );
    let (review, deleted) = (
        repo.review("writer", 1, "COMMENT", "C", &[]),
        repo.comment("writer", 1, "D"),
    );
    repo.delete_comment("writer", deleted);
    for (place, id) in [
        (Place::Comment, comment),
        (Place::ReviewComment, on_line),
        (Place::Review, review),
        (Place::Comment, deleted),
    ] {
        for _ in 0..2 {
            publisher
                .react(
                    &Asked {
                        issue: 1,
                        place,
                        id,
                        login: "writer".into(),
                    },
                    Reaction::Eyes,
                )
                .await
                .unwrap();
        }
    }
    assert_eq!(
        [repo.reactions(comment), repo.reactions(on_line)],
        [["eyes"]; 2]
    );
    assert_eq!(repo.reviews(1).pop().unwrap().reactions.len(), 1);
}

#[tokio::test]
async fn a_broken_file_gets_one_check_with_as_many_annotations_as_github_takes() {
    let scene = hourly(&[COPY]).await;
    let (publisher, commit) = (publisher(&scene).await, scene.repo.sha("main").unwrap());
    let problem = |line| Diagnostic {
        line,
        column: 3,
        width: 1,
        message: "`x` is not a key".into(),
        help: Some("remove it".into()),
    };
    let problems = Diagnostics((1..=60).map(problem).collect());
    scene
        .github
        .on("POST */check-runs")
        .after_effect()
        .fail(Fault::Status(502));
    for _ in 0..2 {
        publisher
            .check_file(&commit, ".loops.yml", Err(&problems))
            .await
            .unwrap();
    }
    let [check] = &scene.repo.check_runs()[..] else {
        panic!("not one check run")
    };
    assert_eq!(
        (&*check.title, check.annotations.len()),
        (".loops.yml has 60 problems", 50)
    );
    assert!(
        check
            .summary
            .contains("- Line 60: `x` is not a key; remove it"),
        "{}",
        check.summary
    );
}

#[tokio::test]
async fn a_change_to_the_file_is_proposed_once_however_often_it_is_tried() {
    let scene = hourly(&[COPY]).await;
    let publisher = publisher(&scene).await;
    let change = FileChange {
        key: "delete-sync-1".into(),
        base: scene.repo.sha("main").unwrap(),
        path: ".loops.yml".into(),
        content: "\u{feff}loops: {}\r\n".into(),
        title: "Delete the loop sync".into(),
        body: "It will run no more.".into(),
        asked_by: "writer".into(),
    };
    scene
        .github
        .on("POST */git/refs")
        .after_effect()
        .fail(Fault::Status(502));
    scene
        .github
        .on("POST */pulls")
        .after_effect()
        .fail(Fault::Status(502));
    assert!(matches!(
        publisher.propose_file(&change).await,
        Err(PublishError::Retry { .. })
    ));
    for _ in 0..2 {
        assert_eq!(
            publisher.propose_file(&change).await.unwrap().number,
            Some(1)
        );
    }
    let pull = scene.repo.pull(1);
    assert_eq!(
        (pull.draft, scene.repo.file(&pull.head, ".loops.yml")),
        (false, Some(change.content))
    );
}

#[tokio::test]
async fn a_clock_that_steps_back_does_not_bring_the_rate_limit_near() {
    let scene = hourly(&[COPY]).await;
    let publisher = publisher(&scene).await;
    publisher.github.labels().await.unwrap();
    scene.clock.advance(TimeDelta::seconds(-1));
    assert!(!publisher.github.limit_is_near());
}
