//! A mirror, or a user's own repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, bail, ensure};
use git2::{Config, ErrorCode, ObjectFormat, Oid, RepositoryOpenFlags as Open};

use super::transfer::{self, Refs};
use super::{Lock, Objects, Remote, Shelf, files};

#[derive(Clone, Debug)]
pub struct Repository {
    git_dir: PathBuf,
    /// Where objects and branches are. A linked work tree shares it with the main one.
    common_dir: PathBuf,
    work_tree: Option<PathBuf>,
    /// `None` for a user's repository.
    shelf: Option<Shelf>,
}

impl Repository {
    /// Creates it, empty, if it is missing.
    pub fn mirror(data_dir: &Path, repository_id: i64) -> Result<Self> {
        let shelf = Shelf::open(data_dir, repository_id)?;
        let git_dir = shelf.mirror();
        if !git_dir.join("HEAD").exists() {
            let _writing = lock_mirror(&git_dir)?;
            create_bare(&git_dir)?;
        }
        Ok(Self {
            common_dir: git_dir.clone(),
            git_dir,
            work_tree: None,
            shelf: Some(shelf),
        })
    }

    /// The repository that `folder` is in.
    pub fn local(folder: &Path) -> Result<Self> {
        configure_libgit2();
        // `discover` forgets where it found a `.git` file, and takes the git folder's parent for the work tree.
        let git = match open_from(folder, Open::CROSS_FS) {
            Err(error) if error.code() == ErrorCode::NotFound => bail!(
                "{} is not in a git repository. Change to one, or run `git init` and commit",
                folder.display()
            ),
            found => found.map_err(|error| {
                anyhow::anyhow!("cannot open the git repository: {}", error.message())
            })?,
        };
        ensure!(
            git.object_format() == ObjectFormat::Sha1,
            "this repository uses SHA-256, and Loops reads only SHA-1 ones"
        );
        Ok(Self {
            git_dir: git.path().to_owned(),
            common_dir: git.commondir().to_owned(),
            work_tree: git.workdir().map(|path| path.components().collect()),
            shelf: None,
        })
    }

    /// With the user's own settings, where it is theirs.
    pub(super) fn open(&self) -> Result<git2::Repository> {
        match self.shelf {
            Some(_) => open_bare(&self.git_dir),
            None => Ok(open_from(&self.git_dir, Open::NO_SEARCH | Open::BARE)?),
        }
    }

    pub(super) fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The top folder of a user's repository.
    pub fn work_tree(&self) -> Option<&Path> {
        self.work_tree.as_deref()
    }

    /// The address of `origin`, else of the only remote.
    pub fn remote_url(&self) -> Result<Option<String>> {
        let git = self.open()?;
        let names = git.remotes()?;
        let name = match names.iter().collect::<Result<Vec<_>, _>>()?[..] {
            [only] => only,
            _ => "origin",
        };
        let remote = git.find_remote(name).ok();
        Ok(remote.and_then(|remote| remote.url().ok().map(str::to_owned)))
    }

    /// For a partial clone, says so and how to make it whole.
    pub fn partial_clone_advice(&self) -> Option<String> {
        let config = self.open().ok()?.config().ok()?;
        let mut filters = config
            .entries(Some(r"^remote\..*\.partialclonefilter$"))
            .ok()?;
        let key = filters.next()?.ok()?.name().ok()?.to_owned();
        let remote = key.strip_prefix("remote.")?.rsplit_once('.')?.0;
        Some(format!(
            "this is a partial clone, and a run cannot fetch the objects that it lacks. \
             Get them with `git config --unset {key} && git fetch --refetch {remote}`"
        ))
    }

    /// The full name of the branch that is checked out; `None` when `HEAD` is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        Ok(branch_of(&self.open()?))
    }

    /// The commit that a ref or a hash names here.
    pub fn resolve(&self, revision: &str) -> Result<Option<String>> {
        let git = self.open()?;
        let commit = git
            .revparse_single(revision)
            .and_then(|found| found.peel_to_commit());
        Ok(commit.ok().map(|commit| commit.id().to_string()))
    }

    /// The tip of `reference` (a full name); `None` if the remote has no such ref. Moves none of a user's refs.
    pub fn fetch(&self, remote: &Remote, reference: &str) -> Result<Option<String>> {
        let refs = self.download(remote, &[reference], &|| true)?;
        refs.get(reference)
            .map_or(Ok(None), |tip| self.resolve(&tip.to_string()))
    }

    /// Fetches `commit` unless it is here.
    pub fn ensure_commit(&self, remote: &Remote, commit: &str) -> Result<()> {
        let hash = hash(commit)?.to_string();
        // Not every server gives out a commit by its hash.
        if self.resolve(&hash)?.is_none() && self.download(remote, &[&hash], &|| true).is_err() {
            self.download(remote, &["refs/heads/*"], &|| true)?;
        }
        ensure!(
            self.resolve(&hash)?.is_some(),
            "the repository no longer has the commit {commit}"
        );
        Ok(())
    }

    /// A temporary store with the objects of an untrusted `pack`, which may be empty, over this repository's.
    pub fn objects(&self, pack: &[u8]) -> Result<Objects> {
        Objects::new(self, &std::env::temp_dir(), pack)
    }

    /// Fetches what `wanted` names, and for a mirror all tags. Gives every ref that the remote has.
    pub(super) fn download(
        &self,
        remote: &Remote,
        wanted: &[&str],
        go_on: &dyn Fn() -> bool,
    ) -> Result<Refs> {
        if self.shelf.is_none() {
            return transfer::download(&open_bare(&self.common_dir)?, remote, wanted, go_on);
        }
        let _writing = lock_mirror(&self.git_dir)?;
        let git = self.open()?;
        let offered =
            transfer::download(&git, remote, &[wanted, &["refs/tags/*"]].concat(), go_on)?;

        // The refs tell the next fetch what is here. As one file they cannot clash or be left locked.
        let known = self.refs("refs/*")?;
        let store = git.odb()?;
        let mut refs = Refs::new();
        for (name, &id) in offered.iter().filter(|(name, _)| name.starts_with("refs/")) {
            let is_wanted = name.starts_with("refs/tags/") || wanted.contains(&name.as_str());
            if is_wanted && store.exists(id) {
                refs.insert(name.clone(), id);
            } else if let Some(&old) = known.get(name) {
                refs.insert(name.clone(), old);
            }
        }
        if let Some(&head) = offered.get("HEAD").filter(|&&head| store.exists(head)) {
            refs.insert("refs/remotes/origin/HEAD".into(), head);
        }
        if refs != known {
            let next = self.git_dir.join("packed-refs.next");
            files::replace(&next, packed_refs(&refs).as_bytes())?;
            fs::rename(next, self.git_dir.join("packed-refs"))?;
        }
        Ok(offered)
    }

    pub(super) fn refs(&self, glob: &str) -> Result<Refs> {
        let git = self.open()?;
        let found = git.references_glob(glob)?.flatten();
        Ok(found
            .filter_map(|found| Some((found.name().ok()?.to_owned(), found.target()?)))
            .collect())
    }
}

fn open_from(path: &Path, flags: Open) -> Result<git2::Repository, git2::Error> {
    git2::Repository::open_ext(path, flags, std::iter::empty::<&Path>())
}

pub fn branch_of(git: &git2::Repository) -> Option<String> {
    let head = git.find_reference("HEAD").ok()?;
    Some(String::from_utf8_lossy(head.symbolic_target_bytes()?).into_owned())
}

pub fn packed_refs(refs: &Refs) -> String {
    refs.iter()
        .map(|(name, id)| format!("{id} {name}\n"))
        .collect()
}

/// A whole hash. libgit2 alone would pad a short one with zeros.
pub fn hash(text: &str) -> Result<Oid> {
    let id = Oid::from_str(text).ok().filter(|_| text.len() == 40);
    id.with_context(|| format!("`{}` is not a git hash", text.escape_debug()))
}

fn lock_mirror(git_dir: &Path) -> Result<Lock> {
    Ok(Lock::exclusive(&git_dir.with_extension("lock"))?)
}

pub fn create_bare(git_dir: &Path) -> Result<()> {
    fs::create_dir_all(git_dir.join("objects/pack"))?;
    fs::create_dir_all(git_dir.join("refs"))?;
    Ok(fs::write(git_dir.join("HEAD"), "ref: refs/heads/main\n")?)
}

/// Free of the machine's git settings, which could change line ends or rewrite an address.
pub fn open_bare(git_dir: &Path) -> Result<git2::Repository> {
    open_with(git_dir, "fsyncObjectFiles = true")
}

/// For a store that need not outlive a power cut.
pub fn open_scratch(git_dir: &Path) -> Result<git2::Repository> {
    // Its packs are short-lived too, so no time goes into looking for deltas.
    open_with(git_dir, "bigFileThreshold = 1")
}

fn open_with(git_dir: &Path, core_setting: &str) -> Result<git2::Repository> {
    configure_libgit2();
    let git = git2::Repository::open_bare(git_dir)?;
    let settings = format!("[core]\nbare = true\nattributesFile = /dev/null\n{core_setting}\n");
    git.set_config(&Config::create_from_str(&settings)?)?;
    Ok(git)
}

fn configure_libgit2() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: these set plain globals, and every way into libgit2 passes this `Once` first.
        unsafe {
            // Objects are hashed when they arrive. Like git, do not hash them again at every read.
            git2::opts::strict_hash_verification(false);
            let _ = git2::opts::set_server_connect_timeout_in_milliseconds(30_000);
            let _ = git2::opts::set_server_timeout_in_milliseconds(120_000);
            let _ = git2::opts::set_mwindow_size(32 << 20);
            let _ = git2::opts::set_mwindow_mapped_limit(256 << 20);
        }
    });
}
