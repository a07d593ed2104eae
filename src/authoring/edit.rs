//! Adding, changing and removing a loop. Each result is parsed, and no other loop may differ in it.

use itertools::Itertools;

use super::Snippet;
use super::document::{Document, Map};
use super::outline::{Entry, Shape};
use super::snippet::list_item;
use crate::config::{self, Diagnostics, FILE_NAMES, Loop, Scope};
use crate::wording::{did_you_mean, quoted};

#[derive(Clone, Debug, thiserror::Error)]
pub enum EditError {
    /// `text` is the file that the diagnostics point into.
    #[error("{}", diagnostics.render(FILE_NAMES[0], text, false))]
    Invalid {
        diagnostics: Diagnostics,
        text: String,
    },
    #[error("{0}")]
    Refused(String),
}

impl From<String> for EditError {
    fn from(why: String) -> Self {
        Self::Refused(why)
    }
}

/// A valid `.loops.yml`. One that does not exist yet is an empty text.
#[derive(Clone, Debug)]
pub struct LoopsFile {
    text: String,
    scope: Scope,
    loops: Vec<Loop>,
}

impl LoopsFile {
    pub fn new(text: String, scope: Scope) -> Result<Self, EditError> {
        match config::parse(&text, scope) {
            Ok(loops) => Ok(Self { text, scope, loops }),
            Err(diagnostics) => Err(EditError::Invalid { diagnostics, text }),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    pub fn find(&self, name: &str) -> Result<&Loop, EditError> {
        self.loops
            .iter()
            .find(|found| found.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let near = did_you_mean(name, self.loops.iter().map(|other| other.name.as_str()));
                let hint = near.map(|near| format!("; {near}")).unwrap_or_default();
                format!("there is no loop named {}{hint}", quoted(name)).into()
            })
    }

    /// A loop as it is written.
    pub fn snippet(&self, name: &str) -> Result<Snippet, EditError> {
        self.find(name)?;
        Ok(at_loop(&self.text, name, Snippet::of)?)
    }

    /// What is written beside `loops`: the timezone, the defaults, and anchors.
    pub fn shared_part(&self) -> Result<String, EditError> {
        let document = Document::new(&self.text)?;
        let Some(root) = document.root.map() else {
            return Ok(String::new());
        };
        let others = root.items.iter().filter(|entry| entry.name != "loops");
        let texts = others.map(|entry| Ok(Snippet::of(&document, root, entry)?.text().to_owned()));
        texts.collect()
    }

    pub fn add(&self, snippet: &Snippet) -> Result<Self, EditError> {
        let name = snippet.name();
        if let Ok(taken) = self.find(name) {
            return Err(format!("there is a loop named `{}` already", taken.name).into());
        }
        let document = Document::new(&self.text)?;
        let snippet = snippet.stepped(document.step());
        // After a `|+` scalar, a blank line would become part of it.
        self.checked(with_loop(&document, &snippet, true)?, &[name])
            .or_else(|_| self.checked(with_loop(&document, &snippet, false)?, &[name]))
    }

    /// Puts `snippet` in the loop's place, as it is written. It may have another name.
    pub fn replace(&self, name: &str, snippet: &Snippet) -> Result<Self, EditError> {
        if self.snippet(name)?.text() == snippet.text() {
            return Ok(self.clone());
        }
        let text = at_loop(&self.text, name, |document, loops, entry| {
            Ok(document.replace(loops, entry, snippet))
        })?;
        self.checked(text, &[name, snippet.name()])
    }

    /// Gives the loop the keys of `snippet`. Those that say what they did before are not touched,
    /// so their comments and layout stay even if `snippet` has lost them.
    pub fn revise(&self, name: &str, snippet: &Snippet) -> Result<Self, EditError> {
        let (old, new) = (self.snippet(name)?.keys()?, snippet.keys()?);
        if old.is_empty() || new.is_empty() {
            return self.replace(name, snippet);
        }
        // The parser sees the keys together first: it finds a repeated one, and bounds their number.
        self.replace(name, snippet)?;
        let mut text = self.text.clone();
        for key in &new {
            text = at_keys(&text, name, |document, keys| Some(document.put(keys, key)))?;
        }
        for key in old
            .iter()
            .filter(|key| new.iter().all(|kept| kept.name() != key.name()))
        {
            text = at_keys(&text, name, |document, keys| {
                keys.get(key.name())
                    .map(|entry| document.remove(keys, entry, false))
            })?;
        }
        self.checked(text, &[name])
    }

    pub fn remove(&self, name: &str) -> Result<Self, EditError> {
        self.find(name)?;
        let without = |tidy| {
            let text = at_loop(&self.text, name, |document, loops, entry| {
                Ok(document.remove(loops, entry, tidy))
            })?;
            self.checked(text, &[name])
        };
        // The blank line above it may be part of a `|+` scalar.
        without(true)
            .or_else(|_| without(false))
            .map_err(|error| match error {
                EditError::Invalid { .. } => format!(
                    "the rest of the file needs `{name}`, probably for an anchor; move that first"
                )
                .into(),
                refused => refused,
            })
    }

    /// Adds a sentence to the loop's `constraints`, word for word. One that is there changes nothing.
    pub fn remember(&self, name: &str, sentence: &str) -> Result<Self, EditError> {
        let sentence = sentence.trim().replace("\r\n", "\n");
        let mut constraints = self.find(name)?.constraints.clone();
        if constraints.contains(&sentence) {
            return Ok(self.clone());
        }
        constraints.push(sentence);
        self.with_list(name, "constraints", &constraints)
    }

    /// Makes `items` the value of the loop's `key`. A list that is written there must hold their beginning.
    pub(super) fn with_list(
        &self,
        name: &str,
        key: &str,
        items: &[String],
    ) -> Result<Self, EditError> {
        let text = at_loop(&self.text, name, |document, loops, entry| {
            let body: String = items.iter().map(|item| list_item(item)).collect();
            let list = Snippet::nested(key, &body, document.step())?;
            match &entry.value.shape {
                Shape::Map(keys) => match (keys.get(key), items.last()) {
                    (Some(own), Some(last)) => match &own.value.shape {
                        Shape::List(written) if written.items.len() + 1 == items.len() => {
                            Ok(document.push(written, last))
                        }
                        _ => document.set(keys, own, &body),
                    },
                    _ => Ok(document.append(keys, &list, false)),
                },
                _ => document.unfold(loops, entry, &list),
            }
        })?;
        self.checked(text, &[name])
    }

    fn checked(&self, text: String, touched: &[&str]) -> Result<Self, EditError> {
        let new = Self::new(text, self.scope)?;
        let is_other = |found: &&Loop| {
            !touched
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&found.name))
        };
        let mut pairs = self
            .loops
            .iter()
            .filter(is_other)
            .zip_longest(new.loops.iter().filter(is_other));
        match pairs.find(|pair| pair.both().is_none_or(|(old, new)| old != new)) {
            None => Ok(new),
            Some(pair) => Err(format!(
                "that would change `{}` too, which shares a part of the file with it; edit the file by hand",
                pair.into_left().name
            )
            .into()),
        }
    }
}

fn with_loop(document: &Document, snippet: &Snippet, may_space: bool) -> Result<String, String> {
    let all = || Snippet::nested("loops", snippet.text(), document.step());
    let Some(root) = document.root.map() else {
        return Ok(document.start(&all()?));
    };
    let Some(entry) = root.get("loops") else {
        return Ok(document.append(root, &all()?, may_space));
    };
    let written = &document.text[entry.value.span.clone()];
    match &entry.value.shape {
        Shape::Map(loops) if !loops.items.is_empty() || written.contains('#') => {
            Ok(document.append(loops, snippet, may_space && document.is_spaced(loops)))
        }
        _ => document.unfold(root, entry, snippet),
    }
}

/// `change` gives `None` to leave the text alone.
fn at_keys(
    text: &str,
    name: &str,
    change: impl FnOnce(&Document, &Map) -> Option<String>,
) -> Result<String, String> {
    at_loop(text, name, |document, _, entry| {
        let changed = entry.value.map().and_then(|keys| change(document, keys));
        Ok(changed.unwrap_or_else(|| text.to_owned()))
    })
}

fn at_loop<T>(
    text: &str,
    name: &str,
    then: impl FnOnce(&Document, &Map, &Entry) -> Result<T, String>,
) -> Result<T, String> {
    let document = Document::new(text)?;
    let loops = document
        .root
        .map()
        .and_then(|root| root.get("loops")?.value.map());
    match loops.and_then(|loops| Some((loops, loops.get(name)?))) {
        Some((loops, entry)) => then(&document, loops, entry),
        None => Err(format!(
            "`{name}` comes into `loops` through an alias; edit the file by hand"
        )),
    }
}
