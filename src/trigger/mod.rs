//! Events, filters and slash commands, as values.

mod command;
mod event;
mod facts;
mod filter;
mod nearest;

pub use command::*;
pub use event::EventName;
pub use facts::*;
pub use filter::{Filter, Fit};
pub use nearest::nearest;
