//! The person at the terminal, who watches a run and answers its questions.

use std::io::{self, IsTerminal, Write};

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot};
use tokio_util::sync::CancellationToken;

use crate::run::{ApprovalRequest, Decision, Progress, Step, StepKind};
use crate::service::Attendant;

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "31";
/// Of a command's output.
const SHOWN_LINES: usize = 8;

pub struct Terminal {
    live: bool,
    colour: bool,
    /// One question at a time.
    asking: Mutex<()>,
    interrupted: CancellationToken,
}

impl Terminal {
    pub fn new(interrupted: CancellationToken) -> Self {
        let live = io::stderr().is_terminal();
        let colour = live && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            live,
            colour,
            asking: Mutex::default(),
            interrupted,
        }
    }

    fn say(&self, style: &str, text: &str) {
        let text = printable(text);
        // A closed terminal is no reason to stop the run.
        let _ = match self.colour && !style.is_empty() {
            true => writeln!(io::stderr(), "\x1b[{style}m{text}\x1b[0m"),
            false => writeln!(io::stderr(), "{text}"),
        };
    }

    fn show(
        &self,
        Step {
            kind,
            title,
            detail,
        }: &Step,
    ) {
        match kind {
            StepKind::Command => self.say("", &format!("  $ {title}")),
            StepKind::Read | StepKind::Edit | StepKind::Tool => {
                self.say("", &format!("  {kind}: {title}"))
            }
            StepKind::Note | StepKind::Message => self.say("", &format!("  {title}")),
            StepKind::Error => self.say(RED, &format!("  {title}")),
            StepKind::Output => {
                let lines: Vec<&str> = if detail.is_empty() { title } else { detail }
                    .lines()
                    .collect();
                for line in &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
                    self.say(
                        DIM,
                        &format!("    {}", &line[..line.floor_char_boundary(200)]),
                    );
                }
            }
        }
    }
}

#[async_trait]
impl Attendant for Terminal {
    fn see(&self, progress: &Progress) {
        match progress {
            _ if !self.live => {}
            Progress::CheckedOut(commit) => self.say(DIM, &format!("  at {commit:.12}")),
            Progress::Stage(stage) => self.say(BOLD, &stage.to_string()),
            Progress::Step(step) => self.show(step),
        }
    }

    async fn approve(&self, request: &ApprovalRequest) -> Decision {
        let denied = |why: &str| Decision::Denied { why: why.into() };
        if !self.live || !io::stdin().is_terminal() {
            return denied("there is no terminal to ask at");
        }
        let _turn = self.asking.lock().await;
        self.say("", &format!("\n{}\n", request.detail.trim_end()));
        self.say(BOLD, &request.summary);
        let _ = write!(io::stderr(), "Approve? [y/N] ");
        // On a thread of its own, so that a read that never ends does not hold up the exit.
        let (sender, answer) = oneshot::channel();
        std::thread::spawn(move || sender.send(io::stdin().lines().next()));
        match self.interrupted.run_until_cancelled(answer).await {
            None => denied("the question was interrupted"),
            Some(Ok(Some(Ok(line))))
                if matches!(line.trim().to_lowercase().as_str(), "y" | "yes") =>
            {
                Decision::Approved
            }
            _ => denied("the answer at the terminal was no"),
        }
    }
}

/// `text` with no character that steers a terminal, so that a run cannot redraw what it shows.
/// Colours are dropped, and the rest is spelled out.
pub fn printable(text: &str) -> String {
    static COLOURS: std::sync::LazyLock<regex::Regex> =
        std::sync::LazyLock::new(|| regex::Regex::new("\x1b\\[[0-9;]*m").expect("a valid pattern"));
    let text = text.replace("\r\n", "\n");
    let text = if text.contains('\x1b') {
        COLOURS.replace_all(&text, "")
    } else {
        text.as_str().into()
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(character.escape_unicode())
            }
            control if control.is_control() => shown.extend(control.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}
