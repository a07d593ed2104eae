//! The REST and GraphQL API, one file a topic, each with its routes, its data and its payloads.

mod actions;
mod app;
mod checks;
mod comments;
mod commits;
mod contents;
mod deliveries;
mod git_data;
mod graphql;
mod issues;
mod labels;
mod merging;
mod people;
mod projects;
mod pulls;
mod repos;
mod reviews;
mod search;
mod suites;

pub use actions::LOG_STORAGE;
pub use checks::CheckRun;
pub use comments::Comment;
pub use issues::Issue;
pub use labels::Label;
pub use reviews::Review;
pub use suites::Suite;

use super::routes::Route;

pub const ROUTES: &[&[Route]] = &[
    actions::ROUTES,
    app::ROUTES,
    checks::ROUTES,
    comments::ROUTES,
    commits::ROUTES,
    contents::ROUTES,
    deliveries::ROUTES,
    git_data::ROUTES,
    issues::ROUTES,
    labels::ROUTES,
    merging::ROUTES,
    people::ROUTES,
    projects::ROUTES,
    pulls::ROUTES,
    repos::ROUTES,
    reviews::ROUTES,
    search::ROUTES,
    suites::ROUTES,
];

/// Of issues, pull requests and comments, in characters.
const LONGEST_BODY: usize = 65_536;

/// What every file here needs.
mod prelude {
    pub use serde_json::{Value, json};

    pub(in crate::support::github) use crate::support::github::{
        auth::{self, Caller, Holder},
        call::{Answer, Call, Reply, created, elements, not_found, ok},
        repository::Repository,
        routes::{Route, around, plain, repo},
        site::{Time, merged, stamp},
        world::World,
    };
}
