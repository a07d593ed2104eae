//! The `if` filter: terms that must all hold, written like a GitHub search.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::term::{QUOTES, Term, split_outside_quotes};
use super::{EventName, Facts, Lookup};
use crate::wording::Mistake;

const MAX_CHARACTERS: usize = 2000;

/// It is displayed and serialised as its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    text: String,
    terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Yes,
    No,
    /// Every term that could be tested holds; the rest waits for this fact.
    Needs(Lookup),
}

impl Filter {
    pub fn test(&self, facts: &Facts) -> Fit {
        let mut fit = Fit::Yes;
        for term in &self.terms {
            match term.holds(facts) {
                Ok(false) => return Fit::No,
                Err(lookup) if fit == Fit::Yes => fit = Fit::Needs(lookup),
                _ => {}
            }
        }
        fit
    }

    /// Whether `name` is one of several labels or assignees of which any will do.
    pub fn offers_among_others(&self, name: &str) -> bool {
        self.terms.iter().any(|term| term.offers_among_others(name))
    }

    /// Refuses a term that none of `events` could ever satisfy.
    pub fn check_against(&self, events: &[EventName]) -> Result<(), Mistake> {
        self.terms
            .iter()
            .try_for_each(|term| term.check_against(events))
    }
}

impl FromStr for Filter {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        let text = text.trim();
        if text.is_empty() {
            return Err(Mistake::new(
                "the filter is empty",
                "write terms like `label:bug -is:draft`",
            ));
        }
        if text.chars().count() > MAX_CHARACTERS {
            let message = format!("the filter is longer than {MAX_CHARACTERS} characters");
            return Err(Mistake::new(
                message,
                "shorten it, or move the rest into a `precheck`",
            ));
        }
        if text.matches(QUOTES).count() % 2 == 1 {
            return Err(Mistake::new(
                "a quote in the filter is not closed",
                "close it, as in `label:\"good first issue\"`",
            ));
        }
        let terms = split_outside_quotes(text, char::is_whitespace).filter(|term| !term.is_empty());
        Ok(Self {
            terms: terms.map(str::parse).collect::<Result<_, _>>()?,
            text: text.to_owned(),
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Filter {
    type Error = Mistake;
    fn try_from(text: String) -> Result<Self, Mistake> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.text
    }
}
