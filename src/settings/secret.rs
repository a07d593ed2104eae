//! The ways in which a secret can be given. No message repeats one.

use std::collections::BTreeMap;

use secrecy::SecretString;

use super::document::{Document, Entry, Value, read_text};
use super::section::{Check, Found, Given, Section};
use crate::wording::Mistake;

impl<'a> Section<'a> {
    /// Given as `key = "…"`, `{ env = "NAME" }` or `{ file = "path" }`, or as `key-file`.
    /// `check` must not repeat the secret in its message.
    pub fn secret(&self, key: &str, check: Check<String>) -> Option<SecretString> {
        let (found, text) = match (self.find(key), self.find(&format!("{key}-file"))) {
            (Some(plain), Some(file)) if plain.rank == file.rank => {
                return self.report(
                    &plain.origin,
                    Err(format!("{} is given too; keep one of them", file.origin)),
                );
            }
            (plain, Some(file)) if plain.as_ref().is_none_or(|plain| file.rank < plain.rank) => {
                let text = self.file_named_by(&file);
                (file, text)
            }
            (plain, _) => {
                let plain = plain?;
                let text = self.secret_text(&plain);
                (plain, text)
            }
        };
        self.checked_secret(&found.origin, &text?, check)
    }

    fn secret_text(&self, found: &Found<'a>) -> Option<String> {
        let Given::Written(
            document,
            entry @ Entry {
                value: Value::Table(entries),
                ..
            },
        ) = found.value
        else {
            return self.report(&found.origin, found.text().map(str::to_owned));
        };
        let reference = Self::new(
            self.sources,
            format!("{}{}.", self.prefix, entry.key),
            vec![(document, entries)],
        );
        reference.read(|reference| reference.referenced(&found.origin))
    }

    /// The secret that this table gives by `value`, `env` or `file`.
    pub fn own_secret(&self, check: Check<String>) -> Option<SecretString> {
        let origin = format!("[{}]", self.prefix.trim_end_matches('.'));
        self.checked_secret(&origin, &self.referenced(&origin)?, check)
    }

    fn referenced(&self, origin: &str) -> Option<String> {
        match (self.find("value"), self.find("env"), self.find("file")) {
            (Some(value), None, None) => self.report(origin, value.text().map(str::to_owned)),
            (None, Some(name), None) => {
                let name = self.report(origin, name.text())?;
                // The name is not repeated: people paste the secret itself there.
                self.report(
                    origin,
                    self.variable(name)
                        .map(str::to_owned)
                        .ok_or("the variable that `env` names is not set"),
                )
            }
            (None, None, Some(file)) => self.file_named_by(&file),
            _ => self.report(origin, Err("give exactly one of `value`, `env` and `file`")),
        }
    }

    fn file_named_by(&self, found: &Found) -> Option<String> {
        let text = self.report(&found.origin, found.text())?;
        if text.contains("-----") || text.len() > 1000 {
            return self.report(
                &found.origin,
                Err("this takes the path of a file, not what is in it"),
            );
        }
        let path = self.report(&found.origin, self.resolve(found, text))?;
        self.sources.secret_files.borrow_mut().push(path.clone());
        self.report(&found.origin, read_text(&path))
    }

    fn checked_secret(
        &self,
        origin: &str,
        text: &str,
        check: Check<String>,
    ) -> Option<SecretString> {
        let checked = match text.trim() {
            "" => Err(Mistake::new("it is empty", "give it a value")),
            // Some keys need their last line end; a single line never does.
            lines if lines.contains('\n') => check(text),
            line => check(line),
        };
        self.report(origin, checked).map(SecretString::from)
    }

    /// A table of secrets under names that the operator chooses.
    pub fn secrets(
        &self,
        key: &str,
        check_name: Check<String>,
        check: Check<String>,
    ) -> BTreeMap<String, SecretString> {
        let table = self.table(key);
        let read = |(document, entry): (&'a Document, &'a Entry)| {
            let found = table.written(1, document, entry);
            let name = table.report(&found.origin, check_name(&entry.key))?;
            Some((
                name,
                table.checked_secret(&found.origin, &table.secret_text(&found)?, check)?,
            ))
        };
        table.entries().filter_map(read).collect()
    }
}
