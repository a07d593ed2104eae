//! Keys that are valid and harmless, but do not do what their author probably expects.

use super::Loop;
use crate::wording::did_you_mean;

/// Each with the name of its loop.
pub fn warnings(loops: &[Loop]) -> Vec<(&str, String)> {
    let named = loops.iter().flat_map(|it| {
        let warnings = idle_keys(it).chain(unknown_loops(it, loops));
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

fn unknown_loops(it: &Loop, loops: &[Loop]) -> impl Iterator<Item = String> {
    let names = || loops.iter().map(|other| other.name.as_str());
    let wanted = it
        .context
        .iter()
        .filter_map(|item| item.strip_prefix("loop:"));
    wanted
        .filter(move |name| !names().any(|known| known.eq_ignore_ascii_case(name)))
        .map(move |name| {
            let help = did_you_mean(name, names())
                .map(|guess| format!("; {guess}"))
                .unwrap_or_default();
            format!("`context` names the loop `{name}`, which is not in this file{help}")
        })
}
