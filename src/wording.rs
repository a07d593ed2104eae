//! The parts of a message that tells a person what they wrote wrongly.

use std::fmt::Display;
use std::str::FromStr;

use itertools::Itertools;
use strum::VariantNames;

/// What is wrong with a piece of text, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {help}")]
pub struct Mistake {
    pub message: String,
    pub help: String,
}

impl Mistake {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: help.into(),
        }
    }

    /// `word` is not `kind` ("an event"). Offers the nearest of `known`, or else all of them.
    pub fn unknown(word: &str, kind: &str, known: &[&str]) -> Self {
        let help = did_you_mean(word, known.iter().copied()).unwrap_or_else(|| {
            format!(
                "use {}",
                listed(known.iter().map(|name| quoted(name)), "or")
            )
        });
        Self::new(format!("{} is not {kind}", quoted(word)), help)
    }
}

/// Reads one of an enum's fixed words.
pub fn word<T: FromStr + VariantNames>(text: &str, kind: &str) -> Result<T, Mistake> {
    text.parse()
        .map_err(|_| Mistake::unknown(text, kind, T::VARIANTS))
}

/// A person's text in backticks, on one line, cut if it is long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    let shown = text.chars().take(LONGEST).map(|character| match character {
        '`' => '\'',
        control if control.is_control() => ' ',
        other => other,
    });
    let cut = text.chars().nth(LONGEST).map(|_| '…');
    format!("`{}`", shown.chain(cut).collect::<String>())
}

/// "a, b and c".
pub fn listed(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    match items.into_iter().collect_vec().as_slice() {
        [] => String::new(),
        [only] => only.to_string(),
        [first @ .., last] => format!("{} {conjunction} {last}", first.iter().join(", ")),
    }
}

pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    nearest(word, candidates).map(|name| format!("did you mean `{name}`?"))
}

/// The candidate that `word` is most likely a slip for, if any is close. Letter case is ignored.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing takes the product of the lengths, and no name is this long.
    if word.len() > 200 {
        return None;
    }
    let word = word.to_lowercase();
    let length = word.chars().count();
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::osa_distance(&word, &candidate);
        let longer = length.max(candidate.chars().count());
        let a_part = length.min(candidate.len()) >= 3
            && (candidate.contains(&word) || word.starts_with(&candidate));
        if edits <= ((longer + 1) / 3).max(1) && edits < longer {
            Some((false, edits))
        } else {
            a_part.then_some((true, edits))
        }
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
