//! One file, kept in a ref of the remote and replaced by compare-and-swap.

use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::{FileMode, Signature};

use super::repository::{create_bare, hash, open_scratch};
use super::transfer::{download, push_ref};
use super::{PushError, Remote};

/// Outside `refs/heads`, so that clones do not fetch it and no workflow starts when it moves.
pub const STATE_REF: &str = "refs/loops/state";
const FILE: &str = "state.json";

#[derive(Clone)]
pub struct StateRef {
    git_dir: PathBuf,
    remote: Remote,
}

impl StateRef {
    /// `git_dir` is made, and holds nothing but the versions that were seen.
    pub fn new(git_dir: PathBuf, remote: Remote) -> Result<Self> {
        create_bare(&git_dir)?;
        Ok(Self { git_dir, remote })
    }

    /// The version and the content; `None` before the first write.
    pub fn read(&self) -> Result<Option<(String, Vec<u8>)>> {
        let git = open_scratch(&self.git_dir)?;
        let Some(&version) = download(&git, &self.remote, &[STATE_REF], &|| true)?.get(STATE_REF)
        else {
            return Ok(None);
        };
        let tree = git.find_commit(version)?.tree()?;
        let entry = tree
            .get_name(FILE)
            .with_context(|| format!("it holds no {FILE}"))?;
        Ok(Some((
            version.to_string(),
            git.find_blob(entry.id())?.content().to_vec(),
        )))
    }

    /// Succeeds only if the ref is still at `expected`. The commit has no parent, so no history piles up.
    pub fn swap(&self, expected: Option<&str>, content: &[u8]) -> Result<(), PushError> {
        let git = open_scratch(&self.git_dir)?;
        let commit = || {
            let mut tree = git.treebuilder(None)?;
            tree.insert(FILE, git.blob(content)?, FileMode::Blob.into())?;
            let author = Signature::now("Loops", "loops@users.noreply.github.com")?;
            // Two jobs that write the same in the same second must not both think that they won.
            let message = format!(
                "Save the state of Loops\n\n{:032x}\n",
                rand::random::<u128>()
            );
            anyhow::Ok(git.commit(
                None,
                &author,
                &author,
                &message,
                &git.find_tree(tree.write()?)?,
                &[],
            )?)
        };
        push_ref(
            &git,
            &self.remote,
            commit()?,
            STATE_REF,
            expected.map(hash).transpose()?,
            STATE_REF,
        )
    }
}
