//! The long-running tasks, and the use cases that commands, pages and the API share.

mod actions;
mod asker;
pub mod authoring;
mod intake;
mod node;

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use actions::RunNow;
pub use asker::{ActionError, ActionResult, Asker};
pub use intake::{Received, Webhook};
pub use node::Node;

use crate::clock::Clock;
use crate::github::{GitHub, Repo};
use crate::settings::Settings;
use crate::store::{Repository, Store};

pub struct Service {
    pub settings: Arc<Settings>,
    pub clock: Clock,
    pub store: Store,
    pub github: GitHub,
}

impl Service {
    /// The App, on the database that the settings name. GitHub is not called.
    pub async fn open(_settings: Settings, _clock: Clock) -> Result<Arc<Self>> {
        todo!()
    }

    /// Runs every background task until `stop`, then hands unfinished runs back and returns.
    pub async fn serve(self: Arc<Self>, _stop: CancellationToken) -> Result<()> {
        todo!()
    }

    /// Returns once nothing is due or under way, on any node. What waits for a person or a later time does not count.
    pub async fn idle(&self) -> Result<()> {
        todo!()
    }

    pub fn repo(&self, repository: &Repository) -> Repo {
        self.github
            .repo(repository.installation_id, repository.id, &repository.name)
    }
}
