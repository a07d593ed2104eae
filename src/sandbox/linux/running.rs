//! A live sandbox, as the host sees it.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::ChildStdout;
use tokio_util::task::AbortOnDropHandle;

use super::probe::advice;
use super::process::Process;
use super::toolchains::Toolchains;
use super::watchdog::Watchdog;
use super::{NPMRC, Plan, Report, port};
use crate::sandbox::{
    Awaited, Command, Ending, Environment, Error, Event, GATEWAY_URL, HOME, Limit, Spec, Tail,
    WorkTree,
};

/// Dropping it kills every process of the sandbox, and waits for that.
pub struct Running {
    process: Arc<Process>,
    watchdog: Watchdog,
    lifeline: UnixStream,
    _port: Option<AbortOnDropHandle<()>>,
    reports: Lines<BufReader<ChildStdout>>,
    lines: VecDeque<Event>,
    output_bytes: u64,
    output_limit: u64,
    ending: Option<Ending>,
    awaited: Awaited,
}

/// Starts the services and then `command`, in a new sandbox.
pub async fn start(spec: &Spec, command: Command) -> Result<Running, Error> {
    Ok(launch(spec, command).await?)
}

async fn launch(spec: &Spec, command: Command) -> Result<Running> {
    let writable = writable_folders(spec);
    for folder in writable.iter().filter(|folder| !folder.exists()) {
        fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()))?;
    }
    let toolchains = Toolchains::of(&spec.machine);
    let (process, pipes) = Process::spawn(spec, &toolchains)?;
    let process = Arc::new(process);
    let proc = process.adopt(pipes.info).await;
    let mut reports = BufReader::new(pipes.reports).lines();
    let Some(Report::Ready) = receive(&mut reports).await else {
        let complaints = process.complaints();
        bail!("{complaints}. {}", advice(&complaints));
    };

    let listener = port::take_over(&pipes.lifeline).context("taking the gateway's port")?;
    let lead = |gateway| AbortOnDropHandle::new(tokio::spawn(port::lead(listener, gateway)));
    let limits = spec.machine.limits;
    let watchdog = Watchdog::start(process.clone(), proc?, writable, limits)?;
    let mut running = Running {
        process,
        watchdog,
        lifeline: pipes.lifeline,
        _port: spec.gateway.clone().map(lead),
        reports,
        lines: VecDeque::new(),
        output_bytes: 0,
        output_limit: limits.output_bytes,
        ending: None,
        awaited: spec.awaited.clone(),
    };
    let plan = serde_json::to_string(&Plan {
        env: environment(spec, toolchains),
        services: spec.services.clone(),
        command,
        limits,
    })?;
    running.lifeline.write_all((plan + "\n").as_bytes()).await?;
    Ok(running)
}

impl Running {
    /// No event is lost if this is cancelled. Every process is dead before [`Event::Ended`] comes.
    pub async fn next(&mut self) -> Result<Event, Error> {
        while self.lines.is_empty() && self.ending.is_none() {
            match receive(&mut self.reports).await {
                Some(Report::Output(stream, text)) => {
                    self.output_bytes += text.len() as u64;
                    if self.output_bytes > self.output_limit {
                        self.ending = Some(Ending::Stopped(Limit::Output(self.output_limit)));
                    } else {
                        let lines = text.lines().map(|line| Event::Line(stream, line.into()));
                        self.lines.extend(lines);
                    }
                }
                Some(Report::Awaiting(name)) => {
                    *self.awaited.lock() = name.map(|name| (name, Tail::default()));
                }
                Some(Report::ServiceOutput(from, lines)) => {
                    if let Some((name, output)) = &mut *self.awaited.lock()
                        && *name == from
                    {
                        output.push(&lines);
                    }
                }
                Some(Report::Ended(ending)) => self.ending = Some(ending),
                Some(Report::Ready) | None => break,
            }
        }
        if let Some(line) = self.lines.pop_front() {
            return Ok(line);
        }
        let stopped = self.watchdog.finish().await.map(Ending::Stopped);
        let ending = stopped.or(self.ending.clone()).ok_or_else(|| {
            let complaints = self.process.complaints();
            anyhow!("its first process was killed from outside. {complaints}")
        })?;
        *self.awaited.lock() = None;
        Ok(Event::Ended(ending))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.process.end();
    }
}

/// `None` when the first process is dead, which can cut its last line short.
async fn receive(reports: &mut Lines<BufReader<ChildStdout>>) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}

fn writable_folders(spec: &Spec) -> Vec<PathBuf> {
    let (WorkTree::Bind(changes) | WorkTree::Overlay { upper: changes, .. }) = &spec.work_tree;
    vec![changes.clone(), spec.home.clone(), spec.tmp.clone()]
}

fn environment(spec: &Spec, toolchains: Toolchains) -> Environment {
    let mut usual = vec![
        ("HOME", HOME),
        ("USER", "agent"),
        ("SHELL", "/bin/bash"),
        ("LANG", "C.UTF-8"),
        ("CI", "true"),
        // The system's folders are read-only, so `npm install -g` and `pip install` go to the home.
        ("NPM_CONFIG_GLOBALCONFIG", NPMRC),
        ("PIP_BREAK_SYSTEM_PACKAGES", "1"),
    ];
    if spec.gateway.is_some() {
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
        usual.extend(proxies.map(|name| (name, GATEWAY_URL)));
        usual.extend(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1,localhost,::1")));
    }
    let usual = usual.into_iter();
    usual
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .chain(toolchains.env)
        .chain(spec.env.clone())
        .collect()
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}
