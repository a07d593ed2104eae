//! All of GitHub's HTTP: authentication, rate limits, paging and our own small types.

mod app;
mod auth;
mod client;
mod error;
mod limits;
mod paging;
mod path;
mod repo;
mod repositories;
mod transport;

pub use app::{App, DeliveryAttempt, Installation};
pub use client::GitHub;
pub use error::{Error, Optional, Result};
pub use paging::Page;
pub use path::{query, segment, segments};
pub use repo::Repo;
pub use repositories::{Access, Account, FileAt, Repository};
pub use transport::REQUEST_TIMEOUT;
