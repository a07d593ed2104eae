//! A request that repeats earlier turns or tools is forwarded and reserved for as if it were the run's first.

use loops::run::Money;
use loops::settings::Protocol;
use rand::prelude::*;
use serde_json::{Value, json};

use super::harness::*;

const KEYS: &str = "prompt: Tidy.\nbudget: 1000";

/// The status, and what the provider got.
type Outcome = (u16, Option<Value>);

async fn outcome(run: &Run, provider: &Server, protocol: Protocol, request: &str) -> Outcome {
    let sending = run.post(path_of(protocol)).body(request.to_owned());
    let response = sending.send().await.unwrap();
    let status = response.status();
    response.text().await.unwrap();
    let forwarded = || provider.last().body;
    (status.as_u16(), status.is_success().then(forwarded))
}

/// Sends `requests` in one run, and each of them in a run of its own.
async fn assert_alike(protocol: Protocol, requests: &[String]) -> Vec<Outcome> {
    // With no counts in its answer, a call is charged all that was set aside.
    let provider = Server::start(|_, _| events(&[])).await;
    let mut settings = provider.settings(protocol);
    // So that caching for an hour is the dearest input.
    settings.prices.get_mut("test/model").unwrap().cache_write = PRICE.input;
    let run = Run::start(KEYS, &settings).await;
    let (mut outcomes, mut set_aside) = (Vec::new(), Money::ZERO);
    for request in requests {
        let fresh = Run::start(KEYS, &settings).await;
        let alone = outcome(&fresh, &provider, protocol, request).await;
        let in_sequence = outcome(&run, &provider, protocol, request).await;
        assert_eq!(in_sequence, alone, "{request}");
        outcomes.push(alone);
        set_aside += fresh.gateway.close().await.spent;
    }
    assert_eq!(run.gateway.close().await.spent, set_aside);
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

fn any_tool(random: &mut StdRng) -> Value {
    match random.random_range(0..8) {
        0 => json!({"type": "web_search"}),
        1 => json!({"type": "namespace", "tools": [{"type": "web_search"}, {"name": "read"}]}),
        2 => json!({"name": "kept", "cache_control": {"ttl": "1h"}}),
        _ => json!({"name": "read", "messages": [], "tools": []}),
    }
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
        let mut conversations = <[(Vec<Value>, Vec<Value>); 2]>::default();
        let requests =
            (0..25).map(|_| {
                let (turns, tools) = conversations.choose_mut(&mut random).unwrap();
                if random.random_bool(0.3) {
                    tools.truncate(random.random_range(0..6));
                    tools.extend((0..random.random_range(0..3)).map(|_| any_tool(&mut random)));
                }
                if random.random_bool(0.4) {
                    turns.truncate(turns.len().saturating_sub(random.random_range(1..3)));
                }
                turns.extend((0..random.random_range(0..3)).map(|_| any_turn(&mut random)));
                match random.random() {
true => json!({"model": "model", field: turns, "tools": tools, "tool_choice": "any"}),
false => json!({"tools": tools, "model": "model", field: turns, "stream": true}),
}.to_string()
            });
        let outcomes = assert_alike(protocol, &requests.collect::<Vec<_>>()).await;
        assert!(outcomes.iter().all(|(status, _)| *status == 200));
    }
}

#[tokio::test]
async fn earlier_items_count_only_as_the_requests_own_list() {
    let turn = r#"{"role":"user","content":"Hello"}"#;
    let link = r#"{"role":"user","content":[{"type":"image","source":{"type":"url"}}]}"#;
    let request = |fields: String| format!(r#"{{"model":"model",{fields}}}"#);
    let tool = r#"{"name":"read"}"#;
    let first = request(format!(r#""messages":[{turn},1],"tools":[{tool}]"#));
    for (fields, status) in [
        (
            format!(r#""metadata":{{"messages":[{turn},1]}},"messages":[{link}]"#),
            200,
        ),
        (format!(r#""metadata":{{"messages":[{turn},1]}}"#), 200),
        (format!(r#""a\"messages":[{turn},1],"messages":[]"#), 200),
        (format!(r#""messages":[{turn},1],"messages":[{link}]"#), 200),
        (format!(r#""messages":[{turn},12]"#), 200),
        (
            format!(r#""messages":[{turn},1,{{"tools":[{tool}]}}],"tools":[]"#),
            200,
        ),
        (
            format!(r#""tools":[{tool}],"tools":[{{"type":"web_search"}}]"#),
            200,
        ),
        (
            format!(r#""tools":[{tool},{{"messages":[{turn},1]}}]"#),
            200,
        ),
        (format!(r#""messages":[{turn},1 , {link}]"#), 200),
        (format!(r#""messages":[{turn},1,]"#), 400),
        (format!(r#""messages":[{turn},1{link}]"#), 400),
    ] {
        let outcomes = assert_alike(Protocol::Anthropic, &[first.clone(), request(fields)]).await;
        assert_eq!(outcomes[1].0, status);
    }
}
