//! Daily and open caps, and the operator's ceiling.

use insta::assert_snapshot;
use loops::config::OutputKind;

use super::*;
use crate::support::github::Webhooks;

/// Each run proposes a change of its own, under a key of its own.
const NEW_TOPIC: &str = r#"run: |
  touch $LOOPS_RUN.txt
  loops tool propose_pull_request "{\"key\": \"k$LOOPS_RUN\", \"title\": \"New\", \"body\": \"\"}" || true"#;

#[tokio::test]
async fn of_twenty_runs_that_race_for_the_last_pull_request_one_gets_it() {
    let file = one_loop(&[
        "on: issue.opened",
        "run: touch $LOOPS_RUN.txt",
        "outputs: {pull-requests: {per-day: 1}}",
    ]);
    let scene = Scene::start_with(&[(".loops.yml", &file)], |scene| {
        scene.settings.workers = 20
    })
    .await;
    // None gets further than its first look at GitHub until all are there.
    let holds: Vec<_> = (0..20)
        .map(|_| scene.github.on("GET */git/ref/heads/loops/*").hold())
        .collect();
    for _ in 0..20 {
        scene.repo.open_issue("writer", "Chores", "");
    }
    for hold in &holds {
        hold.reached().await;
    }
    drop(holds);
    scene.settle().await;

    let held_back = "The pull request was kept but not published: it would pass the loop's cap on `pull-requests`, 1 a day.";
    let runs = scene.runs().await;
    assert_eq!(
        runs.iter().filter(|run| notes(run) == held_back).count(),
        19
    );
    assert_eq!(
        (scene.repo.pulls().len(), scene.repo.branches().len()),
        (1, 2)
    );
}

#[tokio::test]
async fn the_day_begins_in_the_loops_timezone() {
    let scene = hourly(&[
        NEW_TOPIC,
        "timezone: Pacific/Auckland",
        "outputs: {pull-requests: {per-day: 1}}",
    ])
    .await;
    let mut counts = Vec::new();
    // It is 22:00, 23:00, midnight and 01:00 there.
    for _ in 0..4 {
        next_run(&scene).await;
        counts.push(scene.repo.pulls().len());
    }
    assert_eq!(counts, [1, 1, 2, 2]);
}

#[tokio::test]
async fn the_open_cap_lifts_when_one_is_closed_even_if_no_webhook_says_so() {
    let scene = hourly(&[
        "run: touch $LOOPS_RUN.txt",
        "on: issue.opened",
        "outputs: {pull-requests: {open: 1}}",
    ])
    .await;
    next_run(&scene).await;
    scene.repo.open_issue("writer", "Chores", "");
    scene.settle().await;
    assert_snapshot!(notes(&scene.last_run().await), @"The pull request was kept but not published: it would pass the loop's cap on `pull-requests`, 1 open at a time.");

    scene.github.set(|it| it.webhooks = Webhooks::Lost);
    scene.repo.close("writer", 1);
    scene.github.set(|it| it.webhooks = Webhooks::Sent);
    scene.repo.open_issue("writer", "More chores", "");
    scene.settle().await;
    assert_eq!(scene.repo.pulls().len(), 2);
}

#[tokio::test]
async fn the_operators_ceiling_covers_all_loops_together() {
    let file = "defaults: {schedule: every hour}\nloops: {a: {run: touch a}, b: {run: touch b}, c: {run: touch c}}";
    let scene = Scene::start_with(&[(".loops.yml", file)], |scene| {
        scene.settings.pull_requests_per_day = 2
    })
    .await;
    next_run(&scene).await;
    assert_eq!(scene.repo.pulls().len(), 2);
    assert_snapshot!(scene.runs().await.iter().map(notes).collect::<String>(), @"The pull request was kept but not published: it would pass the operator's ceiling on pull requests in this repository, 2 a day.");
}

#[tokio::test]
async fn a_refused_pull_request_uses_up_no_cap() {
    let scene = hourly(&[COPY, "outputs: {pull-requests: {per-day: 1, open: 1}}"]).await;
    scene.repo.set(|it| it.no_drafts = true);
    failure(&next_run(&scene).await);
    scene.repo.set(|it| it.no_drafts = false);
    assert_eq!(notes(&next_run(&scene).await), "");
    assert_eq!(scene.repo.pulls().len(), 1);
}

#[tokio::test]
async fn only_a_prompt_loop_with_nothing_else_to_do_is_at_its_cap() {
    let scene = hourly(&[COPY]).await;
    next_run(&scene).await;
    let (service, now) = (scene.service(), scene.clock.now());
    let mut lines = Vec::new();
    for keys in [
        "prompt: x, outputs: {pull-requests: {per-day: 1}, comments: {}}",
        "prompt: x, outputs: {pull-requests: {open: 1}}",
        "prompt: x, outputs: {pull-requests: {per-day: 2}}",
        "prompt: x, outputs: {pull-requests: {per-day: 1}, issues: {}}",
        "prompt: x, outputs: {pull-requests: {per-day: 1, single: true}}",
        "run: x, outputs: {pull-requests: {per-day: 1}}",
    ] {
        let loops = loops::config::parse(
            &format!("loops: {{SYNC: {{{keys}}}}}"),
            loops::config::Scope::Repository,
        )
        .unwrap();
        let mut db = service.store.read().await.unwrap();
        let allowance = loops::publish::allowance(
            &mut db,
            &scene.settings,
            scene.repo.id.cast_signed(),
            &loops[0],
            now,
        )
        .await
        .unwrap();
        let at_cap = allowance
            .at_cap
            .map(|cap| format!("{} Until {:?}", cap.reason, cap.until));
        lines.push(format!(
            "{:?} {}",
            allowance.left.get(&OutputKind::PullRequests),
            at_cap.as_deref().unwrap_or("runs")
        ));
    }
    assert_snapshot!(lines.join("\n"), @r"
    Some(0) It has reached the loop's cap on `pull-requests`, 1 a day. Until Some(2027-01-05T00:00:00Z)
    Some(0) It has reached the loop's cap on `pull-requests`, 1 open at a time. Merge or close one, and it goes on. Until None
    Some(1) runs
    Some(0) runs
    None runs
    Some(0) runs
    ");
}
