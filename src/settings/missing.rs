//! What a loop asks for and the operator does not offer.

use std::collections::BTreeMap;

use super::tables::USUAL_PROVIDERS;
use super::{Offered, Settings};
use crate::config::{Loop, Permissions, Selection};
use crate::wording::nearest;

impl Settings {
    /// Each as a sentence with its remedy. Without a `repository`, an offer to any repository counts.
    pub fn missing_for(&self, definition: &Loop, repository: Option<&str>) -> Vec<String> {
        let servers = match &definition.mcp {
            Selection::Only(names) => names.as_slice(),
            Selection::All | Selection::None => &[],
        };
        let destinations = definition
            .outputs
            .messages
            .as_ref()
            .map_or(&[][..], |messages| &messages.to);
        let mut missing = Vec::from_iter(self.missing_provider(definition));
        missing.extend(not_offered("MCP server", servers, &self.mcp, repository));
        missing.extend(not_offered(
            "secret",
            &definition.secrets,
            &self.secrets,
            repository,
        ));
        missing.extend(not_offered(
            "destination",
            destinations,
            &self.destinations,
            repository,
        ));
        if definition.permissions == Permissions::Full && !self.allow_full {
            missing.push("`permissions: full` is not allowed here. Use `auto`, or the operator can set `allow-full = true`.".to_owned());
        }
        missing
    }

    /// Whether a usual provider has its key is for the gateway to say: it may be set only where runs happen.
    fn missing_provider(&self, definition: &Loop) -> Option<String> {
        let (provider, _) = definition
            .model
            .as_ref()
            .filter(|_| definition.uses_model())?
            .split_once('/')?;
        let known = || {
            self.providers
                .keys()
                .map(String::as_str)
                .chain(USUAL_PROVIDERS)
        };
        let is_known = known().any(|name| name.eq_ignore_ascii_case(provider));
        (!is_known).then(|| {
            format!(
                "There is no model provider `{provider}`. {}",
                remedy(provider, known())
            )
        })
    }
}

/// Says nothing of what other repositories are offered, not even that it exists.
fn not_offered<T>(
    kind: &str,
    wanted: &[String],
    offers: &BTreeMap<String, Offered<T>>,
    repository: Option<&str>,
) -> Vec<String> {
    let is_offered =
        |offer: &Offered<T>| repository.is_none_or(|repository| offer.to(repository).is_some());
    let offered = || {
        offers
            .iter()
            .filter(|(_, offer)| is_offered(offer))
            .map(|(name, _)| name.as_str())
    };
    let to = repository
        .map(|repository| format!(" to {repository}"))
        .unwrap_or_default();
    let missing = wanted
        .iter()
        .filter(|name| !offers.get(*name).is_some_and(is_offered));
    missing
        .map(|name| {
            format!(
                "No {kind} `{name}` is offered{to}. {}",
                remedy(name, offered())
            )
        })
        .collect()
}

fn remedy<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    match nearest(name, known) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None => "The operator can add it in loops.toml.".to_owned(),
    }
}
