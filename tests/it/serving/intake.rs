//! What is kept of a webhook, and what is not.

use chrono::TimeDelta;
use loops::github::webhook::{Hook, Payload};
use serde_json::{Value, json};

use super::*;
use crate::support::github::{Fault, Webhooks};

const TRIAGE: &str = "triage: { on: issue.opened, if: 'no:label', run: echo ran }";

/// Whether the latest webhook is in the inbox, handled or not.
async fn is_stored(scene: &Scene) -> bool {
    let guid = scene.github.deliveries().pop().unwrap().guid;
    scene.db().await.has_delivery(&guid).await.unwrap()
}

#[tokio::test]
async fn a_wrong_or_missing_signature_is_refused_with_nothing_stored() {
    let scene = with_loops(TRIAGE).await;
    for how in [Webhooks::BadlySigned, Webhooks::Unsigned] {
        scene.github.set(|it| it.webhooks = how);
        scene.repo.open_issue("writer", "Forged", "");
        scene.settle().await;
        assert_eq!(scene.github.deliveries().pop().unwrap().status, 401);
        assert!(!is_stored(&scene).await);
    }
    assert!(runs(&scene).await.is_empty());
}

#[tokio::test]
async fn a_delivery_that_comes_twice_at_two_nodes_or_as_a_form_is_one_run() {
    let mut scene = with_loops(TRIAGE).await;
    let nodes = [scene.url.clone(), scene.serve().await];
    let send_to = |node: usize| {
        scene
            .github
            .send_webhooks_to(&format!("{}/webhook", nodes[node]))
    };
    for (count, how) in [(1, Webhooks::Twice), (2, Webhooks::FormEncoded)] {
        scene.github.set(|it| it.webhooks = how);
        send_to(0);
        scene.repo.open_issue("writer", "Twice", "");
        scene.settle().await;
        send_to(1);
        scene.github.redeliver("issues.opened");
        scene.settle().await;
        assert_eq!(runs(&scene).await.len(), count);
    }
}

#[tokio::test]
async fn an_unwanted_event_costs_no_call_and_no_row() {
    let scene = with_loops(TRIAGE).await;
    scene.github.forget_requests();
    let repo = &scene.repo;
    let unwanted: [&dyn Fn(); 5] = [
        &|| _ = repo.open_issue_with("writer", json!({"title": "Has a label", "labels": ["bug"]})),
        &|| _ = repo.comment("writer", 1, "No command here"),
        &|| repo.close("writer", 1),
        &|| _ = repo.push("writer", &[("README.md", "Changed")]),
        &|| _ = repo.fail_ci("main", "test", "It failed"),
    ];
    for event in unwanted {
        event();
        scene.settle().await;
        assert!(
            !is_stored(&scene).await,
            "{}",
            scene.github.deliveries().pop().unwrap().event
        );
    }
    assert!(scene.github.requests().is_empty());
}

#[tokio::test]
async fn an_event_right_after_the_push_that_wants_it_is_kept() {
    let scene = with_loops("other: { run: echo other }").await;
    let reading = scene.github.on("GET */contents/*").hold();
    scene
        .repo
        .push("writer", &[(".loops.yml", &file_of(TRIAGE))]);
    scene.repo.open_issue("writer", "At once", "");
    scene.github.delivered().await;
    reading.release();
    scene.settle().await;

    assert_eq!(history(&scene).await, "triage: nothing-to-do: ran\n");
}

#[tokio::test]
async fn odd_payloads_are_ignored_or_set_aside_and_hold_up_nothing() {
    let scene = with_loops(TRIAGE).await;
    scene.github.set(|it| it.unknown_fields = true);
    scene.repo.send_webhook(
        "issues",
        json!({"action": "teleported", "issue": {"number": 1}}),
    );
    scene.repo.send_webhook(
        "issues",
        json!({"action": "opened", "issue": null, "sender": null}),
    );
    scene.repo.send_webhook(
        "issues",
        json!({"action": "opened", "issue": {"number": "seven"}}),
    );
    scene
        .repo
        .send_webhook("galaxy", json!({"action": "formed"}));
    scene.repo.open_issue("ghost", "By a deleted account", "");
    scene.repo.open_issue("writer", "After all that", "");
    scene.settle().await;

    assert!(
        scene
            .github
            .deliveries()
            .iter()
            .all(|attempt| (200..300).contains(&attempt.status))
    );
    assert_eq!(history(&scene).await, "triage: nothing-to-do: ran\n");
    let aside = scene.db().await.deliveries_set_aside().await.unwrap();
    let [aside] = &aside[..] else {
        panic!("{aside:?}")
    };
    assert!(
        aside
            .problem
            .as_ref()
            .unwrap()
            .contains(r#"invalid type: string "seven""#)
    );
}

#[tokio::test]
async fn a_webhook_of_25_megabytes_is_taken() {
    let scene = with_loops(TRIAGE).await;
    scene.repo.send_webhook(
        "push",
        json!({"ref": "refs/heads/other", "padding": "x".repeat(24_900_000)}),
    );
    scene.settle().await;
    assert_eq!(scene.github.deliveries().pop().unwrap().status, 200);
}

fn examples() -> Vec<(String, Value)> {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/tools/node_modules/@octokit/webhooks-examples/api.github.com/index.json"
    );
    let events: Vec<Value> =
        serde_json::from_slice(&std::fs::read(path).expect("run script/bootstrap")).unwrap();
    let taken = events
        .iter()
        .filter_map(|event| Some((event["name"].as_str()?, event["examples"].as_array()?)));
    let taken = taken.filter(|(name, _)| Hook::is_known(name));
    taken
        .flat_map(|(name, examples)| {
            examples
                .iter()
                .map(|example| (name.to_owned(), example.clone()))
        })
        .collect()
}

#[tokio::test]
async fn every_example_payload_of_githubs_is_handled_or_ignored_without_an_error() {
    let names = loops::trigger::EventName::FIXED
        .map(|(name, _)| name)
        .join(", ");
    let scene = with_loops(&format!(
        "all: {{ on: [{names}], if: '-label:never', outsiders: true, run: 'true' }}"
    ))
    .await;
    let issue = scene.repo.open_issue("stranger", "Subject", "");
    say(&scene, "writer", issue, "/loops pause all").await;
    let examples = examples();
    assert!(examples.len() > 100, "{} examples", examples.len());

    for (event, example) in examples {
        let payload = Payload::read("application/json", example.to_string().as_bytes());
        assert!(payload.is_ok(), "{event}: {payload:?}");
        scene.repo.send_webhook(&event, example);
    }
    scene.settle().await;
    // The examples name pull requests that are not there, which is tried a few times.
    for _ in 0..4 {
        scene.advance(chrono::TimeDelta::minutes(1)).await;
    }

    assert!(
        scene
            .github
            .deliveries()
            .iter()
            .all(|attempt| (200..300).contains(&attempt.status))
    );
    let queues = scene.db().await.queue_lengths().await.unwrap();
    assert!(
        queues
            .iter()
            .all(|(queue, length)| !queue.starts_with("webhooks") || *length == 0),
        "{queues:?}"
    );
    assert!(runs(&scene).await.len() > 10);
}

#[tokio::test]
async fn a_webhook_that_was_set_aside_is_handled_when_it_is_sent_again() {
    let scene = with_loops(TRIAGE).await;
    scene
        .github
        .on("GET */permission")
        .always()
        .fail(Fault::Status(422));
    scene.repo.open_issue("admin", "While GitHub refuses", "");
    let aside = async || scene.db().await.deliveries_set_aside().await.unwrap().len();
    scene
        .advance_until(TimeDelta::seconds(10), async || aside().await == 1)
        .await;

    scene.github.heal();
    scene.github.redeliver("issues.opened");
    scene.settle().await;
    assert_eq!(history(&scene).await, "triage: nothing-to-do: ran\n");
    assert_eq!(aside().await, 0);
}
