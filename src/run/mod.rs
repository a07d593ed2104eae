//! The words that every part of a run shares.

mod failure;
mod host;
mod job;
mod mask;
mod output;
mod proposal;
mod request;
mod state;
mod step;

pub use failure::*;
pub use host::*;
pub use job::*;
pub use mask::Mask;
pub use output::*;
pub use proposal::*;
pub use request::*;
pub use state::*;
pub use step::*;

pub use crate::config::Money;

pub type RunId = i64;
