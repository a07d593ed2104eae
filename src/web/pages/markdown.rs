//! Other people's Markdown as HTML that loads nothing and runs nothing.

use askama::filters::Safe;
use comrak::nodes::NodeValue;
use comrak::{Arena, Options, format_html, parse_document};

/// Under the page's `h1` and the card's `h2`.
const HEADING: u8 = 3;

pub fn markdown(text: &str) -> Safe<String> {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.autolink = true;
    options.render.escape = true;
    let arena = Arena::new();
    let root = parse_document(&arena, text, &options);
    for node in root.descendants() {
        let value = &mut node.data.borrow_mut().value;
        match value {
            NodeValue::Image(link) => *value = NodeValue::Link(link.clone()),
            NodeValue::Heading(heading) => heading.level = HEADING,
            _ => {}
        }
    }
    let mut html = String::new();
    format_html(root, &options, &mut html).expect("a string takes any text");
    Safe(html)
}

/// One of our own sentences, in which only `code` is marked up.
pub fn inline(text: &str) -> Safe<String> {
    let escaped = |part| {
        askama::filters::escape(part, askama::filters::Html)
            .map(|part| part.to_string())
            .unwrap_or_default()
    };
    let parts: Vec<_> = text.split('`').collect();
    if parts.len() % 2 == 0 {
        return Safe(escaped(text));
    }
    let marked = |(at, part)| {
        if at % 2 == 1 {
            format!("<code>{}</code>", escaped(part))
        } else {
            escaped(part)
        }
    };
    Safe(parts.into_iter().enumerate().map(marked).collect())
}
