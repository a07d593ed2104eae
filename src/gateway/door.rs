//! The socket of one sandbox, and where each request on it goes.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::egress::Egress;
use super::model::{Endpoint, Model};
use super::tools::{ToolService, Tools};

/// Where the sandbox's first process bridges the socket to.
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

    #[cfg_attr(not(unix), expect(dead_code, reason = "only unix has the socket"))]
    async fn serve(
        self: Arc<Self>,
        connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) {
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

/// A unix socket, alone in its folder. Dropping it ends its connections.
pub struct Socket {
    path: PathBuf,
    _folder: TempDir,
    _closing: DropGuard,
}

impl Socket {
    pub fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(unix)]
    pub(super) fn open(routes: Routes, closing: CancellationToken) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;

        // A socket's whole path must fit in 104 bytes on some systems, and 108 on Linux.
        const LONGEST_PARENT: usize = 70;
        let parent =
            Some(std::env::temp_dir()).filter(|path| path.as_os_str().len() <= LONGEST_PARENT);
        let folder = tempfile::Builder::new()
            .prefix("loops-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(parent.unwrap_or_else(|| "/tmp".into()))?;
        let path = folder.path().join("gateway");
        let listener = tokio::net::UnixListener::bind(&path)?;
        tokio::spawn(
            closing
                .clone()
                .run_until_cancelled_owned(accept(listener, routes)),
        );
        Ok(Self {
            path,
            _folder: folder,
            _closing: closing.drop_guard(),
        })
    }

    #[cfg(not(unix))]
    pub(super) fn open(_: Routes, _: CancellationToken) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Dropping this ends the connections that it took.
#[cfg(unix)]
async fn accept(mut listener: tokio::net::UnixListener, routes: Routes) {
    /// More wait their turn, so that one sandbox cannot use up the server's file descriptors.
    const MOST_CONNECTIONS: usize = 128;
    let routes = Arc::new(routes);
    let mut connections = tokio::task::JoinSet::new();
    loop {
        tokio::select! {
            (connection, _) = axum::serve::Listener::accept(&mut listener), if connections.len() < MOST_CONNECTIONS => {
                connections.spawn(routes.clone().serve(connection));
            }
            Some(_) = connections.join_next() => {}
        }
    }
}
