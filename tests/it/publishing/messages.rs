//! Messages to chats and webhooks.

use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::support::github::Fault;

async fn sending(text: &str, services: &[&str]) -> Scene {
    let command = calling(&[("propose_message", json!({"body": text}))]);
    let outputs = format!("outputs: {{messages: {{to: [{}]}}}}", services.join(", "));
    hourly_with(&[&command, &outputs], |scene| {
        for service in services {
            scene
                .settings
                .destinations
                .insert((*service).to_owned(), scene.github.destination(service));
        }
    })
    .await
}

#[tokio::test]
async fn each_destination_gets_plain_text_that_pings_nobody() {
    let scene = sending(
        "<!channel> @everyone *a* & <https://example.com|b>",
        &["telegram", "slack", "webhook"],
    )
    .await;
    assert_eq!(notes(&next_run(&scene).await), "");
    let lines = scene
        .github
        .messages()
        .into_iter()
        .map(|message| format!("{} {}\n", message.service, message.body));
    assert_snapshot!(seen(&scene, &lines.collect::<String>()), @r#"
    telegram {"chat_id":"-1001","text":"<!channel> @·everyone *a* & <https://example.com|b>","link_preview_options":{"is_disabled":true}}
    slack {"text":"&lt;!channel&gt; @·everyone *a* &amp; &lt;https://example.com|b&gt;","mrkdwn":false,"unfurl_links":false,"unfurl_media":false}
    webhook {"text":"<!channel> @·everyone *a* & <https://example.com|b>","repository":"acme/widgets","loop":"sync","run":1,"url":"https://loops.test/runs/1"}
    "#);
}

#[tokio::test]
async fn a_long_message_is_cut_to_each_services_limit() {
    let scene = sending(&"😀&".repeat(6000), &["telegram", "slack"]).await;
    assert_eq!(notes(&next_run(&scene).await), "");
    let [telegram, slack] = &scene.github.messages()[..] else {
        panic!("not two messages")
    };
    assert!(
        (4095..=4096).contains(&telegram.text.encode_utf16().count())
            && telegram.text.ends_with('…')
    );
    assert!(slack.text.chars().count() <= 40_000 && slack.text.ends_with('…'));
}

#[tokio::test]
async fn a_message_in_doubt_is_not_sent_again() {
    let scene = sending("Hello.", &["telegram", "slack"]).await;
    scene
        .github
        .on("POST */sendMessage")
        .after_effect()
        .fail(Fault::Disconnect);
    // This makes the run publish a second time.
    scene.github.on("POST /slack/*").fail(Fault::Status(429));
    next_run(&scene).await;
    assert_snapshot!(notes(&outlast_retries(&scene).await), @"The message to `telegram` may not have arrived. It was not sent again, so that it cannot arrive twice.");
    let services: Vec<_> = scene
        .github
        .messages()
        .iter()
        .map(|message| message.service)
        .collect();
    assert_eq!(services, ["telegram", "slack"]);
}

#[tokio::test]
async fn a_message_is_not_sent_again_after_a_crash() {
    let mut scene = sending("Hello.", &["webhook"]).await;
    let hold = scene.github.on("POST /hook/*").after_effect().hold();
    scene.clock.advance(TimeDelta::hours(1));
    hold.reached().await;
    scene.crash();
    scene.serve().await;
    assert!(notes(&outlast_retries(&scene).await).contains("may not have arrived"));
    assert_eq!(scene.github.messages().len(), 1);
}

#[tokio::test]
async fn a_refusal_is_told_without_the_destinations_secret() {
    let scene = sending("Hello.", &["telegram", "slack"]).await;
    let refusal = json!({"ok": false, "description": "Unauthorized: 4242:only-for-the-stand-in"});
    scene
        .github
        .on("POST */sendMessage")
        .always()
        .fail(Fault::Answer(401, refusal));
    let refused = notes(&next_run(&scene).await);
    assert_snapshot!(refused, @"The destination `telegram` refused the message (401 Unauthorized): Unauthorized: ***. Its settings are the operator's to fix.");
    assert_eq!(scene.github.messages().len(), 1);

    scene.github.on("POST /slack/*").fail(Fault::Status(404));
    assert_eq!(failure(&next_run(&scene).await), refused);
}
