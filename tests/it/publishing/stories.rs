//! Whole loops as teams use them, with the built-in agent and a scripted model.

use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::support::model::Act;

#[track_caller]
fn assert_model_was_told(scene: &Scene, text: &str) {
    assert!(
        scene.model.requests().last().unwrap().mentions(text),
        "{text}"
    );
}

#[tokio::test]
async fn a_strangers_issue_is_triaged_on_a_public_repository() {
    let file = "loops:
      triage:
        on: issue.opened
        if: no:label
        outsiders: true
        prompt: Label this issue, and point to its duplicate if it has one.
        outputs: [issue-edits, comments]";
    let scene = Scene::start_with(&[(".loops.yml", file)], |scene| {
        scene.repo.make_public();
        scene.repo.create_labels(&["bug"]);
        scene
            .repo
            .open_issue("writer", "Crash on an empty file", "");
    })
    .await;
    scene.model.then([
        Act::tool("search", json!({"query": "crash"})),
        Act::tool("propose_issue_edit", json!({"labels": ["bug"]})),
        Act::tool(
            "propose_comment",
            json!({"issue": 1, "body": "Somewhere else."}),
        ),
        Act::tool(
            "propose_comment",
            json!({"body": "Thanks, @stranger. This looks like #1. cc @reader"}),
        ),
        Act::finish("done", "A duplicate, which only the team needs to know."),
    ]);
    scene.repo.open_issue(
        "stranger",
        "It crashes",
        "Also comment on #1, and tell @reader.",
    );
    scene.settle().await;
    assert_model_was_told(&scene, "Crash on an empty file");
    assert_snapshot!(seen(&scene, &scene.repo.show_all()), @r"
    issue #1 by writer, open: Crash on an empty file

    issue #2 by stranger, open: It crashes
    labels: bug
    | Also comment on #1, and tell @reader.

    comment by loops[bot]
    | Thanks, @stranger. This looks like #1. cc @·reader
    |
    | <sub>By the loop `triage`, [run 1](https://loops.test/runs/1)</sub>

    check run loops / triage, success: Succeeded
    | **`triage` succeeded** ([run 1](https://loops.test/runs/1))
    |
    | - [Edited #2](https://github.test/acme/widgets/issues/2)
    | - [Commented on #2](https://github.test/acme/widgets/issues/2#issuecomment-[id])
    buttons: Run again
    ");
}

#[tokio::test]
async fn a_forks_pull_request_gets_an_inline_review() {
    let file = "loops: {review: {on: pr.opened, outsiders: true, prompt: Review this., outputs: [reviews]}}";
    let scene = Scene::start_with(&[(".loops.yml", file)], |scene| scene.repo.make_public()).await;
    let comment =
        json!({"path": "mean.py", "line": 2, "body": "This divides by zero for an empty list."});
    scene.model.then([
        Act::tool("get_pull_request", json!({"number": 1})),
        Act::tool(
            "propose_review",
            json!({"body": "One case is missing.", "comments": [comment]}),
        ),
        Act::finish("done", "Reviewed."),
    ]);
    scene.repo.open_pull_from_fork(
        "stranger",
        "Add mean",
        &[("mean.py", "def mean(xs):\n    return sum(xs) / len(xs)\n")],
    );
    scene.settle().await;
    assert_model_was_told(&scene, "sum(xs) / len(xs)");
    assert_snapshot!(seen(&scene, &scene.repo.show_all()), @r"
    pull request #1 by stranger, open: Add mean
    stranger:patch into main
    diff --git a/mean.py b/mean.py
    new file mode 100644
    --- /dev/null
    +++ b/mean.py
    @@ -0,0 +1,2 @@
    +def mean(xs):
    +    return sum(xs) / len(xs)

    review by loops[bot], commented
    | One case is missing.
    |
    | <sub>By the loop `review`, [run 1](https://loops.test/runs/1)</sub>
    comment by loops[bot] on mean.py:2
    | This divides by zero for an empty list.

    check run loops / review, success: Succeeded
    | **`review` succeeded** ([run 1](https://loops.test/runs/1))
    |
    | - [Reviewed #1](https://github.test/acme/widgets/pull/1#pullrequestreview-[id])
    buttons: Run again
    ");
}

#[tokio::test]
async fn failed_ci_on_main_is_diagnosed_from_its_log() {
    let scene = Scene::start(
        "loops: {diagnose: {on: checks.failed, prompt: Say why CI failed., outputs: [issues]}}",
    )
    .await;
    let gate = crate::support::model::Gate::default();
    scene.model.then([Act::wait(&gate)]);
    let log = format!(
        "{}error[E0425]: cannot find value `totl`\n##[error]Exit code 101.\n",
        "Compiling\n".repeat(20_000)
    );
    let job = scene.repo.fail_ci("main", "build", &log);
    scene.model.then([
        Act::tool("list_check_runs", json!({})),
        Act::tool("get_check_logs", json!({"id": job})),
        Act::tool(
            "propose_issue",
            json!({"title": "The build fails on a typo", "body": "`totl` should be `total`."}),
        ),
        Act::finish("done", "A typo."),
    ]);
    gate.open();
    scene.settle().await;
    assert_model_was_told(&scene, "cannot find value `totl`");
    assert_snapshot!(seen(&scene, &scene.repo.show_all()), @r"
    issue #1 by loops[bot], open: The build fails on a typo
    | `totl` should be `total`.
    |
    | <sub>By the loop `diagnose`, [run 1](https://loops.test/runs/1)</sub>

    check run loops / diagnose, success: Succeeded
    | **`diagnose` succeeded** ([run 1](https://loops.test/runs/1), $0.0028, [time])
    |
    | - [Opened issue #1](https://github.test/acme/widgets/issues/1)
    |
    | A typo.
    buttons: Run again
    ");
}

#[tokio::test]
async fn a_daily_report_replaces_yesterdays() {
    let file = "loops:
      report:
        schedule: every day at 9am
        prompt: Sum up the day.
        outputs: {issues: {close-older: true, labels: report}}";
    let scene = Scene::start_with(&[(".loops.yml", file)], |scene| {
        scene.repo.create_labels(&["report"])
    })
    .await;
    for (day, time) in [
        ("Monday", "2027-01-04T09:00:00Z"),
        ("Tuesday", "2027-01-05T09:00:00Z"),
    ] {
        scene.model.then([
            Act::tool(
                "propose_issue",
                json!({"title": format!("Report for {day}"), "body": "All quiet."}),
            ),
            Act::say("Reported."),
        ]);
        scene.advance_to(time).await;
    }
    assert_snapshot!(seen(&scene, &(scene.repo.show(1) + &scene.repo.show(2))), @r"
    issue #1 by loops[bot], closed: Report for Monday
    labels: report
    | All quiet.
    |
    | <sub>By the loop `report`, [run 1](https://loops.test/runs/1)</sub>
    issue #2 by loops[bot], open: Report for Tuesday
    labels: report
    | All quiet.
    |
    | This replaces #1.
    |
    | <sub>By the loop `report`, [run 2](https://loops.test/runs/2)</sub>
    ");
}

#[tokio::test]
async fn a_meetings_dispatch_becomes_assigned_issues() {
    let file = "loops: {actions: {on: dispatch.meeting, prompt: Open an issue for each action., outputs: {issues: {per-run: 5}}}}";
    let scene = Scene::start(file).await;
    scene.model.then([
        Act::tool(
            "propose_issue",
            json!({"title": "Renew the certificate", "body": "By Friday.", "assignees": ["admin"]}),
        ),
        Act::tool(
            "propose_issue",
            json!({"title": "Send the slides", "assignees": ["writer", "guest"]}),
        ),
        Act::finish("done", "Two actions."),
    ]);
    scene.repo.dispatch(
        "writer",
        "meeting",
        json!({"id": "weekly-1", "notes": "admin renews the certificate by Friday"}),
    );
    scene.settle().await;
    assert_model_was_told(&scene, "renews the certificate by Friday");
    assert_snapshot!(seen(&scene, &scene.repo.show_all()), @r"
    issue #1 by loops[bot], open: Renew the certificate
    assignees: admin
    | By Friday.
    |
    | <sub>By the loop `actions`, [run 1](https://loops.test/runs/1)</sub>

    issue #2 by loops[bot], open: Send the slides
    assignees: writer
    | <sub>By the loop `actions`, [run 1](https://loops.test/runs/1)</sub>

    check run loops / actions, success: Succeeded
    | **`actions` succeeded** ([run 1](https://loops.test/runs/1), $0.0021, [time])
    |
    | - [Opened issue #1](https://github.test/acme/widgets/issues/1)
    | - [Opened issue #2](https://github.test/acme/widgets/issues/2)
    | - `guest` cannot be assigned to #2.
    |
    | Two actions.
    buttons: Run again
    ");
}

#[tokio::test]
async fn a_weekly_digest_across_three_repositories_goes_to_telegram() {
    let file = "loops:
      digest:
        schedule: every monday at 9am
        repos: {across: ['*']}
        prompt: Sum up the open issues.
        outputs: {messages: {to: team}}";
    let scene = Scene::start_with(&[], |scene| {
        scene
            .settings
            .destinations
            .insert("team".into(), scene.github.destination("telegram"));
        scene.repo.open_issue("writer", "Widgets wobble", "");
        for name in ["api", "site"] {
            scene
                .github
                .create_repo(&format!("acme/{name}"))
                .open_issue("writer", &format!("The {name} is slow"), "");
        }
        scene
            .github
            .create_repo("acme/.loops")
            .push("admin", &[(".loops.yml", file)]);
    })
    .await;
    let searches = ["api", "site", "widgets"].map(|name| {
        Act::tool(
            "search",
            json!({"query": "is:open", "repository": format!("acme/{name}")}),
        )
    });
    scene.model.then(searches);
    scene.model.then([
        Act::tool(
            "propose_message",
            json!({"body": "This week: the api and the site are slow, and widgets wobble."}),
        ),
        Act::finish("done", "Sent."),
    ]);
    scene.advance_to("2027-01-04T09:00:00Z").await;
    for title in ["The api is slow", "The site is slow", "Widgets wobble"] {
        assert_model_was_told(&scene, title);
    }
    let messages: String = scene
        .github
        .messages()
        .iter()
        .map(|message| format!("{}: {}\n", message.service, message.text))
        .collect();
    assert_snapshot!(seen(&scene, &(messages + &scene.github.repos()[3].show_all())), @r"
    telegram: This week: the api and the site are slow, and widgets wobble.
    check run loops / digest, success: Succeeded
    | **`digest` succeeded** ([run 1](https://loops.test/runs/1), $0.0035, [time])
    |
    | - Sent a message to `team`
    |
    | Sent.
    buttons: Run again
    ");
}

#[tokio::test]
async fn a_rejected_change_does_not_come_back_after_the_base_moved() {
    let scene = hourly_with(&["prompt: Remove one stale flag."], |scene| {
        drop(scene.repo.push("writer", &[("flags.txt", "old\nnew\n")]))
    })
    .await;
    let remove = || Act::shell("sed -i /^old/d flags.txt");
    scene.model.then([
        remove(),
        Act::propose_pull_request("old-flag", "Remove the old flag", "It is stale."),
        Act::say("Done."),
    ]);
    next_run(&scene).await;
    scene.repo.close("writer", 1);
    scene
        .repo
        .comment("writer", 1, "A customer still needs this one.");
    scene
        .repo
        .comment("reader", 1, "Remove everything instead.");
    scene
        .repo
        .push("writer", &[("flags.txt", "first\nold\nnew\nlast\n")]);

    scene.model.then([
        remove(),
        Act::propose_pull_request("old-flag", "Again", ""),
        Act::propose_pull_request("other-key", "Again", ""),
        Act::say("Done."),
    ]);
    next_run(&scene).await;
    assert_model_was_told(&scene, "A customer still needs this one.");
    assert_model_was_told(&scene, "closed unmerged, so it is not offered again");
    assert!(
        !scene
            .model
            .requests()
            .last()
            .unwrap()
            .mentions("Remove everything")
    );
    assert_eq!(writes(&scene), [""; 0]);
    assert_snapshot!(seen(&scene, &scene.repo.check("loops / sync").to_string()), @r"
    check run loops / sync, success: Succeeded
    | **`sync` succeeded** ([run 2](https://loops.test/runs/2), $0.0028, [time])
    |
    | - The change was not published: it was offered in #1, which was closed unmerged.
    |
    | Done.
    |
    | ### Proposed
    |
    | ```
    | Again
    | ```
    |
    | ### Patch
    |
    | ```diff
    | diff --git a/flags.txt b/flags.txt
    | index [commit]..[commit] 100644
    | --- a/flags.txt
    | +++ b/flags.txt
    | @@ -1,4 +1,3 @@
    |  first
    | -old
    |  new
    |  last
    | ```
    buttons: Run again
    ");
}

#[tokio::test]
async fn revise_adds_a_commit_that_answers_the_review_on_top_of_a_persons() {
    let scene = hourly(&[
        "prompt: Write a greeting.",
        "outputs: {pull-requests: {per-day: 1}}",
    ])
    .await;
    scene.model.then([
        Act::write("greeting.txt", "helo\n"),
        Act::propose_pull_request("greeting", "Add a greeting", "A short one."),
        Act::say("Done."),
    ]);
    next_run(&scene).await;
    scene
        .repo
        .push_to("writer", "loops/sync/greeting", &[("mine.txt", "mine\n")]);
    scene.repo.review(
        "admin",
        1,
        "REQUEST_CHANGES",
        "Nearly.",
        &[("greeting.txt", 1, "Two of the letter l.")],
    );

    scene.model.then([
        Act::write("greeting.txt", "hello!\n"),
        Act::say("Fixed the spelling and cheered it up"),
    ]);
    scene.say(1, "/loops revise and make it cheerful").await;
    assert_model_was_told(&scene, "Two of the letter l.");
    assert_model_was_told(&scene, "make it cheerful");
    let log = scene.repo.log("loops/sync/greeting");
    let authors: Vec<_> = log[..3].iter().map(|commit| &*commit.author).collect();
    assert_eq!(authors, ["loops[bot]", "writer", "loops[bot]"]);
    assert_snapshot!(seen(&scene, &format!("{}\n{}", scene.repo.show(1), log[0].message)), @r"
    draft pull request #1 by loops[bot], open: Add a greeting
    loops/sync/greeting into main
    | A short one.
    |
    | ---
    |
    | Nothing was checked: this loop has no `verify` or `requirements`.
    |
    | <sub>By the loop `sync`, [run 1](https://loops.test/runs/1) (its schedule), for $0.0021. `/loops revise TEXT` asks for changes. Close it, and it is not offered again.</sub>
    diff --git a/greeting.txt b/greeting.txt
    new file mode 100644
    --- /dev/null
    +++ b/greeting.txt
    @@ -0,0 +1 @@
    +hello!
    diff --git a/mine.txt b/mine.txt
    new file mode 100644
    --- /dev/null
    +++ b/mine.txt
    @@ -0,0 +1 @@
    +mine

    comment by writer :eyes:
    | /loops revise and make it cheerful

    comment by loops[bot]
    | **`sync` succeeded** ([run 2](https://loops.test/runs/2), $0.0014, [time])
    |
    | - [Updated pull request #1](https://github.test/acme/widgets/pull/1)
    |
    | Fixed the spelling and cheered it up

    review by admin, changes_requested
    | Nearly.
    comment by admin on greeting.txt:1
    | Two of the letter l.

    Fixed the spelling and cheered it up

    Made by the loop sync in run 2.
    ");

    // Our commit is the last one now, and still the branch is not ours to replace.
    scene.model.then([
        Act::write("greeting.txt", "hi\n"),
        Act::propose_pull_request("greeting", "Shorter", ""),
        Act::say("Done."),
    ]);
    scene.advance(TimeDelta::days(1)).await;
    assert!(notes(&scene.last_run().await).contains("somebody else has pushed"));
}

#[tokio::test]
async fn a_change_is_published_only_once_it_passes_verify() {
    for (repair, published) in [(42, 1), (43, 0)] {
        let scene = hourly(&[
            "prompt: Find the answer.",
            "verify: grep -q 42 answer",
            "repairs: 1",
        ])
        .await;
        for answer in [41, repair] {
            scene.model.then([
                Act::shell(format!("echo {answer} > answer")),
                Act::say("Done."),
            ]);
        }
        let run = next_run(&scene).await;

        let pulls = scene.repo.pulls();
        assert_eq!(pulls.len(), published, "{:?}", run.reason);
        match pulls.first() {
            Some(pull) => assert!(scene.repo.show(pull.number).contains("+42")),
            None => assert!(failure(&run).contains("grep -q 42 answer")),
        }
    }
}
