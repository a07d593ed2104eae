//! Spend never passes the budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Json;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use loops::run::{Cause, Money};
use loops::settings::Protocol;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::harness::*;

const ANTHROPIC: Protocol = Protocol::Anthropic;

/// A provider as dear as one can be: a token for each byte of `system`, and often all the output allowed.
/// It bills streams that it cuts short, too.
async fn greedy_provider(protocol: Protocol, bill: Arc<AtomicU64>) -> Server {
    Server::start(move |request, _| {
        let body = &request.body;
        let input = body["system"].as_str().unwrap().len() as u64;
        if request.path.ends_with("_tokens") {
            return Json(json!({"input_tokens": input})).into_response();
        }
        let limit = body["max_output_tokens"]
            .as_u64()
            .filter(|_| protocol == Protocol::Responses);
        let limit = limit.or(body["max_tokens"].as_u64()).unwrap();
        let output = limit * body["percent"].as_u64().unwrap() / 100;
        bill.fetch_add(input * 10 + output * 100, Ordering::SeqCst);
        let mut stream = answer(protocol, input, output);
        let rest = stream.split_off(2);
        let is_cut = body["cut"] == true;
        events_then(&stream, async move {
            tokio::task::yield_now().await;
            if is_cut { Vec::new() } else { rest }
        })
    })
    .await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn parallel_calls_never_spend_past_the_budget() {
    let mut runs_cut_off = 0;
    for seed in 0..30 {
        let mut random = StdRng::seed_from_u64(seed);
        let protocol = PROTOCOLS[seed as usize % 3];
        let bill = Arc::new(AtomicU64::new(0));
        let provider = greedy_provider(protocol, bill.clone()).await;
        let budget = Money(random.random_range(30..2000) * 10_000);
        let run = Run::start(
            &format!("prompt: Tidy.\nbudget: {budget}"),
            &provider.settings(protocol),
        )
        .await;
        let calls = (0..24).map(|_| {
            let limit = [300, 2000, 9000, 128_000][random.random_range(0..4)];
            let fields = json!({
                "system": "x".repeat(random.random_range(1..8000)),
                "max_tokens": limit,
                "max_output_tokens": limit,
                "percent": random.random_range(0..150).min(100),
                "cut": random.random_bool(0.1),
            });
            run.infer(protocol, fields)
        });
        join_all(calls).await;

        let spend = run.gateway.close().await;
        let billed = Money(bill.load(Ordering::SeqCst) as i64);
        assert!(
            Money::ZERO < billed && billed <= spend.spent && spend.spent <= budget,
            "seed {seed}: billed {billed}, {spend:?}, budget {budget}"
        );
        let recorded = run.host.state().spends.clone();
        assert!(
            recorded
                .iter()
                .all(|spend| spend.spent + spend.in_flight <= budget),
            "seed {seed}"
        );
        assert!(
            recorded.is_sorted_by_key(|spend| spend.spent),
            "seed {seed}"
        );
        assert_eq!(recorded.last(), Some(&spend), "seed {seed}");
        runs_cut_off += usize::from(run.gateway.failure().is_some());
    }
    assert!(
        runs_cut_off > 10,
        "only {runs_cut_off} runs met their budget"
    );
}

#[tokio::test]
async fn a_spent_budget_cuts_the_run_off_in_the_way_that_agents_stop_at() {
    let provider = Server::answering(ANTHROPIC, 100, 2000).await;
    let run = Run::start("prompt: Tidy.\nbudget: 0.30", &provider.settings(ANTHROPIC)).await;
    assert_eq!(
        run.infer(ANTHROPIC, json!({"max_tokens": 2500})).await.0,
        200
    );
    assert_eq!(run.gateway.failure(), None);

    let refused = run.send(ANTHROPIC, json!({"max_tokens": 2500})).await;
    assert_eq!(refused.status(), 429);
    assert_eq!(refused.headers()["x-should-retry"], "false");
    assert_says(
        &refused.text().await.unwrap(),
        r#""code":"insufficient_quota""#,
    );
    let failure = run.gateway.cut_off().await;
    assert_eq!(failure.cause, Cause::Budget);
    assert_says(&failure.reason, "the run budget of $0.30: $0.20 is spent");

    assert_eq!(run.infer(ANTHROPIC, json!({"max_tokens": 1})).await.0, 429);
    assert_eq!(
        provider
            .seen()
            .iter()
            .filter(|seen| seen.path == "/v1/messages")
            .count(),
        1
    );
}

#[tokio::test]
async fn output_and_thinking_limits_are_lowered_to_what_is_left() {
    let provider = Server::answering(ANTHROPIC, 100, 7).await;
    let run = Run::start("prompt: Tidy.\nbudget: 0.50", &provider.settings(ANTHROPIC)).await;
    let thinking = json!({"type": "enabled", "budget_tokens": 31_999});
    run.infer(
        ANTHROPIC,
        json!({"max_tokens": 128_000, "thinking": thinking}),
    )
    .await;
    let sent = provider.last().body;
    let limit = sent["max_tokens"].as_u64().unwrap();
    assert!((4700..5000).contains(&limit), "{limit}");
    assert!(
        (1024..limit).contains(&sent["thinking"]["budget_tokens"].as_u64().unwrap()),
        "{sent}"
    );
    assert_eq!(run.gateway.failure(), None);
}

#[tokio::test]
async fn an_answer_that_the_budget_cut_short_fails_the_run() {
    let provider = greedy_provider(ANTHROPIC, Arc::default()).await;
    let run = Run::start("prompt: Tidy.\nbudget: 0.50", &provider.settings(ANTHROPIC)).await;
    run.infer(
        ANTHROPIC,
        json!({"max_tokens": 9000, "system": "Tidy.", "percent": 100}),
    )
    .await;
    assert_eq!(run.gateway.failure().unwrap().cause, Cause::Budget);
}

#[tokio::test]
async fn a_call_that_does_not_fit_waits_for_the_one_in_flight() {
    let release = CancellationToken::new();
    let released = release.clone();
    let provider = Server::start(move |request, _| {
        if request.path.ends_with("_tokens") {
            // The second call has arrived, and has found that it does not fit.
            released.cancel();
            return Json(json!({"input_tokens": 100})).into_response();
        }
        let (release, mut stream) = (release.clone(), answer(ANTHROPIC, 100, 7));
        let rest = stream.split_off(2);
        events_then(&stream, async move {
            release.cancelled().await;
            rest
        })
    })
    .await;
    let run = Run::start("prompt: Tidy.\nbudget: 1", &provider.settings(ANTHROPIC)).await;
    let first = run.send(ANTHROPIC, json!({"max_tokens": 9000})).await;
    assert_eq!(
        run.infer(ANTHROPIC, json!({"max_tokens": 9000})).await.0,
        200
    );
    first.text().await.unwrap();
    assert_eq!(provider.last().body["max_tokens"], 9000);
    assert_eq!(run.gateway.close().await.spent, Money(3400));
}

#[tokio::test]
async fn the_provider_counts_an_input_that_would_not_fit_by_its_length() {
    for (protocol, counting) in [
        (ANTHROPIC, "/v1/messages/count_tokens"),
        (Protocol::Responses, "/v1/responses/input_tokens"),
    ] {
        let provider = Server::start(move |request, _| match request.path == counting {
            true => Json(json!({"input_tokens": 20_000})).into_response(),
            false => events(&answer(protocol, 20_000, 7)),
        })
        .await;
        let run = Run::start("prompt: Tidy.\nbudget: 1", &provider.settings(protocol)).await;
        let (status, _) = run
            .infer(protocol, json!({"system": "word ".repeat(20_000)}))
            .await;
        assert_eq!(status, 200);
        let counted = &provider.seen()[0];
        assert_eq!(
            (counted.path.as_str(), counted.body.get("stream")),
            (counting, None)
        );
    }
}

#[tokio::test]
async fn a_busy_provider_is_asked_for_its_count_again() {
    let provider = Server::start(|_, earlier| match earlier {
        0 => error(529, "overloaded_error", "Overloaded"),
        1 => Json(json!({"input_tokens": 20_000})).into_response(),
        _ => events(&answer(ANTHROPIC, 20_000, 7)),
    })
    .await;
    let run = Run::start("prompt: Tidy.\nbudget: 1", &provider.settings(ANTHROPIC)).await;
    let long = json!({"system": "word ".repeat(20_000)});
    assert_eq!(run.infer(ANTHROPIC, long).await.0, 200);
}

#[tokio::test]
async fn a_small_document_is_not_taken_for_a_cheap_one() {
    let provider = Server::answering(ANTHROPIC, 100, 7).await;
    let run = Run::start("prompt: Tidy.", &provider.settings(ANTHROPIC)).await;
    let document = json!({"type": "document", "source": {"type": "base64", "data": "JVBERi0="}});
    let messages = json!([{"role": "user", "content": [document]}]);
    assert_eq!(
        run.infer(ANTHROPIC, json!({"messages": messages})).await.0,
        429
    );
    assert_eq!(provider.last().path, "/v1/messages/count_tokens");
}
