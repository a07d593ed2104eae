//! The hidden commands that Loops runs inside a sandbox.

use std::process::ExitCode;

use crate::agent::builtin;
use crate::sandbox;

#[derive(clap::Subcommand)]
pub enum Args {
    #[command(name = sandbox::FIRST_PROCESS, hide = true)]
    FirstProcess,
    #[command(name = builtin::SUBCOMMAND, hide = true)]
    Builtin,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::FirstProcess => sandbox::first_process()?,
            Self::Builtin => super::block_on(builtin::work())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
