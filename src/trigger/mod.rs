//! Events, filters and slash commands, as values.

mod command;
mod comment;
mod event;
mod facts;
mod filter;
mod globs;
mod term;

pub use crate::wording::nearest;
pub use command::*;
pub use event::EventName;
pub use facts::*;
pub use filter::{Filter, Fit};
pub use globs::PathGlobs;
