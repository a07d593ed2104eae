//! Commands.

#[derive(clap::Subcommand)]
pub enum Args {}

impl Args {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        todo!()
    }
}
