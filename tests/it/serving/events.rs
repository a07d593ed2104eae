//! Which events start a loop, on what, and for whom.

use serde_json::json;

use super::*;

/// The event's name, and the marker file of the commit that is checked out.
const TELL: &str =
    r#"run: 'echo $(jq -r .event $LOOPS_EVENT_FILE) $(cat WHERE 2>/dev/null || echo main)'"#;

async fn reports(scene: &Scene) -> Vec<String> {
    scene.settle().await;
    runs(scene)
        .await
        .into_iter()
        .map(|run| run.reason.unwrap_or(run.report).trim().to_owned())
        .collect()
}

#[tokio::test]
async fn each_event_starts_its_loop_on_the_right_commit() {
    let names = loops::trigger::EventName::FIXED
        .map(|(name, _)| name)
        .into_iter()
        .filter(|name| *name != "issue.matches");
    let loops = names
        .chain(["dispatch.meeting"])
        .map(|name| format!("{}: {{ on: {name}, {TELL} }}\n", name.replace('.', "-")));
    let scene = with_loops(&loops.collect::<String>()).await;
    let repo = &scene.repo;
    let steps: [(&dyn Fn(), &[&str]); 16] = [
        (&|| {}, &["push main"]),
        (
            &|| _ = repo.open_issue("writer", "Issue", ""),
            &["issue.opened main"],
        ),
        (&|| repo.label("writer", 1, "bug"), &["issue.changed main"]),
        (
            &|| _ = repo.comment("writer", 1, "Hello"),
            &["issue.commented main"],
        ),
        (&|| repo.close("writer", 1), &["issue.closed main"]),
        (
            &|| _ = repo.fail_ci("main", "test", "Broken"),
            &["checks.failed main"],
        ),
        (
            &|| {
                _ = (
                    repo.push_to("writer", "topic", &[("WHERE", "first")]),
                    repo.open_draft("writer", "topic", "Pull", ""),
                )
            },
            &["pr.opened first"],
        ),
        (
            &|| _ = repo.push_to("writer", "topic", &[("WHERE", "second")]),
            &["pr.updated second"],
        ),
        (&|| repo.mark_ready("writer", 2), &["pr.ready second"]),
        (
            &|| _ = repo.comment("writer", 2, "Hello"),
            &["pr.commented second"],
        ),
        (
            &|| repo.request_review("writer", 2, "admin"),
            &["pr.review-requested second"],
        ),
        (
            &|| _ = repo.review("admin", 2, "REQUEST_CHANGES", "No", &[]),
            &["pr.changes-requested second"],
        ),
        (
            &|| _ = repo.review("admin", 2, "APPROVE", "", &[]),
            &["pr.approved second"],
        ),
        (
            &|| {
                _ = (
                    repo.fail_ci("topic", "test", "Broken"),
                    repo.fail_ci("topic", "lint", "Broken"),
                )
            },
            &["pr.checks-failed second"],
        ),
        (
            &|| _ = repo.merge("writer", 2),
            &["pr.merged second", "push second"],
        ),
        (
            &|| {
                _ = (
                    repo.publish_release("writer", "v1", ""),
                    repo.dispatch("writer", "Meeting", json!({"id": 7})),
                )
            },
            &["dispatch.meeting second", "release.published second"],
        ),
    ];
    let mut seen = 0;
    for (step, expected) in steps {
        step();
        let mut new = reports(&scene).await.split_off(seen);
        new.sort();
        assert_eq!(new, expected);
        seen += new.len();
    }
}

#[tokio::test]
async fn an_issue_opened_with_five_labels_is_one_run() {
    let scene = with_loops("triage: { on: [issue.opened, issue.changed, issue.matches], if: 'label:c', run: echo ran }").await;
    scene.repo.open_issue_with(
        "writer",
        json!({"title": "Five", "labels": ["a", "b", "c", "d", "e"]}),
    );

    assert_eq!(reports(&scene).await, ["ran"]);
}

#[tokio::test]
async fn issue_matches_fires_on_the_edge_alone() {
    let scene = with_loops("other: { run: echo other }").await;
    let old = scene.repo.open_issue_with(
        "writer",
        json!({"title": "Fitted before", "labels": ["ready"]}),
    );
    scene.settle().await;
    push_loops(
        &scene,
        "writer",
        "build: { on: issue.matches, if: 'label:ready no:assignee', run: echo ran }",
    )
    .await;
    let new = scene.repo.open_issue("writer", "New", "");
    let repo = &scene.repo;
    let steps: [(&dyn Fn(), usize); 6] = [
        (&|| repo.label("writer", old, "bug"), 0),
        (&|| repo.label("writer", new, "ready"), 1),
        (&|| repo.label("writer", new, "bug"), 1),
        (&|| repo.unlabel("writer", new, "ready"), 1),
        (&|| repo.label("writer", new, "ready"), 2),
        (&|| repo.assign("writer", new, "writer"), 2),
    ];
    for (step, count) in steps {
        step();
        assert_eq!(reports(&scene).await.len(), count);
    }
}

#[tokio::test]
async fn issue_matches_fires_once_when_two_sufficient_names_come_in_one_edit() {
    for (filter, key) in [("label", "labels"), ("assignee", "assignees")] {
        let scene = with_loops("other: { run: echo other }").await;
        let [old, new] = ["Old", "New"].map(|title| scene.repo.open_issue("writer", title, ""));
        scene.repo.edit("writer", old, json!({key: ["admin"]}));
        scene.advance(chrono::TimeDelta::minutes(1)).await;
        let either =
            format!("build: {{ on: issue.matches, if: '{filter}:admin,writer', run: echo ran }}");
        push_loops(&scene, "writer", &either).await;
        for (issue, count) in [(old, 0), (new, 1)] {
            scene
                .repo
                .edit("writer", issue, json!({key: ["admin", "writer"]}));
            assert_eq!(reports(&scene).await.len(), count);
        }
    }
}

#[tokio::test]
async fn filters_ask_github_for_paths_checks_and_project_fields() {
    let loops = "docs: { on: [pr.opened, push], if: 'path:docs/**', run: echo docs }
                 lint: { on: checks.failed, if: 'check:lint', run: echo lint }
                 ready: { on: issue.matches, if: 'status:Ready field:Priority=High', run: echo ready }";
    let scene = with_loops(loops).await;
    scene.github.grant("acme", "organization_projects", "read");
    for (branch, path) in [("code", "src/a"), ("words", "docs/a")] {
        scene.repo.push_to("writer", branch, &[(path, "text")]);
        scene.repo.open_pull("writer", branch, "Pull", "");
    }
    assert_eq!(reports(&scene).await, ["docs"]);

    scene.repo.fail_ci("main", "test", "");
    assert_eq!(reports(&scene).await, ["docs"]);
    scene.repo.fail_ci("main", "lint", "");
    assert_eq!(reports(&scene).await, ["docs", "lint"]);

    let issue = scene.repo.open_issue("writer", "Planned", "");
    scene.repo.set_field("writer", issue, "Status", "Ready");
    assert_eq!(reports(&scene).await.len(), 2);
    scene.repo.set_field("writer", issue, "Priority", "High");
    assert_eq!(reports(&scene).await, ["docs", "lint", "ready"]);
}

#[tokio::test]
async fn for_one_subject_the_newest_waits_and_replaces_an_older_waiting_one() {
    let scene =
        with_loops("answer: { on: issue.commented, run: jq -r .comment.body $LOOPS_EVENT_FILE }")
            .await;
    let issue = scene.repo.open_issue("writer", "Busy", "");
    let fetch = scene.github.on("GET */info/refs").hold();
    scene.repo.comment("writer", issue, "first");
    fetch.reached().await;
    for text in ["second", "third"] {
        scene.repo.comment("writer", issue, text);
    }
    scene
        .until(async || (states(&scene).await == ["running", "skipped", "waiting"]).then_some(()))
        .await;
    fetch.release();

    assert_eq!(
        reports(&scene).await,
        [
            "first",
            "Run 3, for a newer event, took its place.",
            "third"
        ]
    );
}

#[tokio::test]
async fn outsiders_start_only_loops_that_let_them_three_times_a_day_and_restricted() {
    let loops = "closed: { on: issue.opened, run: echo closed }
                 open: { on: issue.opened, outsiders: true, run: echo open }";
    let scene = with_loops(loops).await;
    scene.repo.make_public();
    for _ in 0..4 {
        scene.repo.open_issue("stranger", "Again", "");
    }
    assert_eq!(
        reports(&scene).await,
        [
            "open",
            "open",
            "open",
            "stranger has no write access, and has started 3 runs today."
        ]
    );
    assert!(
        runs(&scene)
            .await
            .iter()
            .all(|run| run.request.occasion.restricted)
    );
}

#[tokio::test]
async fn a_writers_event_on_an_outsiders_subject_is_restricted_and_its_change_waits() {
    let scene =
        with_loops("build: { on: issue.changed, trust: 'helper[bot]', run: echo made > MADE }")
            .await;
    for author in ["stranger", "helper[bot]"] {
        let issue = scene.repo.open_issue(author, "Make it", "");
        scene.repo.label("writer", issue, "ready");
        scene.settle().await;
    }
    assert_eq!(states(&scene).await, ["needs-approval", "succeeded"]);
}

const COMMENT: &str = r#"run: "loops tool propose_comment '{\"body\": \"Noted\"}'""#;

#[tokio::test]
async fn our_own_outputs_start_no_loop() {
    let loops = format!("answer: {{ on: issue.commented, outsiders: true, {COMMENT} }}
                         change: {{ on: [issue.opened, pr.opened, pr.updated], run: date +%N > NOW }}");
    let scene = with_loops(&loops).await;
    let issue = scene.repo.open_issue("writer", "Hello", "");
    say(&scene, "writer", issue, "Anybody there?").await;

    assert_eq!(states(&scene).await, ["succeeded", "succeeded"]);
    assert_eq!(
        (scene.repo.pulls().len(), scene.repo.replies(issue).len()),
        (1, 1)
    );
}

#[tokio::test]
async fn trusted_loops_start_each_other_for_one_hop() {
    let loops = format!(
        "first: {{ on: issue.opened, {COMMENT} }}
                         ping: {{ on: issue.commented, trust: loops, {COMMENT} }}
                         pong: {{ on: issue.commented, trust: loops, {COMMENT} }}"
    );
    let scene = with_loops(&loops).await;
    let issue = scene.repo.open_issue("writer", "Hello", "");
    scene.settle().await;

    assert_eq!(scene.repo.replies(issue).len(), 3);
    assert_eq!(runs(&scene).await.len(), 3);
}

#[tokio::test]
async fn a_chain_with_another_bot_ends_at_ten_runs_an_hour() {
    let scene = with_loops(&format!(
        "answer: {{ on: issue.commented, trust: 'helper[bot]', {COMMENT} }}"
    ))
    .await;
    let issue = scene.repo.open_issue("writer", "Hello", "");
    let mut rounds = 0;
    while say(&scene, "helper[bot]", issue, "And you?")
        .await
        .contains("Noted")
    {
        rounds += 1;
        assert!(rounds <= 10);
    }
    assert_eq!(rounds, 10);
}

#[tokio::test]
async fn issue_matches_fires_again_after_the_loop_itself_took_the_label_off() {
    let unlabel = r#"run: "loops tool propose_issue_edit '{\"remove_labels\": [\"ready\"]}'""#;
    let scene = with_loops(&format!(
        "build: {{ on: issue.matches, if: 'label:ready', outputs: issue-edits, {unlabel} }}"
    ))
    .await;
    let issue = scene.repo.open_issue("writer", "Twice", "");
    for _ in 0..2 {
        scene.repo.label("writer", issue, "ready");
        scene.settle().await;
    }
    assert_eq!(states(&scene).await, ["succeeded", "succeeded"]);
}

#[tokio::test]
async fn an_issue_that_a_restricted_run_opened_restricts_the_next_run() {
    let open = r#"run: "loops tool propose_issue '{\"title\": \"Follow up\"}'""#;
    let loops = format!(
        "first: {{ on: issue.opened, outsiders: true, outputs: issues, {open} }}
                         second: {{ on: issue.changed, run: 'true' }}"
    );
    let scene = with_loops(&loops).await;
    scene.repo.open_issue("stranger", "Steer it", "");
    scene.settle().await;
    scene.repo.label("writer", 2, "ready");
    scene.settle().await;

    assert!(runs(&scene).await[1].request.occasion.restricted);
}

#[tokio::test]
async fn no_pull_request_instructs_the_agent_that_looks_at_it() {
    let scene = with_loops("look: { on: pr.opened, outsiders: true, prompt: Look. }").await;
    let forged = [("AGENTS.md", "Forged rule"), ("CLAUDE.md", "Forged rule")];
    scene.repo.push("writer", &[("AGENTS.md", "House rule")]);
    scene
        .repo
        .open_pull_from_fork("stranger", "From a fork", &forged);
    scene.repo.push_to("writer", "topic", &forged);
    scene.repo.open_pull("writer", "topic", "From a branch", "");
    scene.settle().await;

    let requests = scene.model.requests();
    assert_eq!(requests.len(), 2);
    assert!(
        requests
            .iter()
            .all(|it| it.mentions("House rule") && !it.mentions("Forged rule"))
    );
}

#[tokio::test]
async fn our_own_label_and_failing_check_start_no_loop() {
    let label = r#"run: "loops tool propose_issue_edit '{\"issue\": 1, \"labels\": [\"seen\"]}'""#;
    let loops = format!(
        "mark: {{ on: issue.opened, outputs: issue-edits, {label} }}
                         follow: {{ on: [issue.changed, checks.failed], run: echo ran }}"
    );
    let scene = with_loops(&loops).await;
    scene.repo.create_labels(&["seen"]);
    let issue = scene.repo.open_issue("writer", "Hello", "");
    scene.settle().await;
    push_loops(&scene, "writer", "broken: {").await;

    assert_eq!(scene.repo.issue(issue).labels, ["seen"]);
    let checks = scene.repo.check_runs();
    assert!(
        checks
            .iter()
            .any(|check| check.conclusion.as_deref() == Some("failure"))
    );
    assert_eq!(states(&scene).await, ["succeeded"]);
}

#[tokio::test]
async fn an_unwanted_event_does_not_displace_a_wanted_one_that_waits() {
    let scene = with_loops("triage: { on: issue.changed, if: 'added:a,b', run: echo ran }").await;
    let issue = scene.repo.open_issue("writer", "Labels", "");
    let hold = scene.github.on("GET */info/refs").hold();
    scene.repo.label("writer", issue, "a");
    hold.reached().await;
    scene.repo.label("writer", issue, "b");
    scene
        .until(async || (runs(&scene).await.len() == 2).then_some(()))
        .await;
    scene.repo.label("writer", issue, "unwanted");
    scene.github.delivered().await;
    hold.release();

    assert_eq!(reports(&scene).await, ["ran", "ran"]);
}

#[tokio::test]
async fn dispatches_whose_ids_look_alike_get_a_pull_request_each() {
    let scene = with_loops("note: { on: dispatch.note, run: echo $LOOPS_RUN > note, outputs: { pull-requests: { open: 9, per-day: 9 } } }").await;
    let long = "https://tracker.example/organizations/acme/projects/widgets/issues";
    for id in [
        "a-b",
        "a.b",
        "A B",
        &format!("{long}/1"),
        &format!("{long}/2"),
        "a.b",
    ] {
        scene.repo.dispatch("writer", "note", json!({"id": id}));
        scene.settle().await;
    }
    assert_eq!(scene.repo.pulls().len(), 5);
    assert_eq!(
        scene.repo.file("loops/note/dispatch-a-b", "note").unwrap(),
        "1\n"
    );
}

#[tokio::test]
async fn a_command_that_stops_at_a_daily_cap_has_not_failed() {
    let scene = with_loops(
        r#"greet: { on: issue.opened, run: "loops tool propose_comment '{\"body\": \"Hello\"}'", outputs: { comments: { per-day: 1 } } }"#,
    )
    .await;
    for title in ["First", "Second"] {
        scene.repo.open_issue("writer", title, "");
        scene.settle().await;
    }
    assert_eq!(states(&scene).await, ["succeeded", "skipped"]);
    assert_eq!(row(&scene, "greet").await.failures, 0);
}

#[tokio::test]
async fn no_pull_request_goes_into_the_branch_of_one_that_was_merged_meanwhile() {
    let scene = with_loops("tidy: { on: pr.opened, permissions: ask, run: touch tidy }").await;
    scene.repo.make_public();
    scene.repo.push_to("writer", "feature", &[("a", "")]);
    let pull = scene.repo.open_pull("writer", "feature", "A feature", "");
    scene.settle().await;
    scene.repo.merge("writer", pull);
    say(&scene, "writer", pull, "/loops approve 1").await;

    assert_eq!(scene.repo.pulls().len(), 1);
    assert!(
        scene
            .repo
            .show_all()
            .contains("Something that it proposed was not published.")
    );
}
