//! Running commands.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::io::{self, AsyncReadExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use super::RESULT_BYTES;
use crate::run::shorten;
use crate::sandbox::kill_group;

const MOST_OUTPUT: usize = 32 << 20;
/// How long the pipe is read after the command has ended, if something else keeps it open.
const LAST_OUTPUT: Duration = Duration::from_millis(50);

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
        // One pipe keeps the two streams in order. A file would be emptied by `> /dev/stderr`.
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec bash -c -- "$0" 2>&1"#, &self.command]);
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn()?;
        let mut pipe = child.stdout.take().context("no output")?;
        let mut bytes = Vec::new();
        let problem = self.supervise(child, &mut pipe, &mut bytes).await?;
        // A background process must neither delay the call nor die of it.
        let _ = timeout(LAST_OUTPUT, collect(&mut pipe, &mut bytes)).await;
        tokio::spawn(async move { io::copy(&mut pipe, &mut io::sink()).await });

        let output = String::from_utf8_lossy(&bytes);
        let mut text = shorten(output.trim_end(), RESULT_BYTES);
        if output.len() > RESULT_BYTES {
            let log = NamedTempFile::with_prefix("output-")?.keep()?.1;
            fs::write(&log, &bytes)?;
            text += &format!("\n[all of it is in {}]", log.display());
        }
        match problem {
            Some(problem) => bail!("{}", format!("{text}\n[{problem}]").trim_start()),
            None => Ok(text),
        }
    }

    /// Waits for the command, and gives what went wrong, if anything.
    async fn supervise(
        &self,
        mut child: Child,
        pipe: &mut ChildStdout,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<String>> {
        let seconds = self.timeout.unwrap_or(300);
        let problem = tokio::select! {
            status = child.wait() => {
                let status = status?;
                return Ok((!status.success()).then(|| status.to_string()));
            }
            () = sleep(Duration::from_secs(seconds)) => format!("killed after {seconds} s; `timeout` allows longer"),
            Ok(Flow::TooMuch) = collect(pipe, bytes) => "killed for writing too much output".to_owned(),
        };
        child.id().map_or(Ok(()), kill_group)?;
        child.kill().await?;
        Ok(Some(problem))
    }
}

enum Flow {
    Ended,
    TooMuch,
}

/// What it has read stays in `bytes` if it is cancelled.
async fn collect(pipe: &mut ChildStdout, bytes: &mut Vec<u8>) -> io::Result<Flow> {
    while bytes.len() <= MOST_OUTPUT {
        bytes.reserve(64 << 10);
        if pipe.read_buf(bytes).await? == 0 {
            return Ok(Flow::Ended);
        }
    }
    Ok(Flow::TooMuch)
}
