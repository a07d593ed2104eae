//! Which provider and model a loop gets.

use itertools::Itertools;

use super::upstream::has_claude_token;
use crate::config::{AgentKind, Effort, Loop, Requirements};
use crate::run::{Cause, Failure};
use crate::settings::{Protocol, Provider, Settings};

/// A provider that a variable alone defines.
struct Usual {
    name: &'static str,
    key_variable: &'static str,
    host: &'static str,
    protocol: Protocol,
    default_model: &'static str,
    /// How its models' names begin.
    prefixes: &'static [&'static str],
}

const USUAL: [Usual; 2] = [
    Usual {
        name: "anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        host: "api.anthropic.com",
        protocol: Protocol::Anthropic,
        default_model: "claude-sonnet-5-5",
        prefixes: &["claude-"],
    },
    Usual {
        name: "openai",
        key_variable: "OPENAI_API_KEY",
        host: "api.openai.com",
        protocol: Protocol::Responses,
        default_model: "gpt-6.1-sol",
        prefixes: &["gpt-", "o1", "o3", "o4", "codex-"],
    },
];

/// The short names that people know from Claude Code.
const ALIASES: [(&str, &str); 3] = [
    ("haiku", "claude-haiku-5-5"),
    ("sonnet", "claude-sonnet-5-5"),
    ("opus", "claude-opus-5-5"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct ModelChoice {
    /// `Builtin` for a `run` loop, whose command brings its own agent.
    pub agent: AgentKind,
    pub provider: String,
    pub protocol: Protocol,
    /// As the provider names it.
    pub model: String,
    pub effort: Option<Effort>,
}

impl ModelChoice {
    pub fn new(definition: &Loop, settings: &Settings) -> Result<Self, Failure> {
        let agent = match definition.run {
            Some(_) => AgentKind::Builtin,
            None => definition.agent.unwrap_or(settings.agent),
        };
        let chooser = Chooser { agent, settings };
        let chosen = match (&definition.model, &settings.model) {
            (Some(model), _) => chooser.named(model),
            // The operator's model was chosen for the operator's agent, and may not suit this one.
            (None, Some(model)) if agent != settings.agent => {
                chooser.named(model).or_else(|_| chooser.usual())
            }
            (None, Some(model)) => chooser.named(model),
            (None, None) => chooser.usual(),
        };
        let (provider, model) = chosen.map_err(|reason| Cause::Refused.because(reason))?;
        let is_claude_code_alone = agent == AgentKind::ClaudeCode
            && definition.requirements == Requirements::Written(Vec::new());
        if has_claude_token(&settings.providers[provider]) && !is_claude_code_alone {
            return Err(Cause::Refused.because(
                "The key for Anthropic is Claude Code's own token, which serves only `agent: claude-code` without `requirements`. Set ANTHROPIC_API_KEY to an API key.",
            ));
        }
        Ok(Self {
            agent,
            provider: provider.to_owned(),
            protocol: settings.providers[provider].protocol,
            model: model.to_owned(),
            effort: definition.effort.or(settings.effort),
        })
    }
}

/// The usual providers that the operator has set up.
pub fn usual_providers(settings: &Settings) -> impl Iterator<Item = (&str, &Provider)> {
    USUAL
        .iter()
        .filter_map(|usual| Some((usual.name, usable(settings, usual.name)?)))
        .filter(|(_, provider)| !has_claude_token(provider))
}

/// A local or company server may need no key; the providers' own do.
fn usable<'a>(settings: &'a Settings, name: &str) -> Option<&'a Provider> {
    let needs_key = |provider: &Provider| {
        USUAL
            .iter()
            .any(|usual| provider.url.host_str() == Some(usual.host))
    };
    settings
        .providers
        .get(name)
        .filter(|provider| provider.key.is_some() || !needs_key(provider))
}

/// Each method gives the name of a usable provider and its model, or the reason in words.
struct Chooser<'a> {
    agent: AgentKind,
    settings: &'a Settings,
}

impl<'a> Chooser<'a> {
    fn speaks(&self, protocol: Protocol) -> bool {
        match self.agent {
            AgentKind::Builtin => true,
            AgentKind::ClaudeCode => protocol == Protocol::Anthropic,
            AgentKind::Codex => protocol == Protocol::Responses,
        }
    }

    fn suitable(&self) -> Vec<&'a str> {
        let names = self.settings.providers.keys().map(String::as_str);
        let suits = |name: &&str| {
            usable(self.settings, name).is_some_and(|provider| self.speaks(provider.protocol))
        };
        names.filter(suits).collect()
    }

    fn usual(&self) -> Result<(&'a str, &'a str), String> {
        let suitable = self.suitable();
        let usual = USUAL.iter().find(|usual| suitable.contains(&usual.name));
        match (usual, suitable.first()) {
            (Some(usual), _) => Ok((usual.name, usual.default_model)),
            (None, Some(provider)) => Err(format!(
                "No model is named, and `{provider}` has no default. Write `model: {provider}/NAME`."
            )),
            (None, None) => Err(self.no_provider()),
        }
    }

    fn no_provider(&self) -> String {
        let usual = USUAL.iter().filter(|usual| self.speaks(usual.protocol));
        format!(
            "The `{}` agent has no model provider. Set {}, or add a provider to loops.toml.",
            self.agent,
            usual.map(|usual| usual.key_variable).format(" or ")
        )
    }

    fn named(&self, name: &'a str) -> Result<(&'a str, &'a str), String> {
        let (provider, model) = match name.split_once('/') {
            Some((provider, model)) => (Some(provider), model),
            None => (None, name),
        };
        let alias = ALIASES
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(model));
        let model = match alias {
            Some((_, full))
                if provider.is_none_or(|name| name.eq_ignore_ascii_case("anthropic")) =>
            {
                full
            }
            _ => model,
        };
        let provider = provider.map_or_else(|| self.provider_of(model), Ok)?;
        let mut names = self.settings.providers.keys();
        let provider = names
            .find(|name| name.eq_ignore_ascii_case(provider))
            .map_or(provider, String::as_str);
        let found = usable(self.settings, provider).ok_or_else(|| self.missing(provider))?;
        if !self.speaks(found.protocol) {
            return Err(format!(
                "The `{}` agent cannot speak the protocol of `{provider}`. Choose another `model`, or `agent: builtin`, which speaks them all.",
                self.agent
            ));
        }
        Ok((provider, model))
    }

    fn provider_of(&self, model: &str) -> Result<&'a str, String> {
        let is_usual = |name: &str| USUAL.iter().any(|usual| usual.name == name);
        let maker = USUAL.iter().find(|usual| {
            usual
                .prefixes
                .iter()
                .any(|prefix| model.starts_with(prefix))
        });
        match (maker, self.suitable().as_slice()) {
            (Some(_), [only]) if !is_usual(only) => Ok(only),
            (Some(maker), _) => Ok(maker.name),
            (None, [only]) => Ok(only),
            (None, []) => Err(self.no_provider()),
            (None, several) => Err(format!(
                "It is not plain which provider has the model `{model}`. Write {}.",
                several
                    .iter()
                    .map(|provider| format!("`{provider}/{model}`"))
                    .format(" or ")
            )),
        }
    }

    fn missing(&self, provider: &str) -> String {
        if let Some(usual) = USUAL.iter().find(|usual| usual.name == provider) {
            return format!(
                "There is no key for `{provider}`. Set {}.",
                usual.key_variable
            );
        }
        if self.settings.providers.contains_key(provider) {
            return format!("There is no key for `{provider}`. Add it to loops.toml.");
        }
        let known = self.settings.providers.keys().map(String::as_str);
        let advice = match crate::trigger::nearest(provider, known) {
            Some(nearest) => format!("Did you mean `{nearest}`?"),
            None => "The operator can add it to loops.toml.".into(),
        };
        format!("There is no model provider `{provider}`. {advice}")
    }
}
