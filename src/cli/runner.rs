//! `loops runner`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use url::Url;

use crate::service::runners::Computer;
use crate::settings::Settings;

#[derive(clap::Args)]
#[command(
    after_help = "LOOPS_RUNNER_TOKEN must hold the token from the dashboard's Computers page."
)]
pub struct Args {
    /// The address of the server's dashboard
    #[arg(long, env = "LOOPS_SERVER", value_name = "URL")]
    server: Url,
    /// Also run loops that have `permissions: full`
    #[arg(long)]
    allow_full_access: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let token = std::env::var("LOOPS_RUNNER_TOKEN")
            .ok()
            .filter(|token| !token.trim().is_empty());
        let token = token.context(
            "LOOPS_RUNNER_TOKEN is not set; enrol this computer on the dashboard, under Computers",
        )?;
        let settings = Settings {
            allow_full: self.allow_full_access,
            ..own_settings()?
        };
        super::output::log("warn,loops=info");
        super::block_on(async {
            let computer = Computer::new(&self.server, token.into(), settings)?;
            computer.serve(&super::serve::stop_on_signal()?).await
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// With no API key, Claude Code's own long-lived token stands in for one.
fn own_settings() -> Result<Settings> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut environment: BTreeMap<_, _> = variables.collect();
    if let Some(token) = environment.remove("CLAUDE_CODE_OAUTH_TOKEN") {
        environment
            .entry("ANTHROPIC_API_KEY".into())
            .or_insert(token);
    }
    Settings::from_sources(&environment, Settings::file_here()?.as_deref())
}
