//! `.loops.yml` to checked, typed loops.

mod definition;
mod money;
mod outputs;

pub use crate::trigger::PathGlobs;
pub use definition::*;
pub use money::Money;
pub use outputs::*;

pub const FILE_NAMES: [&str; 2] = [".loops.yml", ".loops.yaml"];
pub const MAX_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Repository,
    Organisation,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Diagnostic {
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?}")]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn render(&self, _file_name: &str, _source: &str, _colour: bool) -> String {
        todo!()
    }
}

pub fn parse(_text: &str, _scope: Scope) -> Result<Vec<Loop>, Diagnostics> {
    todo!()
}

pub fn parse_bytes(_bytes: &[u8], _scope: Scope) -> Result<Vec<Loop>, Diagnostics> {
    todo!()
}

/// A file of loops on this machine.
#[derive(Clone, Debug)]
pub struct LocalFile {
    pub path: std::path::PathBuf,
    pub text: String,
}

impl LocalFile {
    /// The error holds the rendered diagnostics.
    pub fn loops(&self, _scope: Scope) -> anyhow::Result<Vec<Loop>> {
        todo!()
    }
}

/// `None` when the folder has no such file.
pub fn read_folder(_folder: &std::path::Path) -> anyhow::Result<Option<LocalFile>> {
    todo!()
}

pub fn schema() -> serde_json::Value {
    todo!()
}

impl Loop {
    pub fn timetable(&self) -> Result<crate::schedule::Timetable, crate::schedule::Error> {
        todo!()
    }

    pub fn trigger_in_words(&self) -> String {
        todo!()
    }
}
