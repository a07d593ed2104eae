//! The GitHub client, set-up, the dashboard, the API and the remote commands.

mod access;
mod api;
mod browser;
pub mod chromium;
mod client;
mod editor;
mod pages;
pub mod person;
mod remote;
mod sessions;
mod setup;
