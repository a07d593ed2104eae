//! The `.git` that a sandbox gets: a few small files, over objects that it can only read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::repository::packed_refs;
use super::transfer::Refs;
use super::{Author, Objects, files};

/// A folder of the host that a sandbox must be shown, read-only.
#[derive(Clone, Debug)]
pub struct Mount {
    pub host: PathBuf,
    pub inside: PathBuf,
}

pub struct PrivateGit {
    pub mounts: Vec<Mount>,
    alternates: String,
    shallow: Option<Vec<u8>>,
    /// The full name of the branch that is checked out.
    branch: Option<String>,
    refs: Refs,
}

impl PrivateGit {
    /// The object folders will be shown under `inside`.
    pub fn new(objects: &Objects, inside: &Path, branch: Option<String>, refs: Refs) -> Self {
        let common_dir = objects.repository.common_dir();
        let mut stores = vec![objects.folder().join("objects"), common_dir.join("objects")];
        let (mut mounts, mut alternates) = (Vec::new(), String::new());
        let mut number = 0;
        while let Some(store) = stores.get(number).cloned() {
            let place = inside.join(number.to_string());
            alternates += &format!("{}\n", place.display());
            mounts.push(Mount {
                host: store.clone(),
                inside: place.clone(),
            });
            // A store can borrow from others, by host paths that mean nothing inside.
            if let Ok(borrowed) = fs::read_to_string(store.join("info/alternates")) {
                let paths = borrowed.lines().filter(|line| !line.is_empty());
                for other in paths.filter_map(|line| store.join(line).canonicalize().ok()) {
                    if !stores.contains(&other) {
                        stores.push(other);
                    }
                }
                let empty = objects.folder().join("refs");
                mounts.push(Mount {
                    host: empty,
                    inside: place.join("info"),
                });
            }
            number += 1;
        }
        Self {
            mounts,
            alternates,
            shallow: fs::read(common_dir.join("shallow")).ok(),
            branch,
            refs,
        }
    }

    /// Writes all of `root/.git` but the index.
    pub fn write(&self, root: &Path, commit: Oid) -> Result<()> {
        let git_dir = files::make_folders(root, Path::new(".git"))?;
        let write = |path: &str, content: &[u8]| {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            files::replace(
                &files::make_folders(&git_dir, Path::new(folder))?.join(name),
                content,
            )
        };
        files::make_folders(&git_dir, Path::new("refs"))?;
        write("objects/info/alternates", self.alternates.as_bytes())?;
        write("packed-refs", packed_refs(&self.refs).as_bytes())?;
        if let Some(shallow) = &self.shallow {
            write("shallow", shallow)?;
        }
        match &self.branch {
            Some(branch) => {
                write(branch, format!("{commit}\n").as_bytes())?;
                write("HEAD", format!("ref: {branch}\n").as_bytes())?;
            }
            None => write("HEAD", format!("{commit}\n").as_bytes())?,
        }
        // Checkouts share files through hard links, and a new link changes a file's ctime.
        let Author { name, email } = Author::loops();
        let settings = format!(
            "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\ttrustctime = false\n\
             [gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[user]\n\tname = {name}\n\temail = {email}\n"
        );
        Ok(write("config", settings.as_bytes())?)
    }
}
