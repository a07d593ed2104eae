//! Checkouts that are kept between runs, and moved from commit to commit.
//!
//! Runs on the same tree share one, and only read it. One that nobody uses is moved to the next tree that
//! is wanted. If all are in use, a new one starts as hard links to another.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::checkout::{Destination, Move, a_second_ago};
use super::files::{self, Duplicate};
use super::{Lock, Objects};

/// The files stay as they are for as long as this exists.
pub struct Kept {
    pub folder: PathBuf,
    _reading: Lock,
}

struct Slot(PathBuf);

impl Slot {
    /// The one used last comes first. Only whoever holds the lock on `checkouts` may change or lock a slot.
    fn all(checkouts: &Path) -> Result<(Lock, Vec<Self>)> {
        let choosing = Lock::exclusive(&checkouts.join("lock"))?;
        let mut slots: Vec<_> = files::folders_in(checkouts).into_iter().map(Self).collect();
        slots.sort_by_cached_key(|slot| Reverse(Lock::last_shared(&slot.lock())));
        Ok((choosing, slots))
    }

    fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    fn label(&self) -> PathBuf {
        self.0.join("label")
    }

    fn is_free(&self) -> bool {
        matches!(Lock::if_free(&self.lock()), Ok(Some(_)))
    }

    /// `None` if a move was cut short, or if the machine has restarted and may have lost writes.
    fn tree(&self) -> Option<Oid> {
        let label = fs::read_to_string(self.label()).ok()?;
        let (tree, boot) = label.split_once(' ')?;
        Oid::from_str(tree).ok().filter(|_| boot == this_boot())
    }

    fn share(&self) -> Result<Kept> {
        Ok(Kept {
            folder: self.files(),
            _reading: Lock::shared(&self.lock())?,
        })
    }
}

fn this_boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

pub fn acquire(checkouts: &Path, objects: &Objects, tree: Oid, max_bytes: u64) -> Result<Kept> {
    let (_choosing, slots) = Slot::all(checkouts)?;
    if let Some(slot) = slots.iter().find(|slot| slot.tree() == Some(tree)) {
        return slot.share();
    }
    let added;
    let (slot, source) = match slots.iter().find(|slot| slot.is_free()) {
        Some(free) => (free, Some(free)),
        None => {
            added = Slot(
                tempfile::Builder::new()
                    .prefix("")
                    .tempdir_in(checkouts)?
                    .keep(),
            );
            (&added, slots.first())
        }
    };
    // The old tree may be gone from the repository, which only costs a whole checkout.
    let short_move = source.and_then(|source| {
        let planned = Move::plan(objects, Some(source.tree()?), tree).ok()?;
        (!planned.changes_attributes()).then_some((source, planned))
    });
    files::remove(&slot.label())?;
    let planned = match short_move {
        Some((source, planned)) => {
            if source.0 != slot.0 {
                files::duplicate(&source.files(), &slot.files(), Duplicate::Linked)?;
            }
            planned
        }
        None => {
            files::remove(&slot.files())?;
            fs::create_dir(slot.files())?;
            Move::plan(objects, None, tree)?
        }
    };
    planned.apply(&Destination {
        folder: &slot.files(),
        make_whiteout: None,
        max_bytes,
        modified: a_second_ago(),
    })?;
    fs::write(slot.label(), format!("{tree} {}", this_boot()))?;
    slot.share()
}

/// Removes the checkouts that nobody uses, but for the one used last.
pub fn drop_spares(checkouts: &Path) -> Result<()> {
    drop_unused(checkouts, 1)
}

pub fn drop_all(checkouts: &Path) -> Result<()> {
    drop_unused(checkouts, 0)
}

fn drop_unused(checkouts: &Path, keep: usize) -> Result<()> {
    let (_choosing, slots) = Slot::all(checkouts)?;
    for slot in slots.iter().skip(keep).filter(|slot| slot.is_free()) {
        files::remove(&slot.label())?;
        files::remove(&slot.0)?;
    }
    Ok(())
}
