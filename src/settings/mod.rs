//! The operator's settings: `loops.toml` and the environment. Never read from a repository.

mod load;
mod offers;
mod values;

pub use load::*;
pub use offers::*;
pub use values::*;
