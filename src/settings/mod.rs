//! The operator's settings: `loops.toml` and the environment. Never read from a repository.

mod credentials;
mod document;
mod formats;
mod known_secrets;
mod load;
mod missing;
mod offers;
mod private_key;
mod secret;
mod section;
mod tables;
mod values;

pub use credentials::{Credentials, store_credentials};
pub use offers::*;
pub use values::*;
