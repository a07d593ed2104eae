//! Starts processes and reaps them, orphans included, as a first process must.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};
use tokio::signal::unix::{self, SignalKind};

use crate::sandbox::{Command, Environment};

pub struct Children {
    env: Environment,
    deaths: unix::Signal,
    /// Of the processes that were started here.
    exit_codes: HashMap<Pid, Option<i32>>,
}

impl Children {
    pub fn new(env: Environment) -> Result<Self> {
        Ok(Self {
            env,
            deaths: unix::signal(SignalKind::child())?,
            exit_codes: HashMap::new(),
        })
    }

    /// The new process leads a group of its own, so its `kill 0` spares the others.
    pub fn spawn(&mut self, command: &Command, streams: [Stdio; 3]) -> Result<Child> {
        let [stdin, stdout, stderr] = streams;
        let (program, arguments) = command.words.split_first().context("no command")?;
        let child = std::process::Command::new(program)
            .args(arguments)
            .env_clear()
            .envs(self.env.iter().chain(&command.env))
            .process_group(0)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .map_err(|error| match (error.kind(), self.env.get("PATH")) {
                (ErrorKind::NotFound, Some(path)) if !program.contains('/') => anyhow!(
                    "{program} is not on the PATH, which is `{path}`. A PATH in `env` replaces the usual one, and is not expanded"
                ),
                _ => anyhow!("running {program}: {error}"),
            })?;
        self.exit_codes.insert(Pid::from_child(&child), None);
        Ok(child)
    }

    pub fn exit_code(&mut self, child: &Child) -> Option<i32> {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if let Some(code @ None) = self.exit_codes.get_mut(&pid) {
                let signal = status.terminating_signal().map(|signal| 128 + signal);
                *code = status.exit_status().or(signal);
            }
        }
        *self.exit_codes.get(&Pid::from_child(child))?
    }

    pub async fn wait(&mut self, child: &Child) -> i32 {
        loop {
            if let Some(code) = self.exit_code(child) {
                return code;
            }
            self.deaths.recv().await;
        }
    }

    pub fn kill_all(&self) {
        // To the kernel, group 1 means every process in the namespace but the caller.
        let _ = kill_process_group(Pid::INIT, Signal::KILL);
    }
}
