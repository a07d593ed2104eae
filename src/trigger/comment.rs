//! Finds the lines of a comment that are addressed to Loops.

use comrak::nodes::NodeValue;
use comrak::{Arena, Options, parse_document};

pub struct Addressed {
    /// What follows `/loops` on its line.
    pub line: String,
    /// The lines below it, up to the next command or the end of what the person wrote.
    pub below: String,
}

pub fn addressed_lines(comment: &str) -> Vec<Addressed> {
    let comment = comment
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let mut lines: Vec<&str> = comment.lines().collect();
    if !lines.iter().any(|line| after_prefix(line).is_some()) {
        return Vec::new();
    }
    let shown_only = quotes_and_code(&comment, lines.len());
    let earlier_mail =
        (0..lines.len()).find(|&n| !shown_only[n] && opens_earlier_mail(&lines[n..]));
    lines.truncate(earlier_mail.unwrap_or(lines.len()));

    let command_at = |n: usize| after_prefix(lines[n]).filter(|_| !shown_only[n]);
    let ends_text =
        |n: usize| command_at(n).is_some() || (!shown_only[n] && opens_mail_footer(&lines[n..]));
    (0..lines.len())
        .filter_map(|n| {
            let line = command_at(n)?.to_owned();
            let end = (n + 1..lines.len())
                .find(|&n| ends_text(n))
                .unwrap_or(lines.len());
            Some(Addressed {
                line,
                below: lines[n + 1..end].join("\n"),
            })
        })
        .collect()
}

fn after_prefix(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let first = first.trim_end_matches(['.', ',', ':', '!', '?']);
    ["/loops", "/loop"]
        .iter()
        .any(|prefix| first.eq_ignore_ascii_case(prefix))
        .then_some(rest)
}

/// For each line, whether it starts inside a quote, code or HTML.
fn quotes_and_code(comment: &str, lines: usize) -> Vec<bool> {
    let arena = Arena::new();
    // By line number: how many more such stretches open there than have just closed.
    let mut opened = vec![0_isize; lines + 2];
    let mut open_tags = 0_usize;
    for node in parse_document(&arena, comment, &Options::default()).descendants() {
        let node = node.data.borrow();
        let (start, end) = (node.sourcepos.start.line, node.sourcepos.end.line);
        let (first, html) = match &node.value {
            NodeValue::BlockQuote | NodeValue::CodeBlock(_) => (start, ""),
            NodeValue::HtmlBlock(block) => (start, block.literal.as_str()),
            NodeValue::Code(_) => (start + 1, ""),
            NodeValue::HtmlInline(html) => (start + 1, html.as_str()),
            _ => continue,
        };
        let after = (end + 1).min(lines + 1);
        if first < after {
            opened[first] += 1;
            opened[after] -= 1;
        }
        // To Markdown, what stands between such a pair of tags is ordinary text.
        let html = html.to_ascii_lowercase();
        let count = |opening: &str| -> usize {
            let tags = ["blockquote", "code", "pre"].iter();
            tags.map(|tag| html.matches(&format!("{opening}{tag}")).count())
                .sum()
        };
        let still_open = (open_tags + count("<")).saturating_sub(count("</"));
        opened[after] += still_open as isize - open_tags as isize;
        open_tags = still_open;
    }
    let depths = opened.iter().scan(0, |depth, change| {
        *depth += change;
        Some(*depth > 0)
    });
    depths.skip(1).collect()
}

/// Some mail programs append the message that is answered without marking it as a quote.
fn opens_earlier_mail(lines: &[&str]) -> bool {
    match lines {
        [line, ..]
            if line.starts_with("--") && line.to_lowercase().contains("original message") =>
        {
            true
        }
        [rule, from, ..] if rule.starts_with("____") && from.starts_with("From:") => true,
        [from, sent, ..] => {
            from.starts_with("From:") && (sent.starts_with("Sent:") || sent.starts_with("Date:"))
        }
        _ => false,
    }
}

/// A signature, or the "On Monday, … wrote:" above a quoted mail, which may be wrapped.
fn opens_mail_footer(lines: &[&str]) -> bool {
    let line = lines[0].trim_end();
    let wrote = lines
        .iter()
        .take(2)
        .any(|line| line.trim_end().ends_with("wrote:"));
    line == "--" || line.starts_with("Sent from my ") || (line.starts_with("On ") && wrote)
}
