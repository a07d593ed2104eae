//! Text that notifies nobody, closes nothing, loads nothing and hides nothing.
//!
//! The source is edited only where it must be, and parsed again to see that the edits worked.
//! What still is not harmless then is posted as a code block.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::markdown::{Parsed, parse};
use super::{cut, fenced, one_line};
use crate::run::{Mask, Subject};
use crate::settings::Settings;
use crate::store::Run;

/// Breaks up what GitHub would recognise, and is not seen.
const GAP: char = '\u{200b}';
const CUT_NOTE: &str = "\n\n*The rest was cut off.*";
const LONGEST_TITLE: usize = 256;
/// One edit can bring another thing to light, as in `@<!-- -->name`.
const PASSES: usize = 3;

macro_rules! patterns {
    ($($(#[$meta:meta])* $name:ident = $pattern:expr;)+) => {$(
        $(#[$meta])*
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
    )+};
}

patterns! {
    /// Terminal colours, control characters, and what reorders text or carries it unseen.
    INVISIBLE = r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f\x{202a}-\x{202e}\x{2066}-\x{2069}\x{feff}\x{e0000}-\x{e007f}]";
    MENTION = r"@([A-Za-z0-9][A-Za-z0-9-]*(?:/[A-Za-z0-9_-]+)?)";
    ADDRESS_OR_MENTION = r"https?://[^\s<>\[\]()]+|@([A-Za-z0-9][A-Za-z0-9-]*(?:/[A-Za-z0-9_-]+)?)";
    CLOSING = r"(?i-u)(close[sd]?|fix(?:e[sd])?|resolve[sd]?)([\s:*_~\[\\<]*(?:(?:\\?#|GH-)(\d+)|[\w.-]+/[\w.-]+\\?#\d+|https?://[!-~]+?/(?:issues|pull)/\d+))";
    COMMAND = r"(?m)^([^\S\n]*)(/[A-Za-z][A-Za-z-]*(?:[\s.,:!?]|$))";
    SKIPS_CI = r"(?i-u)\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|(skip-checks):";
    /// HTML whose meaning survives its removal.
    DISPENSABLE = r"(?is-u:<br */?>|</?(?:details|summary|b|i|em|strong|sub|sup|kbd|p)(?: open)?>)|(?s:<!--.*?-->)";
    TAG_OR_AUTOLINK = r"<https?://[^\s<>]+>|\\*<([A-Za-z/!?])";
    ENTITY = r"&(#|commat;|num;|sol;)";
}

#[derive(Clone)]
pub struct Inert {
    mask: Mask,
    /// Those who may be mentioned, in lower case.
    people: BTreeSet<String>,
    /// The one issue that may be closed.
    subject: Option<u64>,
}

impl Inert {
    pub fn new(settings: &Settings) -> Self {
        Self {
            mask: Mask::new(settings.known_secrets()),
            people: BTreeSet::new(),
            subject: None,
        }
    }

    /// It may mention the subject's participants and those whom the loop names, and close its issue.
    pub fn for_run(settings: &Settings, run: &Run) -> Self {
        let (definition, outputs) = (&run.definition, &run.definition.outputs);
        let words = definition
            .prompt
            .iter()
            .chain(&definition.description)
            .chain(&definition.constraints);
        let in_words = words.flat_map(|words| mentions(words));
        let listed = (definition.owner.iter())
            .chain(
                outputs
                    .pull_requests
                    .iter()
                    .flat_map(|output| &output.reviewers),
            )
            .chain(outputs.issues.iter().flat_map(|output| &output.assignees))
            .chain(&run.request.participants);
        let inert = Self::new(settings).mentioning(in_words).mentioning(listed);
        match run.request.occasion.subject {
            Some(Subject::Issue { number }) => inert.closing(number),
            _ => inert,
        }
    }

    pub fn mentioning<S: AsRef<str>>(mut self, people: impl IntoIterator<Item = S>) -> Self {
        let people = people.into_iter();
        self.people
            .extend(people.map(|name| name.as_ref().trim_start_matches('@').to_lowercase()));
        self
    }

    pub fn closing(self, issue: u64) -> Self {
        Self {
            subject: Some(issue),
            ..self
        }
    }

    /// Markdown of at most `bytes`, which leaves nothing open that would swallow what follows it.
    pub fn markdown(&self, text: &str, bytes: usize) -> String {
        let text = self.clean(text);
        fit(&text, bytes, |part| self.harmless(part))
    }

    /// For a pull request, whose body may become a commit's message, where code is nothing special.
    pub fn description(&self, text: &str, bytes: usize) -> String {
        self.markdown(&self.keep_open(&self.clean(text)), bytes)
    }

    /// A code block of at most `bytes`.
    pub fn code_block(&self, language: &str, text: &str, bytes: usize) -> String {
        fit(&self.clean(text), bytes, |part| fenced(language, part))
    }

    /// For why a run failed: a sentence, and under it perhaps the end of a command's output.
    pub fn reason(&self, text: &str, bytes: usize) -> String {
        let text = self.clean(text);
        let (sentence, output) = text.split_once('\n').unwrap_or((&text, ""));
        let mut reason = self.markdown(sentence, bytes / 2);
        if let Some(first) = reason.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        if !output.is_empty() {
            reason += &format!("\n\n{}", self.code_block("", output, bytes / 2));
        }
        reason
    }

    pub fn title(&self, text: &str) -> String {
        let title = one_line(&self.plain(text));
        match title.char_indices().nth(LONGEST_TITLE) {
            Some((end, _)) => cut(&title, end).into_owned(),
            None => title,
        }
    }

    /// For text that is not Markdown, such as a commit's message.
    pub fn plain(&self, text: &str) -> String {
        let text = self
            .keep_open(&self.unmention(&self.clean(text)))
            .into_owned();
        SKIPS_CI.replace_all(&text, "($1$2)").into_owned()
    }

    /// For a chat, where a GitHub login means somebody else and nothing can be closed.
    pub fn chat(&self, text: &str) -> String {
        let nobody = Self {
            people: BTreeSet::new(),
            ..self.clone()
        };
        nobody.unmention(&self.clean(text)).into_owned()
    }

    /// Without secrets and invisible characters.
    pub fn clean(&self, text: &str) -> String {
        let text = self
            .mask
            .hide(text)
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let text = self.mask.hide(&INVISIBLE.replace_all(&text, ""));
        text.trim_start_matches('\n').trim_end().to_owned()
    }

    fn harmless(&self, source: &str) -> String {
        let mut text = source.to_owned();
        for _ in 0..PASSES {
            let parsed = parse(&text);
            if self.is_harmless(&parsed)
                && self.rewrite(&text, &parsed, |prose| self.unlink(prose)) == text
            {
                return parsed
                    .missing_fence
                    .map_or_else(|| text.clone(), |fence| format!("{text}\n{fence}"));
            }
            // Taking HTML out can join the halves of a secret.
            text = self
                .mask
                .hide(&self.rewrite(&text, &parsed, |prose| self.defuse(prose)));
        }
        fenced("text", source)
    }

    fn is_harmless(&self, parsed: &Parsed) -> bool {
        let prose = &parsed.prose;
        !parsed.hides_or_loads
            && mentions(prose).all(|name| self.may_mention(name))
            && self.keep_open(prose) == *prose
    }

    /// `text` with `edit` applied to all that is not code.
    fn rewrite(&self, text: &str, parsed: &Parsed, edit: impl Fn(&str) -> String) -> String {
        let (mut result, mut done) = (String::new(), 0);
        for code in parsed.code.iter().chain([&(text.len()..text.len())]) {
            let start = code.start.max(done);
            // The tick shows `edit` that this is not the start of a line.
            let before = if done == 0 { "" } else { "`" };
            result += &edit(&format!("{before}{}", &text[done..start]))[before.len()..];
            done = code.end.max(start);
            result += &text[start..done];
        }
        result
    }

    /// What bots read in the source, whatever it looks like when it is shown.
    fn unlink(&self, prose: &str) -> String {
        let prose = COMMAND.replace_all(prose, format!("${{1}}{GAP}$2"));
        self.keep_open(&prose).into_owned()
    }

    fn defuse(&self, prose: &str) -> String {
        let prose = DISPENSABLE.replace_all(prose, |found: &Captures| {
            if found[0].to_lowercase().starts_with("<br") {
                " "
            } else {
                ""
            }
        });
        let prose = ENTITY.replace_all(&prose, "&amp;$1");
        let prose = TAG_OR_AUTOLINK.replace_all(&prose, |found: &Captures| match found.get(1) {
            Some(next) => format!("\\<{}", next.as_str()),
            None => found[0].to_owned(),
        });
        let prose = prose.replace("![", "[").replace("]:", "]\\:");
        self.unlink(&self.unmention(&prose))
    }

    fn may_mention(&self, name: &str) -> bool {
        self.people.contains(&name.to_lowercase())
    }

    fn unmention<'a>(&self, text: &'a str) -> Cow<'a, str> {
        ADDRESS_OR_MENTION.replace_all(text, |found: &Captures| match found.get(1) {
            Some(name)
                if starts_word(text, name.start() - 1) && !self.may_mention(name.as_str()) =>
            {
                format!("@{GAP}{}", name.as_str())
            }
            _ => found[0].to_owned(),
        })
    }

    /// "Fixes issue #1" says the same as "Fixes #1", and closes nothing.
    fn keep_open<'a>(&self, text: &'a str) -> Cow<'a, str> {
        CLOSING.replace_all(text, |found: &Captures| {
            let number = found.get(3).and_then(|number| number.as_str().parse().ok());
            let is_subject = number.is_some() && number == self.subject;
            if is_subject || !starts_word(text, found.get_match().start()) {
                return found[0].to_owned();
            }
            format!("{} issue{}", &found[1], &found[2])
        })
    }
}

fn starts_word(text: &str, at: usize) -> bool {
    !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric())
}

fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let names = MENTION.captures_iter(text).filter_map(|found| found.get(1));
    names
        .filter(|name| starts_word(text, name.start() - 1))
        .map(|name| name.as_str())
}

/// `render` of all of `text` if that fits in `bytes`, and else of as much as does.
fn fit(text: &str, bytes: usize, render: impl Fn(&str) -> String) -> String {
    let mut keep = bytes.min(text.len());
    loop {
        let mut result = render(&text[..text.floor_char_boundary(keep)]);
        if keep < text.len() {
            result += CUT_NOTE;
        }
        if result.len() <= bytes || keep == 0 {
            return result;
        }
        let share = keep as u64 * bytes as u64 / result.len() as u64;
        keep = (share as usize).saturating_sub(CUT_NOTE.len());
    }
}
