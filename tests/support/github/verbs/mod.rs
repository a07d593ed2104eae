//! What people do on GitHub. Each verb takes effect at once and queues its webhooks.
//!
//! A verb asks for no permission, and a login needs no introduction. On a new repository `admin`,
//! `writer` and `reader` have the rights of their names, and anybody else has none.

mod accounts;
mod checks;
mod code;
mod issues;
mod repos;

use serde_json::Value;

pub use checks::Job;

use super::repository::Repository;
use super::{GitHub, routes};

/// A handle on one repository, which follows it through renames.
#[derive(Clone)]
pub struct Repo {
    pub id: u64,
    pub(super) github: GitHub,
}

impl Repo {
    /// Any call of the REST API as `user`: `repo.api("writer", "PATCH issues/1", json!({…}))`.
    #[track_caller]
    pub fn api(&self, user: &str, request: &str, body: Value) -> Value {
        let (method, path) = request.split_once(' ').unwrap_or((request, ""));
        let path = format!("/repositories/{}/{path}", self.id);
        match routes::call_as(&mut self.github.world(), user, method, &path, body) {
            Ok(reply) => reply.into_json(),
            Err(refusal) => panic!("{request} as {user}: {}", refusal.into_json()),
        }
    }

    pub(super) fn with<T>(&self, act: impl FnOnce(&mut Repository) -> T) -> T {
        let mut world = self.github.world();
        let result = act(world.repository(self.id));
        world.announce(self.id);
        result
    }
}
