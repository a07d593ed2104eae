//! The hidden last line by which we know our own texts again.
//!
//! Anybody can type one, so it counts only in a text that our own account wrote. A run's words can
//! show one in a code block, so only the last one counts.

use itertools::Itertools;

use crate::run::RunId;
use crate::store::Run;

const START: &str = "<!-- loops:";
const END: &str = " -->";

pub fn marked(body: &str, key: &str) -> String {
    format!("{}\n\n{START}{key}{END}", body.trim_end())
}

/// The text before the marker, and the marker's key.
pub fn unmarked(body: &str) -> Option<(&str, &str)> {
    let (text, rest) = body.rsplit_once(START)?;
    Some((text.trim_end(), rest.split_once(END)?.0))
}

pub fn key_in(body: &str) -> Option<&str> {
    unmarked(body).map(|(_, key)| key)
}

/// What the keys of all of a loop's writes begin with.
pub fn of_loop(name: &str) -> String {
    format!("run/{}/", name.to_lowercase())
}

/// What the keys of all of a run's writes begin with. Its id alone would not do, since the Action
/// and `loops run` count from 1 in every new database.
pub fn of_run(run: &Run) -> String {
    let time = run.created_at.timestamp_millis();
    format!("{}{}/{time}/", of_loop(&run.definition.name), run.id)
}

/// Whether the write `key` is of a run that was admitted after `run`.
pub fn is_after(key: &str, run: &Run) -> bool {
    let place = || {
        let (id, time) = key.split('/').skip(2).next_tuple()?;
        Some((time.parse().ok()?, id.parse().ok()?))
    };
    place() > Some((run.created_at.timestamp_millis(), run.id))
}

/// The run that wrote `body`, which the caller knows to be by our own account.
pub fn run_of(body: &str) -> Option<RunId> {
    key_in(body)?
        .strip_prefix("run/")?
        .split('/')
        .nth(1)?
        .parse()
        .ok()
}
