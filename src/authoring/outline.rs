//! Where each part of a YAML text is written.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarKind, Span, StructureStyle};

/// Deeper than any file of loops, and shallow enough to walk by recursion.
const DEEPEST: usize = 64;

#[derive(Clone, Debug)]
pub struct Node {
    /// In bytes, from its first character to its last. Of a block scalar, without the header.
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// Nothing is written.
    Omitted,
    Scalar(String, ScalarKind),
    /// With its `*`.
    Alias(String),
    List(Collection<Node>),
    Map(Collection<Entry>),
}

#[derive(Clone, Debug)]
pub struct Collection<T> {
    pub start: usize,
    /// Written in brackets or braces.
    pub flow: bool,
    pub items: Vec<T>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub key: Range<usize>,
    /// Just after the colon.
    pub colon: usize,
    pub value: Node,
}

impl Collection<Entry> {
    pub fn get(&self, name: &str) -> Option<&Entry> {
        let mut entries = self.items.iter();
        entries.find(|entry| entry.name.eq_ignore_ascii_case(name))
    }
}

impl Node {
    pub fn map(&self) -> Option<&Collection<Entry>> {
        match &self.shape {
            Shape::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        match &self.shape {
            Shape::Omitted => true,
            Shape::Scalar(text, ScalarKind::Plain) => {
                text == "~" || text.eq_ignore_ascii_case("null")
            }
            _ => false,
        }
    }

    /// Whether both say the same, however they are laid out.
    pub fn means(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            (Shape::Omitted, Shape::Omitted) => true,
            (Shape::Scalar(a, _), Shape::Scalar(b, _)) | (Shape::Alias(a), Shape::Alias(b)) => {
                a == b
            }
            (Shape::List(a), Shape::List(b)) => {
                a.items.len() == b.items.len()
                    && a.items.iter().zip(&b.items).all(|(a, b)| a.means(b))
            }
            (Shape::Map(a), Shape::Map(b)) => {
                let same = |(a, b): (&Entry, &Entry)| a.name == b.name && a.value.means(&b.value);
                a.items.len() == b.items.len() && a.items.iter().zip(&b.items).all(same)
            }
            _ => false,
        }
    }

    /// The spans of the `|` and `>` scalars in it.
    pub fn block_scalars(&self) -> Vec<Range<usize>> {
        match &self.shape {
            Shape::Scalar(_, ScalarKind::Literal | ScalarKind::Folded) => vec![self.span.clone()],
            Shape::List(list) => list.items.iter().flat_map(Self::block_scalars).collect(),
            Shape::Map(map) => (map.items.iter())
                .flat_map(|entry| entry.value.block_scalars())
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// The first document of `text`, which has no byte-order mark. Aliases need no anchors.
pub fn outline(text: &str) -> Result<Node, String> {
    let mut options = Options::default();
    options.emit_unresolved_aliases = true;
    let events = Parser::new_from_str_with_options(text, options);
    let events: Vec<_> = events
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())?;
    let mut reader = Reader {
        text,
        events: events.into_iter(),
    };
    Ok(reader.node(0)?.unwrap_or(Node {
        span: 0..0,
        shape: Shape::Omitted,
    }))
}

struct Reader<'a> {
    text: &'a str,
    events: std::vec::IntoIter<(Event<'a>, Span)>,
}

impl Reader<'_> {
    /// `None` at the end of a collection, whose event is left for `close`.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, String> {
        if depth > DEEPEST {
            return Err("it is nested too deeply".to_owned());
        }
        while !matches!(
            self.events.as_slice().first(),
            Some((Event::MappingEnd { .. } | Event::SequenceEnd { .. }, _))
        ) {
            let Some((event, span)) = self.events.next() else {
                break;
            };
            let mut span = span.byte_range().unwrap_or_default();
            let start = span.start;
            let shape = match event {
                Event::Scalar { style, .. } if style.is_omitted() => Shape::Omitted,
                Event::Scalar { value, style, .. } => {
                    if style.is_literal() || style.is_folded() {
                        span.end = self.end_of_block_scalar(span.end, &value);
                        span.start = start.min(span.end);
                    }
                    Shape::Scalar(value.into_owned(), style.kind())
                }
                Event::Alias { .. } | Event::UnresolvedAlias { .. } => {
                    Shape::Alias(self.text[span.clone()].to_owned())
                }
                Event::SequenceStart { style, .. } => {
                    let items = self.children(depth)?;
                    let flow = style == StructureStyle::Flow;
                    span.end = self.close(flow, items.last().map_or(start, |item| item.span.end));
                    Shape::List(Collection { start, flow, items })
                }
                Event::MappingStart { style, .. } => {
                    let items = self.entries(depth)?;
                    let flow = style == StructureStyle::Flow;
                    let last = items.last().map_or(start, |entry| entry.value.span.end);
                    span.end = self.close(flow, last);
                    Shape::Map(Collection { start, flow, items })
                }
                _ => continue,
            };
            return Ok(Some(Node { span, shape }));
        }
        Ok(None)
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, String> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, String> {
        let mut nodes = self.children(depth)?.into_iter();
        let mut entries = Vec::new();
        while let (Some(key), Some(mut value)) = (nodes.next(), nodes.next()) {
            let Shape::Scalar(name, _) = key.shape else {
                return Err("a key is not a plain word".to_owned());
            };
            let rest = self.text[key.span.end..].trim_start().strip_prefix(':');
            let colon = rest.map_or(key.span.end, |rest| self.text.len() - rest.len());
            if matches!(value.shape, Shape::Omitted) {
                value.span = colon..colon;
            }
            entries.push(Entry {
                name,
                key: key.span,
                colon,
                value,
            });
        }
        Ok(entries)
    }

    /// The end of a collection: its bracket if it has one, else the end of its last item.
    fn close(&mut self, flow: bool, last: usize) -> usize {
        let closing = self
            .events
            .next()
            .and_then(|(_, span)| span.start.byte_offset());
        closing
            .filter(|&at| flow && self.text[at..].starts_with([']', '}']))
            .map_or(last, |at| at + 1)
    }

    /// The parser's span runs on to the next token. Blank lines count only if they are in the value.
    fn end_of_block_scalar(&self, end: usize, value: &str) -> usize {
        let before = &self.text[..end];
        if value
            .lines()
            .next_back()
            .is_some_and(|line| line.trim().is_empty())
        {
            let before = before.trim_end_matches(' ');
            let before = before.strip_suffix('\n').unwrap_or(before);
            return before.trim_end_matches('\r').len();
        }
        before.trim_end().len()
    }
}
