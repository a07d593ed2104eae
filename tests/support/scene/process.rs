//! The real `loops serve`, for tests that kill it.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;

use super::{Port, Scene, poll, program, within};

/// Killed when it is dropped.
pub struct Process {
    pub url: String,
    command: Command,
    child: Child,
    log: PathBuf,
    port: Option<Port>,
}

impl Scene {
    /// `loops`, with no variables but those that stand for the scene's GitHub, App, model, data
    /// folder, database, workers and address. `loops.toml` in [`Self::folder`] is read, if it is there.
    pub fn command(&self) -> Command {
        let settings = &self.settings;
        let mut command = Command::new(program());
        command
            .env_clear()
            .envs(self.model.env())
            .env("HOME", self.folder())
            .env("XDG_CONFIG_HOME", self.folder())
            .env("LOOPS_DATA_DIR", &settings.data_dir)
            .env("LOOPS_LISTEN", settings.listen.to_string())
            .env("LOOPS_PUBLIC_URL", &self.url)
            .env("LOOPS_WORKERS", settings.workers.to_string())
            .env("LOOPS_GITHUB_URL", settings.github_url.as_str())
            .env("LOOPS_GITHUB_API_URL", settings.github_api_url.as_str())
            .env("LOOPS_WRITE_INTERVAL", "0s")
            .envs(self.variables.clone())
            .envs(
                settings
                    .database_url
                    .iter()
                    .map(|url| ("LOOPS_DATABASE_URL", url.expose_secret())),
            );
        if let Some(app) = &settings.app {
            command
                .env("LOOPS_APP_ID", app.id.to_string())
                .env("LOOPS_PRIVATE_KEY", app.private_key.expose_secret())
                .env("LOOPS_WEBHOOK_SECRET", app.webhook_secret.expose_secret())
                .envs(app.client_id.iter().map(|id| ("LOOPS_CLIENT_ID", id)))
                .envs(
                    app.client_secret
                        .iter()
                        .map(|it| ("LOOPS_CLIENT_SECRET", it.expose_secret())),
                );
        }
        command
    }

    /// Starts `loops serve` at the scene's address. It knows only the real time, so the scene's
    /// clock is set to that, and must not be moved.
    pub async fn spawn(&mut self) -> Process {
        self.spawn_on(self.command(), None).await
    }

    /// One more, with a port of its own, and on PostgreSQL a data folder of its own.
    pub async fn spawn_another(&mut self) -> Process {
        let (mut command, port) = (self.command(), Port::reserve());
        command.env("LOOPS_LISTEN", port.address().to_string());
        if self.settings.database_url.is_some() {
            let folder = format!("data-{}", port.address().port());
            command.env("LOOPS_DATA_DIR", self.folder().join(folder));
        }
        self.spawn_on(command, Some(port)).await
    }

    async fn spawn_on(&mut self, mut command: Command, port: Option<Port>) -> Process {
        self.clock.set(chrono::Utc::now());
        let address = port.as_ref().unwrap_or(&self.port).address();
        let log = self.folder().join(format!("server-{}.log", address.port()));
        let file = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .unwrap();
        command
            .arg("serve")
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        let mut process = Process {
            url: format!("http://{address}"),
            child: command.spawn().unwrap(),
            command,
            log,
            port,
        };
        process.listening().await;
        self.observe().await;
        process
    }
}

impl Process {
    async fn listening(&mut self) {
        let address = self.url["http://".len()..].to_owned();
        let connected = poll(async || {
            if let Some(status) = self.child.try_wait().unwrap() {
                panic!("the server ended with {status}:\n{}", self.log());
            }
            TcpStream::connect(&address).await.ok()
        });
        within("the server to listen", connected).await;
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Of all its lives.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// SIGTERM, and the wait for its end.
    pub async fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        within(
            "the server to stop",
            poll(async || self.child.try_wait().unwrap()),
        )
        .await
    }

    /// Kills it if it still runs, and starts it as before.
    pub async fn restart(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
        self.listening().await;
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let skipped = log.lines().count().saturating_sub(20);
            log.lines()
                .skip(skipped)
                .for_each(|line| eprintln!("{line}"));
        }
    }
}
