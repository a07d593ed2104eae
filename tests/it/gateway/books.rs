//! The ledger covers every call before it is made, and no more than that for long.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use loops::run::{Money, Spend};
use loops::settings::Protocol;
use parking_lot::Mutex;
use rand::prelude::*;
use serde_json::json;

use super::harness::*;
use crate::support::host::RecordingHost;
use crate::support::scene::within;

const ANTHROPIC: Protocol = Protocol::Anthropic;

async fn after_one_call() -> (Server, Run) {
    let provider = Server::answering(ANTHROPIC, 100, 7).await;
    let run = Run::start("prompt: Tidy.\nbudget: 20", &provider.settings(ANTHROPIC)).await;
    assert_eq!(ask(&run, 1000).await, 200);
    (provider, run)
}

async fn ask(run: &Run, most_output: u64) -> u16 {
    let fields = json!({"max_tokens": most_output});
    run.infer(ANTHROPIC, fields).await.0
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_crash_at_any_call_would_be_charged_at_least_the_providers_bill() {
    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        let host = Arc::new(OnceLock::<Arc<RecordingHost>>::new());
        // For each call: the most that the provider may bill so far, and what the ledger holds.
        let moments = Arc::new(Mutex::new(Vec::new()));
        let (ledger, seen, billed) = (host.clone(), moments.clone(), Mutex::new(0));
        let provider = Server::start(move |request, _| {
            let limit = request.body["max_tokens"].as_i64().unwrap();
            let output = limit * request.body["percent"].as_i64().unwrap() / 100;
            let mut billed = billed.lock();
            let stored = ledger.get().unwrap().spend();
            seen.lock().push((
                Money(*billed + limit * 100),
                stored.spent + stored.in_flight,
            ));
            *billed += output * 100;
            events(&answer(ANTHROPIC, 0, output.cast_unsigned()))
        })
        .await;
        let run = Run::start("prompt: Tidy.\nbudget: 1000", &provider.settings(ANTHROPIC)).await;
        host.get_or_init(|| run.host.clone());

        for _ in 0..12 {
            run.host.state().ledger_delay = Duration::from_millis(random.random_range(0..20));
            let calls = (0..random.random_range(1..3)).map(|_| {
                let limit = [2000, 2100, 9000][random.random_range(0..3)];
                let percent = [1, 10, 100][random.random_range(0..3)];
                run.infer(ANTHROPIC, json!({"max_tokens": limit, "percent": percent}))
            });
            assert!(join_all(calls).await.iter().all(|it| it.0 == 200));
            tokio::time::sleep(Duration::from_millis(random.random_range(0..30))).await;
        }
        for (billed, stored) in moments.lock().iter() {
            assert!(billed <= stored, "seed {seed}: {billed} over {stored}");
        }
    }
}

#[tokio::test]
async fn a_call_that_is_covered_does_not_wait_for_the_ledger_and_a_dearer_one_does() {
    let (provider, run) = after_one_call().await;
    run.host.state().ledger_delay = Duration::from_secs(3600);
    assert_eq!(within("the call", ask(&run, 1000)).await, 200);

    let dearer = tokio::time::timeout(Duration::from_millis(200), ask(&run, 2000));
    assert!(dearer.await.is_err());
    assert_eq!(provider.seen().len(), 2);
}

#[tokio::test]
async fn what_is_set_aside_ahead_is_given_back_when_no_call_follows() {
    let (_provider, run) = after_one_call().await;
    let is_balanced = |spend: &Spend| spend.in_flight == Money::ZERO;
    let balanced = run
        .host
        .until(|it| it.spends.last().copied().filter(is_balanced));
    assert_eq!(within("the entry", balanced).await.spent, Money(1700));
}

#[tokio::test]
async fn a_call_that_cannot_be_recorded_is_not_made() {
    let provider = Server::answering(ANTHROPIC, 100, 7).await;
    let run = Run::start("prompt: Tidy.", &provider.settings(ANTHROPIC)).await;
    run.host.state().ledger_is_full = true;
    assert_eq!(ask(&run, 1000).await, 429);
    assert_says(&run.gateway.cut_off().await.reason, "the disk is full");
    assert!(provider.seen().is_empty());
    assert_eq!(run.gateway.close().await, Spend::default());
}

#[tokio::test]
async fn once_the_ledger_has_refused_an_entry_no_call_counts_as_covered() {
    let (provider, run) = after_one_call().await;
    run.host.state().ledger_is_full = true;
    let refusal = run.host.until(|it| (it.refused_spends > 0).then_some(()));
    within("a refusal", refusal).await;
    assert_eq!(ask(&run, 1000).await, 429);
    assert_eq!(provider.seen().len(), 1);
}
