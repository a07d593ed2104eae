//! The HTTP door onto the service.

pub mod api;
mod cookies;
mod machines;
mod pages;
mod problem;
mod runners;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::{HeaderMap, header};
use axum::serve::ListenerExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::service::{Node, Sessions};

/// How long requests under way may take to end once the server stops.
const GRACE: Duration = Duration::from_secs(3);

type Site = Arc<SiteState>;

struct SiteState {
    node: Node,
    sessions: Sessions,
    setup: pages::Setup,
}

/// A loop, as a route names it.
#[derive(Deserialize, JsonSchema)]
struct LoopPath {
    owner: String,
    repo: String,
    name: String,
}

impl LoopPath {
    fn repository(&self) -> String {
        format!("{}/{}", self.owner, self.repo)
    }
}

/// The token in the `Authorization` header.
fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    ["bearer", "token"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
        .then(|| token.trim())
}

fn routes(site: Site) -> Router {
    machines::routes()
        .nest("/api/v1", api::routes())
        .merge(runners::routes())
        .merge(pages::routes())
        .with_state(site)
}

/// The routes together with the service's background tasks.
pub struct Server(Site);

impl Server {
    pub fn new(node: Node) -> Self {
        Self(Arc::new(SiteState {
            node,
            sessions: Sessions::default(),
            setup: pages::Setup::default(),
        }))
    }

    /// Opens set-up if there is no App yet, and gives its one-time link. `address` is the one listened on.
    pub fn open_setup(&self, address: SocketAddr) -> Option<String> {
        let settings = &self.0.node.service().settings;
        let path = settings.app.is_none().then(|| self.0.setup.open())?;
        let local = if address.ip().is_unspecified() {
            format!("localhost:{}", address.port())
        } else {
            address.to_string()
        };
        Some(
            settings
                .link(&path[1..])
                .unwrap_or_else(|| format!("http://{local}{path}")),
        )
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
