//! The sandbox's first process: it starts the services and the command, and reports to the host.
//!
//! Nothing inside can signal or trace it, and when it exits the kernel kills all the others.

mod children;
mod services;

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{
    DumpableBehavior, Resource, Rlimit, getrlimit, set_dumpable_behavior, setrlimit,
};

use self::children::Children;
use super::{Plan, Report, port};
use crate::sandbox::{Command, Ending, Limits, Stream};

pub fn first_process() -> Result<()> {
    ensure!(
        std::process::id() == 1,
        "this command is only for the inside of a sandbox"
    );
    close_inherited()?;
    // When the host runs out of memory, the kernel should take a run and not the server.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    port::hand_over(io::stdin()).context("opening the gateway's port")?;
    report(&Report::Ready)?;

    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;
    thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    restrict(&plan.limits)?;

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let ending = match runtime.enable_all().build()?.block_on(carry_out(plan)) {
        Ok(code) => Ending::Exited(code),
        Err(error) => Ending::NotStarted(format!("{error:#}")),
    };
    Ok(report(&Report::Ended(ending))?)
}

/// Whatever started Loops may have left it open files, and bubblewrap passes those on.
fn close_inherited() -> io::Result<()> {
    let listing = fs::read_dir("/proc/self/fd")?.flatten();
    let open: Vec<_> = listing.map(|entry| entry.path()).collect();
    // The listing names its own descriptor, which is closed by now.
    for path in open.iter().filter(|path| path.is_symlink()) {
        let number = path
            .file_name()
            .and_then(|name| name.to_str()?.parse().ok());
        if let Some(number @ 3..) = number {
            // SAFETY: it is open, and this process has not opened anything of its own yet.
            unsafe { rustix::io::close(number) };
        }
    }
    Ok(())
}

/// These bound what can happen between two looks of the watchdog. They lie beyond its limits, so
/// that it is the watchdog that ends a run, and can say why.
fn restrict(limits: &Limits) -> io::Result<()> {
    let caps = [
        (Resource::Core, 0),
        (Resource::Nproc, limits.processes.saturating_mul(2).max(64)),
        (Resource::Fsize, limits.disk_bytes.saturating_mul(2)),
    ];
    for (resource, cap) in caps {
        let cap = Some(getrlimit(resource).maximum.map_or(cap, |it| it.min(cap)));
        let limit = Rlimit {
            current: cap,
            maximum: cap,
        };
        setrlimit(resource, limit)?;
    }
    Ok(())
}

async fn carry_out(plan: Plan) -> Result<i32> {
    let mut children = Children::new(plan.env)?;
    let mut services = Vec::new();
    for service in &plan.services {
        services.push(services::start(service, &mut children).await?);
    }
    report(&Report::Awaiting(None))?;

    write_files(&plan.command)?;
    let stdin = match plan.command.stdin {
        Some(_) => Stdio::piped(),
        None => Stdio::null(),
    };
    let mut child = children.spawn(&plan.command, [stdin, Stdio::piped(), Stdio::piped()])?;
    if let (Some(mut pipe), Some(text)) = (child.stdin.take(), plan.command.stdin) {
        thread::spawn(move || pipe.write_all(text.as_bytes()));
    }
    let stdout = child.stdout.take().map(|it| forward(it, Stream::Stdout));
    let stderr = child.stderr.take().map(|it| forward(it, Stream::Stderr));

    let code = children.wait(&child).await;
    services::stop(&services, &mut children).await;
    // What the command left running would hold its output open.
    children.kill_all();
    for forwarder in stdout.into_iter().chain(stderr) {
        let _ = forwarder.join();
    }
    Ok(code)
}

fn write_files(command: &Command) -> Result<()> {
    for (path, content) in &command.files {
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)
            .and_then(|()| crate::sandbox::remove(path.as_ref()))
            .and_then(|()| fs::write(path, content))
            .with_context(|| format!("writing {path}"))?;
    }
    Ok(())
}

fn forward(pipe: impl Read + Send + 'static, stream: Stream) -> thread::JoinHandle<io::Result<()>> {
    thread::spawn(move || in_whole_lines(pipe, |text| report(&Report::Output(stream, text))))
}

/// Hands over as many whole lines at a time as have come.
fn in_whole_lines(
    mut pipe: impl Read,
    mut take: impl FnMut(String) -> io::Result<()>,
) -> io::Result<()> {
    const LONGEST_LINE: usize = 8 << 20;
    let (mut pending, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        let count = pipe.read(&mut chunk)?;
        let before = pending.len();
        pending.extend_from_slice(&chunk[..count]);
        let end = match chunk[..count].iter().rposition(|byte| *byte == b'\n') {
            Some(position) => before + position + 1,
            None if count == 0 || pending.len() >= LONGEST_LINE => pending.len(),
            None => continue,
        };
        if end == 0 {
            return Ok(());
        }
        take(String::from_utf8_lossy(&pending[..end]).into_owned())?;
        pending.drain(..end);
    }
}

fn report(report: &Report) -> io::Result<()> {
    let line = serde_json::to_string(report)? + "\n";
    io::stdout().write_all(line.as_bytes())
}
