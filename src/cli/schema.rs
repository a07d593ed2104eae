//! `loops schema`.

use std::process::ExitCode;

use super::output::out;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, as this command always does
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        out!("{:#}", crate::config::schema())?;
        Ok(ExitCode::SUCCESS)
    }
}
