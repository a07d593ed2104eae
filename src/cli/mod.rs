//! The command line: a thin door onto the rest.

// They panic when the output is closed: see `output`.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod action;
mod backup;
mod check;
mod completions;
mod doctor;
mod editing;
mod init;
mod inside;
mod new;
mod next;
mod output;
mod remote;
mod run;
mod runner;
mod schema;
mod serve;
mod templates;
mod terminal;
mod tool;
mod workflow;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use output::{out, remark};

/// Runs coding agents on a schedule, on events or on request, and brings back draft pull requests.
#[derive(Parser)]
#[command(name = "loops", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a loop from a template to .loops.yml
    Init(init::Args),
    /// Add a loop to .loops.yml from a description
    New(new::Args),
    /// List the gallery, or print one template
    Templates(templates::Args),
    /// Validate .loops.yml, and show each loop in words
    Check(check::Args),
    /// Show the next times of a schedule
    Next(next::Args),
    /// Run a loop here, with no server
    Run(run::Args),
    /// Run the GitHub App
    Serve(serve::Args),
    #[command(flatten)]
    Remote(remote::Args),
    /// Connect this computer to a server
    Runner(runner::Args),
    /// Do what is due, inside GitHub Actions
    Action(action::Args),
    /// Check the sandbox, agents, keys, App and database
    Doctor(doctor::Args),
    /// Copy the database
    Backup(backup::Args),
    /// Print the JSON Schema of .loops.yml
    Schema(schema::Args),
    /// Print shell completions
    Completions(completions::Args),
    /// Inside a sandbox: call one of the agent's tools
    Tool(tool::Args),
    #[command(flatten)]
    Inside(inside::Args),
}

/// Exits 0 when all is fine, 1 on an error or a failed run, and 2 on wrong usage.
pub fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let as_json = matches
        .subcommand()
        .is_some_and(|(_, given)| matches!(given.try_get_one("json"), Ok(Some(true))));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match cli.command {
        Command::Init(args) => args.run(),
        Command::New(args) => args.run(),
        Command::Templates(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Next(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Remote(args) => args.run(),
        Command::Runner(args) => args.run(),
        Command::Action(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Backup(args) => args.run(),
        Command::Schema(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Tool(args) => args.run(),
        Command::Inside(args) => args.run(),
    };
    result.unwrap_or_else(|error| {
        let message = format!("{error:#}");
        remark!("error: {message}");
        if as_json {
            let _ = out!(
                "{:#}",
                serde_json::json!({"errors": [{"message": message}]})
            );
        }
        ExitCode::FAILURE
    })
}

/// Runs `work` on a runtime of its own, so that commands that need none start faster.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = runtime()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// The runtime that Loops runs on.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        // A debug build needs more than the usual 2 MiB. Pages that stay untouched cost nothing.
        .thread_stack_size(8 << 20)
        .enable_all()
        .build()
}
