//! One run's view of one repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use super::checkout::{Destination, INDEX, Move};
use super::kept::{self, Kept};
use super::private_git::PrivateGit;
use super::repository::hash;
use super::revision::{Revision, obtain, obtain_untrusted};
use super::trees::{self, Entry, LINK};
use super::{
    FileVersion, Layer, Mount, Objects, Overlay, Remote, Repository, Scan, Shelf, Touched,
};
use super::{files, scan, snapshot};

pub struct Origin {
    pub data_dir: PathBuf,
    pub repository_id: i64,
    pub place: Place,
}

pub enum Place {
    /// A user's own repository, which is only read.
    Local(PathBuf),
    Remote(Remote),
}

pub struct Wanted {
    pub revision: Revision,
    /// If it is set, `revision` is untrusted: it reaches neither the mirror nor a kept checkout.
    pub trusted: Option<Revision>,
    /// A branch that git should know as `origin/NAME`: a pull request's base.
    pub compare_with: Option<String>,
    pub max_bytes: u64,
}

pub struct Workspace {
    pub objects: Objects,
    pub shelf: Shelf,
    /// The commit that the run works on.
    pub base: String,
    /// The commit of the bottom layer: `base`, but for a fork.
    pub trusted: String,
    /// For a pull request, the head of its base branch; else `trusted`.
    pub unproposed: String,
    git: PrivateGit,
    folder: PathBuf,
    max_bytes: u64,
    kept: Kept,
}

impl Workspace {
    /// Fetches and checks out. All that is the run's own goes into `folder`. Stops when `go_on` says no.
    pub fn open(
        origin: &Origin,
        wanted: &Wanted,
        folder: &Path,
        go_on: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let shelf = Shelf::open(&origin.data_dir, origin.repository_id)?;
        let (repository, remote) = match &origin.place {
            Place::Local(path) => (Repository::local(path)?, None),
            Place::Remote(remote) => (
                Repository::mirror(&origin.data_dir, origin.repository_id)?,
                Some(remote),
            ),
        };
        let compare_with = wanted
            .compare_with
            .as_ref()
            .map(|name| (name, format!("refs/heads/{name}")));
        let first = wanted.trusted.as_ref().unwrap_or(&wanted.revision);
        let also = compare_with
            .as_ref()
            .map(|(_, reference)| reference.as_str());
        let trusted = obtain(&repository, remote, first, also, go_on)?;

        fs::create_dir_all(folder)?;
        let objects = Objects::new(&repository, folder, &[])?;
        let base = match (&wanted.trusted, remote) {
            (None, _) => trusted.clone(),
            (Some(_), None) => obtain(&repository, None, &wanted.revision, None, go_on)?,
            (Some(_), Some(remote)) => {
                obtain_untrusted(&objects, remote, &wanted.revision, &trusted, go_on)?
            }
        };
        let kept = objects
            .base_tree(&trusted)
            .and_then(|tree| {
                kept::acquire(&shelf.checkouts(), &objects, tree.id(), wanted.max_bytes)
            })
            .map_err(|error| {
                let code = error.downcast_ref().map(git2::Error::code);
                match (code, repository.partial_clone_advice()) {
                    (Some(git2::ErrorCode::NotFound), Some(advice)) => anyhow::anyhow!(advice),
                    _ => error,
                }
            })?;

        let branch = match wanted.revision.0.as_str() {
            "HEAD" if remote.is_none() => repository.current_branch()?,
            name => Some(name.to_owned()),
        };
        let branch = branch
            .filter(|name| name.starts_with("refs/heads/") && git2::Reference::is_valid_name(name));
        let mut refs = repository.refs("refs/tags/*")?;
        if let Some(name) = branch
            .as_ref()
            .and_then(|name| name.strip_prefix("refs/heads/"))
        {
            refs.insert(format!("refs/remotes/origin/{name}"), hash(&base)?);
        }
        let mut unproposed = trusted.clone();
        if let Some((name, reference)) = &compare_with
            && let Some(commit) = repository.resolve(reference)?
        {
            refs.insert(format!("refs/remotes/origin/{name}"), hash(&commit)?);
            unproposed = commit;
        }
        let inside = PathBuf::from(format!(
            "/run/loops/git/{}",
            folder.file_name().unwrap_or_default().display()
        ));
        Ok(Self {
            git: PrivateGit::new(&objects, &inside, branch, refs),
            objects,
            shelf,
            base,
            trusted,
            unproposed,
            folder: folder.to_owned(),
            max_bytes: wanted.max_bytes,
            kept,
        })
    }

    /// The kept checkout. No sandbox may write to it.
    pub fn bottom(&self, overlay: Option<Overlay>) -> Arc<Layer> {
        Arc::new(Layer::bottom(
            self.kept.folder.clone(),
            self.trusted.clone(),
            overlay,
        ))
    }

    /// What a sandbox needs beside a layer for git to work in it.
    pub fn mounts(&self) -> Vec<Mount> {
        self.git.mounts.clone()
    }

    /// The mounts that show the whole repository at `inside`, to be read only.
    pub fn show_at(&self, inside: &Path) -> Result<Vec<Mount>> {
        self.git.write(&self.folder, hash(&self.trusted)?)?;
        fs::copy(self.kept.folder.join(INDEX), self.folder.join(INDEX))?;
        let files = Mount {
            host: self.kept.folder.clone(),
            inside: inside.into(),
        };
        let git_dir = Mount {
            host: self.folder.join(".git"),
            inside: inside.join(".git"),
        };
        Ok([self.mounts(), vec![files, git_dir]].concat())
    }

    /// It must be removed before a second layer of that name is made.
    pub fn layer_folder(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// A new layer, which starts as `below` is.
    pub fn stack(&self, below: &Arc<Layer>, name: &str) -> Result<Arc<Layer>> {
        let layer = Layer::over(below, self.layer_folder(name))?;
        if below.below.is_none() {
            self.git.write(layer.folder(), hash(&layer.commit)?)?;
        }
        Ok(Arc::new(layer))
    }

    /// A new layer that holds `commit`, and beside it whatever else `below` holds.
    pub fn stack_at(&self, below: &Arc<Layer>, name: &str, commit: &str) -> Result<Arc<Layer>> {
        let mut layer = Layer::over(below, self.layer_folder(name))?;
        self.git.write(layer.folder(), hash(commit)?)?;
        layer.index = layer.folder().join(INDEX);
        layer.commit = commit.to_owned();
        files::remove(&layer.index.with_extension("lock"))?;
        files::replace(&layer.index, &fs::read(&below.index)?)?;
        let (from, to) = (
            self.objects.base_tree(&below.commit)?,
            self.objects.base_tree(commit)?,
        );
        Move::plan(&self.objects, Some(from.id()), to.id())?.apply(&Destination {
            folder: layer.folder(),
            make_whiteout: layer.overlay.map(|overlay| overlay.make_whiteout),
            max_bytes: self.max_bytes,
            // Later than anything that was built below, so that build tools see the change.
            modified: SystemTime::now(),
        })?;
        Ok(Arc::new(layer))
    }

    /// What was changed in `layer` itself. Every process that could write to it must be dead.
    pub fn scan(&self, layer: &Layer) -> Result<Scan> {
        scan::scan(
            &self.objects.git,
            layer,
            self.objects.base_tree(&layer.commit)?,
            false,
        )
    }

    /// The paths of the tracked files that were changed in `layer` itself.
    pub fn tracked_changes(&self, layer: &Layer) -> Result<Vec<String>> {
        let found = scan::scan(
            &self.objects.git,
            layer,
            self.objects.base_tree(&layer.commit)?,
            true,
        )?;
        Ok(found.touched.into_iter().map(|file| file.path).collect())
    }

    /// The tree of `base` with these files; `None` if, as git stores them, they change nothing.
    pub fn snapshot(&self, touched: &[Touched]) -> Result<Option<String>> {
        let base = self.objects.base_tree(&self.base)?;
        let tree = snapshot::store(&self.objects.git, &base, touched)?;
        Ok((tree != base.id()).then(|| tree.to_string()))
    }

    /// Whether `commit` has a file or a folder at `path`.
    pub fn tracks(&self, commit: &str, path: &str) -> Result<bool> {
        Ok(Entry::at(&self.objects.base_tree(commit)?, path.as_bytes()).is_some())
    }

    /// The regular file at `path` in `commit`, or the one that a link there names.
    pub fn file(&self, commit: &str, path: &str) -> Result<Option<FileVersion>> {
        let tree = self.objects.base_tree(commit)?;
        let mut entry = Entry::at(&tree, path.as_bytes());
        if let Some(link) = entry.filter(|entry| entry.mode == LINK) {
            let target = self.objects.git.find_blob(link.id)?;
            let target = target
                .content()
                .strip_prefix(b"./")
                .unwrap_or(target.content());
            let folder = trees::parents(path.as_bytes()).last().unwrap_or_default();
            entry = Entry::at(&tree, &trees::join(folder, target));
        }
        entry
            .filter(Entry::is_file)
            .map(|entry| self.objects.version(entry))
            .transpose()
    }

    /// Of every file in `commit`, sorted.
    pub fn paths(&self, commit: &str) -> Result<Vec<String>> {
        let all = trees::differences(
            &self.objects.git,
            None,
            self.objects.base_tree(commit)?.id(),
            usize::MAX,
        )?;
        Ok(all
            .iter()
            .map(|file| String::from_utf8_lossy(&file.path).into_owned())
            .collect())
    }
}
