//! Faults, limits and paging.

use serde_json::{Value, json};

use super::Client;
use crate::support::github::Fault;

#[tokio::test]
async fn a_fault_strikes_before_or_after_the_effect() {
    let client = Client::start();
    let (github, issue) = (&client.github, json!({"title": "t"}));
    github.on("POST */issues").fail(Fault::Status(502));
    assert_eq!(client.status("POST issues", issue.clone()).await, 502);
    assert_eq!(client.repo.issues().len(), 0);

    github
        .on("POST */issues")
        .after_effect()
        .fail(Fault::Disconnect);
    assert!(client.request("POST issues", &issue).send().await.is_err());
    assert_eq!(client.repo.issues().len(), 1);

    github.on("GET */issues").fail(Fault::CutOff);
    assert!(
        client
            .send("GET issues", Value::Null)
            .await
            .bytes()
            .await
            .is_err()
    );
    assert_eq!(client.status("POST issues", issue).await, 201);
    let statuses: Vec<_> = github.writes().iter().map(|it| it.status).collect();
    assert_eq!(statuses, [502, 0, 201]);
}

#[tokio::test]
async fn a_held_write_takes_effect_after_its_sender_has_left() {
    let client = Client::start();
    let hold = client.github.on("POST */issues").hold();
    tokio::select! {
        _ = client.send("POST issues", json!({"title": "t"})) => panic!("it was not held"),
        () = hold.reached() => {}
    }
    assert_eq!(client.repo.issues().len(), 0);
    hold.release();
    let made = crate::support::scene::poll(async || client.repo.issues().pop());
    assert_eq!(
        crate::support::scene::within("the issue", made).await.title,
        "t"
    );
}

#[tokio::test]
async fn lists_come_in_pages_and_only_a_304_is_free() {
    let client = Client::start();
    client.repo.create_labels(&["a", "b", "c"]);
    client
        .github
        .set(|it| (it.page_size, it.rate_limit) = (2, Some(3)));

    let first = client.send("GET labels?per_page=100", Value::Null).await;
    let next = first.headers()["link"]
        .to_str()
        .unwrap()
        .split(['<', '>'])
        .nth(1)
        .unwrap();
    assert_eq!(client.get(next).await[0]["name"], "c");
    let again = client
        .request("GET labels", &Value::Null)
        .header("if-none-match", &first.headers()["etag"]);
    let again = again.send().await.unwrap();
    assert_eq!(again.status(), 304);
    assert_eq!(again.headers()["x-ratelimit-remaining"], "1");
    client.get("labels").await;
    assert!(
        client
            .refusal(403, "GET labels", Value::Null)
            .await
            .contains("rate limit")
    );
}
