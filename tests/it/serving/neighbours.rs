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
