//! A request that repeats earlier turns is forwarded and reserved for as if it were the run's first.

use loops::run::Money;
use loops::settings::Protocol;
use rand::prelude::*;
use serde_json::{Value, json};

use super::harness::*;

const KEYS: &str = "prompt: Tidy.\nbudget: 1000";

/// The status, what the provider got, and the money that was set aside.
type Outcome = (u16, Option<(Value, Money)>);

async fn outcome(run: &Run, provider: &Server, protocol: Protocol, request: &str) -> Outcome {
    let sending = run.post(path_of(protocol)).body(request.to_owned());
    let response = sending.send().await.unwrap();
    let status = response.status();
    response.text().await.unwrap();
    let spends = run.host.state().spends.clone();
    let mut reserved = spends.iter().map(|spend| spend.in_flight);
    let reserved = reserved.rfind(|amount| *amount > Money::ZERO);
    let forwarded = || (provider.last().body, reserved.unwrap());
    (status.as_u16(), status.is_success().then(forwarded))
}

/// Sends `requests` in one run, and each of them in a run of its own.
async fn assert_alike(protocol: Protocol, requests: &[String]) -> Vec<Outcome> {
    let provider = Server::answering(protocol, 100, 7).await;
    let mut settings = provider.settings(protocol);
    // So that caching for an hour is the dearest input.
    settings.prices.get_mut("test/model").unwrap().cache_write = PRICE.input;
    let run = Run::start(KEYS, &settings).await;
    let mut outcomes = Vec::new();
    for request in requests {
        let fresh = Run::start(KEYS, &settings).await;
        let alone = outcome(&fresh, &provider, protocol, request).await;
        let in_sequence = outcome(&run, &provider, protocol, request).await;
        assert_eq!(in_sequence, alone, "{request}");
        outcomes.push(alone);
    }
    outcomes
}

fn any_turn(random: &mut StdRng) -> Value {
    let part = match random.random_range(0..12) {
        0 => json!({"type": "image", "source": {"type": "base64", "data": "AAAA"}}),
        1 => json!({"type": "image", "source": {"type": "url", "url": "https://example.com/a"}}),
        2 => json!({"type": "document", "source": {"type": "base64", "data": "JVBERi0="}}),
        3 => json!({"type": "text", "text": "Keep.", "cache_control": {"ttl": "1h"}}),
        4 => return json!({"type": "item_reference", "id": "msg_1"}),
        _ => json!({"type": "text", "text": "\"messages\":[é\n".repeat(random.random_range(0..9))}),
    };
    json!({"role": "user", "content": [part]})
}

#[tokio::test]
async fn conversations_may_grow_shrink_change_and_take_turns() {
    for seed in 0..9 {
        let mut random = StdRng::seed_from_u64(seed);
        let protocol = PROTOCOLS[seed as usize % 3];
        let field = match protocol {
            Protocol::Responses => "input",
            _ => "messages",
        };
        let mut conversations = [Vec::new(), Vec::new()];
        let requests = (0..25).map(|_| {
            let turns = conversations.choose_mut(&mut random).unwrap();
            if random.random_bool(0.4) {
                turns.truncate(turns.len().saturating_sub(random.random_range(1..3)));
            }
            turns.extend((0..random.random_range(0..3)).map(|_| any_turn(&mut random)));
            json!({"model": "model", field: turns, "stream": true}).to_string()
        });
        let outcomes = assert_alike(protocol, &requests.collect::<Vec<_>>()).await;
        assert!(outcomes.iter().all(|(status, _)| *status == 200));
    }
}

#[tokio::test]
async fn earlier_turns_count_only_as_the_requests_own_list() {
    let turn = r#"{"role":"user","content":"Hello"}"#;
    let link = r#"{"role":"user","content":[{"type":"image","source":{"type":"url"}}]}"#;
    let request = |fields: String| format!(r#"{{"model":"model",{fields}}}"#);
    let first = request(format!(r#""messages":[{turn},1]"#));
    for (fields, status) in [
        (
            format!(r#""metadata":{{"messages":[{turn},1]}},"messages":[{link}]"#),
            200,
        ),
        (format!(r#""metadata":{{"messages":[{turn},1]}}"#), 200),
        (format!(r#""a\"messages":[{turn},1],"messages":[]"#), 200),
        (format!(r#""messages":[{turn},1],"messages":[{link}]"#), 200),
        (format!(r#""messages":[{turn},12]"#), 200),
        (format!(r#""messages":[{turn},1 , {link}]"#), 200),
        (format!(r#""messages":[{turn},1,]"#), 400),
        (format!(r#""messages":[{turn},1{link}]"#), 400),
    ] {
        let outcomes = assert_alike(Protocol::Anthropic, &[first.clone(), request(fields)]).await;
        assert_eq!(outcomes[1].0, status);
    }
}
