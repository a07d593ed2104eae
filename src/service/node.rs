//! The service that this process runs, which set-up replaces when it has stored new settings.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::clock::Clock;
use crate::settings::Settings;

type Load = Box<dyn Fn() -> Result<Settings> + Send + Sync>;

pub struct Node {
    current: watch::Sender<Arc<Service>>,
    load: Option<Load>,
}

impl Node {
    /// Opens a service on the settings that `load` gives, now and at each reload.
    pub async fn open(
        load: impl Fn() -> Result<Settings> + Send + Sync + 'static,
        clock: Clock,
    ) -> Result<Self> {
        let service = Service::open(load()?, clock).await?;
        Ok(Self {
            load: Some(Box::new(load)),
            ..Self::fixed(service)
        })
    }

    /// For a service that somebody else runs.
    pub fn fixed(service: Arc<Service>) -> Self {
        Self {
            current: watch::Sender::new(service),
            load: None,
        }
    }

    pub fn service(&self) -> Arc<Service> {
        self.current.borrow().clone()
    }

    /// Requests meet the new service as soon as this returns.
    pub async fn reload(&self) -> Result<()> {
        let load = self
            .load
            .as_ref()
            .context("this server's settings are fixed")?;
        let service = Service::open(load()?, self.service().clock.clone()).await?;
        self.current.send_replace(service);
        Ok(())
    }

    /// Runs the background tasks of whichever service is current, until `stop`.
    pub async fn run(&self, stop: CancellationToken) -> Result<()> {
        let mut current = self.current.subscribe();
        while !stop.is_cancelled() {
            let service = current.borrow_and_update().clone();
            let done = stop.child_token();
            let work = async {
                if service.settings.app.is_some() {
                    service.serve(done.clone()).await?;
                }
                anyhow::Ok(())
            };
            let replaced = async {
                done.run_until_cancelled(current.changed()).await;
                done.cancel();
                Ok(())
            };
            tokio::try_join!(work, replaced)?;
        }
        Ok(())
    }
}
