//! What reaches the provider.

use loops::gateway::{Door, ModelChoice};
use loops::settings::Protocol;
use serde_json::{Value, json};

use super::harness::*;

async fn forwarded(protocol: Protocol, fields: Value) -> Value {
    let provider = Server::answering(protocol, 100, 7).await;
    let run = Run::start("prompt: Tidy.\nbudget: 100", &provider.settings(protocol)).await;
    assert_eq!(run.infer(protocol, fields).await.0, 200);
    provider.last().body
}

const LEFT_OUT: &str = "[Loops left out a linked file. Only inline data reaches the model.]";

#[tokio::test]
async fn the_real_key_replaces_the_clients_and_only_known_headers_pass() {
    let bearer = format!("Bearer {KEY}");
    let cases = [
        (
            Protocol::Anthropic,
            "/v1/messages",
            ("x-api-key", KEY),
            "authorization",
        ),
        (
            Protocol::Responses,
            "/v1/responses",
            ("authorization", &bearer),
            "x-api-key",
        ),
    ];
    for (protocol, path, (header, value), other) in cases {
        let provider = Server::answering(protocol, 100, 7).await;
        let run = Run::start("prompt: Tidy.", &provider.settings(protocol)).await;
        let request = run
            .post(path)
            .bearer_auth("dummy")
            .header("x-api-key", "dummy");
        let request = request
            .header("accept-encoding", "gzip")
            .header("openai-project", "another")
            .header("anthropic-beta", "new-thing");
        request
            .json(&json!({"model": "model"}))
            .send()
            .await
            .unwrap();
        let seen = provider.last();
        assert_eq!(
            (seen.path.as_str(), seen.headers[header].to_str().unwrap()),
            (path, value)
        );
        assert_eq!(seen.headers["anthropic-beta"], "new-thing");
        for dropped in [other, "accept-encoding", "openai-project"] {
            assert!(!seen.headers.contains_key(dropped), "{dropped}");
        }
    }
}

#[tokio::test]
async fn claude_codes_own_token_serves_that_agent_alone_as_a_bearer_token() {
    let provider = Server::answering(Protocol::Anthropic, 100, 7).await;
    let mut settings = provider.settings(Protocol::Anthropic);
    settings.providers.get_mut("test").unwrap().key = Some("sk-ant-oat01-token".into());
    assert!(ModelChoice::new(&job_with("prompt: Tidy.").definition, &settings).is_err());
    Run::start("prompt: Tidy.\nagent: claude-code", &settings)
        .await
        .infer(Protocol::Anthropic, json!({}))
        .await;
    let headers = provider.last().headers;
    assert_eq!(headers["authorization"], "Bearer sk-ant-oat01-token");
    assert_eq!(headers["anthropic-beta"], "oauth-2025-04-20");
}

#[tokio::test]
async fn anthropic_fetches_and_runs_nothing_for_the_agent() {
    let link =
        json!({"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}});
    let inline = json!({"type": "image", "source": {"type": "base64", "data": "AAAA"}});
    // A tool's own arguments may look like anything.
    let call = json!({"type": "tool_use", "id": "1", "name": "save", "input": {"content": link, "tools": [{"type": "saw"}]}});
    let added =
        json!({"type": "tool_addition", "tool": {"definition": {"type": "web_fetch_20260318"}}});
    let sent = forwarded(Protocol::Anthropic, json!({
        "max_tokens": 128_000,
        "speed": "fast",
        "container": "container_1",
        "fallbacks": [{"model": "claude-opus-5"}],
        "mcp_servers": [{"url": "https://example.com/mcp"}],
        "context_management": {"edits": [{"type": "compact_20260112"}, {"type": "clear_thinking_20251015"}]},
        "tools": [{"name": "save"}, {"type": "bash_20250124"}, {"type": "web_search_20250305"}, {"type": "advisor_20260301"}],
        "messages": [{"role": "user", "content": [call, inline, added, {"type": "tool_result", "content": [link]}]}],
        "a_new_field": 1,
    })).await;
    assert_eq!(
        sent,
        json!({
            "model": "model",
            "stream": true,
            "max_tokens": 32_000,
            "context_management": {"edits": [{"type": "clear_thinking_20251015"}]},
            "tools": [{"name": "save"}, {"type": "bash_20250124"}],
            "messages": [{"role": "user", "content": [call, inline, {"type": "tool_result", "content": [{"type": "text", "text": LEFT_OUT}]}]}],
            "a_new_field": 1,
        })
    );
}

#[tokio::test]
async fn openai_fetches_runs_and_keeps_nothing_for_the_agent() {
    let own = json!({"type": "function", "name": "save"});
    let search = json!({"type": "tool_search", "execution": "client"});
    let thought = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "AAAA"});
    let left_out = json!({"type": "input_text", "text": LEFT_OUT});
    let sent = forwarded(Protocol::Responses, json!({
        "previous_response_id": "resp_1",
        "conversation": "conv_1",
        "background": true,
        "service_tier": "priority",
        "reasoning": {"effort": "high", "mode": "pro"},
        "tools": [own, search, {"type": "web_search"}, {"type": "mcp"}, {"type": "shell", "environment": {"type": "container_auto"}}],
        "input": [
            {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [own, {"type": "code_interpreter"}]}]},
            {"type": "item_reference", "id": "msg_1"},
            {"id": "msg_2"},
            {"type": "reasoning", "id": "rs_0"},
            thought,
            {"role": "user", "content": [{"type": "input_file", "file_id": "file_1"}]},
            {"type": "function_call_output", "output": [{"type": "input_image", "image_url": "https://example.com/a.png"}]},
        ],
    })).await;
    assert_eq!(
        sent,
        json!({
            "model": "model",
            "stream": true,
            "store": false,
            "max_output_tokens": 32_000,
            "reasoning": {"effort": "high"},
            "tools": [own, search],
            "input": [
                {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [own]}]},
                thought,
                {"role": "user", "content": [left_out]},
                {"type": "function_call_output", "output": [left_out]},
            ],
        })
    );
}

#[tokio::test]
async fn a_chat_call_gives_one_limited_answer_and_its_counts() {
    let link = json!({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}});
    let sent = forwarded(
        Protocol::Chat,
        json!({
            "n": 8,
            "max_completion_tokens": 500,
            "web_search_options": {},
            "stream_options": {"include_usage": false},
            "messages": [{"role": "user", "content": [link]}],
        }),
    )
    .await;
    assert_eq!(
        sent,
        json!({
            "model": "model",
            "stream": true,
            "max_tokens": 500,
            "stream_options": {"include_usage": true},
            "messages": [{"role": "user", "content": [{"type": "text", "text": LEFT_OUT}]}],
        })
    );
}

#[tokio::test]
async fn every_shape_of_link_is_left_out_and_inline_data_stays() {
    let parts = |url: &str| {
        vec![
            json!({"image_url": url}),
            json!({"image_url": {"url": url}}),
            json!({"video_url": {"url": url}}),
            json!({"audio_url": {"url": url}}),
            json!({"file_url": url}),
            json!({"file_data": url}),
            json!({"file": {"file_data": url}}),
        ]
    };
    let mut links = parts("https://example.com/a");
    links.extend([
        json!({"file_id": "file_1"}),
        json!({"file": {"file_id": "file_1"}}),
        json!({"source": {"type": "file"}}),
        json!({"source": {"type": "url"}}),
    ]);
    let left_out = vec![json!({"type": "text", "text": LEFT_OUT}); links.len()];
    let inline = parts("data:image/png;base64,AAAA");
    for (given, expected) in [(&links, &left_out), (&inline, &inline)] {
        let fields = json!({"messages": [{"role": "user", "content": given}]});
        let sent = forwarded(Protocol::Chat, fields).await;
        assert_eq!(sent["messages"][0]["content"], json!(expected));
    }
}

#[tokio::test]
async fn nothing_but_a_well_formed_call_for_inference_is_forwarded() {
    let provider = Server::answering(Protocol::Responses, 100, 7).await;
    let run = Run::start("prompt: Tidy.", &provider.settings(Protocol::Responses)).await;
    let model = r#"{"model": "model"}"#;
    let cases = [
        ("/v1/files", model.to_owned(), 404),
        ("/v1/responses/resp_1/cancel", model.into(), 404),
        ("/v1/messages", model.into(), 400),
        ("/v1/responses", "[1, 2".into(), 400),
        ("/v1/responses", "{}".into(), 400),
        (
            "/v1/responses",
            format!("{{\"input\": {}}}", "[".repeat(100_000)),
            400,
        ),
        (
            "/v1/chat/completions",
            r#"{"model": "gpt-5-search-api"}"#.into(),
            400,
        ),
        ("/v1/responses", " ".repeat((32 << 20) + 1), 413),
    ];
    for (path, body, status) in cases {
        assert_eq!(
            run.post(path).body(body).send().await.unwrap().status(),
            status,
            "{path}"
        );
    }
    assert!(provider.seen().is_empty());
}

#[tokio::test]
async fn only_the_work_of_a_loop_with_a_prompt_has_the_model() {
    let provider = Server::answering(Protocol::Chat, 100, 7).await;
    let settings = provider.settings(Protocol::Chat);
    let judged = Run::start("run: make\nrequirements: It is tidy.", &settings).await;
    assert_eq!(judged.infer(Protocol::Chat, json!({})).await.0, 403);

    let mut run = Run::start("prompt: Tidy.", &settings).await;
    for door in [Door::Setup, Door::Check] {
        run.enter(door);
        assert_eq!(run.infer(Protocol::Chat, json!({})).await.0, 403);
        assert_eq!(run.post("/mcp").send().await.unwrap().status(), 403);
    }
    assert!(provider.seen().is_empty());
}

#[tokio::test]
async fn a_commands_own_agent_may_speak_to_either_usual_provider_on_one_budget() {
    let mut settings = no_settings();
    let calls = [
        ("anthropic", Protocol::Anthropic, "claude-haiku-4-5"),
        ("openai", Protocol::Chat, "gpt-5"),
    ];
    for (name, protocol, _) in calls {
        settings.providers.insert(
            name.into(),
            Server::answering(protocol, 1000, 100)
                .await
                .provider(protocol),
        );
    }
    let run = Run::start("run: other-agent\nprompt: Tidy.", &settings).await;
    for (_, protocol, model) in calls {
        assert_eq!(run.infer(protocol, json!({"model": model})).await.0, 200);
    }
    assert_eq!(run.gateway.close().await.spent.0, 1500 + 2250);
}
