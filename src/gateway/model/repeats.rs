//! Agents send all their tools and the whole conversation with every call. Each is checked once.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use memchr::memmem;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::strip::Surcharges;

/// An agent, and the helpers that it runs side by side.
const MOST_KEPT: usize = 4;
/// About a million tokens of text.
const LARGEST_KEPT: usize = 4 << 20;

/// The checked items of one list in a request, as they go to the provider.
#[derive(Clone)]
pub struct List {
    field: &'static str,
    /// JSON, with commas between.
    text: String,
    /// Where each item ends in `text`, and the surcharges up to there.
    ends: Vec<(usize, Surcharges)>,
}

impl List {
    fn new(field: &'static str) -> Self {
        Self {
            field,
            text: String::new(),
            ends: Vec::new(),
        }
    }

    /// Moves in what `request` lists in this field, as far as `check` lets it through.
    pub fn take_from(
        &mut self,
        request: &mut Map<String, Value>,
        check: impl Fn(Value, &mut Surcharges) -> Option<Value>,
    ) {
        let items = request.get_mut(self.field).and_then(Value::as_array_mut);
        for item in items.map(std::mem::take).unwrap_or_default() {
            let mut surcharges = self.surcharges();
            let Some(item) = check(item, &mut surcharges) else {
                continue;
            };
            if !self.ends.is_empty() {
                self.text.push(',');
            }
            self.text.push_str(&item.to_string());
            self.ends.push((self.text.len(), surcharges));
        }
    }

    pub fn surcharges(&self) -> Surcharges {
        self.ends.last().map(|(_, sum)| *sum).unwrap_or_default()
    }

    /// The length of the whole items that `json` begins with, byte for byte.
    fn repeated_in(&self, json: &[u8]) -> usize {
        let mut length = 0;
        for (end, _) in &self.ends {
            if json.get(length..*end) != Some(&self.text.as_bytes()[length..*end]) {
                break;
            }
            length = *end;
        }
        length
    }
}

/// The lists of one run's latest requests, the latest first.
#[derive(Default)]
pub struct Repeats(Mutex<VecDeque<Arc<List>>>);

impl Repeats {
    pub fn keep(&self, list: List) -> Arc<List> {
        let list = Arc::new(list);
        if (1..=LARGEST_KEPT).contains(&list.text.len()) {
            let mut kept = self.0.lock();
            kept.push_front(list.clone());
            let mut alike = 0;
            kept.retain(|other| {
                alike += usize::from(other.field == list.field);
                other.field != list.field || alike <= MOST_KEPT
            });
        }
        list
    }

    /// What `request` repeats in each of `fields`, and itself without that. The error is for the client.
    pub fn read<const N: usize>(
        &self,
        request: &[u8],
        fields: [&'static str; N],
    ) -> Result<([List; N], Map<String, Value>), String> {
        let mut rest = Cow::from(request);
        let cuts = fields.map(|field| self.cut(field, &mut rest));
        // The search knows nothing of JSON. Where a mark turns up shows whether it found the right list.
        let without_marks = |mut rest: Map<String, Value>| {
            for (list, mark) in &cuts {
                let Some(mark) = mark else { continue };
                let items = rest.get_mut(list.field)?.as_array_mut()?;
                (!items.is_empty() && items.remove(0) == *mark).then_some(())?;
            }
            Some(rest)
        };
        match parse(&rest).ok().and_then(without_marks) {
            Some(rest) => Ok((cuts.map(|(list, _)| list), rest)),
            None => Ok((fields.map(List::new), parse(request)?)),
        }
    }

    /// Takes the repeated items of `field` out of `request`, and leaves a mark in their place.
    fn cut(&self, field: &'static str, request: &mut Cow<[u8]>) -> (List, Option<Value>) {
        let opening = format!("\"{field}\":[");
        let found = memmem::find(request, opening.as_bytes()).and_then(|at| {
            let (before, json) = request.split_at(at + opening.len());
            Some((before, self.take_repeated(field, json)?, json))
        });
        let Some((before, list, json)) = found else {
            return (List::new(field), None);
        };
        let (mark, after) = (new_mark(), &json[list.text.len()..]);
        *request = [before, mark.to_string().as_bytes(), after].concat().into();
        (list, Some(mark))
    }

    fn take_repeated(&self, field: &str, json: &[u8]) -> Option<List> {
        let mut kept = self.0.lock();
        let mut alike = kept.iter().enumerate().filter(|(_, it)| it.field == field);
        let (index, length) = alike.find_map(|(index, list)| {
            let length = list.repeated_in(json);
            // One that only opens alike is a helper's, which still needs it.
            (length > list.text.len() / 2).then_some((index, length))
        })?;
        let mut list = Arc::unwrap_or_clone(kept.remove(index)?);
        list.text.truncate(length);
        list.ends.retain(|(end, _)| *end <= length);
        Some(list)
    }
}

/// `request` as JSON, with `lists` in their fields. The longest should come last, to be copied once.
pub fn write(mut request: Value, lists: [&List; 2]) -> Vec<u8> {
    let marks = lists.map(|list| {
        let mark = new_mark();
        if let Some(Value::Array(items)) = request.get_mut(list.field) {
            *items = vec![mark.clone()];
        }
        mark.to_string()
    });
    let mut text = request.to_string().into_bytes();
    for (list, mark) in lists.iter().zip(marks) {
        if let Some(at) = memmem::find(&text, mark.as_bytes()) {
            text = [&text[..at], list.text.as_bytes(), &text[at + mark.len()..]].concat();
        }
    }
    text
}

fn parse(request: &[u8]) -> Result<Map<String, Value>, String> {
    let text = str::from_utf8(request).map_err(|_| "the request is not UTF-8")?;
    // `parse` and `to_string` are compiled in `serde_json`, which is built for speed.
    text.parse()
        .map_err(|error| format!("the request is not a JSON object: {error}"))
}

/// Stands in for items. No client can guess it.
fn new_mark() -> Value {
    format!("{:032x}", rand::random::<u128>()).into()
}
