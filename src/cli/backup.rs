//! `loops backup`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::out;
use crate::service::backup::{back_up, restore};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// The backup, a SQLite file [default: loops-DATE-TIME.sqlite]
    file: Option<PathBuf>,
    /// Fill an empty database from FILE. With LOOPS_DATABASE_URL set, this moves to PostgreSQL
    #[arg(long, requires = "file")]
    restore: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let settings = Settings::load()?;
        let now = chrono::Utc::now();
        let usual = || now.format("loops-%Y%m%d-%H%M%S.sqlite").to_string().into();
        let file = self.file.unwrap_or_else(usual);
        if self.restore {
            let rows = super::block_on(restore(&settings, &file, now))?;
            out!("Restored {rows} rows from {}.", file.display())?;
        } else {
            super::block_on(back_up(&settings, &file))?;
            out!("{}", file.display())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
