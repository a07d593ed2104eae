//! `.loops.yml` to checked, typed loops.

mod definition;
mod money;
mod outputs;

pub use definition::*;
pub use money::Money;
pub use outputs::*;
