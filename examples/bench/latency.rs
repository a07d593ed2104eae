//! From a comment to the agent's start, and from its end to the open pull request.

use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;

use crate::figures::{REPEATS, median, quantile, row};

/// It reports when it started and ended, in nanoseconds since 1970.
const FILE: &str = r#"
loops:
  three:
    outputs: { pull-requests: { per-day: 1000, open: 1000 } }
    run: |
      start=$(date +%s%N)
      for name in a b c; do echo $start > $name; done
      loops tool propose_pull_request "{\"key\": \"k$start\", \"title\": \"Three files\", \"body\": \"\"}" > /dev/null
      echo $start $(date +%s%N)
"#;

pub async fn measure() {
    let mut starts = Vec::new();
    for (delay, samples) in [(0, 20), (80, 6)] {
        let mut scene = crate::quick_scene().await;
        let _server = crate::serve(&mut scene, FILE).await;
        let issue = scene.ask("/loops run").await;
        scene
            .github
            .set(|it| it.delay = Duration::from_millis(delay));
        let (mut started, mut opened, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..REPEATS * samples {
            scene.github.forget_requests();
            let (instant, time) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap());
            scene.repo.comment("writer", issue, "/loops run");
            let is_creation = |call: &crate::support::github::Request| {
                call.method == "POST" && call.path.ends_with("/pulls")
            };
            let creation = scene
                .until(async || scene.github.requests().into_iter().find(is_creation))
                .await;
            scene.settle().await;
            let report = scene.last_run().await.report;
            let since = |stamp: &str| {
                (Duration::from_nanos(stamp.parse().unwrap()) - time).as_secs_f64() * 1e3
            };
            let (start, end) = report
                .split_whitespace()
                .map(since)
                .collect_tuple()
                .unwrap();
            started.push(start);
            opened.push((creation.received - instant).as_secs_f64() * 1e3 + delay as f64 - end);
            calls.push(scene.github.requests().len() as f64);
        }
        let p95 = |times: &[f64]| {
            times
                .chunks(samples)
                .map(|repeat| quantile(repeat, 0.95))
                .collect_vec()
        };
        row(
            &format!("comment to agent started, p95, {delay} ms a call"),
            &p95(&started),
            "ms",
        );
        row(
            &format!("agent finished to pull request open, p95, {delay} ms a call"),
            &p95(&opened),
            "ms",
        );
        row(
            "requests to GitHub for the whole run, git's too",
            &calls,
            "",
        );
        starts.push(median(&started));
    }
    println!(
        "| round trips in a row before the agent starts | {:.1} |",
        (starts[1] - starts[0]) / 80.0
    );
}
