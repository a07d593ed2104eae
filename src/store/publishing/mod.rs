//! What has been written to GitHub, what counts against the caps, and what became of it.

mod pull_requests;
mod reservations;
mod summary;
mod writes;

pub use pull_requests::{MergeRecord, OwnPullRequest};
pub use reservations::Reservation;
pub use summary::RunTally;
pub use writes::Write;
