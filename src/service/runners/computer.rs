//! The computer's end: connects outwards, and does the jobs that it is given.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use http::{StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use tokio::task::JoinSet;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::link::{Link, PATH, ToRunner, ToServer, VERSION, VERSION_HEADER};
use super::remote_host::RemoteHost;
use crate::config::{Loop, Permissions, Selection};
use crate::execute::{execute, tidy};
use crate::run::{Cause, Failure, Job, Outcome, Proposal, Source};
use crate::service::create_private_folder;
use crate::settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Small enough that a slow line is never silent for long.
const PACK_PART: usize = 192 << 10;

/// The server has said no, and will say it again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct TurnedAway(String);

pub struct Computer {
    url: Url,
    token: SecretString,
    /// This computer's own, with its models and secrets.
    settings: Arc<Settings>,
    client: reqwest::Client,
}

impl Computer {
    pub fn new(server: &Url, token: SecretString, settings: Settings) -> Result<Self> {
        let is_local = match server.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        ensure!(
            server.scheme() == "https" || (server.scheme() == "http" && is_local),
            "the server's address must begin with https://, since whoever can alter the connection can send this computer work"
        );
        let mut url = server.clone();
        url.set_path(&format!("{}{PATH}", server.path().trim_end_matches('/')));
        let client = reqwest::Client::builder()
            .http1_only()
            .redirect(reqwest::redirect::Policy::none());
        let client = if is_local { client.no_proxy() } else { client };
        Ok(Self {
            url,
            token,
            settings: Arc::new(settings),
            client: client.build()?,
        })
    }

    /// Does up to `workers` jobs at once, until `stop` or until the server turns it away.
    pub async fn serve(&self, stop: &CancellationToken) -> Result<()> {
        create_private_folder(&self.settings.data_dir)?;
        let (stop, mut runs) = (stop.child_token(), JoinSet::new());
        let taking = async {
            loop {
                while runs.try_join_next().is_some() {}
                if runs.len() >= self.settings.workers.max(1) {
                    runs.join_next().await;
                }
                let (link, job) = self.next_job().await?;
                runs.spawn(see_through(
                    link,
                    job,
                    self.settings.clone(),
                    stop.child_token(),
                ));
            }
        };
        let result = stop.run_until_cancelled(taking).await;
        stop.cancel();
        runs.join_all().await;
        result.unwrap_or(Ok(()))
    }

    async fn next_job(&self) -> Result<(Link<ToServer, ToRunner>, Job)> {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.connect().await {
                Ok(mut link) => {
                    tracing::info!("connected, and ready for a run");
                    pause = FIRST_PAUSE;
                    if let Some(ToRunner::Job(job)) = link.next().await? {
                        return Ok((link, *job));
                    }
                }
                Err(error) if error.is::<TurnedAway>() => return Err(error),
                Err(error) => {
                    tracing::warn!("cannot reach the server, and will try again: {error:#}")
                }
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// One connection, which is good for one job.
    pub async fn connect(&self) -> Result<Link<ToServer, ToRunner>> {
        let request = self
            .client
            .get(self.url.clone())
            .bearer_auth(self.token.expose_secret().trim())
            .header(VERSION_HEADER, VERSION)
            .header(header::CONNECTION, "upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, 13)
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            .timeout(CONNECT_TIMEOUT);
        let (client, request) = request.build_split();
        let request = request.map_err(|_| {
            TurnedAway("LOOPS_RUNNER_TOKEN has characters that no token has; copy it again".into())
        })?;
        let response = client.execute(request).await?;
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => {}
            StatusCode::UNAUTHORIZED | StatusCode::CONFLICT | StatusCode::UPGRADE_REQUIRED => {
                bail!(TurnedAway(response.text().await?))
            }
            // A proxy says 404 too while the server behind it restarts, so that is not final.
            status => bail!("{} answers {status}", self.url),
        }
        let socket = response
            .upgrade()
            .await
            .context("the connection was not upgraded")?;
        let (sink, stream) = WebSocketStream::from_raw_socket(socket, Role::Client, None)
            .await
            .split();
        let sink = sink
            .sink_map_err(|error| anyhow!(error))
            .with(|text: String| ready(Ok(Message::text(text))));
        let texts = stream
            .take_while(|message| ready(message.is_ok()))
            .filter_map(|message| {
                ready(match message {
                    Ok(Message::Text(text)) => Some(Ok(text.to_string())),
                    _ => None,
                })
            });
        Ok(Link::new(sink, texts))
    }
}

/// If the connection ends, so does the work. The server hangs up once it has the proposal.
async fn see_through(
    mut link: Link<ToServer, ToRunner>,
    job: Job,
    settings: Arc<Settings>,
    cancel: CancellationToken,
) {
    let (run, outgoing) = (job.run, link.outgoing.clone());
    tracing::info!(
        "run {run} of `{}` in {} has started",
        job.definition.name,
        job.checkout.repository
    );
    let host = Arc::new(RemoteHost::new(
        outgoing.clone(),
        settings.allow_full,
        cancel.clone(),
    ));
    let end_work = cancel.child_token();
    let listen = async {
        while let Some(Ok(Some(message))) = cancel.run_until_cancelled(link.next()).await {
            match message {
                ToRunner::Reply { id, result } => host.deliver(id, result),
                ToRunner::Cancel => end_work.cancel(),
                ToRunner::Job(_) => break,
            }
        }
        cancel.cancel();
        drop(link);
    };
    let work = async {
        let mut proposal = match objection(&job, &settings) {
            Some(failure) => Proposal::failed(failure),
            None => execute(job, settings.clone(), host.clone(), end_work.clone()).await,
        };
        match &proposal.outcome {
            _ if end_work.is_cancelled() => tracing::warn!("run {run} was stopped"),
            Outcome::Failed(failure) => tracing::warn!("run {run} failed: {failure}"),
            _ => tracing::info!("run {run} is done, and goes to the server"),
        }
        if cancel.is_cancelled() {
            return;
        }
        let pack = std::mem::take(&mut proposal.pack);
        let parts = pack
            .chunks(PACK_PART)
            .map(|part| ToServer::Pack(BASE64_STANDARD.encode(part)));
        for message in parts.chain([ToServer::Done(proposal.into())]) {
            if outgoing.send(message).await.is_err() {
                break;
            }
        }
    };
    tokio::join!(listen, work);
    if let Ok(Err(error)) = tokio::task::spawn_blocking(move || tidy(&settings)).await {
        tracing::warn!("old mirrors and caches were not removed: {error:#}");
    }
}

/// Why this computer will not do `job`.
fn objection(job: &Job, settings: &Settings) -> Option<Failure> {
    if !matches!(job.checkout.source, Source::Remote { .. }) || !job.across.is_empty() {
        return Some(
            Cause::Machine.because("The computer takes only jobs on one repository on GitHub."),
        );
    }
    if job.definition.permissions == Permissions::Full && !settings.allow_full {
        return Some(Cause::Machine.because("The loop has `permissions: full`, which needs `loops runner --allow-full-access` on its computer."));
    }
    // MCP servers and messages are the server's part.
    let mut local = Loop {
        mcp: Selection::None,
        ..job.definition.clone()
    };
    local.outputs.messages = None;
    let missing = settings.missing_for(&local, Some(&job.checkout.repository));
    (!missing.is_empty())
        .then(|| Cause::Refused.because(format!("On the loop's computer: {}", missing.join("\n"))))
}
