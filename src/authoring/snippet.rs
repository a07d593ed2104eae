//! One key with its value, apart from the file that it came from or goes into.

use itertools::Itertools;
use serde_json::{Value, json};
use serde_saphyr::granit_parser::ScalarKind;

use super::EditError;
use super::document::{Document, Map};
use super::outline::{Entry, Node, Shape, outline};
use crate::config::MAX_BYTES;

/// Usually a loop: its name at the left margin, and its keys under it. Lines end in `\n`.
#[derive(Clone, Debug)]
pub struct Snippet {
    text: String,
    entry: Entry,
}

impl Snippet {
    /// Reads one loop, alone or as the only one under `loops`.
    pub fn parse(text: &str) -> Result<Self, EditError> {
        if text.len() > MAX_BYTES {
            return Err(format!("the loop is larger than {} KiB", MAX_BYTES / 1024).into());
        }
        let document =
            Document::new(text).map_err(|why| format!("this is not valid YAML: {why}"))?;
        let wanted = "write exactly one loop: its name and a colon, then its keys, indented";
        let (root, entry) = only_entry(&document.root).ok_or(wanted.to_owned())?;
        if entry.name == "loops" {
            let (loops, entry) = only_entry(&entry.value).ok_or(wanted.to_owned())?;
            return Ok(Self::of(&document, loops, entry)?);
        }
        let snippet = Self::of(&document, root, entry)?;
        let above = document.text[..entry.key.start].lines().map(str::trim);
        let comments: String = above
            .filter(|line| line.starts_with('#'))
            .flat_map(|line| [line, "\n"])
            .collect();
        Ok(Self::new(comments + &snippet.text)?)
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn renamed(&self, name: &str) -> Result<Self, EditError> {
        let mut text = self.text.clone();
        text.replace_range(self.entry.key.clone(), &word_in_flow(name));
        Ok(Self::new(text)?)
    }

    /// The same loop with one key set, or without it if `value` is null.
    pub fn with(&self, key: &str, value: &Value) -> Result<Self, EditError> {
        let document = Document::new(&self.text)?;
        let written =
            serde_saphyr::to_string(&json!({ key: value })).map_err(|error| error.to_string())?;
        let new = Self::new(written)?.stepped(document.step());
        let text = match self.value().map().map(|keys| (keys, keys.get(key))) {
            Some((keys, Some(old))) if value.is_null() => document.remove(keys, old, false),
            _ if value.is_null() => return Ok(self.clone()),
            Some((keys, _)) => document.put(keys, &new),
            None => {
                let (root, entry) =
                    only_entry(&document.root).ok_or("expected one loop".to_owned())?;
                document.unfold(root, entry, &new)?
            }
        };
        Ok(Self::new(text)?)
    }

    pub(super) fn value(&self) -> &Node {
        &self.entry.value
    }

    pub(super) fn new(text: String) -> Result<Self, String> {
        let root = outline(&text)?;
        let (_, entry) = only_entry(&root).ok_or("expected one key with its value")?;
        Ok(Self {
            entry: entry.clone(),
            text,
        })
    }

    pub(super) fn of(document: &Document, map: &Map, entry: &Entry) -> Result<Self, String> {
        if map.flow {
            let key = &document.text[entry.key.clone()];
            let value = document.text[entry.colon..entry.value.span.end].trim();
            return Self::new(format!("{key}: {}\n", value.lines().join("\n ")));
        }
        let column = document.column(entry.key.start);
        let lines = document.text[document.lines(entry)].split('\n');
        let lines = lines.map(|line| line[indent_of(line).min(column)..].trim_end_matches('\r'));
        Self::new(lines.flat_map(|line| [line, "\n"]).collect())
    }

    /// `key`, with the lines of `body` under it.
    pub(super) fn nested(key: &str, body: &str, step: usize) -> Result<Self, String> {
        Self::new(format!("{key}:\n{}\n", indented(body, step).join("\n")))
    }

    /// A loop's own keys. None if its value is not a mapping.
    pub(super) fn keys(&self) -> Result<Vec<Self>, String> {
        let document = Document::new(&self.text)?;
        let Some(map) = self.value().map() else {
            return Ok(Vec::new());
        };
        map.items
            .iter()
            .map(|entry| Self::of(&document, map, entry))
            .collect()
    }

    /// The same, indenting each level by `step`, where that can be done without changing its meaning.
    pub(super) fn stepped(&self, step: usize) -> Self {
        self.restep(step)
            .ok()
            .filter(|new| new.value().means(self.value()))
            .unwrap_or_else(|| self.clone())
    }

    fn restep(&self, step: usize) -> Result<Self, String> {
        let document = Document::new(&self.text)?;
        let own = document.step();
        let mut scalars = self.value().block_scalars().into_iter().peekable();
        let (mut at, mut text) = (0, String::new());
        for line in self.text.split_inclusive('\n') {
            while scalars.next_if(|span| span.end < at).is_some() {}
            at += line.len();
            // Inside a block scalar, what goes beyond the first line's indentation is content.
            let scalar = scalars.peek().filter(|span| span.start < at);
            let margin = scalar.map_or(usize::MAX, |span| document.column(span.start));
            let margin = margin.min(indent_of(line));
            text += &" ".repeat(margin * step / own);
            text += &line[margin..];
        }
        Self::new(text)
    }

    /// As an entry between braces.
    pub(super) fn in_flow(&self) -> String {
        let written = self.text[self.entry.key.start..self.entry.value.span.end].trim();
        match self.value().map() {
            Some(map) if map.flow && !written.contains('\n') => written.to_owned(),
            _ => entry_in_flow(&self.entry),
        }
    }
}

fn only_entry(node: &Node) -> Option<(&Map, &Entry)> {
    let map = node.map()?;
    Some((map, map.items.iter().exactly_one().ok()?))
}

fn entry_in_flow(entry: &Entry) -> String {
    format!(
        "{}: {}",
        word_in_flow(&entry.name),
        node_in_flow(&entry.value)
    )
}

fn node_in_flow(node: &Node) -> String {
    match &node.shape {
        Shape::Omitted => "null".to_owned(),
        Shape::Scalar(text, ScalarKind::Plain) => word_in_flow(text),
        Shape::Scalar(text, _) => quoted(text),
        Shape::Alias(alias) => alias.clone(),
        Shape::List(list) => format!("[{}]", list.items.iter().map(node_in_flow).join(", ")),
        Shape::Map(map) => format!("{{ {} }}", map.items.iter().map(entry_in_flow).join(", ")),
    }
}

/// Numbers, `true`, `~` and `<<` would change their meaning in quotes.
pub(super) fn word_in_flow(text: &str) -> String {
    let bare = text != "-"
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-~</".contains(c));
    if bare && !text.is_empty() {
        text.to_owned()
    } else {
        quoted(text)
    }
}

/// A JSON string is a YAML one, but for a few characters that YAML wants escaped too.
pub(super) fn quoted(text: &str) -> String {
    let json = Value::from(text).to_string();
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    json.chars().map(escape).collect()
}

/// `- text`, in quotes unless it is plainly some words.
pub(super) fn list_item(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_alphabetic())
        && text.trim_end() == text
        && text.contains(' ')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || " .,;'`/()_-".contains(c));
    if plain {
        format!("- {text}\n")
    } else {
        format!("- {}\n", quoted(text))
    }
}

pub(super) fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub(super) fn indented(lines: &str, by: usize) -> Vec<String> {
    let indent = |line: &str| {
        if line.is_empty() {
            String::new()
        } else {
            format!("{:by$}{line}", "")
        }
    };
    lines.lines().map(indent).collect()
}
