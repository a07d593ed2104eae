//! One term of a filter: how it is written, and when it holds.

use std::str::FromStr;

use strum::{Display, EnumString, VariantNames};

use super::{Changed, EventName, Facts, Lookup, PathGlobs};
use crate::wording::{Mistake, quoted, word};

/// Phones and word processors turn the first into the others.
pub const QUOTES: [char; 3] = ['"', '“', '”'];

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    negated: bool,
    key: Key,
    /// Any one will do.
    tests: Vec<Test>,
}

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Key {
    Label,
    Author,
    Assignee,
    Milestone,
    Type,
    Status,
    Field,
    Title,
    Base,
    Head,
    Path,
    Check,
    No,
    Is,
    Changed,
    Added,
}

#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Absent {
    Label,
    Assignee,
    Milestone,
}

#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum State {
    Open,
    Closed,
    Draft,
    Fork,
    Bot,
}

/// Every text but a path is kept in lower case.
#[derive(Clone, Debug, PartialEq)]
enum Test {
    Label(String),
    Author(String),
    Assignee(String),
    Milestone(String),
    Type(String),
    Field { name: String, value: String },
    Title(String),
    Base(String),
    Head(String),
    Path(String),
    Check(String),
    No(Absent),
    Is(State),
    Changed(Changed),
    Added(String),
}

impl FromStr for Term {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let refuse = |why: &str, help: &str| Mistake::new(format!("{} {why}", quoted(text)), help);
        let positive = text.strip_prefix('-');
        let Some((key, mut values)) = positive.unwrap_or(text).split_once(':') else {
            let help = "write terms like `label:bug,crash -is:draft`: all must hold, a comma means \"or\", and a value with spaces goes in double quotes";
            return Err(refuse("is not a filter term", help));
        };
        let key: Key = word(key, "a filter term")?;
        let mut field = "status".to_owned();
        if key == Key::Field {
            let (name, rest) = values
                .split_once('=')
                .filter(|(name, _)| {
                    !unquoted(name).is_empty() && name.matches(QUOTES).count() % 2 == 0
                })
                .ok_or_else(|| {
                    refuse(
                        "needs a field's name and a value",
                        "write `field:Priority=High`, or `field:\"Story points\"=3`",
                    )
                })?;
            (field, values) = (unquoted(name).to_lowercase(), rest);
        }
        let tests =
            split_outside_quotes(values, |character| character == ',').map(|value| match unquoted(
                value,
            )
            .as_str()
            {
                "" => Err(refuse("lacks a value", "put no space after `:` or `,`")),
                value => Test::new(key, &field, value),
            });
        Ok(Self {
            negated: positive.is_some(),
            key,
            tests: tests.collect::<Result<_, _>>()?,
        })
    }
}

impl Term {
    /// The error is the fact that must be looked up first.
    pub fn holds(&self, facts: &Facts) -> Result<bool, Lookup> {
        let mut any = false;
        for test in &self.tests {
            any = any || test.passes(facts)?;
        }
        Ok(any != self.negated)
    }

    /// Whether `name` is one of several labels or assignees of which any will do.
    pub fn offers_among_others(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let choices = [Test::Label(name.clone()), Test::Assignee(name)];
        !self.negated && self.tests.len() > 1 && choices.iter().any(|it| self.tests.contains(it))
    }

    pub fn check_against(&self, events: &[EventName]) -> Result<(), Mistake> {
        use EventName::{
            ChecksFailed, IssueChanged, IssueClosed, IssueCommented, IssueMatches, IssueOpened,
            PrChecksFailed,
        };
        let is_issue = |event| {
            matches!(
                event,
                &(IssueOpened | IssueChanged | IssueCommented | IssueClosed | IssueMatches)
            )
        };
        let needed = match self.key {
            _ if self.negated => return Ok(()),
            Key::Check
                if !events
                    .iter()
                    .any(|event| matches!(event, ChecksFailed | PrChecksFailed)) =>
            {
                "`checks.failed` or `pr.checks-failed`"
            }
            Key::Base | Key::Head | Key::Path if events.iter().all(is_issue) => {
                "an event of a pull request"
            }
            _ => return Ok(()),
        };
        Err(Mistake::new(
            format!("`{}:` never holds for this loop's events", self.key),
            format!("remove the term, or add {needed} to `on`"),
        ))
    }
}

impl Test {
    fn new(key: Key, field: &str, value: &str) -> Result<Self, Mistake> {
        let lower = value.to_lowercase();
        Ok(match key {
            Key::Label => Self::Label(lower),
            Key::Author => Self::Author(login(&lower)?),
            Key::Assignee => Self::Assignee(login(&lower)?),
            Key::Milestone => Self::Milestone(lower),
            Key::Type => Self::Type(lower),
            Key::Status | Key::Field => Self::Field {
                name: field.to_owned(),
                value: lower,
            },
            Key::Title => Self::Title(lower),
            Key::Base => Self::Base(lower),
            Key::Head => Self::Head(lower),
            Key::Path => PathGlobs::check(value).map(|()| Self::Path(value.to_owned()))?,
            Key::Check => Self::Check(lower),
            Key::No => Self::No(word(value, "a value of `no:`")?),
            Key::Is => Self::Is(word(value, "a value of `is:`")?),
            Key::Changed => Self::Changed(word(value, "a value of `changed:`")?),
            Key::Added => Self::Added(lower),
        })
    }

    fn passes(&self, facts: &Facts) -> Result<bool, Lookup> {
        Ok(match self {
            Self::Label(label) => has(&facts.labels, label),
            Self::Author(login) => has([&facts.author], login),
            Self::Assignee(login) => has(&facts.assignees, login),
            Self::Milestone(title) => has(&facts.milestone, title),
            Self::Type(name) => has(&facts.issue_type, name),
            Self::Field { name, value } => {
                let mut fields = facts.fields.as_ref().ok_or(Lookup::Fields)?.iter();
                fields.any(|(field, values)| has([field], name) && has(values, value))
            }
            Self::Title(words) => facts.title.to_lowercase().contains(words),
            Self::Base(pattern) => has_like(&facts.base, pattern),
            Self::Head(pattern) => has_like(&facts.head, pattern),
            Self::Path(glob) => {
                let paths = facts.paths.as_ref().ok_or(Lookup::Paths)?;
                PathGlobs::new(&[glob])
                    .is_ok_and(|glob| paths.iter().any(|path| glob.matches(path)))
            }
            Self::Check(pattern) => has_like(facts.checks.as_ref().ok_or(Lookup::Checks)?, pattern),
            Self::No(Absent::Label) => facts.labels.is_empty(),
            Self::No(Absent::Assignee) => facts.assignees.is_empty(),
            Self::No(Absent::Milestone) => facts.milestone.is_none(),
            Self::Is(State::Open) => !facts.closed,
            Self::Is(State::Closed) => facts.closed,
            Self::Is(State::Draft) => facts.draft,
            Self::Is(State::Fork) => facts.fork,
            Self::Is(State::Bot) => facts.bot,
            Self::Changed(what) => facts.changed.contains(what),
            Self::Added(label) => has(&facts.added, label),
        })
    }
}

fn has<'a>(names: impl IntoIterator<Item = &'a String>, lower: &str) -> bool {
    names.into_iter().any(|name| name.to_lowercase() == lower)
}

/// Only `*` is special, since the names of checks are full of brackets.
fn has_like<'a>(names: impl IntoIterator<Item = &'a String>, pattern: &str) -> bool {
    if !pattern.contains('*') {
        return has(names, pattern);
    }
    let pattern = format!("^{}$", regex::escape(pattern).replace(r"\*", ".*"));
    regex::Regex::new(&pattern).is_ok_and(|pattern| {
        names
            .into_iter()
            .any(|name| pattern.is_match(&name.to_lowercase()))
    })
}

/// Also takes `@name`, and `app/name` as GitHub's search writes a bot.
fn login(text: &str) -> Result<String, Mistake> {
    if text == "@me" {
        return Err(Mistake::new(
            "`@me` is nobody when a loop runs",
            "write the login",
        ));
    }
    Ok(match text.strip_prefix("app/") {
        Some(app) => format!("{app}[bot]"),
        None => text.trim_start_matches('@').to_owned(),
    })
}

fn unquoted(text: &str) -> String {
    text.replace(QUOTES, "")
}

pub fn split_outside_quotes(text: &str, separates: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut inside = false;
    text.split(move |character| {
        inside ^= QUOTES.contains(&character);
        !inside && separates(character)
    })
}
