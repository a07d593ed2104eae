//! Turns a proposal into writes on GitHub, and reports there on runs and loops.

mod caps;
mod changes;
mod error;
mod file;
mod git;
mod outputs;
mod posts;
mod preview;
mod publication;
mod published;
mod reports;
mod review;
pub mod text;

use std::sync::Arc;

pub use caps::{Allowance, AtCap, allowance};
pub use error::PublishError;
pub use file::FileChange;
pub use preview::{Preview, PreviewedChange, preview};
pub use published::{Action, Published, Written};
pub use review::{Reviewed, Verdict, review};
pub use text::marker::run_of;

use crate::clock::Clock;
use crate::github::Repo;
use crate::settings::Settings;
use crate::store::{Repository, Store};

/// Writes to one repository. Any of its calls may be repeated, after a crash at any point and on any node.
#[derive(Clone)]
pub struct Publisher {
    pub store: Store,
    pub github: Repo,
    pub repository: Repository,
    pub settings: Arc<Settings>,
    pub clock: Clock,
}
