//! The operator's settings: `loops.toml` and the environment. Never read from a repository.

mod offers;
mod values;

pub use offers::*;
pub use values::*;
