//! Decisions, as pure functions.

mod budget;
mod pause;
mod period;

pub use budget::*;
pub use pause::*;
pub use period::*;
