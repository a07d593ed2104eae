//! `loops completions`.

use std::process::ExitCode;

use clap::CommandFactory;

use super::output::write;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "loops", &mut script);
        write(format_args!("{}", String::from_utf8(script)?))?;
        Ok(ExitCode::SUCCESS)
    }
}
