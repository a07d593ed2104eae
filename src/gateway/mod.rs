//! A run's only door: the model proxy and its meter, the tools, and the network.

mod door;
mod egress;
mod mcp_servers;
mod model;
mod status;
mod tools;

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::door::{Door, Entrance};
pub use self::egress::{Reach, is_public};
pub use self::mcp_servers::McpServers;
pub use self::model::{Model, ModelChoice, test_key};
pub use self::tools::{
    Ending, Finish, LONGEST_MEMORY, Proposed, ProposedCommit, ProposedPullRequest,
};

use self::door::Routes;
use self::egress::Egress;
use self::status::Status;
use self::tools::Tools;
use crate::config::Selection;
use crate::run::{Cause, Failure, Host, Job, Mask, Spend};
use crate::settings::Settings;

pub struct Gateway {
    status: Arc<Status>,
    model: Option<Arc<Model>>,
    /// A loop with `requirements` and no `prompt` has a model for its judge alone.
    agent_has_model: bool,
    tools: Arc<Tools>,
    network: Selection,
    private_hosts: Vec<String>,
    closing: CancellationToken,
}

impl Gateway {
    /// Fails, before anything is spent, if the model or a named MCP server cannot be had.
    pub async fn start(
        job: &Job,
        settings: &Settings,
        host: Arc<dyn Host>,
    ) -> Result<Self, Failure> {
        let definition = &job.definition;
        let mask = Mask::new(settings.known_secrets());
        let status = Arc::new(Status::new(mask, Some(host.clone())));
        let model = definition.uses_model().then(|| {
            Model::new(
                definition,
                settings,
                job.budget.clone(),
                Some(host.clone()),
                status.clone(),
            )
        });
        let model = model.transpose()?.map(Arc::new);
        if let Some(model) = model.clone() {
            tokio::spawn(async move { model.warm_up().await });
        }
        let network = if job.occasion.restricted {
            Selection::None
        } else {
            definition.network.clone()
        };
        Ok(Self {
            tools: Arc::new(Tools::start(job, host, status.clone()).await?),
            status,
            model,
            agent_has_model: definition.prompt.is_some(),
            network,
            private_hosts: settings.sandbox.private_hosts.clone(),
            closing: CancellationToken::new(),
        })
    }

    pub fn open(&self, door: Door) -> Entrance {
        let closing = self.closing.child_token();
        let reach = Reach {
            hosts: match door {
                Door::Setup => Selection::All,
                Door::Work | Door::Check => self.network.clone(),
            },
            private_hosts: self.private_hosts.clone(),
        };
        let for_agent = door == Door::Work;
        let routes = Routes {
            model: self
                .model
                .clone()
                .filter(|_| for_agent && self.agent_has_model),
            tools: for_agent.then(|| tools::service(self.tools.clone(), closing.clone())),
            egress: Egress::new(reach, self.status.clone(), closing.clone()),
            work: self.tools.clone(),
        };
        Entrance::open(routes, closing)
    }

    /// Starts the operator's MCP servers, since agents wait less long for them than they may take.
    pub async fn start_tools(&self) {
        let _ = self.tools.operator.tools().await;
    }

    /// `None` if the run uses no model.
    pub fn model(&self) -> Option<&ModelChoice> {
        self.model.as_deref().map(Model::choice)
    }

    /// One question to the run's model, on the run's budget.
    pub async fn ask(&self, system: &str, user: &str) -> Result<String, Failure> {
        let no_model =
            || Cause::Work.because("This loop has no `prompt` or `requirements`, and so no model.");
        self.model
            .as_ref()
            .ok_or_else(no_model)?
            .ask(system, user)
            .await
    }

    pub fn proposed(&self) -> Proposed {
        self.tools.proposals.current()
    }

    pub fn has_met_cap(&self) -> bool {
        self.tools.proposals.has_met_cap()
    }

    /// Resolves once `finish` has been called.
    pub async fn finished(&self) {
        self.tools.proposals.finished().await;
    }

    /// Before a repair: forgets `finish`, and lets the agent replace what it has proposed.
    pub fn reopen(&self) {
        self.tools.proposals.reopen();
    }

    pub fn refused_hosts(&self) -> Vec<String> {
        self.status.refused_hosts()
    }

    pub fn notes(&self) -> Vec<String> {
        self.status.notes()
    }

    /// Why the gateway has cut the run off, if it has.
    pub fn failure(&self) -> Option<Failure> {
        self.status.failure()
    }

    /// Resolves when `failure` has a value.
    pub async fn cut_off(&self) -> Failure {
        self.status.failed().await
    }

    /// How many calls wait for a person. The run's timeout stands still while any does.
    pub fn pending_approvals(&self) -> watch::Receiver<usize> {
        self.tools.operator.pending_approvals()
    }

    /// Ends every connection, and records the final spend.
    pub async fn close(&self) -> Spend {
        self.closing.cancel();
        match &self.model {
            Some(model) => model.close().await,
            None => Spend::default(),
        }
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}
