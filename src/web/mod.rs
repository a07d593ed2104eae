//! The HTTP door onto the service.

mod machines;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::service::{Node, Service};

/// How long requests under way may take to end once the server stops.
const GRACE: Duration = Duration::from_secs(3);

type Site = Arc<SiteState>;

struct SiteState {
    node: Node,
}

/// Every route, for a service that the caller runs.
pub fn router(service: Arc<Service>) -> Router {
    routes(Server::new(Node::fixed(service)).0)
}

fn routes(site: Site) -> Router {
    machines::routes().with_state(site)
}

/// The routes together with the service's background tasks.
pub struct Server(Site);

impl Server {
    pub fn new(node: Node) -> Self {
        Self(Arc::new(SiteState { node }))
    }

    /// Returns after `stop`, once unfinished runs are handed back.
    pub async fn run(self, listener: TcpListener, stop: CancellationToken) -> Result<()> {
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let requests = axum::serve(listener, routes(self.0.clone()).into_make_service())
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        let answer = async {
            tokio::select! {
                served = requests => Ok(served?),
                () = async { stop.cancelled().await; tokio::time::sleep(GRACE).await } => Ok(()),
            }
        };
        tokio::try_join!(answer, self.0.node.run(stop.clone())).map(drop)
    }
}
