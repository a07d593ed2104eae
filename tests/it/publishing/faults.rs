//! Nothing is published twice, and nothing is lost, whichever write fails or is cut short.

use serde_json::json;

use super::*;
use crate::support::github::Fault;
use crate::support::model::{Act, Gate};

const CREATIONS: [&str; 9] = [
    "POST */git/trees",
    "POST */git/commits",
    "POST */git/refs",
    "POST */pulls",
    "POST */labels",
    "POST */issues/1/comments",
    "POST */widgets/issues",
    "POST */reviews",
    "POST */check-runs",
];

/// A scene whose next run writes one of everything, about the pull request #1.
async fn busy_scene() -> Scene {
    let command = calling(&[
        ("propose_comment", json!({"issue": 1, "body": "A comment."})),
        ("propose_issue", json!({"title": "An issue"})),
        (
            "propose_review",
            json!({"pull_request": 1, "body": "A review."}),
        ),
    ]) + "\n  touch made.txt";
    let outputs = "outputs: {pull-requests: {labels: bot, per-day: 1, open: 1}, comments: {per-day: 1}, issues: {}, reviews: {}}";
    hourly_with(&[&command, outputs], |scene| {
        scene.repo.create_labels(&["bot"]);
        scene.repo.push_to("writer", "feature", &[("a.txt", "a\n")]);
        scene.repo.open_pull("writer", "feature", "A feature", "");
    })
    .await
}

async fn assert_one_of_everything(scene: &Scene) {
    let run = outlast_retries(scene).await;
    let is_reported = async || {
        scene
            .repo
            .check_runs()
            .iter()
            .any(|check| check.status == "completed")
    };
    scene
        .advance_until(TimeDelta::seconds(10), is_reported)
        .await;
    assert_eq!(notes(&run), "");
    assert_eq!(
        written(&run),
        [
            "Opened pull request #2",
            "Commented on #1",
            "Opened issue #3",
            "Reviewed #1"
        ]
    );
    let repo = &scene.repo;
    let counts = [
        repo.pulls().len() - 1,
        repo.replies(1).len(),
        repo.issues().len(),
        repo.reviews(1).len(),
        repo.check_runs().len(),
    ];
    assert_eq!(counts, [1; 5]);
    assert_eq!(repo.pull(2).labels, ["bot"]);
}

#[tokio::test]
async fn every_write_fails_once_before_it_takes_effect() {
    let scene = busy_scene().await;
    for write in CREATIONS {
        scene.github.on(write).fail(Fault::Status(502));
    }
    next_run(&scene).await;
    assert_one_of_everything(&scene).await;
}

#[tokio::test]
async fn every_write_loses_its_answer_once_after_it_took_effect() {
    for fault in [Fault::Status(502), Fault::Disconnect, Fault::CutOff] {
        let scene = busy_scene().await;
        for write in CREATIONS {
            scene.github.on(write).after_effect().fail(fault.clone());
        }
        next_run(&scene).await;
        assert_one_of_everything(&scene).await;
    }
}

#[tokio::test]
async fn lists_lag_behind_the_writes_whose_answers_were_lost() {
    let scene = busy_scene().await;
    scene.github.set(|it| it.list_lag = TimeDelta::seconds(15));
    for write in CREATIONS {
        scene
            .github
            .on(write)
            .after_effect()
            .fail(Fault::Status(502));
    }
    next_run(&scene).await;
    assert_one_of_everything(&scene).await;
}

#[tokio::test]
async fn rate_limits_and_expired_tokens_only_delay() {
    let scene = busy_scene().await;
    for write in CREATIONS {
        scene.github.on(write).fail(Fault::SecondaryLimit {
            status: 403,
            retry_after: Some(5),
        });
    }
    next_run(&scene).await;
    scene.github.expire_tokens();
    assert_one_of_everything(&scene).await;
}

#[tokio::test]
async fn the_server_dies_in_each_write_after_it_took_effect() {
    let mut scene = busy_scene().await;
    let holds = CREATIONS[..8]
        .iter()
        .map(|write| scene.github.on(write).after_effect().hold());
    let holds: Vec<_> = holds.collect();
    scene.clock.advance(TimeDelta::hours(1));
    for hold in holds {
        die_in(&mut scene, hold, |_| {}).await;
    }
    assert_one_of_everything(&scene).await;
}

#[tokio::test]
async fn a_worker_that_has_lost_its_lease_writes_nothing() {
    let scene = hourly(&[COPY, "permissions: ask"]).await;
    let (run, publisher) = (next_run(&scene).await, publisher(&scene).await);
    let proposal = publisher
        .store
        .read()
        .await
        .unwrap()
        .proposal_with_pack(run.id)
        .await
        .unwrap();
    scene.github.forget_requests();
    let error = publisher.publish(&run, &proposal).await.unwrap_err();
    assert_eq!(error.to_string(), "this worker no longer holds the run");
    assert_eq!(writes(&scene), [""; 0]);
}

#[tokio::test]
async fn our_comment_is_found_on_page_three_past_a_copy_of_its_marker() {
    let scene = Scene::start_with(&[(".loops.yml", &one_loop(&[COPY]))], |scene| {
        scene.repo.rename("WidGets")
    })
    .await;
    scene.github.set(|it| it.page_size = 2);
    let issue = scene.repo.open_issue("writer", "Chores", "");
    let hold = scene.github.on("POST */reactions").hold();
    let command = scene.repo.comment("writer", issue, "/loops help");
    hold.reached().await;
    let copy = format!("Mine.\n\n<!-- loops:answer/comment-{command} -->");
    for _ in 0..4 {
        scene.repo.comment("stranger", issue, &copy);
    }
    scene
        .github
        .on("POST */comments")
        .after_effect()
        .fail(Fault::Status(502));
    hold.release();
    scene.advance(TimeDelta::minutes(5)).await;
    scene.advance(TimeDelta::minutes(5)).await;

    let comments = scene.repo.comments(issue);
    assert_eq!(comments.len(), 6);
    assert!(comments[1..5].iter().all(|comment| comment.body == copy));
    assert!(comments[5].body.ends_with(&copy["Mine.".len()..]));
    assert!(
        scene
            .github
            .requests()
            .iter()
            .any(|request| request.query.contains("page=3"))
    );
}

#[tokio::test]
async fn a_creation_that_times_out_after_it_took_effect_is_not_repeated() {
    let scene = busy_scene().await;
    let silence = Fault::Hang(loops::github::REQUEST_TIMEOUT * 2);
    scene.github.on("POST */pulls").after_effect().fail(silence);
    next_run(&scene).await;
    assert_one_of_everything(&scene).await;
}

#[tokio::test]
async fn a_run_that_outlasts_its_token_publishes_with_a_new_one() {
    let scene = hourly(&["prompt: Take your time.", "timeout: 3h", "max-runs: 1"]).await;
    let gate = Gate::default();
    scene
        .model
        .then([Act::shell("date > made.txt"), Act::wait(&gate)]);
    scene.clock.advance(TimeDelta::hours(1));
    gate.reached().await;
    let tokens = scene.github.tokens().len();
    scene.clock.advance(TimeDelta::minutes(70));
    gate.open();
    scene.settle().await;

    assert_eq!(scene.repo.pulls().len(), 1, "{}", scene.history().await);
    assert!(scene.github.tokens().len() > tokens);
}
