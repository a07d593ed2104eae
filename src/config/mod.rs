//! `.loops.yml` to checked, typed loops.

mod combinations;
mod definition;
mod diagnostic;
mod file;
mod keys;
mod local;
mod money;
mod output_keys;
mod outputs;
mod shape;
mod syntax;
mod timing;
pub(crate) mod values;
mod warnings;
mod yaml;

pub use crate::trigger::PathGlobs;
pub use definition::*;
pub use diagnostic::{Diagnostic, Diagnostics};
pub use file::{
    FILE_NAMES, MAX_BYTES, MAX_ENABLED_LOOPS, Scope, decode, parse, parse_bytes, schema,
};
pub use local::{LocalFile, read_folder};
pub use money::Money;
pub use outputs::*;
pub use warnings::warnings;
