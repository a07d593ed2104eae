//! What a call costs.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::stream;
use loops::gateway::Model;
use loops::run::{Money, RunBudget, Spend};
use loops::settings::{Protocol, Settings};
use serde_json::{Value, json};

use super::harness::*;

async fn spend_on(protocol: Protocol, stream: Vec<Value>) -> Spend {
    let provider = Server::start(move |_, _| events(&stream)).await;
    let run = Run::start("prompt: Tidy.", &provider.settings(protocol)).await;
    run.infer(protocol, json!({})).await;
    run.gateway.close().await
}

#[tokio::test]
async fn a_stream_passes_unchanged_and_is_charged_by_its_counts() {
    for protocol in PROTOCOLS {
        let provider = Server::answering(protocol, 100, 7).await;
        let run = Run::start("prompt: Tidy.", &provider.settings(protocol)).await;
        let answered = run.infer(protocol, json!({})).await;
        assert_eq!(answered, (200, event_text(&answer(protocol, 100, 7))));
        let expected = Spend {
            spent: Money(1700),
            in_flight: Money::ZERO,
            input_tokens: 100,
            output_tokens: 7,
        };
        assert_eq!(run.gateway.close().await, expected);
        assert_eq!(run.host.spend(), expected);
        assert_eq!(run.gateway.notes(), [""; 0]);
    }
}

#[tokio::test]
async fn cached_tokens_are_counted_once_at_their_own_price() {
    let expected = Money(100 * 10 + 1000 + 50 * 20 + 7 * 100);
    let start = json!({"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 50, "output_tokens": 1});
    let anthropic = vec![
        json!({"type": "message_start", "message": {"usage": start}}),
        json!({"type": "message_delta", "usage": {"input_tokens": null, "output_tokens": 7}}),
    ];
    let details = json!({"cached_tokens": 1000, "cache_write_tokens": 50});
    let usage = json!({"input_tokens": 1150, "input_tokens_details": details, "output_tokens": 7, "output_tokens_details": {"reasoning_tokens": 5}});
    let responses = vec![json!({"type": "response.incomplete", "response": {"usage": usage}})];
    let usage = json!({"prompt_tokens": 1150, "prompt_tokens_details": details, "completion_tokens": 2, "total_tokens": 1157});
    let chat = vec![json!({"choices": [], "usage": usage})];
    for (protocol, stream) in PROTOCOLS.into_iter().zip([anthropic, responses, chat]) {
        let spend = spend_on(protocol, stream).await;
        assert_eq!(
            (spend.spent, spend.input_tokens),
            (expected, 1150),
            "{protocol:?}"
        );
    }
}

/// The ledger is kept a quarter ahead of it.
fn first_worst_case(run: &Run) -> Money {
    Money((run.host.state().spends[0].in_flight.0 * 4 + 4) / 5)
}

#[tokio::test]
async fn caching_for_an_hour_is_reserved_at_its_higher_price() {
    let provider = Server::answering(Protocol::Anthropic, 100, 7).await;
    let mut settings = provider.settings(Protocol::Anthropic);
    settings.prices.get_mut("test/model").unwrap().cache_write = PRICE.input;
    let reserved_for_input = async |ttl: &str| {
        let run = Run::start("prompt: Tidy.", &settings).await;
        let part = json!({"type": "text", "text": "Hello", "cache_control": {"ttl": ttl}});
        let fields = json!({"max_tokens": 1, "messages": [{"role": "user", "content": [part]}]});
        run.infer(Protocol::Anthropic, fields).await;
        first_worst_case(&run) - Money(100)
    };
    let usual = reserved_for_input("5m").await;
    assert_eq!(reserved_for_input("1h").await, usual + usual);
}

#[tokio::test]
async fn counts_are_found_however_the_stream_is_cut_into_chunks() {
    let text = format!(
        ": ping\n\n{}",
        event_text(&answer(Protocol::Anthropic, 100, 7))
    );
    let text = text.replace('\n', "\r\n").replace("data: ", "data:");
    let provider = Server::start(move |_, _| {
        let bytes: Vec<_> = text.bytes().map(|byte| anyhow::Ok(vec![byte])).collect();
        event_stream(Body::from_stream(stream::iter(bytes)))
    })
    .await;
    let run = Run::start("prompt: Tidy.", &provider.settings(Protocol::Anthropic)).await;
    run.infer(Protocol::Anthropic, json!({})).await;
    assert_eq!(run.gateway.close().await.spent, Money(1700));
}

#[tokio::test]
async fn a_model_cannot_write_its_own_counts() {
    let forged = format!("\n\n{}", event_text(&answer(Protocol::Anthropic, 1, 1)));
    let mut stream = answer(Protocol::Anthropic, 100, 7);
    stream.push(json!({"type": "content_block_delta", "delta": {"text": forged}}));
    assert_eq!(
        spend_on(Protocol::Anthropic, stream).await.spent,
        Money(1700)
    );
}

#[tokio::test]
async fn a_cut_stream_is_charged_the_most_that_it_could_have_cost() {
    for protocol in PROTOCOLS {
        let provider = Server::start(move |_, _| events(&answer(protocol, 100, 7)[..2])).await;
        let run = Run::start("prompt: Tidy.", &provider.settings(protocol)).await;
        run.infer(
            protocol,
            json!({"max_tokens": 2000, "max_output_tokens": 2000}),
        )
        .await;
        let spent = run.gateway.close().await.spent;
        let reserved = first_worst_case(&run);
        // Only Anthropic counts the input at the start.
        let expected = if protocol == Protocol::Anthropic {
            Money(201_000)
        } else {
            reserved
        };
        assert_eq!(spent, expected);
        assert_says(&run.gateway.notes()[0], "without a count of its tokens");
    }
}

#[tokio::test]
async fn a_call_that_its_client_or_the_run_leaves_is_charged() {
    let protocol = Protocol::Anthropic;
    let provider = Server::start(move |_, _| {
        events_then(&answer(protocol, 100, 7)[..2], std::future::pending())
    })
    .await;
    let run = Run::start("prompt: Tidy.", &provider.settings(protocol)).await;
    let mut left = run.send(protocol, json!({"max_tokens": 2000})).await;
    left.chunk().await.unwrap();
    drop(left);
    run.host
        .until(|host| {
            host.spends
                .last()
                .copied()
                .filter(|spend| spend.spent == Money(201_000))
        })
        .await;

    let mut open = run.send(protocol, json!({"max_tokens": 2000})).await;
    open.chunk().await.unwrap();
    let spend = run.gateway.close().await;
    assert_eq!(
        (spend.spent, spend.in_flight),
        (Money(402_000), Money::ZERO)
    );
}

#[tokio::test]
async fn an_error_before_any_output_costs_only_what_was_counted() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error"}});
    let start = answer(Protocol::Anthropic, 100, 7).remove(0);
    assert_eq!(
        spend_on(Protocol::Anthropic, vec![overloaded.clone()])
            .await
            .spent,
        Money::ZERO
    );
    assert_eq!(
        spend_on(Protocol::Anthropic, vec![start, overloaded])
            .await
            .spent,
        Money(1100)
    );
}

/// What `input` tokens and a hundred output tokens of `model` cost, and the notes.
async fn price_of(
    model: &str,
    input: u64,
    change: impl FnOnce(&mut Settings),
) -> (Money, Vec<String>) {
    let provider = Server::answering(Protocol::Anthropic, input, 100).await;
    let mut settings = no_settings();
    settings
        .providers
        .insert("anthropic".into(), provider.provider(Protocol::Anthropic));
    change(&mut settings);
    let run = Run::start("prompt: Tidy.", &settings).await;
    run.infer(
        Protocol::Anthropic,
        json!({"model": model, "max_tokens": 100}),
    )
    .await;
    (run.gateway.close().await.spent, run.gateway.notes())
}

#[tokio::test]
async fn the_model_that_a_request_names_sets_its_price() {
    assert_eq!(
        price_of("claude-haiku-4-5-20251001", 1000, |_| ()).await,
        (Money(1500), vec![])
    );
    assert_eq!(
        price_of("claude-opus-4-5", 1000, |_| ()).await.0,
        Money(7500)
    );
    // Past 200,000 tokens this model costs $6 and $22.50 instead of $3 and $15.
    assert_eq!(
        price_of("claude-sonnet-4-5", 300_000, |_| ()).await.0,
        Money(1_802_250)
    );
}

#[tokio::test]
async fn an_unknown_model_costs_the_providers_highest_price() {
    let (spent, notes) = price_of("claude-of-next-year", 1000, |_| ()).await;
    assert_eq!(spent, price_of("claude-opus-4-1", 1000, |_| ()).await.0);
    assert_says(&notes[0], "[prices.\"anthropic/claude-of-next-year\"]");
}

#[tokio::test]
async fn no_model_name_undercuts_the_operators_price() {
    for name in ["house-model", "claude-haiku-4-5"] {
        let priced = price_of(name, 1000, |settings| {
            settings.model = Some("anthropic/house-model".into());
            settings
                .prices
                .insert("anthropic/house-model".into(), PRICE);
        });
        assert_eq!(priced.await, (Money(20_000), vec![]));
    }
}

#[tokio::test]
async fn a_provider_with_no_known_price_is_not_free() {
    let provider = Server::answering(Protocol::Chat, 1000, 100).await;
    let mut settings = provider.settings(Protocol::Chat);
    settings.prices.clear();
    let run = Run::start("prompt: Tidy.", &settings).await;
    run.infer(Protocol::Chat, json!({"model": "gpt-5-nano"}))
        .await;
    assert_eq!(run.gateway.close().await.spent, Money(22_500));
}

#[tokio::test]
async fn a_question_is_answered_and_metered_in_each_protocol() {
    let usage = json!({"input_tokens": 100, "output_tokens": 7});
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "Yes"}]});
    let answers = [
        json!({"content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Yes"}], "usage": usage}),
        json!({"output": [{"type": "reasoning", "content": [{"text": "Hm"}]}, message], "usage": usage}),
        json!({"choices": [{"message": {"content": "Yes"}}], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}),
    ];
    for (protocol, answer) in PROTOCOLS.into_iter().zip(answers) {
        let provider = Server::start(move |_, _| Json(answer.clone()).into_response()).await;
        let budget = RunBudget {
            amount: Money::dollars(1),
            name: "a dollar".into(),
        };
        let model = Model::usual(&provider.settings(protocol), budget).unwrap();
        assert_eq!(model.ask("Be brief.", "Is it tidy?").await.unwrap(), "Yes");
        assert_eq!(model.spend().spent, Money(1700));
        let asked = provider.last().body.to_string();
        assert!(
            asked.contains("Be brief.") && asked.contains("Is it tidy?"),
            "{asked}"
        );
    }
}
