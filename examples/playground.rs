//! The stand-in for GitHub on its own, to try Loops without an account. See `docs/playground.md`.

#[path = "../tests/support"]
mod support {
    #[expect(dead_code, reason = "the tests use the rest")]
    pub mod github;
}

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use include_dir::{Dir, include_dir};
use secrecy::ExposeSecret;
use tokio::signal::unix::{SignalKind, signal};

use support::github::{GitHub, Options};

static SAMPLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples/sample");

/// Runs a stand-in for GitHub that holds an App and a sample repository, until it is interrupted
#[derive(Parser)]
struct Args {
    /// Where the stand-in listens
    #[arg(long, default_value = "127.0.0.1:4000")]
    listen: SocketAddr,
    /// Where `loops serve` will listen; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:3000")]
    server: SocketAddr,
    /// Where to write the variables for `loops serve`
    #[arg(long, default_value = "target/playground.env")]
    env: PathBuf,
    /// One more repository in `acme`, empty, to push a project to
    #[arg(long = "repo", value_name = "NAME")]
    repos: Vec<String>,
    /// Make the repositories public
    #[arg(long)]
    public: bool,
    /// Leave installing the App to you
    #[arg(long)]
    no_install: bool,
    /// How long each call takes, such as `80ms`
    #[arg(long, default_value = "0s")]
    delay: humantime::Duration,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let server = match args.server.port() {
        0 => TcpListener::bind(args.server)?.local_addr()?,
        _ => args.server,
    };
    let listen = args.listen;
    TcpListener::bind(listen)
        .with_context(|| format!("cannot listen on {listen}; try --listen"))?;
    let github = GitHub::with(Options {
        listen,
        validate: false,
        ..Options::default()
    });
    populate(&github, &args);
    github.send_webhooks_to(&format!("http://{server}/webhook"));
    github.allow_callback(&format!("http://{server}/sign-in/callback"));

    let folder = tempfile::tempdir()?;
    write_variables(&args.env, &github, server, folder.path())
        .with_context(|| format!("cannot write {}", args.env.display()))?;
    let (url, env) = (github.url(), args.env.display());
    println!("This is a stand-in for GitHub, at {url}. It forgets everything when it ends.\n");
    println!("Start Loops:    source {env} && cargo run -- serve");
    println!(
        "Clone:          git clone {}",
        github.repos()[0].remote("writer")
    );
    println!("See what's new: curl {url}acme/widgets");
    println!("\ndocs/playground.md says how to comment, open an issue, merge and more.");

    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
    Ok(std::fs::remove_file(&args.env)?)
}

fn populate(github: &GitHub, args: &Args) {
    github.set(|it| it.delay = args.delay.into());
    for user in ["admin", "writer", "reader", "stranger"] {
        github.personal_token(user);
    }
    let sample = github.create_empty_repo("acme/widgets");
    sample.push("writer", &files_in(&SAMPLE));
    sample.create_labels(&["bug", "documentation", "enhancement", "question"]);
    sample.open_issue("writer", "Chores", "A place to give Loops commands.");
    for name in &args.repos {
        github.create_empty_repo(&format!("acme/{name}"));
    }
    if args.public {
        github.repos().iter().for_each(|repo| repo.make_public());
    }
    if !args.no_install {
        github.install("acme");
    }
}

fn files_in<'a>(folder: &'a Dir<'a>) -> Vec<(&'a str, &'a str)> {
    let here = folder
        .files()
        .filter_map(|file| file.path().to_str().zip(file.contents_utf8()));
    here.chain(folder.dirs().flat_map(files_in)).collect()
}

/// The data folder and the settings file are the playground's own, so that no real server's are used.
fn write_variables(file: &Path, github: &GitHub, server: SocketAddr, folder: &Path) -> Result<()> {
    let (app, settings) = (github.credentials(), folder.join("loops.toml"));
    std::fs::write(&settings, "")?;
    let client_secret = app.client_secret.unwrap_or_default();
    let variables = [
        ("SETTINGS", settings.display().to_string()),
        ("DATA_DIR", folder.join("data").display().to_string()),
        ("DATABASE_URL", String::new()),
        ("LISTEN", server.to_string()),
        ("PUBLIC_URL", format!("http://{server}")),
        ("GITHUB_URL", github.url().into()),
        ("GITHUB_API_URL", github.api_url().into()),
        ("WRITE_INTERVAL", "0s".to_owned()),
        ("APP_ID", app.id.to_string()),
        ("PRIVATE_KEY", app.private_key.expose_secret().to_owned()),
        (
            "WEBHOOK_SECRET",
            app.webhook_secret.expose_secret().to_owned(),
        ),
        ("CLIENT_ID", app.client_id.unwrap_or_default()),
        ("CLIENT_SECRET", client_secret.expose_secret().to_owned()),
    ];
    let line = |(name, value): (&str, String)| {
        format!("export LOOPS_{name}='{}'\n", value.replace('\'', r"'\''"))
    };
    // All at once, since a script may be waiting for the file.
    let beside = file.parent().unwrap_or(folder);
    std::fs::create_dir_all(beside)?;
    let draft = tempfile::NamedTempFile::new_in(beside)?;
    std::fs::write(&draft, variables.map(line).concat())?;
    draft.persist(file)?;
    Ok(())
}
