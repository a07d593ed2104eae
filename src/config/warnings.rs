//! Keys that are valid and harmless, but do not do what their author probably expects.

use std::collections::BTreeSet;

use super::Loop;
use crate::wording::did_you_mean;

/// Each with the name of its loop.
pub fn warnings(loops: &[Loop]) -> Vec<(&str, String)> {
    let names = loops.iter().map(|it| it.name.to_lowercase()).collect();
    let named = loops.iter().flat_map(|it| {
        let warnings = idle_keys(it)
            .chain(unexpanded(it))
            .chain(unknown_loop(it, &names));
        warnings.map(|warning| (it.name.as_str(), warning))
    });
    named.collect()
}

fn idle_keys(it: &Loop) -> impl Iterator<Item = String> {
    let (no_setup, no_events) = (it.setup.is_empty(), it.on.is_empty());
    [
        (
            no_setup && !it.secrets.is_empty(),
            "only `setup` sees `secrets`, and there is no `setup`",
        ),
        (
            no_setup && !it.cache.is_empty(),
            "`cache` keeps what `setup` made, and there is no `setup`",
        ),
        (
            no_events && it.outsiders,
            "`outsiders` is about events, and there is no `on`",
        ),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, warning)| warning.to_owned())
}

fn unexpanded(it: &Loop) -> impl Iterator<Item = String> {
    let names_variable = |value: &str| {
        let mut after_dollars = value.split('$').skip(1);
        after_dollars
            .any(|rest| rest.starts_with(|next: char| next == '{' || next.is_ascii_uppercase()))
    };
    let found = it
        .env
        .iter()
        .filter(move |(_, value)| names_variable(value));
    found.map(|(name, _)| {
        format!("`env` is not expanded, so `{name}` keeps its `$` as written; use `export` in the command instead")
    })
}

/// The first one alone, since each guess compares it with every name.
fn unknown_loop(it: &Loop, names: &BTreeSet<String>) -> Option<String> {
    let mut wanted = it
        .context
        .iter()
        .filter_map(|item| item.strip_prefix("loop:"));
    let name = wanted.find(|name| !names.contains(&name.to_lowercase()))?;
    let guess = did_you_mean(name, names.iter().map(String::as_str));
    let help = guess.map(|guess| format!("; {guess}")).unwrap_or_default();
    Some(format!(
        "`context` names the loop `{name}`, which is not in this file{help}"
    ))
}
