//! A model behind a meter.

mod books;
mod call;
mod choice;

mod farewell;
mod meter;
mod prices;
mod proxy;
mod question;
mod repeats;
mod request;
mod retry;
mod strip;
mod upstream;
mod usage;

use std::sync::Arc;

use tokio::sync::Semaphore;

pub use self::choice::ModelChoice;

pub use self::upstream::{Endpoint, test_key};

use self::call::Route;

use self::meter::Meter;
use self::prices::Prices;
use self::repeats::Repeats;
use self::upstream::Upstream;
use super::status::Status;
use crate::config::{AgentKind, Loop};
use crate::run::{Failure, Host, Mask, RunBudget, Spend};
use crate::settings::Settings;

/// A request is held whole until its answer begins.
const MOST_REQUESTS_HELD: usize = 8;

pub struct Model {
    choice: ModelChoice,
    /// The chosen provider's comes first.
    routes: Vec<Arc<Route>>,
    meter: Arc<Meter>,
    status: Arc<Status>,
    places: Semaphore,
    repeats: Repeats,
}

impl Model {
    /// The operator's default model, outside any run.
    pub fn usual(settings: &Settings, budget: RunBudget) -> Result<Self, Failure> {
        let definition = Loop {
            agent: Some(AgentKind::Builtin),
            ..Loop::default()
        };
        let status = Status::new(Mask::new(settings.known_secrets()), None);
        Self::new(&definition, settings, budget, None, Arc::new(status))
    }

    pub(super) fn new(
        definition: &Loop,
        settings: &Settings,
        budget: RunBudget,
        host: Option<Arc<dyn Host>>,
        status: Arc<Status>,
    ) -> Result<Self, Failure> {
        let choice = ModelChoice::new(definition, settings)?;
        let meter = Arc::new(Meter::new(budget, host));
        let mut providers = vec![(
            choice.provider.as_str(),
            &settings.providers[&choice.provider],
        )];
        // A command's own agent picks its protocol, unless the loop has picked a model.
        if definition.run.is_some() && definition.model.is_none() {
            providers.extend(choice::usual_providers(settings));
        }
        let routes = providers.into_iter().map(|(name, provider)| {
            Arc::new(Route {
                upstream: Upstream::new(name, provider),
                prices: Prices::new(name, provider, &choice.model, settings),
                meter: meter.clone(),
                status: status.clone(),
            })
        });
        let routes = routes.collect();
        Ok(Self {
            choice,
            routes,
            meter,
            status,
            places: Semaphore::new(MOST_REQUESTS_HELD),
            repeats: Repeats::default(),
        })
    }

    pub fn choice(&self) -> &ModelChoice {
        &self.choice
    }

    pub fn spend(&self) -> Spend {
        self.meter.spend()
    }

    /// Loads certificates and prices while the checkout is made, so that the first call waits for neither.
    pub(super) async fn warm_up(&self) {
        let (route, model) = (self.routes[0].clone(), self.choice.model.clone());
        tokio::task::spawn_blocking(move || route.prices.rates(&model, 1));
        let _ = self.routes[0].upstream.client().await;
    }

    pub(super) async fn close(&self) -> Spend {
        self.meter.close().await
    }
}
