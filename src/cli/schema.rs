//! `loops schema`.

use std::io::Write;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, as this command always does
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        writeln!(std::io::stdout(), "{:#}", crate::config::schema())?;
        Ok(ExitCode::SUCCESS)
    }
}
