//! Finds a setting among the variables and the files, and keeps note of all that is wrong.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::document::{Document, Entry, Value};
use crate::wording::{Mistake, did_you_mean, quoted};

pub struct Sources<'a> {
    pub environment: &'a BTreeMap<String, String>,
    pub problems: RefCell<Vec<String>>,
    /// The variables that were looked for.
    pub variables: RefCell<BTreeSet<String>>,
    pub secret_files: RefCell<Vec<PathBuf>>,
}

/// One table of settings, seen through all the sources. A variable wins, then the files in their order.
pub struct Section<'a> {
    pub sources: &'a Sources<'a>,
    /// The table's own name and a dot; empty at the top.
    pub prefix: String,
    tables: Vec<(&'a Document, &'a [Entry])>,
    known: RefCell<Vec<String>>,
    /// Variables that stand for keys, beside the `LOOPS_*` ones.
    aliases: Vec<(&'static str, String)>,
}

pub struct Found<'a> {
    /// Lower wins: 0 for a variable, then the files.
    pub rank: usize,
    /// How a message names it.
    pub origin: String,
    /// What a relative path starts from.
    folder: &'a Path,
    pub value: Given<'a>,
}

pub enum Given<'a> {
    Variable(&'a str),
    Written(&'a Document, &'a Entry),
}

pub type Check<T> = fn(&str) -> Result<T, Mistake>;

impl<'a> Section<'a> {
    pub fn top(sources: &'a Sources<'a>, documents: &'a [Document]) -> Self {
        Self::new(
            sources,
            String::new(),
            documents
                .iter()
                .map(|document| (document, &document.root[..]))
                .collect(),
        )
    }

    pub fn new(
        sources: &'a Sources<'a>,
        prefix: String,
        tables: Vec<(&'a Document, &'a [Entry])>,
    ) -> Self {
        Self {
            sources,
            prefix,
            tables,
            known: RefCell::default(),
            aliases: Vec::new(),
        }
    }

    pub fn alias(&mut self, key: &'static str, variable: String) {
        self.aliases.push((key, variable));
    }

    pub fn variable_for(&self, key: &str) -> String {
        format!("LOOPS_{}{key}", self.prefix)
            .to_uppercase()
            .replace(|character: char| !character.is_ascii_alphanumeric(), "_")
    }

    /// A problem with the table as a whole.
    pub fn complain(&self, problem: &str) {
        let table = self
            .prefix
            .strip_suffix('.')
            .map(|name| format!("[{name}] "))
            .unwrap_or_default();
        self.sources
            .problems
            .borrow_mut()
            .push(format!("{table}{problem}"));
    }

    pub fn report<T>(&self, origin: &str, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        result
            .map_err(|problem| {
                self.sources
                    .problems
                    .borrow_mut()
                    .push(format!("{origin}: {problem:#}"))
            })
            .ok()
    }

    fn origin(&self, document: &Document, entry: &Entry) -> String {
        format!(
            "{}, line {}: {}",
            document.path.display(),
            entry.line,
            quoted(&format!("{}{}", self.prefix, entry.key))
        )
    }

    /// An empty variable counts as unset, since that is how Actions and Compose pass one on.
    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.sources.variables.borrow_mut().insert(name.to_owned());
        self.sources
            .environment
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.trim().is_empty())
    }

    pub fn find(&self, key: &str) -> Option<Found<'a>> {
        self.known.borrow_mut().push(key.to_owned());
        let aliases = self
            .aliases
            .iter()
            .filter(|(aliased, _)| *aliased == key)
            .map(|(_, name)| name.clone());
        let from_a_variable = std::iter::once(self.variable_for(key))
            .chain(aliases)
            .find_map(|name| {
                let value = Given::Variable(self.variable(&name)?);
                Some(Found {
                    rank: 0,
                    origin: name,
                    folder: Path::new("."),
                    value,
                })
            });
        from_a_variable.or_else(|| {
            self.tables
                .iter()
                .zip(1..)
                .find_map(|((document, entries), rank)| {
                    let entry = entries.iter().find(|entry| entry.is(key))?;
                    Some(self.written(rank, document, entry))
                })
        })
    }

    pub fn written(&self, rank: usize, document: &'a Document, entry: &'a Entry) -> Found<'a> {
        let folder = document.path.parent().unwrap_or(&document.path);
        Found {
            rank,
            origin: self.origin(document, entry),
            folder,
            value: Given::Written(document, entry),
        }
    }

    /// Whether it is given at all, rightly or wrongly.
    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some() | self.has_file(key)
    }

    fn has_file(&self, key: &str) -> bool {
        let as_a_file = format!("{key}-file");
        let known = self.known.borrow().contains(&as_a_file);
        known && self.find(&as_a_file).is_some()
    }

    /// To be called once `keys` have been read.
    pub fn require(&self, keys: &[&str]) {
        for key in keys.iter().filter(|key| !self.has(key)) {
            self.complain(&format!("needs `{key}`"));
        }
    }

    pub fn value<T>(&self, key: &str, check: impl Fn(&str) -> Result<T, Mistake>) -> Option<T> {
        let found = self.find(key)?;
        self.report(
            &found.origin,
            found.text().and_then(|text| check(text.trim())),
        )
    }

    /// One value will do for a list. In a variable, commas separate the items.
    pub fn list<T>(&self, key: &str, check: impl Fn(&str) -> Result<T, Mistake>) -> Option<Vec<T>> {
        let found = self.find(key)?;
        self.report(
            &found.origin,
            found
                .texts()
                .and_then(|texts| texts.into_iter().map(&check).collect()),
        )
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let found = self.find(key)?;
        self.report(
            &found.origin,
            found.text().and_then(|text| self.resolve(&found, text)),
        )
    }

    pub fn paths(&self, key: &str) -> Option<Vec<PathBuf>> {
        let found = self.find(key)?;
        let resolve_all = |texts: Vec<&str>| {
            let paths = texts.into_iter().flat_map(std::env::split_paths);
            paths
                .map(|path| self.resolve(&found, &path.to_string_lossy()))
                .collect()
        };
        self.report(&found.origin, found.texts().and_then(resolve_all))
    }

    pub fn resolve(&self, found: &Found, text: &str) -> Result<PathBuf, Mistake> {
        let path = Path::new(text.trim());
        let home = || {
            self.sources
                .environment
                .get("HOME")
                .map(PathBuf::from)
                .or_else(dirs::home_dir)
        };
        let path = match path.strip_prefix("~").or(path.strip_prefix("$HOME")) {
            Ok(rest) => home().map(|home| home.join(rest)),
            Err(_) if text.trim().is_empty() => None,
            Err(_) => std::path::absolute(found.folder.join(path)).ok(),
        };
        path.ok_or_else(|| {
            Mistake::new(
                format!("{} leads nowhere", quoted(text)),
                "give a whole path",
            )
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a Document, &'a Entry)> {
        self.tables
            .iter()
            .flat_map(|(document, entries)| entries.iter().map(|entry| (*document, entry)))
    }

    pub fn table(&self, key: &str) -> Self {
        self.known.borrow_mut().push(key.to_owned());
        self.table_of(key, self.entries().filter(|(_, entry)| entry.is(key)))
    }

    fn table_of(
        &self,
        key: &str,
        entries: impl Iterator<Item = (&'a Document, &'a Entry)>,
    ) -> Self {
        let tables = entries.filter_map(|(document, entry)| match &entry.value {
            Value::Table(entries) => Some((document, &entries[..])),
            _ => self.report(
                &self.origin(document, entry),
                Err(format!(
                    "this is a table; write `[{}{key}]` and its keys below",
                    self.prefix
                )),
            ),
        });
        Self::new(
            self.sources,
            format!("{}{key}.", self.prefix),
            tables.collect(),
        )
    }

    /// Reads each table within this one, and those of `always` even if no file has them.
    pub fn each<T>(
        &self,
        check_name: Check<String>,
        always: &[&str],
        read: impl Fn(&str, &mut Self) -> Option<T>,
    ) -> BTreeMap<String, T> {
        let mut named: BTreeMap<String, Vec<_>> = always
            .iter()
            .map(|name| (name.to_string(), Vec::new()))
            .collect();
        for (document, entry) in self.entries() {
            if let Some(name) = self.report(&self.origin(document, entry), check_name(&entry.key)) {
                named.entry(name).or_default().push((document, entry));
            }
        }
        let read = |(name, entries): (String, Vec<_>)| {
            let value = self
                .table_of(&name, entries.into_iter())
                .read(|table| read(&name, table))?;
            Some((name, value))
        };
        named.into_iter().filter_map(read).collect()
    }

    /// Runs `read`, then reports every key that it did not ask for.
    pub fn read<T>(mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let value = read(&mut self);
        let known = self.known.borrow();
        let known = || known.iter().map(String::as_str).unique();
        for (document, entries) in &self.tables {
            let mut seen = BTreeSet::new();
            for entry in *entries {
                let problem = match known().find(|key| entry.is(key)) {
                    Some(key) if seen.insert(key) => continue,
                    Some(_) => "it is given twice, in two spellings".to_owned(),
                    None => {
                        let usual = known().filter(|key| !key.ends_with("-file")).join(", ");
                        let help = did_you_mean(&entry.key.replace('_', "-"), known());
                        format!(
                            "there is no such setting; {}",
                            help.unwrap_or(format!("here there are: {usual}"))
                        )
                    }
                };
                self.report::<()>(&self.origin(document, entry), Err(problem));
            }
        }
        value
    }
}

impl<'a> Found<'a> {
    pub fn text(&self) -> Result<&'a str, Mistake> {
        match self.value {
            Given::Variable(text) => Ok(text),
            Given::Written(_, entry) => scalar(&entry.value),
        }
    }

    fn texts(&self) -> Result<Vec<&'a str>, Mistake> {
        match self.value {
            Given::Variable(text) => Ok(text
                .split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .collect()),
            Given::Written(
                _,
                Entry {
                    value: Value::List(items),
                    ..
                },
            ) => items.iter().map(scalar).collect(),
            Given::Written(_, entry) => Ok(vec![scalar(&entry.value)?]),
        }
    }
}

fn scalar(value: &Value) -> Result<&str, Mistake> {
    match value {
        Value::Text(text) => Ok(text),
        _ => Err(Mistake::new(
            "this is a list or a table",
            "give a single value",
        )),
    }
}
