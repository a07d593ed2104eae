//! Runs that share a server keep out of each other's way.

use chrono::TimeDelta;

use super::*;
use crate::support::model::{Act, Gate};

#[tokio::test]
async fn a_run_that_passes_a_limit_fails_alone() {
    let scene = bare(|settings| {
        let sandbox = &mut settings.sandbox;
        (sandbox.disk_bytes, sandbox.output_bytes) = (8 << 20, 1 << 20);
        (sandbox.memory_bytes, sandbox.processes) = (300 << 20, 30);
    })
    .await;
    let hogs = [
        ("disk", "cat /dev/zero > big; sleep 1000"),
        ("output", "yes flood"),
        (
            "processes",
            "for i in $(seq 40); do sleep 1000 & done; wait",
        ),
        ("memory", "{ head -c 400M /dev/zero; sleep 1000; } | tail"),
    ];
    let loops =
        hogs.map(|(name, command)| format!("{name}: {{ schedule: hourly, run: '{command}' }}\n"));
    let healthy = "healthy: { schedule: hourly, run: date > NOW }";
    push_loops(&scene, "writer", &(loops.concat() + healthy)).await;
    scene.advance(TimeDelta::hours(1)).await;

    let history = history(&scene).await;
    for (name, _) in hogs {
        let reason = history
            .split_once(&format!("{name}: failed"))
            .expect(&history)
            .1;
        assert!(reason.lines().next().unwrap().contains(name), "{history}");
    }
    assert_eq!(scene.repo.pulls().len(), 1, "{history}");
}

#[tokio::test]
async fn a_run_finds_no_file_of_another() {
    let search = "find / -path /usr -prune -o -name 'left-by-*' -print 2> /dev/null || true";
    let loops = format!(
        "first: {{ schedule: hourly, prompt: Leave marks. }}
                         second: {{ on: dispatch.look, run: \"touch left-by-own; {search}\" }}"
    );
    let (scene, gate) = (with_loops(&loops).await, Gate::default());
    let marks = Act::shell("touch left-by-tree ~/left-by-home /tmp/left-by-tmp");
    scene.model.then([marks, Act::wait(&gate)]);
    scene.clock.advance(TimeDelta::hours(1));
    gate.reached().await;
    scene.repo.dispatch("writer", "look", serde_json::json!({}));
    let has_ended = |run: &Run| run.definition.name == "second" && run.state.is_finished();
    let second = scene
        .until(async || runs(&scene).await.into_iter().find(has_ended))
        .await;

    assert_eq!(
        second.report.trim(),
        "/workspace/left-by-own",
        "{:?}",
        second.reason
    );
}

#[tokio::test]
async fn a_backlog_at_a_cap_is_not_gone_through_when_another_loops_run_ends() {
    let scene = with_loops(
        "fix: { on: issue.opened, prompt: Fix it., outputs: { pull-requests: { open: 1 } } }
         other: { run: 'true' }",
    )
    .await;
    scene.model.then([Act::write("made", "it")]);
    for title in ["Fills the cap", "Waits"] {
        scene.repo.open_issue("writer", title, "");
        scene.settle().await;
    }
    let next_look = runs(&scene).await[1].ready_at;
    scene.advance(TimeDelta::minutes(1)).await;
    say(&scene, "writer", 1, "/loops run other").await;

    assert_eq!(
        states(&scene).await,
        ["succeeded", "waiting", "nothing-to-do"]
    );
    assert_eq!(runs(&scene).await[1].ready_at, next_look);
}

#[tokio::test]
async fn a_run_cannot_read_the_rate_limit_away() {
    let scene =
        with_loops("greedy: { run: 'while loops tool list_labels > /dev/null; do :; done 2>&1' }\nagent: { prompt: Read. }").await;
    scene.github.set(|it| it.rate_limit = Some(100));
    let issue = scene.repo.open_issue("writer", "A place to ask", "");
    say(&scene, "writer", issue, "/loops run greedy").await;
    say(&scene, "writer", issue, "/loops run agent").await;

    assert!(history(&scene).await.contains("kept for publishing"));
    assert_eq!(states(&scene).await[1], "waiting");
    assert!(scene.model.requests().is_empty());
    assert!(
        say(&scene, "writer", issue, "/loops pause greedy")
            .await
            .contains("is paused")
    );
}
