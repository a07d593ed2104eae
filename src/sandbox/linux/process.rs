//! Bubblewrap's process on the host, and the first process of its sandbox.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, pidfd_send_signal};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::net::unix::pipe::Receiver;
use tokio::process::ChildStdout;

use super::bubblewrap::Arguments;
use super::cgroup::Cgroup;
use super::overlay::Mount;
use super::toolchains::Toolchains;
use crate::sandbox::{Spec, WorkTree};

pub struct Process {
    bubblewrap: Mutex<Child>,
    first: OnceLock<OwnedFd>,
    pub cgroup: Option<Cgroup>,
}

pub struct Pipes {
    /// The port comes out and the plan goes in. The first process ends when this closes, and so also when Loops is killed.
    pub lifeline: UnixStream,
    pub reports: ChildStdout,
    pub info: Receiver,
}

impl Process {
    pub fn spawn(spec: &Spec, toolchains: &Toolchains) -> Result<(Self, Pipes)> {
        let program = spec.machine.find("bwrap").context(
            "bubblewrap (bwrap) is not on the PATH. \
             Install it: `apt install bubblewrap` or `dnf install bubblewrap`",
        )?;
        let (info, info_writer) = io::pipe()?;
        let Arguments {
            words,
            mut descriptors,
        } = Arguments::new(spec, toolchains, info_writer.into())?;
        // With no reader, as when Loops is killed, bubblewrap would die and leave its child waiting for it.
        descriptors.push(info.try_clone()?.into());
        let overlay = match &spec.work_tree {
            WorkTree::Bind(_) => None,
            WorkTree::Overlay { lower, upper, work } => Some(Mount::prepare(lower, upper, work)?),
        };
        let failure = match overlay {
            Some(_) => "mounting the work tree as an overlay failed".into(),
            None => format!("running {} failed", program.display()),
        };
        let cgroup = Cgroup::create(&spec.machine.limits)?;
        let membership = cgroup.as_ref().map(Cgroup::membership).transpose()?;

        let mut command = Command::new(program);
        // In a group of its own, Ctrl-C reaches only Loops, which then ends the sandbox in order.
        command.args(words).env_clear().process_group(0);
        let (lifeline, its_end) = std::os::unix::net::UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        command.stdin(OwnedFd::from(its_end));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let before_exec = move || {
            for descriptor in &descriptors {
                fcntl_setfd(descriptor, FdFlags::empty())?;
            }
            if let Some(membership) = &membership {
                rustix::io::write(membership, b"0")?;
            }
            overlay.as_ref().map_or(Ok(()), Mount::enter)
        };
        // SAFETY: the closure makes system calls only; it neither allocates nor takes a lock.
        let mut child = unsafe { command.pre_exec(before_exec) }
            .spawn()
            .context(failure)?;

        let pipes = Pipes {
            lifeline: UnixStream::from_std(lifeline)?,
            reports: ChildStdout::from_std(child.stdout.take().context("no standard output")?)?,
            info: Receiver::from_owned_fd(info.into())?,
        };
        let process = Self {
            bubblewrap: Mutex::new(child),
            first: OnceLock::new(),
            cgroup,
        };
        Ok((process, pipes))
    }

    /// Takes hold of the first process, and gives the sandbox's own `/proc`.
    pub async fn adopt(&self, mut info: Receiver) -> Result<PathBuf> {
        #[derive(serde::Deserialize)]
        struct Info {
            #[serde(rename = "child-pid")]
            first: i32,
        }
        let mut json = Vec::new();
        info.read_to_end(&mut json).await?;
        let Info { first } = serde_json::from_slice(&json)?;
        let pid = Pid::from_raw(first).context("bubblewrap named no process")?;
        let handle = pidfd_open(pid, PidfdFlags::empty())?;
        self.first.get_or_init(|| handle);
        Ok(format!("/proc/{first}/root/proc").into())
    }

    /// Blocks until every process of the sandbox is dead.
    ///
    /// The kernel kills a namespace's processes, and waits for them, before it lets the first one
    /// go; and bubblewrap waits for that one. Errors only say that all this has happened already.
    pub fn end(&self) {
        let mut bubblewrap = self.bubblewrap.lock();
        if let Some(first) = self.first.get() {
            let _ = pidfd_send_signal(first, Signal::KILL);
        } else if let Ok(None) = bubblewrap.try_wait() {
            let _ = kill_process_group(Pid::from_child(&bubblewrap), Signal::KILL);
        }
        let _ = bubblewrap.wait();
    }

    /// Ends the sandbox, and gives what bubblewrap and the first process complained of.
    pub fn complaints(&self) -> String {
        self.end();
        let mut text = String::new();
        if let Some(mut stderr) = self.bubblewrap.lock().stderr.take() {
            let _ = stderr.read_to_string(&mut text);
        }
        text.trim().to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
