//! Process groups.

use std::io;

/// Kills every process of the group that `leader` leads.
#[cfg(unix)]
pub fn kill_group(leader: u32) -> io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process_group};
    let group = Pid::from_raw(leader.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(kill_process_group(group, Signal::KILL)?)
}

#[cfg(not(unix))]
pub fn kill_group(_: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
