//! `loops serve`.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::output::out;
use crate::clock::Clock;
use crate::service::Node;
use crate::settings::Settings;
use crate::web::Server;

#[derive(clap::Args)]
pub struct Args {
    /// What to log, such as `debug` or `warn,loops=info`
    #[arg(
        long,
        env = "LOOPS_LOG",
        default_value = "warn,loops=info",
        value_name = "FILTER"
    )]
    log: String,
    /// How to log [default: text on a terminal, else json]
    #[arg(
        long,
        env = "LOOPS_LOG_FORMAT",
        value_name = "FORMAT",
        ignore_case = true
    )]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        self.start_logging()?;
        super::block_on(serve())?;
        Ok(ExitCode::SUCCESS)
    }

    fn start_logging(&self) -> Result<()> {
        // octocrab logs addresses that hold one-time codes, and errors that we retry.
        let filter =
            EnvFilter::try_new(format!("{},octocrab=off", self.log)).with_context(|| {
                format!(
                    "`{}` is not a log filter; try `info` or `warn,loops=debug`",
                    self.log
                )
            })?;
        let terminal = std::io::stderr().is_terminal();
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .log_internal_errors(false)
            .with_writer(std::io::stderr);
        match (self.log_format, terminal) {
            (Some(Format::Json), _) | (None, false) => logs.json().flatten_event(true).init(),
            _ => logs.with_ansi(terminal).with_target(false).init(),
        }
        Ok(())
    }
}

async fn serve() -> Result<()> {
    let stop = stop_on_signal()?;
    let node = Node::open(Settings::load, Clock::default()).await?;
    let listen = node.service().settings.listen;
    let listener = TcpListener::bind(listen).await.with_context(|| {
        format!("cannot listen on {listen}; set LOOPS_LISTEN to another address")
    })?;
    let address = listener.local_addr()?;
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
    let server = Server::new(node);
    if let Some(link) = server.open_setup(address) {
        out!(
            "Loops has no GitHub App yet. To create it, open this link, which works once:\n\n  {link}\n"
        )?;
    }
    server.run(listener, stop).await?;
    tracing::info!("stopped");
    Ok(())
}

/// The first SIGTERM or SIGINT asks for a clean stop, and a second ends the process at once.
/// SIGHUP only ever asks, since a terminal that closes can send two.
pub(super) fn stop_on_signal() -> Result<CancellationToken> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::windows::{ctrl_c, ctrl_shutdown};
        (ctrl_c()?, ctrl_shutdown()?)
    };
    let stop = CancellationToken::new();
    #[cfg(unix)]
    stop_on_hangup(stop.clone())?;
    let asked = stop.clone();
    tokio::spawn(async move {
        let mut next = async || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        next().await;
        tracing::info!("stopping");
        asked.cancel();
        next().await;
        std::process::exit(1);
    });
    Ok(stop)
}

/// Unless SIGHUP is ignored, as under `nohup`: a handler would undo that.
#[cfg(unix)]
fn stop_on_hangup(stop: CancellationToken) -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    let is_ignored = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    };
    if !is_ignored {
        let mut hangup = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            hangup.recv().await;
            stop.cancel();
        });
    }
    Ok(())
}
