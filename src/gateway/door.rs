//! The way in for one sandbox, and where each request goes.

use std::convert::Infallible;

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::egress::Egress;
use super::model::{Endpoint, Model};
use super::tools::{ToolService, Tools};

/// The gateway's address inside a sandbox.
const OWN_AUTHORITIES: [&str; 2] = ["127.0.0.1:8787", "localhost:8787"];

/// The kinds of sandbox, each with its own rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    /// The public internet.
    Setup,
    /// The model where there is a prompt, the tools, and the loop's `network`.
    Work,
    /// The loop's `network`: for `precheck`, `verify`, and `setup` before `verify`.
    Check,
}

pub struct Routes {
    pub model: Option<Arc<Model>>,
    pub tools: Option<ToolService>,
    pub egress: Egress,
    pub work: Arc<Tools>,
}

impl Routes {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        if request.method() == Method::CONNECT {
            return self.egress.tunnel(request).await;
        }
        let authority = request.uri().authority();
        if authority.is_some_and(|authority| !OWN_AUTHORITIES.contains(&authority.as_str())) {
            return self.egress.forward(request).await;
        }
        let path = request.uri().path();
        let endpoint = Endpoint::at(path).filter(|_| request.method() == Method::POST);
        let refusal = match (endpoint, &self.model, &self.tools) {
            (Some(endpoint), Some(model), _) => {
                return model
                    .proxy(endpoint, request, self.work.proposals.agent_is_done())
                    .await;
            }
            (Some(_), None, _) => "only the agent of a loop with a `prompt` can use the model",
            (None, _, Some(tools)) if path == "/mcp" => {
                return tools.handle(request).await.map(Body::new);
            }
            (None, _, None) if path == "/mcp" => {
                "only a loop's agent or its `run` command can use the tools"
            }
            (None, ..) => {
                return (StatusCode::NOT_FOUND, "Loops has nothing at this path\n").into_response();
            }
        };
        (StatusCode::FORBIDDEN, format!("{refusal}\n")).into_response()
    }

    async fn serve(self: Arc<Self>, connection: TcpStream) {
        let _ = connection.set_nodelay(true);
        let service = hyper::service::service_fn(move |request| {
            let routes = self.clone();
            async move { Ok::<_, Infallible>(routes.answer(request).await) }
        });
        let http = hyper::server::conn::http1::Builder::new();
        let serving = http.serve_connection(TokioIo::new(connection), service);
        if let Err(error) = serving.with_upgrades().await {
            tracing::debug!(%error, "a connection from the sandbox broke");
        }
    }
}

/// An open door. Dropping it ends its connections.
pub struct Entrance {
    connections: mpsc::Sender<TcpStream>,
    _closing: DropGuard,
}

impl Entrance {
    pub(super) fn open(routes: Routes, closing: CancellationToken) -> Self {
        let (connections, arrivals) = mpsc::channel(1);
        let admitting = admit(arrivals, Arc::new(routes));
        tokio::spawn(closing.clone().run_until_cancelled_owned(admitting));
        Self {
            connections,
            _closing: closing.drop_guard(),
        }
    }

    pub fn connections(&self) -> mpsc::Sender<TcpStream> {
        self.connections.clone()
    }
}

/// Dropping this ends the connections that it took.
async fn admit(mut arrivals: mpsc::Receiver<TcpStream>, routes: Arc<Routes>) {
    /// More wait their turn, so that one sandbox cannot use up the server's file descriptors.
    const MOST_CONNECTIONS: usize = 128;
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(connection) = arrivals.recv(), if connections.len() < MOST_CONNECTIONS => {
                connections.spawn(routes.clone().serve(connection));
            }
            Some(_) = connections.join_next() => {}
            else => return,
        }
    }
}
