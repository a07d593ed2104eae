//! Running commands.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::RESULT_BYTES;
use crate::run::shorten;

const MOST_OUTPUT: u64 = 32 << 20;

/// Run a command in a new bash at the top of the repository, with no input.
/// What it starts with `&` keeps running for later calls.
#[derive(Deserialize, JsonSchema)]
pub struct Shell {
    command: String,
    /// Seconds until it is killed. Default: 300.
    timeout: Option<u64>,
}

impl Shell {
    pub async fn run(self) -> Result<String> {
        // With a file rather than a pipe, a background process neither delays the call nor dies of it.
        let log = NamedTempFile::with_prefix("output-")?;
        let output = File::options().append(true).open(&log)?;
        let mut command = Command::new("bash");
        command
            .args(["-c", "--", &self.command])
            .stdin(Stdio::null());
        command.stdout(output.try_clone()?).stderr(output);
        #[cfg(unix)]
        command.process_group(0);
        let problem = self.supervise(command.spawn()?, log.as_file()).await?;

        let mut bytes = Vec::new();
        log.as_file().take(MOST_OUTPUT).read_to_end(&mut bytes)?;
        let output = String::from_utf8_lossy(&bytes);
        let mut text = shorten(output.trim_end(), RESULT_BYTES);
        if output.len() > RESULT_BYTES {
            text += &format!("\n[all of it is in {}]", log.keep()?.1.display());
        }
        match problem {
            Some(problem) => bail!("{}", format!("{text}\n[{problem}]").trim_start()),
            None => Ok(text),
        }
    }

    /// Waits for the command, and gives what went wrong, if anything.
    async fn supervise(&self, mut child: Child, log: &File) -> Result<Option<String>> {
        let (start, seconds) = (Instant::now(), self.timeout.unwrap_or(300));
        let problem = loop {
            let exit = tokio::time::timeout(Duration::from_millis(50), child.wait());
            if let Ok(status) = exit.await {
                let status = status?;
                return Ok((!status.success()).then(|| status.to_string()));
            } else if start.elapsed().as_secs() >= seconds {
                break format!("killed after {seconds} s; `timeout` allows longer");
            } else if log.metadata()?.len() > MOST_OUTPUT {
                break "killed for writing too much output".to_owned();
            }
        };
        #[cfg(unix)]
        if let Some(group) = child
            .id()
            .and_then(|id| rustix::process::Pid::from_raw(id as i32))
        {
            rustix::process::kill_process_group(group, rustix::process::Signal::KILL)?;
        }
        child.kill().await?;
        Ok(Some(problem))
    }
}
