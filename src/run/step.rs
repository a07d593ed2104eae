//! What a run tells of itself while it works.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// The commit that the work tree holds.
    CheckedOut(String),
    Stage(Stage),
    Step(Step),
}

/// The part of the work that is under way. It holds no text of the agent's, so anybody may see it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Checkout,
    Setup,
    Precheck,
    Agent,
    Verify,
    Repair,
    Publish,
}

/// One line of the transcript, the same for every agent. Secrets are masked and `detail` is bounded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub kind: StepKind,
    pub title: String,
    pub detail: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StepKind {
    /// Said by Loops.
    Note,
    /// Said by the model.
    Message,
    Command,
    Read,
    Edit,
    Tool,
    /// What the command or tool before it gave.
    Output,
    Error,
}

impl Step {
    /// Takes any text: the title becomes one short line, and a long detail loses its middle.
    pub fn new(kind: StepKind, title: &str, detail: &str) -> Self {
        const TITLE_BYTES: usize = 200;
        const DETAIL_BYTES: usize = 16 << 10;
        let title = title.trim();
        let line = title.lines().next().unwrap_or_default();
        let line = start_of(line, TITLE_BYTES);
        let more = if line.len() < title.len() { " …" } else { "" };
        Self {
            kind,
            title: format!("{line}{more}"),
            detail: shorten(detail.trim_end(), DETAIL_BYTES),
        }
    }

    /// Titled by the start of `text`, which is also the detail if there is more to it.
    pub fn of(kind: StepKind, text: &str) -> Self {
        let mut step = Self::new(kind, text, text);
        if step.title == step.detail.trim() {
            step.detail.clear();
        }
        step
    }
}

/// `text`, or about `bytes` of its start and end with a note between them.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = start_of(text, bytes / 2);
    let end = &text[text.ceil_char_boundary(text.len() - bytes / 2)..];
    let end = match end.split_once(char::is_whitespace) {
        Some((word, rest)) if word.len() < LONGEST_WORD => rest,
        _ => end,
    };
    let left_out = text.len() - start.len() - end.len();
    format!("{start}\n[… {left_out} bytes left out …]\n{end}")
}

/// Cuts fall between words up to this long, because half a secret could no longer be masked.
const LONGEST_WORD: usize = 512;

fn start_of(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    match start.rsplit_once(char::is_whitespace) {
        Some((rest, word)) if word.len() < LONGEST_WORD => rest,
        _ => start,
    }
}
