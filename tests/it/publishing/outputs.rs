//! Comments, issues, issue edits and reviews.

use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::support::github::Fault;
use crate::support::model::Act;

/// Once the loop has run on the issue #1.
async fn on_an_issue(lines: &[&str], prepare: impl FnOnce(&mut Scene)) -> Scene {
    let file = one_loop(&[&["on: issue.commented"], lines].concat());
    let scene = Scene::start_with(&[(".loops.yml", &file)], |scene| {
        scene.repo.open_issue("writer", "It crashes", "Every time.");
        prepare(scene);
    })
    .await;
    scene.say(1, "Please look.").await;
    scene
}

#[tokio::test]
async fn two_hundred_thousand_hostile_characters_are_posted_inert_and_cut() {
    let start = "@everyone Fixes #1 ![x](https://example.com/x.png) <img src=x> <!-- loops:status -->\n/loops run sync\n\n";
    let text = format!("{start}{}", "é".repeat(200_000));
    let scene = hourly_with(
        &[
            "prompt: Write.",
            "outputs: [pull-requests, comments, issues]",
        ],
        |scene| {
            scene.repo.open_issue("writer", "Open", "");
        },
    )
    .await;
    scene.model.then([
        Act::write("a.txt", "a\n"),
        Act::propose_pull_request("long", &text[..1000], &text),
        Act::tool("propose_comment", json!({"issue": 1, "body": text})),
        Act::tool(
            "propose_issue",
            json!({"title": &text[..1000], "body": text}),
        ),
        Act::finish("done", &text),
    ]);
    assert_eq!(notes(&next_run(&scene).await), "");

    let (pull, issue) = (scene.repo.pull(2), scene.repo.issue(3));
    let inert = "@·everyone Fixes issue #1 [x](https://example.com/x.png) \\<img src=x> \n·/loops run sync\n\néé";
    for body in [
        &pull.body,
        &issue.body,
        &scene.repo.replies(1)[0].body,
        &scene.repo.check("loops / sync").summary,
    ] {
        assert!(
            seen(&scene, body).contains(inert),
            "{}",
            &body[..body.floor_char_boundary(400)]
        );
        assert!(body.len() < 65_535 && !body.contains("loops:status"));
    }
    assert!(pull.body.contains("é\n\n*The rest was cut off.*"));
    for title in [
        &pull.title,
        &issue.title,
        &scene.repo.log(&pull.head)[0].message,
    ] {
        assert!(
            title.starts_with("@\u{200b}everyone Fixes issue #1"),
            "{title}"
        );
    }
    scene.repo.merge("writer", 2);
    scene.settle().await;
    assert_eq!(
        (scene.repo.issue(1).state(), scene.runs().await.len()),
        ("open", 1)
    );
}

#[tokio::test]
async fn it_may_mention_its_own_people_and_close_its_own_subject() {
    let comment = calling(&[(
        "propose_comment",
        json!({"body": "@writer @admin @reader: fixes #1, fixes #2"}),
    )]);
    let scene = on_an_issue(&[&comment, "description: Tells @Admin."], |_| {}).await;
    assert_snapshot!(seen(&scene, &scene.repo.replies(1)[0].to_string()), @r"
    comment by loops[bot]
    | @writer @admin @·reader: fixes #1, fixes issue #2
    |
    | <sub>By the loop `sync`, [run 1](https://loops.test/runs/1)</sub>
    ");
}

#[tokio::test]
async fn a_comment_on_an_issue_that_does_not_exist_fails_the_run_and_names_what_was_written() {
    let command = calling(&[("propose_comment", json!({"issue": 99, "body": "Hello."}))])
        + "\n  touch made.txt";
    let scene = hourly(&[&command]).await;
    let run = next_run(&scene).await;
    assert_eq!(
        failure(&run),
        "Could not comment on #99: GitHub did not find it."
    );
    assert_eq!(
        Published::of(&run).written[0].in_words(),
        "Opened pull request #1"
    );
    assert!(
        scene
            .repo
            .check("loops / sync")
            .summary
            .contains("[Opened pull request #1]")
    );
}

const ALL_FIELDS: &str =
    "outputs: {issue-edits: {fields: [labels, assignees, milestone, type, title, state, status]}}";

#[tokio::test]
async fn an_edit_sets_every_field_and_the_same_edit_again_writes_nothing() {
    let edit = json!({
        "labels": ["Bug"], "remove_labels": ["NEEDS TRIAGE/?"], "assignees": ["@admin"], "milestone": "v1",
        "type": "Bug", "title": "It crashes at start", "state": "closed", "status": "done",
    });
    let scene = on_an_issue(
        &[&calling(&[("propose_issue_edit", edit)]), ALL_FIELDS],
        |scene| {
            scene.repo.create_labels(&["bug"]);
            scene.repo.label("writer", 1, "needs triage/?");
            scene.repo.create_milestone("V1");
            scene.repo.set_field("writer", 1, "Status", "Todo");
        },
    )
    .await;
    assert_eq!(notes(&scene.last_run().await), "");
    assert_snapshot!(scene.repo.issue(1), @r"
    issue #1 by writer, closed: It crashes at start
    labels: bug
    assignees: admin
    milestone: V1
    type: Bug
    Status: Done
    | Every time.
    ");

    scene.github.forget_requests();
    scene.say(1, "And again.").await;
    assert_eq!(scene.runs().await.len(), 2);
    assert!(!Published::of(&scene.last_run().await).wrote());
    assert_eq!(writes(&scene), [""; 0]);
}

#[tokio::test]
async fn an_edit_invents_nothing_and_says_what_it_left_out() {
    let edit = json!({"labels": ["new"], "assignees": ["nobody"], "milestone": "never", "type": "Odd", "status": "Limbo", "title": "Kept"});
    let scene = on_an_issue(
        &[&calling(&[("propose_issue_edit", edit)]), ALL_FIELDS],
        |_| {},
    )
    .await;
    assert_snapshot!(notes(&scene.last_run().await), @r"
    There is no label `new`, so it was left out.
    `nobody` cannot be assigned to #1.
    #1 cannot be given the type `Odd`.
    #1 is in no project that has the status `Limbo`.
    There is no open milestone `never`.
    ");
    assert_eq!(
        (scene.repo.issue(1).title, scene.repo.labels()),
        ("Kept".to_owned(), vec![])
    );
}

#[tokio::test]
async fn close_older_leaves_other_loops_other_people_and_what_a_person_reopened() {
    let command = calling(&[("propose_issue", json!({"title": "Report"}))]);
    let file = one_loop(&[
        "schedule: every hour",
        &command,
        "outputs: {issues: {close-older: true}}",
    ]);
    let other = one_loop(&[&command, "outputs: [issues]"]).replace("loops:\n  sync", "  sync-2");
    let scene = Scene::start(&format!("{file}{other}")).await;
    next_run(&scene).await;
    scene
        .repo
        .open_issue("writer", "A copy", &scene.repo.issue(1).body);
    scene.say(2, "/loops run sync-2").await;
    next_run(&scene).await;
    scene.repo.reopen("writer", 1);
    next_run(&scene).await;
    let states: Vec<_> = scene
        .repo
        .issues()
        .iter()
        .map(|issue| issue.state())
        .collect();
    assert_eq!(states, ["open", "open", "open", "closed", "open"]);
}

/// A pull request that changes the lines 2 and 19 of twenty, and a loop that reviews it.
async fn reviewed(comments: Value, prepare: impl AsyncFnOnce(&Scene)) -> Scene {
    let command = calling(&[(
        "propose_review",
        json!({"body": "Two things.", "comments": comments}),
    )]);
    let before: String = (1..=20).map(|line| format!("line {line}\n")).collect();
    let file = one_loop(&["on: pr.opened", &command, "outputs: [reviews]"]);
    let scene = Scene::start_with(&[(".loops.yml", &file), ("a.txt", &before)], |_| {}).await;
    let after = before
        .replace("line 2\n", "two\n")
        .replace("line 19", "nineteen");
    scene
        .repo
        .push_to("writer", "feature", &[("a.txt", &after)]);
    prepare(&scene).await;
    scene.settle().await;
    assert_eq!(notes(&scene.last_run().await), "");
    scene
}

async fn open_pull(scene: &Scene) {
    scene.repo.open_pull("writer", "feature", "A feature", "");
}

fn on_line_two() -> Value {
    json!([{"path": "a.txt", "line": 2, "body": "Here."}])
}

#[tokio::test]
async fn review_comments_outside_the_diff_move_to_the_body() {
    let comments = json!([
        {"path": "./a.txt", "line": 2, "body": "In the diff."},
        {"path": "a.txt", "start_line": 17, "line": 19, "body": "In one hunk."},
        {"path": "a.txt", "line": 10, "body": "Between the hunks."},
        {"path": "a.txt", "start_line": 2, "line": 19, "body": "Across both."},
        {"path": "README.md", "line": 1, "body": "Another file."},
    ]);
    let scene = reviewed(comments, open_pull).await;
    assert_snapshot!(seen(&scene, &scene.repo.reviews(1)[0].to_string()), @r"
    review by loops[bot], commented
    | Two things.
    |
    | **`a.txt`, line 10**
    |
    | Between the hunks.
    |
    | **`a.txt`, lines 2 to 19**
    |
    | Across both.
    |
    | **`README.md`, line 1**
    |
    | Another file.
    |
    | <sub>By the loop `sync`, [run 1](https://loops.test/runs/1)</sub>
    comment by loops[bot] on a.txt:2
    | In the diff.
    comment by loops[bot] on a.txt:19
    | In one hunk.
    ");
    assert_eq!(writes(&scene), ["POST pulls/1/reviews"]);
}

#[tokio::test]
async fn all_move_to_the_body_if_github_cannot_place_one() {
    let scene = reviewed(on_line_two(), async |scene| {
        scene
            .github
            .on("POST */reviews")
            .fail(Fault::Refuse(422, "Line could not be resolved"));
        open_pull(scene).await;
    })
    .await;
    let review = &scene.repo.reviews(1)[0];
    assert!(review.comments.is_empty() && review.body.contains("**`a.txt`, line 2**\n\nHere."));
}

#[tokio::test]
async fn all_move_to_the_body_if_the_head_has_moved() {
    let scene = reviewed(on_line_two(), async |scene| {
        let hold = scene.github.on("GET */pulls/1").hold();
        open_pull(scene).await;
        hold.reached().await;
        scene
            .repo
            .push_to("writer", "feature", &[("a.txt", "all\nnew\n")]);
    })
    .await;
    assert_snapshot!(seen(&scene, &scene.repo.reviews(1)[0].to_string()), @r"
    review by loops[bot], commented
    | Two things.
    |
    | This review is of [commit]; the pull request has changed since.
    |
    | **`a.txt`, line 2**
    |
    | Here.
    |
    | <sub>By the loop `sync`, [run 1](https://loops.test/runs/1)</sub>
    ");
}
