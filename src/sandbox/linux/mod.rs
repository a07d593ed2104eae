//! The sandbox on Linux: bubblewrap, with `loops` as the first process inside.

mod bubblewrap;
mod cgroup;
mod disk;
mod init;
mod overlay;
mod port;
mod probe;
mod process;
mod running;
mod toolchains;
mod watchdog;

use serde::{Deserialize, Serialize};

pub use init::first_process;
pub use overlay::{is_opaque, make_whiteout};
pub use probe::probe;
pub use running::{Running, start};

use super::{Command, Ending, Environment, Limits, Service, Stream};

/// Sets npm's prefix. nvm refuses to work if a variable or `~/.npmrc` does.
const NPMRC: &str = "/run/loops/npmrc";

/// The one line that the host sends to the first process. Secrets travel here, never in arguments.
#[derive(Serialize, Deserialize)]
struct Plan {
    env: Environment,
    services: Vec<Service>,
    command: Command,
    limits: Limits,
}

/// The lines that the first process sends to the host.
#[derive(Serialize, Deserialize)]
enum Report {
    Ready,
    /// The service that is waited for from now on.
    Awaiting(Option<String>),
    /// A service's name, and lines that it printed before it was ready.
    ServiceOutput(String, String),
    Output(Stream, String),
    Ended(Ending),
}
