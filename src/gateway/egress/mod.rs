//! The HTTP proxy through which a sandbox reaches the hosts in `network`.

mod rules;

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::future::select_ok;
use http::uri::Scheme;
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri, header};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use self::rules::{Reach, is_public};
use super::status::Status;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MOST_TUNNELS: usize = 128;
const LONGEST_HOST: usize = 253;

/// What the client is told instead.
type Denial = (StatusCode, String);

pub struct Egress {
    reach: Reach,
    status: Arc<Status>,
    tunnels: Arc<Semaphore>,
    closing: CancellationToken,
}

impl Egress {
    pub fn new(reach: Reach, status: Arc<Status>, closing: CancellationToken) -> Self {
        let tunnels = Arc::new(Semaphore::new(MOST_TUNNELS));
        Self {
            reach,
            status,
            tunnels,
            closing,
        }
    }

    /// Answers `CONNECT`.
    pub async fn tunnel(&self, request: Request<Incoming>) -> Response {
        let turn = self.tunnels.clone().acquire_owned().await;
        let mut server = match self.connect(request.uri(), 443).await {
            Ok(server) => server,
            Err(denial) => return denial.into_response(),
        };
        self.spawn(async move {
            let _turn = turn;
            if let Ok(client) = hyper::upgrade::on(request).await {
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
            }
        });
        StatusCode::OK.into_response()
    }

    /// Answers a request for an `http://` address.
    pub async fn forward(&self, request: Request<Incoming>) -> Response {
        self.try_forward(request).await.into_response()
    }

    async fn try_forward(&self, mut request: Request<Incoming>) -> Result<Response, Denial> {
        let uri = request.uri().clone();
        if uri.scheme() != Some(&Scheme::HTTP) {
            return Err((
                StatusCode::BAD_REQUEST,
                "use CONNECT for anything but http://\n".into(),
            ));
        }
        let server = TokioIo::new(self.connect(&uri, 80).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(server)
            .await
            .map_err(unreachable)?;
        self.spawn(async move { drop(connection.await) });

        *request.uri_mut() = uri
            .path_and_query()
            .cloned()
            .map(Uri::from)
            .unwrap_or_default();
        drop_hop_headers(request.headers_mut());
        // The host that was checked is the one that is asked for, whatever the client's header says.
        let host = HeaderValue::try_from(host_and_port(&uri)).map_err(unreachable)?;
        request.headers_mut().insert(header::HOST, host);
        let mut response = sender.send_request(request).await.map_err(unreachable)?;
        drop_hop_headers(response.headers_mut());
        Ok(response.map(Body::new))
    }

    /// Resolves the name once, and connects to an address that was checked.
    async fn connect(&self, uri: &Uri, usual_port: u16) -> Result<TcpStream, Denial> {
        let host = uri.host().filter(|host| host.len() <= LONGEST_HOST);
        let host = host.ok_or((StatusCode::BAD_REQUEST, "no host is named\n".into()))?;
        let port = uri.port_u16().unwrap_or(usual_port);
        let refuse = |why: &str| {
            let name = if port == usual_port {
                host.to_owned()
            } else {
                host_and_port(uri)
            };
            let reason = format!("Loops refused a connection to {name}: {why}");
            self.status.refuse_host(&name, &reason);
            (StatusCode::FORBIDDEN, reason + "\n")
        };
        if !self.reach.allows_host(host, port) {
            return Err(refuse("it is not in this run's `network`"));
        }
        let addresses = tokio::net::lookup_host((rules::unbracketed(host), port))
            .await
            .map_err(unreachable)?;
        let allowed = |address: &SocketAddr| self.reach.allows_address(host, port, address.ip());
        let attempts = addresses.filter(allowed).zip(0..).map(|(address, place)| {
            Box::pin(async move {
                if place > 0 {
                    tokio::time::sleep(HEAD_START * place).await;
                }
                TcpStream::connect(address).await
            })
        });
        let attempts: Vec<_> = attempts.collect();
        if attempts.is_empty() {
            return Err(refuse(
                "its address is private, and not among the operator's `private-hosts`",
            ));
        }
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, select_ok(attempts)).await;
        let (server, _) = connected.map_err(unreachable)?.map_err(unreachable)?;
        server.set_nodelay(true).map_err(unreachable)?;
        Ok(server)
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(work));
    }
}

fn unreachable(error: impl Display) -> Denial {
    (
        StatusCode::BAD_GATEWAY,
        format!("Loops cannot reach the host: {error}\n"),
    )
}

fn host_and_port(uri: &Uri) -> String {
    let host = uri.host().unwrap_or_default();
    uri.port()
        .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in [
        "connection",
        "keep-alive",
        "proxy-connection",
        "proxy-authorization",
        "te",
        "upgrade",
    ] {
        headers.remove(name);
    }
}
