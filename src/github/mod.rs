//! All of GitHub's HTTP: authentication, rate limits, paging and our own small types.

mod actions;
mod app;
mod auth;
mod checks;
mod client;
mod error;
mod git_data;
mod issues;
mod limits;
mod manifest;
mod paging;
mod path;
mod people;
mod projects;
mod pulls;
mod reading;
mod repo;
mod repositories;
mod transport;
pub mod webhook;

pub use app::{App, DeliveryAttempt, Installation};
pub use checks::*;
pub use client::GitHub;
pub use error::{Error, Optional, Result};
pub use git_data::*;
pub use issues::*;
pub use manifest::{CreatedApp, EVENTS, Manifest, PERMISSIONS};
pub use paging::Page;
pub use path::{query, segment, segments};
pub use people::{Reach, SignIn, UserToken};
pub use projects::{ProjectItem, StatusMove};
pub use pulls::*;
pub use repo::Repo;
pub use repositories::{Access, Account, FileAt, Repository};
pub use transport::REQUEST_TIMEOUT;
