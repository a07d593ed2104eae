//! Cuts a CI log of any length to the part that tells why it failed.

use std::collections::VecDeque;
use std::sync::LazyLock;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use regex::Regex;

use crate::github::Result;

const LONGEST_LINE: usize = 500;
/// Bytes kept of the lines up to the runner's first error, or up to the end.
const ENDING: usize = 16_000;
/// Bytes kept of earlier lines that look like failures, and of the lines that follow each.
const EXCERPTS: usize = 12_000;
const LINES_AFTER_FAILURE: usize = 6;
/// Bytes kept after the first error: the rest of its message, and later errors.
const AFTERWARDS: usize = 4_000;

static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]")
        .expect("a valid pattern")
});
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[eE]rror[:\[]|ERROR|FAIL|[fF]atal:|panic(:|ked)|Traceback|Exception:|not ok |ERR!|[✗✘✕×●]")
        .expect("a valid pattern")
});

#[derive(Default)]
struct Cutter {
    lines_read: u64,
    excerpts: Lines,
    ending: Lines,
    afterwards: Lines,
    /// How many more lines belong to the latest excerpt.
    following: usize,
    /// The runner has reported an error. What comes next is mostly its cleaning up.
    failed: bool,
}

#[derive(Default)]
struct Lines {
    numbered: VecDeque<(u64, String)>,
    bytes: usize,
}

impl Lines {
    fn push(&mut self, line: (u64, String)) {
        self.bytes += line.1.len() + 1;
        self.numbered.push_back(line);
    }

    fn pop_beyond(&mut self, bytes: usize) -> Option<(u64, String)> {
        let line = self.numbered.pop_front_if(|_| self.bytes > bytes)?;
        self.bytes -= line.1.len() + 1;
        Some(line)
    }
}

impl Cutter {
    fn add(&mut self, raw: &[u8]) {
        self.lines_read += 1;
        let text = DECORATION
            .replace_all(&String::from_utf8_lossy(raw), "")
            .into_owned();
        let is_error = text.starts_with("##[error]");
        let line = (self.lines_read, text);
        if !self.failed {
            self.ending.push(line);
            while let Some(older) = self.ending.pop_beyond(ENDING) {
                self.keep_if_telling(older, |cutter| &mut cutter.excerpts, EXCERPTS);
            }
        } else {
            self.keep_if_telling(line, |cutter| &mut cutter.afterwards, AFTERWARDS);
        }
        if is_error {
            self.failed = true;
            self.following = LINES_AFTER_FAILURE;
        }
    }

    fn keep_if_telling(
        &mut self,
        line: (u64, String),
        into: fn(&mut Self) -> &mut Lines,
        bytes: usize,
    ) {
        if into(self).bytes >= bytes {
            return;
        }
        if line.1.starts_with("##[error]") || FAILURE.is_match(&line.1) {
            self.following = LINES_AFTER_FAILURE + 1;
        }
        if self.following > 0 {
            self.following -= 1;
            into(self).push(line);
        }
    }

    fn finish(self) -> String {
        let kept = [self.excerpts, self.ending, self.afterwards];
        let kept = kept.into_iter().flat_map(|lines| lines.numbered);
        let (mut text, mut last) = (String::new(), 0);
        for (number, line) in kept.chain([(self.lines_read + 1, String::new())]) {
            if number > last + 1 {
                text += &format!("[… {} lines left out …]\n", number - last - 1);
            }
            text += &line;
            text.push('\n');
            last = number;
        }
        text.trim_end().to_owned()
    }
}

pub async fn failing_part(mut log: BoxStream<'static, Result<Bytes>>) -> Result<String> {
    let (mut cutter, mut line) = (Cutter::default(), Vec::new());
    while let Some(chunk) = log.try_next().await? {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            let content = piece.strip_suffix(b"\n");
            let room = LONGEST_LINE - line.len();
            line.extend(content.unwrap_or(piece).iter().take(room));
            if content.is_some() {
                cutter.add(&line);
                line.clear();
            }
        }
    }
    if !line.is_empty() {
        cutter.add(&line);
    }
    Ok(cutter.finish())
}
