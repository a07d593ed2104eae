//! A file of loops on this machine.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::{FILE_NAMES, Loop, MAX_BYTES, Scope, decode, parse};

#[derive(Clone, Debug)]
pub struct LocalFile {
    pub path: PathBuf,
    pub text: String,
}

impl LocalFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        // One byte past the limit shows that it is too large, however large it is.
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let text = decode(&bytes).with_context(|| path.display().to_string())?;
        Ok(Self {
            path: path.to_owned(),
            text: text.into_owned(),
        })
    }

    /// The path as a person would write it.
    pub fn name(&self) -> String {
        self.path
            .strip_prefix(".")
            .unwrap_or(&self.path)
            .display()
            .to_string()
    }

    /// The error shows each mistake in its line.
    pub fn loops(&self, scope: Scope) -> anyhow::Result<Vec<Loop>> {
        let name = self.name();
        parse(&self.text, scope).map_err(|errors| {
            anyhow!(
                "{name} is not valid\n\n{}",
                errors.render(&name, &self.text, false)
            )
        })
    }
}

/// `None` when the folder has no such file.
pub fn read_folder(folder: &Path) -> anyhow::Result<Option<LocalFile>> {
    let mut found = FILE_NAMES
        .iter()
        .map(|name| folder.join(name))
        .filter(|path| path.symlink_metadata().is_ok());
    match (found.next(), found.next()) {
        (Some(_), Some(_)) => bail!(
            "there is both a {} and a {}; keep one of them",
            FILE_NAMES[0],
            FILE_NAMES[1]
        ),
        (path, _) => path.as_deref().map(LocalFile::read).transpose(),
    }
}
