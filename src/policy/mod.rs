//! Decisions, as pure functions.

mod approval;
mod budget;
mod outputs;
mod pause;
mod period;

pub use approval::*;
pub use budget::*;
pub use outputs::*;
pub use pause::*;
pub use period::*;
