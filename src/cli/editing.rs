//! What `loops init` and `loops new` share: this repository's file, and asking the person.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::authoring::{LoopsFile, Project};
use crate::config::{self, FILE_NAMES, Scope};

pub struct Local {
    pub path: PathBuf,
    pub file: LoopsFile,
}

impl Local {
    pub fn read() -> Result<Self> {
        let root = root();
        let (path, text) = match config::read_folder(&root)? {
            Some(found) if std::fs::read(&found.path)? != found.text.as_bytes() => {
                bail!(
                    "{} is not saved as UTF-8, so an edit would change all of it; save it as UTF-8",
                    found.name()
                )
            }
            Some(found) => (found.path, found.text),
            None => (root.join(FILE_NAMES[0]), String::new()),
        };
        // Nothing here tells which repository this is, so `repos` has to be allowed.
        let file = LoopsFile::new(text, Scope::Organisation).context("correct the file first")?;
        Ok(Self {
            path: path.strip_prefix(".").unwrap_or(&path).to_owned(),
            file,
        })
    }

    pub fn save(&self, new: &LoopsFile) -> Result<()> {
        if Self::read()?.file.text() != self.file.text() {
            bail!(
                "{} has been changed meanwhile, and is left as it is; try again",
                self.path.display()
            );
        }
        write_whole(&self.path, new.text())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A full disk leaves the old file whole. A link stays a link, and the mode stays.
pub fn write_whole(path: &Path, text: &str) -> std::io::Result<()> {
    let Ok(path) = path.canonicalize() else {
        return std::fs::write(path, text);
    };
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    new.as_file()
        .set_permissions(path.metadata()?.permissions())?;
    new.persist(&path)?;
    Ok(())
}

/// The top folder of the checkout that this folder is in; outside of one, this folder.
pub fn root() -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    match here.ancestors().find(|folder| folder.join(".git").exists()) {
        Some(top) if top != here => top.to_owned(),
        _ => ".".into(),
    }
}

pub fn project() -> Project {
    let root = root();
    Project::detect(&|name| {
        Some(String::from_utf8_lossy(&std::fs::read(root.join(name)).ok()?).into_owned())
    })
}

/// One line of standard input; `None` at its end.
pub fn ask(question: &str) -> Result<Option<String>> {
    let _ = write!(std::io::stderr(), "{question} ");
    let line = std::io::stdin().lines().next().transpose()?;
    Ok(line.map(|line| line.trim().to_owned()))
}
