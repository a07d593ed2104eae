//! Changes to one part of a YAML text that leave every other byte as it is.

use std::ops::Range;

use itertools::Itertools;

use super::outline::{Collection, Entry, Node, Shape, outline};
use super::snippet::{Snippet, indent_of, indented, list_item, quoted};

pub type Map = Collection<Entry>;

pub struct Document<'a> {
    bom: &'a str,
    pub text: &'a str,
    pub root: Node,
}

impl<'a> Document<'a> {
    pub fn new(whole: &'a str) -> Result<Self, String> {
        let text = whole.trim_start_matches('\u{feff}');
        let bom = &whole[..whole.len() - text.len()];
        Ok(Self {
            bom,
            text,
            root: outline(text)?,
        })
    }

    /// How far this text indents each level.
    pub fn step(&self) -> usize {
        let entries = self.root.map().into_iter().flat_map(|root| &root.items);
        let mut steps = entries.filter_map(|entry| {
            let inner = entry.value.map().filter(|map| !map.flow)?.items.first()?;
            self.column(inner.key.start)
                .checked_sub(self.column(entry.key.start))
        });
        steps.find(|&step| step > 0).unwrap_or(2)
    }

    /// The indentation of the line that holds `at`.
    pub fn column(&self, at: usize) -> usize {
        indent_of(&self.text[self.line_start(at)..])
    }

    /// The lines of an entry of a block mapping, with the comments that are indented under it, and
    /// without the last line end.
    pub fn lines(&self, entry: &Entry) -> Range<usize> {
        let column = self.column(entry.key.start);
        let mut end = self.line_end(entry.value.span.end);
        let mut at = end;
        for line in self.text[at..].split_inclusive('\n') {
            if line.trim_start().starts_with('#') && indent_of(line) > column {
                end = self.line_end(at);
            } else if !line.trim().is_empty() {
                break;
            }
            at += line.len();
        }
        self.line_start(entry.key.start)..end
    }

    /// Whether blank lines part the entries of `map`, or it has too few to tell.
    pub fn is_spaced(&self, map: &Map) -> bool {
        let last_two = map.items.iter().rev().next_tuple();
        last_two.filter(|_| !map.flow).is_none_or(|(last, before)| {
            let gap = &self.text[self.lines(before).end..self.lines(last).start];
            gap.lines().skip(1).any(|line| line.trim().is_empty())
        })
    }

    /// Gives a text that holds no data its first entry.
    pub fn start(&self, snippet: &Snippet) -> String {
        let block = self.block(snippet.text(), 0) + self.line_break();
        let written = &self.text[self.root.span.clone()];
        if self.root.is_null() && written.starts_with(['~', 'n', 'N']) {
            return self.splice(self.root.span.clone(), block.trim_end());
        }
        let open = !self.text.is_empty() && !self.text.ends_with('\n');
        let lead = if open { self.line_break() } else { "" };
        self.insert(self.text.len(), &format!("{lead}{block}"))
    }

    pub fn append(&self, map: &Map, snippet: &Snippet, spaced: bool) -> String {
        match map.items.last() {
            None => self.insert(map.start + 1, &snippet.in_flow()),
            Some(last) if map.flow => {
                self.insert(last.value.span.end, &format!(", {}", snippet.in_flow()))
            }
            Some(last) => {
                let gap = self.line_break().repeat(1 + usize::from(spaced));
                let block = self.block(snippet.text(), self.column(last.key.start));
                self.insert(self.lines(last).end, &(gap + &block))
            }
        }
    }

    /// Adds a text to the end of a list.
    pub fn push(&self, list: &Collection<Node>, item: &str) -> String {
        match list.items.last() {
            None => self.insert(list.start + 1, &quoted(item)),
            Some(last) if list.flow => self.insert(last.span.end, &format!(", {}", quoted(item))),
            Some(last) => {
                let line = self.block(&list_item(item), self.column(list.start));
                self.insert(
                    self.line_end(last.span.end),
                    &format!("{}{line}", self.line_break()),
                )
            }
        }
    }

    pub fn replace(&self, map: &Map, entry: &Entry, snippet: &Snippet) -> String {
        if map.flow {
            return self.splice(entry.key.start..entry.value.span.end, &snippet.in_flow());
        }
        let block = self.block(snippet.text(), self.column(entry.key.start));
        self.splice(self.lines(entry), &block)
    }

    /// Replaces the entry of that name, unless it says the same already, or adds one.
    pub fn put(&self, map: &Map, snippet: &Snippet) -> String {
        match map.get(snippet.name()) {
            Some(old) if old.value.means(snippet.value()) => self.insert(0, ""),
            Some(old) => self.replace(map, old, snippet),
            None => self.append(map, snippet, false),
        }
    }

    /// Turns an empty value, or an alias of a mapping, into a mapping that also holds `snippet`.
    pub fn unfold(&self, map: &Map, entry: &Entry, snippet: &Snippet) -> Result<String, String> {
        match &entry.value.shape {
            Shape::Alias(alias) => {
                self.set(map, entry, &format!("<<: {alias}\n{}", snippet.text()))
            }
            _ => self.set(map, entry, snippet.text()),
        }
    }

    /// Makes the lines of `body` the entry's value. A comment after its old value stays.
    pub fn set(&self, map: &Map, entry: &Entry, body: &str) -> Result<String, String> {
        if map.flow {
            let key = &self.text[entry.key.clone()];
            return Ok(self.replace(map, entry, &Snippet::nested(key, body, 2)?));
        }
        let end = self.lines(entry).end;
        let comments = &self.text[entry.value.span.end..end];
        let block = self.block(body, self.column(entry.key.start) + self.step());
        Ok(self.splice(
            entry.colon..end,
            &format!("{comments}{}{block}", self.line_break()),
        ))
    }

    /// With `tidy`, it leaves no two blank lines together, and the text ends as it did.
    pub fn remove(&self, map: &Map, entry: &Entry, tidy: bool) -> String {
        if map.flow {
            return self.remove_from_flow(entry);
        }
        let lines = self.lines(entry);
        if !tidy {
            let line_break = self.text[lines.end..].find('\n').map_or(0, |at| at + 1);
            return self.splice(lines.start..lines.end + line_break, "");
        }
        let mut before = without_line_break(&self.text[..lines.start]);
        let mut after = self.text[lines.end..].lines().skip(1);
        if before.ends_with('\n') && after.next().is_none_or(str::is_empty) {
            before = without_line_break(before);
        }
        self.splice(before.len()..lines.end, "")
    }

    /// Takes one comma with the entry: the one before it, unless a comment is in the way.
    fn remove_from_flow(&self, entry: &Entry) -> String {
        let (start, end) = (entry.key.start, entry.value.span.end);
        if let Some(before) = self.text[..start].trim_end().strip_suffix(',')
            && !before[self.line_start(before.len())..].contains('#')
        {
            return self.splice(before.len()..end, "");
        }
        let mut rest = self.text[end..].trim_start();
        while rest.starts_with('#') {
            rest = rest
                .split_once('\n')
                .map_or("", |(_, rest)| rest.trim_start());
        }
        let Some(after) = rest.strip_prefix(',') else {
            return self.splice(start..end, "");
        };
        let comments = &self.text[end..self.text.len() - rest.len()];
        self.splice(start..self.text.len() - after.len(), comments)
    }

    fn block(&self, lines: &str, column: usize) -> String {
        indented(lines, column).join(self.line_break())
    }

    fn line_break(&self) -> &'static str {
        match self.text.split_once('\n') {
            Some((first, _)) if first.ends_with('\r') => "\r\n",
            _ => "\n",
        }
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |found| found + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        let rest = self.text[at..].find(['\r', '\n']);
        rest.map_or(self.text.len(), |found| at + found)
    }

    fn insert(&self, at: usize, new: &str) -> String {
        self.splice(at..at, new)
    }

    fn splice(&self, old: Range<usize>, new: &str) -> String {
        [
            self.bom,
            &self.text[..old.start],
            new,
            &self.text[old.end..],
        ]
        .concat()
    }
}

fn without_line_break(text: &str) -> &str {
    let text = text.strip_suffix('\n').unwrap_or(text);
    text.strip_suffix('\r').unwrap_or(text)
}
