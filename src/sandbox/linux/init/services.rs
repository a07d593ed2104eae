//! The background commands beside the main one.

use std::io;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::time::{sleep, timeout};

use super::children::Children;
use super::{Report, in_whole_lines, report};
use crate::sandbox::{Command, Service, Tail};

const TIME_TO_GET_READY: Duration = Duration::from_secs(120);
const TIME_TO_STOP: Duration = Duration::from_secs(2);

pub async fn start(service: &Service, children: &mut Children) -> Result<Child> {
    let (output, writer) = io::pipe()?;
    let streams = [Stdio::null(), writer.try_clone()?.into(), writer.into()];
    let child = children.spawn(&Command::shell(&service.run), streams)?;
    // Gone when this function returns, which tells the thread that nobody waits any more.
    let waiting = Arc::new(service.name.clone());
    let awaited = Arc::downgrade(&waiting);
    report(&Report::Awaiting(Some(service.name.clone())))?;
    let log = thread::spawn(move || {
        let mut log = Tail::default();
        let _ = in_whole_lines(output, |lines| {
            let lines = lines.trim_end_matches('\n');
            log.push(lines);
            match awaited.upgrade() {
                Some(name) => report(&Report::ServiceOutput(name.to_string(), lines.into())),
                None => Ok(()),
            }
        });
        log
    });
    let Some(ready) = &service.ready else {
        return Ok(child);
    };
    let problem = match timeout(TIME_TO_GET_READY, await_ready(ready, &child, children)).await {
        Ok(Ok(())) => return Ok(child),
        Ok(Err(error)) => format!("{error:#}"),
        Err(_) => format!("was not ready after {} s", TIME_TO_GET_READY.as_secs()),
    };
    children.kill_all();
    let log = log.join().unwrap_or_default().text();
    bail!("the service `{}` {problem}\n{log}", service.name)
}

async fn await_ready(ready: &str, service: &Child, children: &mut Children) -> Result<()> {
    loop {
        let quiet = [(); 3].map(|()| Stdio::null());
        let check = children.spawn(&Command::shell(ready), quiet)?;
        if children.wait(&check).await == 0 {
            return Ok(());
        }
        // With code 0, it may have left a daemon behind.
        if let Some(code @ 1..) = children.exit_code(service) {
            bail!("exited with code {code} before it was ready");
        }
        sleep(Duration::from_millis(50)).await;
    }
}

/// Gives the services a moment to leave their files fit for the next start.
pub async fn stop(services: &[Child], children: &mut Children) {
    for service in services {
        let _ = kill_process_group(Pid::from_child(service), Signal::TERM);
    }
    let stopped = async {
        for service in services {
            children.wait(service).await;
        }
    };
    let _ = timeout(TIME_TO_STOP, stopped).await;
}
