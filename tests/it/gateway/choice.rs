//! Which model a loop gets.

use loops::gateway::ModelChoice;
use loops::settings::{Protocol, Provider, Settings};

use super::harness::{assert_says, no_settings};
use crate::support::host::definition;

fn with(providers: &[&str]) -> Settings {
    let mut settings = no_settings();
    for name in providers {
        let protocol = match *name {
            "anthropic" => Protocol::Anthropic,
            "openai" => Protocol::Responses,
            _ => Protocol::Chat,
        };
        let url = format!("https://{name}.example").parse().unwrap();
        settings.providers.insert(
            (*name).into(),
            Provider {
                url,
                key: None,
                protocol,
            },
        );
    }
    settings
}

/// `provider/model`, or the reason why there is none.
fn chosen(keys: &str, settings: &Settings) -> String {
    match ModelChoice::new(&definition(&format!("prompt: Tidy.\n{keys}")), settings) {
        Ok(choice) => format!("{}/{}", choice.provider, choice.model),
        Err(failure) => failure.reason,
    }
}

#[test]
fn a_model_is_found_wherever_its_provider_is_plain() {
    let all = ["anthropic", "openai", "router"];
    let cases: [(&str, &[&str], &str); 10] = [
        ("", &all, "anthropic/claude-sonnet-5-5"),
        ("", &["openai"], "openai/gpt-6.1-sol"),
        ("agent: codex", &all, "openai/gpt-6.1-sol"),
        ("model: gpt-5.5", &all, "openai/gpt-5.5"),
        ("model: Opus", &all, "anthropic/claude-opus-5-5"),
        ("model: OpenAI/gpt-5.5", &all, "openai/gpt-5.5"),
        ("model: router/meta/llama", &all, "router/meta/llama"),
        ("model: qwen3:8b", &["ollama"], "ollama/qwen3:8b"),
        ("model: gpt-oss", &["ollama"], "ollama/gpt-oss"),
        ("model: house\nagent: claude-code", &all, "anthropic/house"),
    ];
    for (keys, providers, expected) in cases {
        assert_eq!(chosen(keys, &with(providers)), expected, "{keys}");
    }
}

#[test]
fn the_operators_model_gives_way_to_an_agent_that_cannot_use_it() {
    let mut settings = with(&["anthropic", "openai"]);
    settings.model = Some("claude-opus-5".into());
    assert_eq!(
        chosen("agent: claude-code", &settings),
        "anthropic/claude-opus-5"
    );
    assert_eq!(chosen("agent: codex", &settings), "openai/gpt-6.1-sol");
}

#[test]
fn a_model_that_cannot_be_had_is_named_with_the_fix() {
    let cases: [(&str, &[&str], &str); 7] = [
        ("", &[], "Set ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        (
            "agent: codex",
            &["anthropic"],
            "`codex` agent has no model provider. Set OPENAI_API_KEY",
        ),
        (
            "model: claude-opus-5",
            &["openai"],
            "no key for `anthropic`. Set ANTHROPIC_API_KEY",
        ),
        ("model: olama/qwen", &["ollama"], "Did you mean `ollama`?"),
        ("", &["ollama"], "Write `model: ollama/NAME`"),
        (
            "model: qwen",
            &["ollama", "router"],
            "`ollama/qwen` or `router/qwen`",
        ),
        (
            "agent: claude-code\nmodel: openai/gpt-5",
            &["openai"],
            "cannot speak the protocol of `openai`",
        ),
    ];
    for (keys, providers, expected) in cases {
        assert_says(&chosen(keys, &with(providers)), expected);
    }
}
