//! Systems other than Linux, where nothing can be confined and so nothing is run.

use std::path::Path;

use super::{Abilities, Command, Error, Event, Machine, Spec};

pub enum Running {}

impl Running {
    pub async fn next(&mut self) -> Result<Event, Error> {
        match *self {}
    }
}

fn needs_linux() -> Error {
    Error("running a loop needs Linux. Use a Linux machine, a virtual machine or WSL 2".into())
}

pub async fn start(_: &Spec, _: Command) -> Result<Running, Error> {
    Err(needs_linux())
}

pub async fn probe(_: &Machine, _: &Path) -> Result<Abilities, Error> {
    Err(needs_linux())
}

pub fn first_process() -> anyhow::Result<()> {
    Err(needs_linux().into())
}

pub fn is_opaque(_: &Path) -> bool {
    false
}

pub fn make_whiteout(_: &Path) -> std::io::Result<()> {
    Err(std::io::Error::other(needs_linux()))
}
