//! Reading and writing commits, trees and diffs.

use git2::{Delta, Index, IndexEntry, IndexTime, Oid, Patch, Signature, Sort};

use crate::support::github::repository::Repository;
use crate::support::github::sign;
use crate::support::github::site::id_of;

/// A path, and its new mode and object. `None` deletes it.
pub type Entry = (String, Option<(u32, Oid)>);

/// One changed file.
pub struct Change {
    pub path: String,
    pub previous: Option<String>,
    pub status: &'static str,
    pub blob: Oid,
    pub additions: usize,
    pub deletions: usize,
    /// With git's header.
    pub diff: String,
    /// The first line and the number of lines of each hunk, on the old side and on the new.
    pub hunks: Vec<[(u64, u64); 2]>,
}

/// The account whose address this is.
pub fn login_of(email: &str) -> Option<&str> {
    let name = email.strip_suffix("@users.noreply.github.com")?;
    name.rsplit('+').next()
}

impl Repository {
    pub fn git(&self) -> git2::Repository {
        git2::Repository::open_bare(&self.path).unwrap()
    }

    /// The commit that a branch, ref or id names.
    pub fn resolve(&self, revision: &str) -> Option<Oid> {
        let git = self.git();
        let object = git.revparse_single(&self.ref_of(revision));
        let object = object.or_else(|_| git.revparse_single(revision)).ok()?;
        Some(object.peel_to_commit().ok()?.id())
    }

    /// What `to` has and `from` lacks, newest first.
    pub fn history(&self, from: Option<Oid>, to: Oid) -> Vec<Oid> {
        let git = self.git();
        let mut walk = git.revwalk().unwrap();
        walk.set_sorting(Sort::TOPOLOGICAL).unwrap();
        walk.push(to).unwrap();
        if let Some(from) = from {
            walk.hide(from).unwrap();
        }
        walk.map(Result::unwrap).collect()
    }

    pub fn contains(&self, commit: Oid, ancestor: Oid) -> bool {
        commit == ancestor
            || self
                .git()
                .graph_descendant_of(commit, ancestor)
                .unwrap_or(false)
    }

    pub fn merge_base(&self, one: Oid, other: Oid) -> Option<Oid> {
        self.git().merge_base(one, other).ok()
    }

    pub fn tree_of(&self, commit: Oid) -> Oid {
        self.git().find_commit(commit).unwrap().tree_id()
    }

    pub fn parent_of(&self, commit: Oid) -> Option<Oid> {
        self.git().find_commit(commit).unwrap().parent_id(0).ok()
    }

    pub fn signature(&self, login: &str) -> Signature<'static> {
        let email = format!("{}+{login}@users.noreply.github.com", id_of(login));
        let time = git2::Time::new(self.site.now().timestamp(), 0);
        Signature::new(login, &email, &time).unwrap()
    }

    pub fn write_tree(&self, base: Option<Oid>, entries: &[Entry]) -> Result<Oid, git2::Error> {
        let git = self.git();
        let mut index = Index::new()?;
        if let Some(base) = base {
            index.read_tree(&git.find_tree(base)?)?;
        }
        // Deletions first, so that a file can give way to a folder.
        for (path, _) in entries.iter().filter(|(_, new)| new.is_none()) {
            let before = index.len();
            index.remove_dir(path.as_ref(), 0)?;
            if index.len() == before && index.remove(path.as_ref(), 0).is_err() {
                return Err(git2::Error::from_str("GitRPC::BadObjectState"));
            }
        }
        for (path, new) in entries {
            match *new {
                Some((0o040_000, tree)) => {
                    let mut below = Index::new()?;
                    below.read_tree(&git.find_tree(tree)?)?;
                    index.remove_dir(path.as_ref(), 0)?;
                    for entry in below.iter() {
                        let path = [path.as_bytes(), b"/", &entry.path].concat();
                        index.add(&index_entry(path, entry.mode, entry.id))?;
                    }
                }
                Some((mode, id)) => index.add(&index_entry(path.clone().into(), mode, id))?,
                None => {}
            }
        }
        index.write_tree_to(&git)
    }

    pub fn write_commit(
        &self,
        by: [&Signature<'_>; 2],
        message: &str,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid, git2::Error> {
        let git = self.git();
        let parents: Result<Vec<_>, _> = parents.iter().map(|&id| git.find_commit(id)).collect();
        let (parents, tree) = (parents?, git.find_tree(tree)?);
        git.commit(
            None,
            by[0],
            by[1],
            message,
            &tree,
            &parents.iter().collect::<Vec<_>>(),
        )
    }

    /// The same commit with GitHub's signature in it.
    pub fn signed(&self, commit: Oid) -> Result<Oid, git2::Error> {
        let git = self.git();
        let payload = String::from_utf8_lossy(git.odb()?.read(commit)?.data()).into_owned();
        git.commit_signed(&payload, &signature_for(&payload), None)
    }

    /// The signature and what it covers, if it is GitHub's and fits.
    pub fn signature_of(&self, commit: Oid) -> Option<(String, String)> {
        let (signature, payload) = self.git().extract_signature(&commit, None).ok()?;
        let payload = String::from_utf8_lossy(&payload).into_owned();
        let expected = signature_for(&payload);
        (*signature == *expected.as_bytes()).then_some((expected, payload))
    }

    /// On top of `branch`, or else of the default branch.
    pub fn commit_files(
        &mut self,
        user: &str,
        branch: &str,
        message: &str,
        files: &[(&str, Option<&str>)],
    ) -> Oid {
        let git = self.git();
        let file = |text: &str| {
            let mode = if text.starts_with("#!") {
                0o100_755
            } else {
                0o100_644
            };
            (mode, git.blob(text.as_bytes()).unwrap())
        };
        let entries: Vec<_> = files
            .iter()
            .map(|&(path, text)| (path.to_owned(), text.map(file)))
            .collect();
        let name = self.ref_of(branch);
        let parent = self.target(&name).or_else(|| self.resolve("HEAD"));
        let tree = self
            .write_tree(parent.map(|it| self.tree_of(it)), &entries)
            .unwrap();
        let by = self.signature(user);
        let commit = self
            .write_commit([&by, &by], message, tree, parent.as_slice())
            .unwrap();
        self.move_ref(user, &name, Some(commit));
        commit
    }

    /// Each changed path, with `added`, `removed` or `modified`.
    pub fn changed_paths(&self, from: Option<Oid>, to: Oid) -> Vec<(String, &'static str)> {
        let git = self.git();
        let diff = diff(&git, from, to);
        let each = diff.deltas();
        each.map(|delta| (path_of(&delta.new_file()), status_of(delta.status())))
            .collect()
    }

    pub fn changes(&self, from: Option<Oid>, to: Oid) -> Vec<Change> {
        let git = self.git();
        let mut diff = diff(&git, from, to);
        diff.find_similar(None).unwrap();
        let change = |(index, delta): (usize, git2::DiffDelta<'_>)| {
            let mut patch = Patch::from_diff(&diff, index).unwrap().unwrap();
            let (_, additions, deletions) = patch.line_stats().unwrap();
            let hunks = (0..patch.num_hunks()).map(|index| {
                let (hunk, _) = patch.hunk(index).unwrap();
                [
                    (hunk.old_start(), hunk.old_lines()),
                    (hunk.new_start(), hunk.new_lines()),
                ]
                .map(|(start, lines)| (start.into(), lines.into()))
            });
            Change {
                path: path_of(&delta.new_file()),
                previous: (delta.status() == Delta::Renamed).then(|| path_of(&delta.old_file())),
                status: status_of(delta.status()),
                blob: delta.new_file().id(),
                additions,
                deletions,
                hunks: hunks.collect(),
                diff: String::from_utf8_lossy(&patch.to_buf().unwrap()).into_owned(),
            }
        };
        diff.deltas().enumerate().map(change).collect()
    }
}

/// It has the shape of one, down to the line end at its end.
fn signature_for(payload: &str) -> String {
    let mark = sign("the stand-in's key", payload.as_bytes());
    format!("-----BEGIN PGP SIGNATURE-----\n\n{mark}\n-----END PGP SIGNATURE-----\n")
}

fn diff(git: &git2::Repository, from: Option<Oid>, to: Oid) -> git2::Diff<'_> {
    let tree = |commit| git.find_commit(commit).unwrap().tree().unwrap();
    git.diff_tree_to_tree(from.map(tree).as_ref(), Some(&tree(to)), None)
        .unwrap()
}

fn path_of(file: &git2::DiffFile<'_>) -> String {
    String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned()
}

fn status_of(delta: Delta) -> &'static str {
    match delta {
        Delta::Added => "added",
        Delta::Deleted => "removed",
        Delta::Renamed => "renamed",
        _ => "modified",
    }
}

fn index_entry(path: Vec<u8>, mode: u32, id: Oid) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path,
    }
}
