//! Starts, limits and ends confined processes.

mod folders;
mod group;
mod output;
mod spec;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

pub use folders::remove;
pub use group::kill_group;
pub use output::{Ending, Event, Finished, Limit, Stream, Tail};
pub use spec::*;
pub use system::{Running, first_process, is_opaque, make_whiteout, probe, start};

/// The work tree, and every command's working folder.
pub const WORKSPACE: &str = "/workspace";
pub const HOME: &str = "/home/agent";
/// The `loops` program, as a sandbox sees it.
pub const PROGRAM: &str = "/run/loops/bin/loops";
/// Where a sandbox finds the gateway.
pub const GATEWAY_URL: &str = "http://127.0.0.1:8787";
/// The hidden subcommand of `loops` that calls [`first_process`].
pub const FIRST_PROCESS: &str = "sandbox-init";

/// The machine cannot run a sandbox. The text says how to fix that.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the sandbox cannot start: {0}")]
pub struct Error(String);

/// What [`probe`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities {
    /// Whether [`WorkTree::Overlay`] works in the probed folder.
    pub overlay: bool,
    /// Whether the kernel enforces the limits on memory and processes, beside the watchdog.
    pub cgroup: bool,
}

/// Runs `command` to its end, and shows each line of its output to `watch`.
///
/// When this returns or is dropped, every process of the sandbox is dead.
pub async fn run(
    spec: &Spec,
    command: Command,
    mut watch: impl FnMut(Stream, &str),
) -> Result<Finished, Error> {
    let mut running = start(spec, command).await?;
    let (mut stdout, mut output) = (Tail::default(), Tail::default());
    loop {
        match running.next().await? {
            Event::Line(stream, line) => {
                watch(stream, &line);
                output.push(&line);
                if stream == Stream::Stdout {
                    stdout.push(&line);
                }
            }
            Event::Ended(ending) => {
                return Ok(Finished {
                    ending,
                    stdout: stdout.text(),
                    output: output.text(),
                });
            }
        }
    }
}
