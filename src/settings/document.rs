//! A TOML file of settings, as a tree that knows its lines.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub struct Document {
    pub path: PathBuf,
    pub root: Vec<Entry>,
}

pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Value,
}

/// Scalars are kept as text, so that a file and a variable are read by the same code.
pub enum Value {
    Text(String),
    List(Vec<Value>),
    Table(Vec<Entry>),
}

impl Entry {
    /// `data_dir` is as good as `data-dir`.
    pub fn is(&self, key: &str) -> bool {
        self.key.replace('_', "-").eq_ignore_ascii_case(key)
    }
}

impl Document {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = read_text(path)?;
        let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |offset: usize| line_ends.partition_point(|end| *end < offset) + 1;
        // The library's own rendering would show the line, which may hold a key.
        let table = DeTable::parse(&text).map_err(|error| {
            let line = line_at(error.span().map_or(0, |span| span.start));
            let why = match text.lines().nth(line - 1) {
                Some(text) if text.contains(['\u{a0}', '“', '”']) => {
                    "it has no-break spaces or curly quotes; type plain ones"
                }
                _ => error.message(),
            };
            anyhow!(
                "{}, line {line}: this is not valid TOML: {why}",
                path.display()
            )
        })?;
        Ok(Self {
            path: std::path::absolute(path)?,
            root: entries(table.get_ref(), &line_at),
        })
    }
}

fn entries(table: &DeTable, line_at: &impl Fn(usize) -> usize) -> Vec<Entry> {
    let entry = |(key, item): (&Spanned<toml::de::DeString>, &Spanned<DeValue>)| Entry {
        key: key.get_ref().to_string(),
        line: line_at(key.span().start),
        value: value(item.get_ref(), line_at),
    };
    table.iter().map(entry).collect()
}

fn value(item: &DeValue, line_at: &impl Fn(usize) -> usize) -> Value {
    match item {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(number) => Value::Text(number.to_string()),
        DeValue::Float(number) => Value::Text(number.to_string()),
        DeValue::Boolean(flag) => Value::Text(flag.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(
            items
                .iter()
                .map(|item| value(item.get_ref(), line_at))
                .collect(),
        ),
        DeValue::Table(table) => Value::Table(entries(table, line_at)),
    }
}

/// A file of settings, or one that holds a secret.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    const MOST_BYTES: u64 = 1 << 20;
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "{} is larger than 1 MiB",
        path.display()
    );
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "{} is not UTF-8 text; save it as UTF-8",
        path.display()
    );
    Ok(text.into_owned())
}
