//! A repository's git side: objects, refs, and git's own protocol.

mod objects;
mod refs;
mod transport;

pub use objects::{Change, Entry, login_of};
pub use refs::Refusal;
pub use transport::{TRANSPORT, serve};
