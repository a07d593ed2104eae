//! All use of git: mirrors, work trees, snapshots and pushes. Every call blocks.
//!
//! A run's work tree is a stack of [`Layer`]s over a checkout that is kept between runs. The host reads
//! and writes layers as plain files, follows no link in them, and never opens a run's `.git`.

mod attributes;
mod branch;
mod checkout;
mod files;
mod kept;
mod layer;
mod limits;
mod lock;
mod objects;
mod pack;
mod platform;
mod private_git;
mod repository;
mod revision;
mod scan;
mod shelf;
mod snapshot;
mod state_ref;
mod transfer;
mod trees;
mod work_tree;

pub use branch::LocalBranch;
pub use files::{Duplicate, duplicate, folders_in, make_folders, real_path};
pub use layer::{Layer, Overlay};
pub use limits::{MAX_BYTES, MAX_FILES, MAX_PACK_BYTES, objection, too_large};
pub use lock::Lock;
pub use objects::{Author, ChangedFile, FileVersion, Objects};
pub use pack::is_system_error;
pub use private_git::Mount;
pub use repository::Repository;
pub use scan::{Scan, Touched};
pub use shelf::{Shelf, evict};
pub use state_ref::{STATE_REF, StateRef};
pub use transfer::{PushError, Remote, Unreachable};
pub use work_tree::{Origin, Place, Wanted, Workspace};
