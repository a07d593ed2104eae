//! What Markdown will look like once GitHub has parsed it.

use std::ops::Range;

use comrak::nodes::{LineColumn, NodeValue};
use comrak::{Arena, Options, parse_document};

#[derive(Default)]
pub struct Parsed {
    /// The words that a reader sees, with escapes and entities decoded; without code and bare addresses.
    pub prose: String,
    /// Where the source has code, in order.
    pub code: Vec<Range<usize>>,
    /// It has an image, HTML, or a definition, which is shown nowhere.
    pub hides_or_loads: bool,
    /// What would end the code block that it leaves open.
    pub missing_fence: Option<String>,
}

/// Lines of `source` end with `\n` alone.
pub fn parse(source: &str) -> Parsed {
    let mut options = Options::default();
    options.extension.autolink = true;
    options.extension.footnotes = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.parse.leave_footnote_definitions = true;
    options.parse.leave_link_reference_definitions = true;

    let breaks = source.match_indices('\n').map(|(at, _)| at + 1);
    let line_starts: Vec<usize> = [0].into_iter().chain(breaks).collect();
    let offset = |at: LineColumn| {
        let line = line_starts.get(at.line.saturating_sub(1));
        line.map_or(source.len(), |start| start + at.column)
    };

    let arena = Arena::new();
    let mut parsed = Parsed::default();
    for node in parse_document(&arena, source, &options).descendants() {
        let (data, parent) = (node.data(), node.parent().map(|parent| parent.data()));
        let parent = parent.as_ref().map(|parent| &parent.value);
        match &data.value {
            NodeValue::Text(text) => {
                if !matches!(parent, Some(NodeValue::Link(link)) if link.url == **text) {
                    parsed.prose += text;
                }
                // An element's edge is a word's edge too.
                if node.next_sibling().is_none() {
                    parsed.prose.push(' ');
                }
            }
            NodeValue::Code(_) | NodeValue::CodeBlock(_) => {
                let start = offset(data.sourcepos.start).saturating_sub(1);
                let end = offset(data.sourcepos.end);
                parsed
                    .code
                    .push(source.floor_char_boundary(start)..source.ceil_char_boundary(end));
                parsed.prose += "`";
                if let (NodeValue::CodeBlock(block), Some(NodeValue::Document)) =
                    (&data.value, parent)
                    && block.fenced
                    && !block.closed
                {
                    let fence = char::from(block.fence_char).to_string();
                    parsed.missing_fence = Some(fence.repeat(block.fence_length));
                }
            }
            NodeValue::Image(_)
            | NodeValue::HtmlBlock(_)
            | NodeValue::HtmlInline(_)
            | NodeValue::FootnoteDefinition(_)
            | NodeValue::LinkReferenceDefinition(_) => parsed.hides_or_loads = true,
            NodeValue::SoftBreak | NodeValue::LineBreak => parsed.prose.push('\n'),
            other => parsed.prose.push(if other.block() { '\n' } else { ' ' }),
        }
    }
    parsed
}
