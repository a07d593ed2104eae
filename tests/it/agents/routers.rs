//! The built-in agent with what routers add to Chat Completions.

use loops::settings::Protocol;
use serde_json::{Value, json};

use super::trial::{Trial, failure};
use crate::gateway::harness::{PRICE, Server, events};

const KEYS: &str = "agent: builtin\nmodel: router/anthropic/claude";

/// The router's first `times` replies are `deltas`, and end with `finish`. Then it says that it is done.
async fn routed(deltas: Vec<Value>, finish: &'static str, times: usize) -> (Trial, Server) {
    let router = Server::start(move |_, earlier| {
        let (deltas, finish) = match earlier < times {
            true => (deltas.clone(), finish),
            false => (vec![json!({"content": "Done."})], "stop"),
        };
        let pieces = deltas
            .iter()
            .map(|delta| json!({"choices": [{"delta": delta}]}));
        let end = [
            json!({"choices": [{"finish_reason": finish}]}),
            json!({"usage": {"prompt_tokens": 1, "completion_tokens": 1}}),
        ];
        events(&pieces.chain(end).collect::<Vec<_>>())
    })
    .await;
    let mut trial = Trial::new(&[], []).await;
    let settings = &mut trial.bench.settings;
    settings
        .providers
        .insert("router".into(), router.provider(Protocol::Chat));
    settings
        .prices
        .insert("router/anthropic/claude".into(), PRICE);
    (trial, router)
}

fn shell_call(arguments: &str) -> Value {
    let function = json!({"name": "shell", "arguments": arguments});
    json!({"tool_calls": [{"index": 0, "id": "1", "function": function, "extra_content": {"signed": true}}]})
}

#[tokio::test]
async fn signed_reasoning_goes_back_in_whole_blocks_and_claude_is_asked_to_cache() {
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "sealed"});
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "Let ", "signature": ""}),
        json!({"type": "reasoning.text", "index": 0, "text": "me see."}),
        json!({"type": "reasoning.text", "index": 0, "text": null, "signature": "signed"}),
        sealed.clone(),
        sealed.clone(),
    ];
    let mut deltas = Vec::from(pieces.map(|piece| json!({"reasoning_details": [piece]})));
    deltas.push(shell_call(r#"{"command": "true"}"#));
    let (trial, router) = routed(deltas, "tool_calls", 1).await;
    trial.succeed(KEYS, "").await;

    let request = router.last().body;
    let thought =
        json!({"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "signed"});
    let reply = &request["messages"][2];
    assert_eq!(reply["reasoning_details"], json!([thought, sealed, sealed]));
    assert_eq!(
        reply["tool_calls"][0]["extra_content"],
        json!({"signed": true})
    );
    assert_eq!(request["cache_control"], json!({"type": "ephemeral"}));
}

#[tokio::test]
async fn a_call_that_is_cut_off_is_said_to_be_and_is_not_tried_for_ever() {
    let (trial, router) = routed(vec![shell_call(r#"{"command": "ech"#)], "length", 100).await;
    let proposal = trial.run(KEYS, "").await;
    assert!(failure(&proposal).reason.ends_with("replies are cut off"));
    assert_eq!(router.seen().len(), 4);
    let told = router.last().body["messages"][3]["content"].to_string();
    assert!(told.contains("was cut off"), "{told}");
}
