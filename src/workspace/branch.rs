//! A change as a branch of a user's own repository.

use std::fs;

use anyhow::{Context, Result, bail};
use git2::Commit;

use super::objects::tidy_message;
use super::repository::{branch_of, hash};
use super::trees::new_objects;
use super::{Author, Objects};

#[derive(Clone, Debug, PartialEq)]
pub struct LocalBranch {
    /// The name that was asked for, or that with `-2`, `-3`… if a person has committed there or is at work on it.
    /// It has `-` for `/` if a branch such as `loops` is in the way.
    pub name: String,
    pub commit: String,
    /// It held this tree on this base already.
    pub unchanged: bool,
}

impl Objects {
    /// Commits `tree` on `base` as a branch of the user's repository. Their files, index and `HEAD` stay as they are.
    pub fn write_branch(
        &self,
        branch: &str,
        base: &str,
        tree: &str,
        message: &str,
    ) -> Result<LocalBranch> {
        let theirs = self.repository.open()?;
        let parent = theirs.find_commit(hash(base)?)?;
        let (tree_id, loops) = (hash(tree)?, Author::loops());
        // Committing, amending and rebasing all make the person the committer.
        let is_ours = |tip: &Commit| tip.committer().email_bytes() == loops.email.as_bytes();

        // To git a branch is a file, so `loops` and `loops/a` cannot both exist.
        let is_branch = |name: &str| theirs.find_reference(&format!("refs/heads/{name}")).is_ok();
        let mut folders = branch.match_indices('/').map(|(end, _)| &branch[..end]);
        let branch = match folders.any(is_branch) {
            true => branch.replace('/', "-"),
            false => branch.to_owned(),
        };

        for number in 1..=100 {
            let name = if number == 1 {
                branch.clone()
            } else {
                format!("{branch}-{number}")
            };
            let reference = format!("refs/heads/{name}");
            if theirs
                .references_glob(&format!("{reference}/*"))?
                .next()
                .is_some()
            {
                continue;
            }
            let tip = theirs
                .find_reference(&reference)
                .and_then(|found| found.peel_to_commit())
                .ok();
            if let Some(tip) = &tip {
                if tip.tree_id() == tree_id && tip.parent_ids().eq([parent.id()]) {
                    return Ok(LocalBranch {
                        name,
                        commit: tip.id().to_string(),
                        unchanged: true,
                    });
                }
                if !is_ours(tip) || self.is_in_use(&reference)? {
                    continue;
                }
            }
            let store = theirs.odb()?;
            for id in new_objects(&self.git, parent.tree_id(), tree_id)? {
                let ours = self.git.odb()?;
                let object = ours.read(id)?;
                store.write(object.kind(), object.data())?;
            }
            let (who, message) = (loops.now()?, tidy_message(message)?);
            let commit = theirs.commit(
                None,
                &who,
                &who,
                &message,
                &theirs.find_tree(tree_id)?,
                &[&parent],
            )?;
            match tip {
                Some(tip) => {
                    theirs.reference_matching(&reference, commit, true, tip.id(), "loops run")
                }
                None => theirs.reference(&reference, commit, false, "loops run"),
            }
            .with_context(|| format!("cannot write the branch {name}"))?;
            return Ok(LocalBranch {
                name,
                commit: commit.to_string(),
                unchanged: false,
            });
        }
        bail!("{branch} and a hundred branches named after it hold people's work: delete some")
    }

    /// In any work tree.
    fn is_in_use(&self, reference: &str) -> Result<bool> {
        let main = git2::Repository::open_bare(self.repository.common_dir())?;
        let linked = super::files::folders_in(&main.path().join("worktrees"));
        let linked = linked
            .iter()
            .filter_map(|git_dir| git2::Repository::open_bare(git_dir).ok());
        Ok(linked
            .chain([main])
            .any(|git| is_at_work_on(&git, reference)))
    }
}

/// A rebase or a bisection detaches `HEAD`, and notes the branches that it will come back to.
fn is_at_work_on(git: &git2::Repository, reference: &str) -> bool {
    let short = reference.trim_start_matches("refs/heads/");
    let notes = [
        ("rebase-merge/head-name", reference),
        ("rebase-merge/update-refs", reference),
        ("rebase-apply/head-name", reference),
        ("BISECT_START", short),
    ];
    branch_of(git).as_deref() == Some(reference)
        || notes.into_iter().any(|(file, name)| {
            fs::read_to_string(git.path().join(file))
                .is_ok_and(|text| text.lines().any(|line| line == name))
        })
}
