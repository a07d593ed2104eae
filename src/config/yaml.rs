//! YAML to a tree in which every value knows its place, with aliases and merge keys resolved.
//!
//! Scalars stay text, since only a key knows what its value is: `1.10` in `env` is not the number 1.1.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Span, StrInput};

use super::diagnostic::{Findings, Place, Read};
use super::syntax::{PLAIN_SPACES, QUOTE_IT, explain, has_odd_space};
use crate::wording::quoted;

const MAX_DEPTH: usize = 32;
/// What a file may weigh with its aliases written out: more than any file without them can.
const MAX_WEIGHT: usize = 8 << 20;
const WEIGHT_OF_A_NODE: usize = 24;

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing was written.
    Blank,
    /// `null` or `~`.
    Null,
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Rc<str>,
    pub place: Place,
    pub node: Node,
}

impl Node {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        match &self.value {
            Value::Map(entries) => entries.iter().find(|entry| &*entry.key == key),
            _ => None,
        }
    }

    /// The bytes of text in it, with its aliases written out.
    pub fn bytes(&self) -> usize {
        match &self.value {
            Value::Blank | Value::Null => 0,
            Value::Text(text) => text.len(),
            Value::List(items) => items.iter().map(Self::bytes).sum(),
            Value::Map(entries) => entries
                .iter()
                .map(|entry| entry.key.len() + entry.node.bytes())
                .sum(),
        }
    }

    /// The items of a list. One value is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Blank | Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

/// Errors that leave the tree readable go to `findings`.
pub fn load(source: &str, findings: &mut Findings) -> Read<Node> {
    let source = source.trim_start_matches('\u{feff}');
    let options = granit_parser::options! { emit_comments: false };
    let parser = Parser::new_from_str_with_options(source, options);
    let mut loader = Loader {
        source,
        parser,
        anchors: HashMap::new(),
        weight: 0,
        findings,
    };
    let mut root = Node {
        place: Place::START,
        value: Value::Blank,
    };
    // Every document is read to its end, so `None` is the end of the file.
    while let Some(document) = loader.node(0)? {
        match (&root.value, &document.value) {
            (_, Value::Blank) => {}
            (Value::Blank, _) => root = document,
            _ => {
                return Err(document.place.error(
                    "the file holds a second YAML document",
                    "remove the `---` above, and keep all loops under one `loops`",
                ));
            }
        }
    }
    Ok(root)
}

struct Loader<'a> {
    source: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// Each with its weight.
    anchors: HashMap<usize, (Value, usize)>,
    /// Roughly the bytes read so far, with aliases written out.
    weight: usize,
    findings: &'a mut Findings,
}

impl<'a> Loader<'a> {
    /// The next event that starts a node. `None` at the end of a list, a map or the file.
    fn event(&mut self) -> Read<Option<(Event<'a>, Span)>> {
        for next in &mut self.parser {
            let (event, span) = next.map_err(|error| explain(&error, self.source))?;
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ if event.is_node() => return Ok(Some((event, span))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn node(&mut self, depth: usize) -> Read<Option<Node>> {
        let Some((event, span)) = self.event()? else {
            return Ok(None);
        };
        let place = place_of(span);
        if depth > MAX_DEPTH {
            return Err(place.error(
                format!("the file is nested more than {MAX_DEPTH} levels deep"),
                "flatten it",
            ));
        }
        if let Some(tag) = event
            .tag()
            .filter(|tag| !tag.is_yaml_core_schema_tag("str"))
        {
            let message = format!(
                "YAML reads {} as a tag, and this file has none",
                quoted(&tag.original())
            );
            return Err(span
                .tag_span()
                .map_or(place, place_of)
                .error(message, QUOTE_IT));
        }
        let before = self.weight;
        self.weight += WEIGHT_OF_A_NODE;
        let value = match &event {
            Event::Scalar {
                value, style, tag, ..
            } => {
                self.weight += value.len();
                match (
                    &**value,
                    matches!(style, ScalarStyle::Plain { .. }) && tag.is_none(),
                ) {
                    ("" | "~", true) if span.is_empty() || value.is_empty() => Value::Blank,
                    ("~" | "null" | "Null" | "NULL", true) => Value::Null,
                    (text, plain) => {
                        if plain && text.contains(' ') {
                            self.refuse_a_cut_at_an_issue(span);
                        }
                        Value::Text(text.into())
                    }
                }
            }
            Event::SequenceStart { .. } => Value::List(
                std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Read<_>>()?,
            ),
            Event::MappingStart { .. } => Value::Map(self.entries(depth + 1)?.into()),
            alias => {
                let anchored = alias.alias_id().and_then(|id| self.anchors.get(&id));
                let (value, weight) = anchored.ok_or_else(|| {
                    place.error(
                        "this alias is inside its own anchor",
                        "refer to an anchor that has ended",
                    )
                })?;
                self.weight += weight;
                value.clone()
            }
        };
        if self.weight > MAX_WEIGHT {
            let message = format!(
                "with its aliases written out, the file is larger than {} MiB",
                MAX_WEIGHT >> 20
            );
            return Err(place.error(message, "use fewer aliases, or smaller anchors"));
        }
        if let Some(id) = event.anchor_id() {
            self.anchors
                .insert(id, (value.clone(), self.weight - before));
        }
        Ok(Some(Node { place, value }))
    }

    /// To YAML, `prompt: Fix issue #12 first` ends at "issue".
    fn refuse_a_cut_at_an_issue(&mut self, span: Span) {
        let after = span
            .end
            .byte_offset()
            .and_then(|end| self.source.get(end..)?.strip_prefix(" #"));
        if after.is_some_and(|after| after.starts_with(|first: char| first.is_ascii_digit())) {
            let place = Place {
                line: span.end.line(),
                column: span.end.col() + 2,
                width: 2,
            };
            let help =
                "put the whole value in quotes; or, if it is a comment, put a space after `#`";
            self.findings
                .add(place.error("YAML takes the rest of this line for a comment", help));
        }
    }

    fn entries(&mut self, depth: usize) -> Read<Vec<Entry>> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut first_lines = HashMap::new();
        while let Some(Node { place, value }) = self.node(depth)? {
            let key = match value {
                Value::Text(key) if has_odd_space(&key) => {
                    return Err(place.error("this key is not where it seems to be", PLAIN_SPACES));
                }
                Value::Text(key) => key,
                Value::Null => "null".into(),
                _ => return Err(place.error("a key must be a word", QUOTE_IT)),
            };
            let Some(mut node) = self.node(depth)? else {
                break;
            };
            if matches!(node.value, Value::Blank) {
                node.place = place;
            }
            if &*key == "<<" {
                for source in node.items() {
                    let Value::Map(source) = &source.value else {
                        return Err(source.place.error(
                            "only a map can be merged",
                            "write `<<: *name`, where `&name` marks a map",
                        ));
                    };
                    merged.extend_from_slice(source);
                }
            } else if let Some(first) = first_lines.get(&key) {
                let message = format!("{} is repeated; it is first on line {first}", quoted(&key));
                self.findings
                    .add(place.error(message, "keep one of them; several values go in one list"));
            } else {
                first_lines.insert(key.clone(), place.line);
                entries.push(Entry { key, place, node });
            }
        }
        let mut taken: HashSet<_> = first_lines.into_keys().collect();
        entries.extend(
            merged
                .into_iter()
                .filter(|entry| taken.insert(entry.key.clone())),
        );
        Ok(entries)
    }
}

fn place_of(span: Span) -> Place {
    let on_one_line = span.start.line() == span.end.line() && !span.is_empty();
    Place {
        line: span.start.line(),
        column: span.start.col() + 1,
        // Underlining stops at the end of the line.
        width: if on_one_line { span.len() } else { 200 },
    }
}
