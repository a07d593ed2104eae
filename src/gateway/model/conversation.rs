//! Agents send the whole conversation with every call. Its turns are checked once.

use std::collections::VecDeque;
use std::sync::Arc;

use memchr::memmem;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::strip::{Surcharges, strip_turn};
use crate::settings::Protocol;

/// An agent, and the helpers that it runs side by side.
const MOST_KEPT: usize = 4;
/// About a million tokens of text.
const LARGEST_KEPT: usize = 4 << 20;

/// The field of a request that lists the turns.
pub fn field(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Anthropic | Protocol::Chat => "messages",
        Protocol::Responses => "input",
    }
}

/// Checked turns, as they go to the provider.
#[derive(Clone, Default)]
pub struct Turns {
    /// JSON, with commas between.
    text: String,
    /// Where each turn ends in `text`, and the surcharges up to there.
    ends: Vec<(usize, Surcharges)>,
}

impl Turns {
    pub fn check_and_add(&mut self, protocol: Protocol, turn: Value) {
        let mut surcharges = self.surcharges();
        let Some(turn) = strip_turn(protocol, turn, &mut surcharges) else {
            return;
        };
        if !self.ends.is_empty() {
            self.text.push(',');
        }
        self.text.push_str(&turn.to_string());
        self.ends.push((self.text.len(), surcharges));
    }

    pub fn surcharges(&self) -> Surcharges {
        self.ends.last().map(|(_, sum)| *sum).unwrap_or_default()
    }

    /// `request` as JSON, with these turns as its list.
    pub fn write_into(&self, mut request: Value, protocol: Protocol) -> Vec<u8> {
        let mark = new_mark();
        if let Some(Value::Array(list)) = request.get_mut(field(protocol)) {
            *list = vec![mark.clone()];
        }
        let text = request.to_string();
        match text.split_once(&mark.to_string()) {
            Some((before, after)) => [before, &self.text, after].concat().into(),
            None => text.into(),
        }
    }

    /// The length of the whole turns that `list` begins with, byte for byte.
    fn repeated_in(&self, list: &[u8]) -> usize {
        let mut length = 0;
        for (end, _) in &self.ends {
            if list.get(length..*end) != Some(&self.text.as_bytes()[length..*end]) {
                break;
            }
            length = *end;
        }
        length
    }
}

/// The turns of one run's latest requests, the latest first.
#[derive(Default)]
pub struct Conversations(Mutex<VecDeque<Arc<Turns>>>);

impl Conversations {
    pub fn keep(&self, turns: Arc<Turns>) {
        if (1..=LARGEST_KEPT).contains(&turns.text.len()) {
            let mut kept = self.0.lock();
            kept.push_front(turns);
            kept.truncate(MOST_KEPT);
        }
    }

    /// If `request` goes on with a kept conversation: the turns that it repeats, and itself without them.
    pub fn resume(&self, field: &str, request: &[u8]) -> Option<(Turns, Map<String, Value>)> {
        let opening = format!("\"{field}\":[");
        let start = memmem::find(request, opening.as_bytes())? + opening.len();
        let (before, list) = request.split_at(start);
        let turns = self.take_repeated(list)?;

        // The search knows nothing of JSON. Where the mark turns up shows whether it found the right list.
        let mark = new_mark();
        let after = &list[turns.text.len()..];
        let mut rest = read(&[before, mark.to_string().as_bytes(), after].concat()).ok()?;
        let list = rest.get_mut(field)?.as_array_mut()?;
        (!list.is_empty() && list.remove(0) == mark).then_some((turns, rest))
    }

    fn take_repeated(&self, list: &[u8]) -> Option<Turns> {
        let mut kept = self.0.lock();
        let (index, length) = kept.iter().enumerate().find_map(|(index, turns)| {
            let length = turns.repeated_in(list);
            // One that only opens alike is a helper's, which still needs it.
            (length > turns.text.len() / 2).then_some((index, length))
        })?;
        let mut turns = Arc::unwrap_or_clone(kept.remove(index)?);
        turns.text.truncate(length);
        turns.ends.retain(|(end, _)| *end <= length);
        Some(turns)
    }
}

/// The error is for the client.
pub fn read(request: &[u8]) -> Result<Map<String, Value>, String> {
    let text = str::from_utf8(request).map_err(|_| "the request is not UTF-8")?;
    // `parse` and `to_string` are compiled in `serde_json`, which is built for speed.
    text.parse()
        .map_err(|error| format!("the request is not a JSON object: {error}"))
}

/// Stands in for turns. No client can guess it.
fn new_mark() -> Value {
    format!("{:032x}", rand::random::<u128>()).into()
}
