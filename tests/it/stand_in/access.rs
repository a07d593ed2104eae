//! Who may call, and GitHub's own refusals.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::Client;

#[tokio::test]
async fn a_jwt_must_fit_githubs_clock() {
    let client = Client::start();
    assert_eq!(client.as_app(540).get("/app").await["slug"], "loops");
    let refusal = async |seconds| {
        client
            .as_app(seconds)
            .refusal(401, "GET /app", Value::Null)
            .await
    };
    assert!(refusal(700).await.contains("too far in the future"));
    assert!(refusal(-10).await.contains("'exp'"));
    client.github.skew_clock(TimeDelta::minutes(-5));
    assert!(refusal(100).await.contains("'iat'"));
}

#[tokio::test]
async fn a_token_reaches_what_it_was_made_for_until_it_expires() {
    let client = Client::start();
    client.github.create_repo("acme/other");
    let mint = format!(
        "POST /app/installations/{}/access_tokens",
        client.github.install("acme")
    );
    let app = client.as_app(540);
    app.refusal(422, &mint, json!({"permissions": {"workflows": "write"}}))
        .await;
    let narrow = json!({"repository_ids": [client.repo.id], "permissions": {"issues": "read"}});
    let minted = app.call(&mint, narrow).await;
    let narrow = client.with_token(minted["token"].as_str().unwrap());

    assert_eq!(narrow.status("GET issues", Value::Null).await, 200);
    assert_eq!(
        narrow.status("POST issues", json!({"title": "t"})).await,
        403
    );
    assert_eq!(
        narrow.status("GET contents/README.md", Value::Null).await,
        403
    );
    assert_eq!(narrow.status("GET ../other/issues", Value::Null).await, 404);
    client.github.suspend("acme");
    app.refusal(403, &mint, Value::Null).await;
    client.github.skew_clock(TimeDelta::minutes(61));
    assert_eq!(narrow.status("GET issues", Value::Null).await, 401);
}

#[tokio::test]
async fn a_renamed_repository_redirects_until_its_name_is_taken() {
    let client = Client::start();
    client.repo.rename("gadgets");
    let moved = client.send("GET issues?state=all", Value::Null).await;
    let expected = format!(
        "{}repositories/{}/issues?state=all",
        client.github.api_url(),
        client.repo.id
    );
    assert_eq!(moved.status(), 301);
    assert_eq!(moved.headers()["location"], expected);
    assert_eq!(
        client.status("POST issues", json!({"title": "t"})).await,
        307
    );

    let other = client.github.create_repo("acme/widgets");
    assert_eq!(client.get("/repos/acme/widgets").await["id"], other.id);
}

#[tokio::test]
async fn pull_requests_and_reviews_are_refused_as_at_github() {
    let client = Client::start();
    let repo = &client.repo;
    let pull = json!({"title": "t", "head": "topic", "base": "main", "draft": true});
    let refusal = async || client.refusal(422, "POST pulls", pull.clone()).await;
    repo.set_branch("writer", "topic", "main");
    assert!(refusal().await.contains("No commits between"));
    repo.push_to("writer", "topic", &[("a.txt", "one\n")]);
    repo.set(|rules| rules.no_drafts = true);
    assert!(
        refusal()
            .await
            .contains("Draft pull requests are not supported")
    );
    repo.set(|rules| rules.no_drafts = false);
    client.call("POST pulls", pull.clone()).await;
    assert!(refusal().await.contains("already exists"));

    let on = |line| json!({"event": "COMMENT", "body": "b", "comments": [{"path": "a.txt", "line": line, "body": "b"}]});
    client.refusal(422, "POST pulls/1/reviews", on(2)).await;
    client
        .refusal(422, "POST pulls/1/reviews", json!({"event": "APPROVE"}))
        .await;
    client.call("POST pulls/1/reviews", on(1)).await;
    assert_eq!(repo.reviews(1).len(), 1);
}

#[tokio::test]
async fn a_check_runs_summary_is_measured_in_bytes() {
    let client = Client::start();
    let run = |summary: String| json!({"name": "n", "head_sha": client.repo.sha("main"), "output": {"title": "t", "summary": summary}});
    client
        .call("POST check-runs", run("e".repeat(40_000)))
        .await;
    client
        .refusal(422, "POST check-runs", run("é".repeat(40_000)))
        .await;
}

#[tokio::test]
async fn a_log_lies_at_another_origin_that_takes_no_token() {
    let client = Client::start();
    let job = client.repo.fail_ci("main", "test", "it failed\n");
    let redirect = client
        .send(&format!("GET actions/jobs/{job}/logs"), Value::Null)
        .await;
    let link = redirect.headers()["location"].to_str().unwrap();
    assert_eq!(
        client.status(&format!("GET {link}"), Value::Null).await,
        403
    );
    let log = reqwest::get(link).await.unwrap().text().await.unwrap();
    assert!(log.ends_with("Z it failed\n"), "{log}");
}
