//! A loop's pull request, from opening it to its fate.

use insta::assert_snapshot;
use loops::run::RunState;
use serde_json::json;

use super::*;
use crate::support::github::{Fault, Webhooks};
use crate::support::model::Act;

#[tokio::test]
async fn a_change_becomes_a_signed_draft_that_shows_what_was_checked() {
    let scene = hourly(&[COPY, "verify: grep -q one made.txt"]).await;
    assert_eq!(notes(&next_run(&scene).await), "");
    assert_snapshot!(seen(&scene, &scene.repo.show_all()), @r"
    draft pull request #1 by loops[bot], open: Changes from the loop sync
    loops/sync/update into main
    | This is what came of running:
    |
    |     cp wanted.txt made.txt
    |
    | ---
    |
    | Checked at [commit]:
    |
    | - ✅ `grep -q one made.txt`
    |
    | <sub>By the loop `sync`, [run 1](https://loops.test/runs/1) (its schedule), for $0.00. `/loops revise TEXT` asks for changes. Close it, and it is not offered again.</sub>
    diff --git a/made.txt b/made.txt
    new file mode 100644
    --- /dev/null
    +++ b/made.txt
    @@ -0,0 +1 @@
    +one

    check run loops / sync, success: Succeeded
    | **`sync` succeeded** ([run 1](https://loops.test/runs/1), $0.00, [time])
    |
    | - [Opened pull request #1](https://github.test/acme/widgets/pull/1)
    |
    | ### Checks
    |
    | ✅ `grep -q one made.txt`
    buttons: Run again
    ");
    assert_eq!(
        writes(&scene),
        [
            "POST git/trees",
            "POST git/commits",
            "POST git/refs",
            "POST pulls"
        ]
    );
    assert!(scene.repo.log(BRANCH)[0].signed);
}

#[tokio::test]
async fn the_same_change_writes_nothing_even_on_a_newer_base() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    for _ in 0..2 {
        assert_eq!(
            notes(&next_run(&scene).await),
            "The same change is open already, as #1."
        );
        assert_eq!(writes(&scene), [""; 0]);
        scene.repo.push("writer", &[("other.txt", "elsewhere\n")]);
    }
}

#[tokio::test]
async fn the_same_change_is_rebuilt_when_it_has_come_into_conflict() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    let base = scene.repo.push("writer", &[("other.txt", "elsewhere\n")]);
    scene
        .github
        .on("GET */pulls/1")
        .always()
        .fail(Fault::Rewrite(|pull| pull["mergeable"] = json!(false)));
    assert_eq!(notes(&next_run(&scene).await), "");
    assert_eq!(scene.repo.log(BRANCH)[1].sha, base);
}

#[tokio::test]
async fn another_change_replaces_our_commit_and_leaves_what_a_person_edited() {
    let scene = hourly(&[COPY, "verify: test -s made.txt"]).await;
    next_run(&scene).await;
    scene
        .repo
        .edit("writer", 1, json!({"title": "A better title"}));
    next_run_wanting(&scene, "two\n").await;

    let (pull, log) = (scene.repo.pull(1), scene.repo.log(BRANCH));
    assert_eq!(pull.title, "A better title");
    assert!(pull.body.contains("run 2"), "{}", pull.body);
    assert_eq!(Some(&log[1].sha), scene.repo.sha("main").as_ref());
    assert!(log[0].signed, "it stays signed although it was pushed");

    scene
        .repo
        .edit("writer", 1, json!({"body": "In my own words."}));
    next_run_wanting(&scene, "three\n").await;
    let pull = scene.repo.pull(1);
    assert_eq!(
        (&*pull.title, &*pull.body),
        ("A better title", "In my own words.")
    );
    assert_eq!(scene.repo.file(BRANCH, "made.txt").unwrap(), "three\n");
    assert_eq!(scene.repo.pulls().len(), 1);
}

#[tokio::test]
async fn a_rejection_sticks_without_its_webhook_until_it_is_reopened() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.github.set(|it| it.webhooks = Webhooks::Lost);
    scene.repo.close("writer", 1);
    scene
        .repo
        .push("writer", &[("other.txt", "the base moves on\n")]);
    let rejected = "The change was not published: it was offered in #1, which was closed unmerged.";
    assert_eq!(notes(&next_run(&scene).await), rejected);
    assert_eq!(writes(&scene), [""; 0]);

    scene.repo.reopen("writer", 1);
    assert_eq!(
        notes(&next_run(&scene).await),
        "The same change is open already, as #1."
    );
}

#[tokio::test]
async fn after_a_rejection_another_change_is_offered_but_never_the_first_again() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.repo.close("writer", 1);
    assert_eq!(notes(&next_run_wanting(&scene, "two\n").await), "");
    assert!(notes(&next_run_wanting(&scene, "one\n").await).contains("offered in #1"));
    assert_eq!(
        scene
            .repo
            .pulls()
            .iter()
            .map(|pull| pull.state)
            .collect::<Vec<_>>(),
        ["closed", "open"]
    );
    assert_eq!(scene.repo.file(BRANCH, "made.txt").unwrap(), "two\n");
}

#[tokio::test]
async fn a_rejection_outlives_its_loop_and_the_letter_case_of_its_name() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.repo.close("writer", 1);
    scene.repo.push("writer", &[(".loops.yml", "")]);
    scene.settle().await;
    scene.advance(TimeDelta::days(120)).await;
    let file = one_loop(&["schedule: every hour", COPY]).replace("sync", "Sync");
    scene.repo.push("writer", &[(".loops.yml", &file)]);
    assert!(notes(&next_run(&scene).await).contains("offered in #1"));
}

#[tokio::test]
async fn a_new_database_learns_of_earlier_pull_requests_from_their_markers() {
    let mut scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.repo.close("writer", 1);
    next_run_wanting(&scene, "two\n").await;
    scene.github.uninstall("acme");
    scene.settle().await;
    scene.stop().await;
    scene.settings.data_dir = scene.folder().join("new");
    scene.settings.database_url = None;
    scene.serve().await;
    scene.github.install("acme");

    assert_eq!(
        notes(&next_run(&scene).await),
        "The same change is open already, as #2."
    );
    assert!(notes(&next_run_wanting(&scene, "one\n").await).contains("offered in #1"));
    assert_eq!(notes(&next_run_wanting(&scene, "three\n").await), "");
    assert_eq!(scene.repo.pull(2).head_sha, scene.repo.sha(BRANCH).unwrap());
    assert_eq!(scene.repo.file(BRANCH, "made.txt").unwrap(), "three\n");
}

#[tokio::test]
async fn after_a_merge_the_next_change_starts_from_the_new_base() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene
        .repo
        .push_to("writer", BRANCH, &[("extra.txt", "merged with it\n")]);
    scene.repo.squash("writer", 1);
    assert_eq!(notes(&next_run_wanting(&scene, "two\n").await), "");
    assert_eq!(scene.repo.pull(2).files, ["made.txt"]);
    assert_eq!(
        Some(&scene.repo.log(BRANCH)[1].sha),
        scene.repo.sha("main").as_ref()
    );
}

#[tokio::test]
async fn a_change_that_is_no_longer_needed_is_withdrawn_and_may_come_back() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    scene.repo.push("writer", &[("made.txt", "one\n")]);
    assert_eq!(next_run(&scene).await.state, RunState::NothingToDo);
    assert_eq!(scene.repo.pull(1).state, "closed");
    assert_snapshot!(seen(&scene, &scene.repo.replies(1)[0].to_string()), @r"
    comment by loops[bot]
    | This change is no longer needed.
    |
    | <sub>By the loop `sync`, [run 2](https://loops.test/runs/2)</sub>
    ");

    next_run(&scene).await;
    assert_eq!(writes(&scene), [""; 0]);
    scene.repo.delete_file("writer", "made.txt");
    assert_eq!(notes(&next_run(&scene).await), "");
    assert_eq!(scene.repo.pull(2).state, "open");
}

#[tokio::test]
async fn it_is_not_withdrawn_by_a_failure_or_a_precheck_or_once_somebody_has_pushed() {
    let scene = hourly(&[COPY, "precheck: test ! -e skip"]).await;
    next_run(&scene).await;
    scene.repo.delete_file("writer", "wanted.txt");
    assert_eq!(next_run(&scene).await.state, RunState::Failed);
    scene.repo.push(
        "writer",
        &[("skip", ""), ("wanted.txt", "one\n"), ("made.txt", "one\n")],
    );
    assert_eq!(next_run(&scene).await.state, RunState::NothingToDo);
    scene.repo.delete_file("writer", "skip");
    scene
        .repo
        .push_to("writer", BRANCH, &[("mine.txt", "mine\n")]);
    assert!(notes(&next_run(&scene).await).contains("stays open because somebody has pushed"));
    assert_eq!(
        (scene.repo.pull(1).state, scene.repo.replies(1).len()),
        ("open", 0)
    );
}

#[tokio::test]
async fn it_stands_without_a_label_or_a_reviewer_that_does_not_exist() {
    let outputs = "outputs: {pull-requests: {draft: false, labels: [CLEANUP, nope], reviewers: [admin, nobody]}}";
    let scene = hourly_with(&[COPY, outputs], |scene| {
        scene.repo.create_labels(&["cleanup"])
    })
    .await;
    assert_snapshot!(notes(&next_run(&scene).await), @r"
    There is no label `nope`, so it was left out.
    `nobody` was not asked to review #1. GitHub refused (422): Reviews may only be requested from collaborators. One or more of the users or teams you specified is not a collaborator of the repository.
    ");
    let pull = scene.repo.pull(1);
    assert_eq!(
        (pull.draft, pull.labels, pull.reviewers),
        (false, vec!["cleanup".into()], vec!["admin".into()])
    );
    assert_eq!(scene.repo.labels(), ["cleanup"]);
}

#[tokio::test]
async fn it_goes_into_the_base_that_the_loop_names() {
    let scene = hourly(&[COPY, "outputs: {pull-requests: {base: next}}"]).await;
    scene
        .repo
        .push_to("writer", "next", &[("wanted.txt", "next\n")]);
    next_run(&scene).await;
    let pull = scene.repo.pull(1);
    assert_eq!(
        (&*pull.base, &pull.files[..]),
        ("next", &["made.txt".to_owned()][..])
    );
}

#[tokio::test]
async fn a_single_pull_request_gains_a_commit_with_each_run() {
    let scene = hourly(&[
        "run: echo $LOOPS_RUN >> log.txt",
        "outputs: {pull-requests: {single: true, per-day: 1}}",
    ])
    .await;
    for _ in 0..3 {
        assert_eq!(notes(&next_run(&scene).await), "");
    }
    assert_eq!(scene.repo.file(BRANCH, "log.txt").unwrap(), "1\n2\n3\n");
    assert_eq!(scene.repo.pulls().len(), 1);

    let theirs = scene
        .repo
        .push_to("writer", BRANCH, &[("mine.txt", "mine\n")]);
    assert!(notes(&next_run(&scene).await).contains("was not published"));
    assert_eq!(scene.repo.sha(BRANCH), Some(theirs));
}

#[tokio::test]
async fn a_single_pull_request_that_is_closed_mid_run_does_not_come_back() {
    let scene = hourly(&[
        "prompt: Add a line.",
        "outputs: {pull-requests: {single: true}}",
    ])
    .await;
    scene
        .model
        .then([Act::write("a.txt", "a\n"), Act::say("Added a.")]);
    next_run(&scene).await;
    let gate = crate::support::model::Gate::default();
    scene.model.then([
        Act::write("b.txt", "b\n"),
        Act::wait(&gate),
        Act::say("Added b."),
    ]);
    scene.clock.advance(TimeDelta::hours(1));
    gate.reached().await;
    scene.repo.close("writer", 1);
    gate.open();
    scene.settle().await;
    assert!(notes(&scene.last_run().await).contains("closed"));
    assert_eq!(scene.repo.pulls().len(), 1);
}

#[tokio::test]
async fn one_run_opens_several_with_disjoint_paths() {
    let proposal = |key: &str| {
        (
            "propose_pull_request",
            json!({"key": key, "title": key, "body": "", "paths": [format!("{key}.txt")]}),
        )
    };
    let command = calling(&[proposal("a"), proposal("b")]) + "\n  touch a.txt b.txt";
    let scene = hourly(&[&command, "outputs: {pull-requests: {per-run: 2}}"]).await;
    next_run(&scene).await;
    let pulls: Vec<_> = scene
        .repo
        .pulls()
        .into_iter()
        .map(|pull| (pull.head, pull.files.concat()))
        .collect();
    assert_eq!(
        pulls,
        [
            ("loops/sync/a".into(), "a.txt".into()),
            ("loops/sync/b".into(), "b.txt".to_owned())
        ]
    );
}

#[tokio::test]
async fn an_agents_open_change_is_not_offered_again_under_another_key() {
    let scene = hourly(&["prompt: Tidy up."]).await;
    for key in ["first", "second"] {
        scene.model.then([
            Act::write("a.txt", "a\n"),
            Act::propose_pull_request(key, "Add a", ""),
            Act::say("Done."),
        ]);
        next_run(&scene).await;
    }
    assert_eq!(
        notes(&scene.last_run().await),
        "The same change is open already, as #1."
    );
    assert_eq!(scene.repo.branches(), ["loops/sync/first", "main"]);
}

#[tokio::test]
async fn a_command_with_a_prompt_withdraws_nothing() {
    let scene = hourly(&[
        "run: test $LOOPS_RUN != 1 || touch made.txt",
        "prompt: Do it once.",
    ])
    .await;
    next_run(&scene).await;
    assert_eq!(next_run(&scene).await.state, RunState::NothingToDo);
    assert_eq!(scene.repo.pull(1).state, "open");
}

#[tokio::test]
async fn a_revision_that_a_person_asked_for_is_not_replaced() {
    let scene = hourly(&["prompt: Write a greeting."]).await;
    for text in ["hello\n", "revised\n", "hi\n"] {
        scene.model.then([
            Act::write("a.txt", text),
            Act::propose_pull_request("greeting", "Greet", ""),
            Act::say("Done."),
        ]);
    }
    next_run(&scene).await;
    scene.say(1, "/loops revise it").await;
    assert!(notes(&next_run(&scene).await).contains("asked for a commit there"));
    assert_eq!(
        scene.repo.file("loops/sync/greeting", "a.txt").unwrap(),
        "revised\n"
    );
}
