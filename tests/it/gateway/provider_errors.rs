//! A provider that is busy, down, or does not take the key.

use axum::Json;
use axum::response::IntoResponse;
use loops::gateway::test_key;
use loops::run::{Cause, Money};
use loops::settings::Protocol;
use serde_json::json;

use super::harness::*;

const ANTHROPIC: Protocol = Protocol::Anthropic;

#[tokio::test]
async fn passing_errors_are_retried_unseen_and_cost_nothing() {
    let provider = Server::start(|_, earlier| match [429, 529, 500, 503].get(earlier) {
        Some(status) => error(*status, "overloaded_error", "Overloaded"),
        None => events(&answer(ANTHROPIC, 100, 7)),
    })
    .await;
    let run = Run::start("prompt: Tidy.", &provider.settings(ANTHROPIC)).await;
    assert_eq!(run.infer(ANTHROPIC, json!({})).await.0, 200);
    assert_eq!(run.gateway.close().await.spent, Money(1700));
    assert_eq!(
        run.host.steps()[1].title,
        "`test` failed (529: Overloaded); trying again in 0.0 s"
    );
    assert_eq!(run.gateway.failure(), None);
}

#[tokio::test]
async fn an_outage_that_outlasts_the_retries_fails_the_run() {
    let provider = Server::start(|_, _| error(503, "api_error", "Down")).await;
    let run = Run::start("prompt: Tidy.", &provider.settings(ANTHROPIC)).await;
    assert_eq!(run.infer(ANTHROPIC, json!({})).await.0, 429);
    assert_eq!(provider.seen().len(), 9);
    assert_says(
        &run.gateway.cut_off().await.reason,
        "still failed after 8 retries (503: Down)",
    );
    assert_eq!(run.gateway.close().await.spent, Money::ZERO);
}

#[tokio::test]
async fn a_refused_key_or_an_empty_account_is_not_retried_and_pauses_the_loop() {
    let refusals = [
        (401, "authentication_error", format!("Incorrect key {KEY}")),
        (403, "permission_error", "This key may not do that".into()),
        (402, "billing_error", "Add a card".into()),
        (429, "insufficient_quota", "You exceeded your quota".into()),
        (
            400,
            "invalid_request_error",
            "Your credit balance is too low".into(),
        ),
    ];
    for (status, kind, message) in refusals {
        let provider = Server::start(move |_, _| error(status, kind, &message)).await;
        let run = Run::start("prompt: Tidy.", &provider.settings(ANTHROPIC)).await;
        let (_, told) = run.infer(ANTHROPIC, json!({})).await;
        let failure = run.gateway.cut_off().await;
        assert_eq!(
            (failure.cause, provider.seen().len()),
            (Cause::Refused, 1),
            "{status}"
        );
        assert!(
            !told.contains(KEY) && !failure.reason.contains(KEY),
            "{told}"
        );
    }
}

#[tokio::test]
async fn a_stream_that_says_no_credit_is_a_refusal_and_one_that_says_busy_is_not() {
    for (code, cause) in [
        ("insufficient_quota", Some(Cause::Refused)),
        ("server_is_overloaded", None),
    ] {
        let error = json!({"code": code, "message": "Sorry."});
        for event in [
            json!({"type": "error", "error": error}),
            json!({"type": "error", "code": code, "message": "Sorry."}),
            json!({"type": "response.failed", "response": {"error": error}}),
        ] {
            let stream = [json!({"type": "response.created"}), event];
            let provider = Server::start(move |_, _| events(&stream)).await;
            let run = Run::start("prompt: Tidy.", &provider.settings(Protocol::Responses)).await;
            run.infer(Protocol::Responses, json!({})).await;
            assert_eq!(run.gateway.failure().map(|it| it.cause), cause);
            assert_eq!(run.gateway.close().await.spent, Money::ZERO);
        }
    }
}

#[tokio::test]
async fn an_objection_to_one_request_goes_to_the_agent() {
    for (status, message) in [
        (400, "prompt is too long"),
        (404, "no such model"),
        (403, "your input was flagged"),
    ] {
        let provider =
            Server::start(move |_, _| error(status, "invalid_request_error", message)).await;
        let run = Run::start("prompt: Tidy.", &provider.settings(ANTHROPIC)).await;
        let (told_status, told) = run.infer(ANTHROPIC, json!({})).await;
        assert_eq!(told_status, status);
        assert_says(&told, message);
        assert_says(
            &run.gateway.ask("Judge.", "Well?").await.unwrap_err().reason,
            message,
        );
        assert_eq!(
            (run.gateway.failure(), run.gateway.close().await.spent),
            (None, Money::ZERO)
        );
    }
}

#[tokio::test]
async fn a_key_is_tested_without_running_a_model() {
    let server = Server::start(|request, _| match request.headers["x-api-key"] == KEY {
        true => Json(json!({"data": []})).into_response(),
        false => error(401, "authentication_error", "invalid x-api-key"),
    })
    .await;
    let mut provider = server.provider(ANTHROPIC);
    assert_eq!(test_key("anthropic", &provider).await, Ok(()));
    assert_eq!(server.last().path, "/v1/models");
    for wrong in ["another-key", "two\nlines"] {
        provider.key = Some(wrong.into());
        assert_eq!(
            test_key("anthropic", &provider).await.unwrap_err().cause,
            Cause::Refused
        );
    }
}
