//! Everything that a story about the server needs: GitHub, a model, a clock and Loops itself.
//!
//! ```ignore
//! let scene = Scene::start("loops: {greet: {run: echo hello > hello.txt}}").await;
//! let issue = scene.ask("/loops run greet").await;
//! assert_eq!(scene.repo.pulls()[0].files, ["hello.txt"]);
//! insta::assert_snapshot!(scene.tidy(&scene.repo.show(issue)));
//! ```
//!
//! The database is SQLite, or a fresh one on the server that `LOOPS_TEST_POSTGRES` names.
//! `LOOPS_LOG=debug` shows more of the server's log beside a failure.

mod node;
mod port;
mod postgres;
mod process;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use loops::clock::Clock;
use loops::run::RunId;
use loops::service::Service;
use loops::settings::Settings;
use loops::store::{Db, Run, RunSearch};
use regex::Regex;
use tempfile::TempDir;

// Tests and the benchmarks each use a part of it.
#[allow(unused_imports)]
pub use {port::Port, postgres::Postgres, process::Process};

use super::github::{GitHub, Options, Repo};
use super::model::Model;
use node::Node;

/// Where the clock starts: a Monday, at eight.
pub const START: &str = "2027-01-04T08:00:00Z";

/// Far more than anything takes, since a loaded machine must not fail a test.
const DEADLINE: Duration = Duration::from_secs(180);

pub struct Scene {
    nodes: Vec<Node>,
    /// A service that runs nothing, to look at the database whoever works on it.
    observer: Option<Arc<Service>>,
    pub github: GitHub,
    /// `acme/widgets`, which is private.
    pub repo: Repo,
    /// With an empty script.
    pub model: Model,
    pub clock: Clock,
    /// Of the next server to start.
    pub settings: Settings,
    /// More variables for [`Self::command`].
    pub variables: Vec<(&'static str, std::ffi::OsString)>,
    /// Of the first server; it stays the same over restarts.
    pub url: String,
    port: Port,
    folder: TempDir,
}

impl Scene {
    /// A running server, whose App is installed on a repository with this `.loops.yml`.
    pub async fn start(loops_yml: &str) -> Self {
        Self::start_with(&[(".loops.yml", loops_yml)], |_| {}).await
    }

    /// The same with any files, after `prepare` has changed the settings or anything else.
    pub async fn start_with(files: &[(&str, &str)], prepare: impl FnOnce(&mut Self)) -> Self {
        let mut scene = Self::new().await;
        if !files.is_empty() {
            scene.repo.push("writer", files);
        }
        prepare(&mut scene);
        scene.serve().await;
        scene.github.install("acme");
        scene.settle().await;
        scene.github.forget_requests();
        scene
    }

    /// With no server yet, and the App installed nowhere.
    pub async fn new() -> Self {
        Self::on(Options::default()).await
    }

    /// The same on a GitHub with these options, whose clock is set to [`START`].
    pub async fn on(options: Options) -> Self {
        let clock = options.clock.clone();
        clock.set(START.parse().unwrap());
        let (github, model) = (GitHub::with(options), Model::start([]).await);
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let url = port.url();
        github.send_webhooks_to(&format!("{url}/webhook"));

        let mut settings = Settings::new(folder.path().join("data"));
        github.configure(&mut settings);
        model.configure(&mut settings);
        settings.listen = port.address();
        settings.public_url = Some(url.parse().unwrap());
        settings.sandbox.program = Some(program());
        if let Ok(server) = std::env::var("LOOPS_TEST_POSTGRES") {
            settings.database_url = Some(postgres::fresh_database(&server).await.into());
        }
        Self {
            nodes: Vec::new(),
            observer: None,
            repo: github.create_repo("acme/widgets"),
            github,
            model,
            clock,
            settings,
            variables: Vec::new(),
            url,
            port,
            folder,
        }
    }

    /// For a test's own files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts a server in this process, or one more. Gives its address; webhooks go to the first.
    pub async fn serve(&mut self) -> String {
        let (mut settings, mut port) = (self.settings.clone(), None);
        if !self.nodes.is_empty() {
            settings.listen = port.insert(Port::reserve()).address();
            if settings.database_url.is_some() {
                settings.data_dir = self.folder().join(format!("data-{}", self.nodes.len()));
            }
        }
        let url = format!("http://{}", settings.listen);
        self.nodes
            .push(Node::start(settings, self.clock.clone(), port).await);
        self.observe().await;
        url
    }

    async fn observe(&mut self) {
        let mut settings = self.settings.clone();
        // Work is waited for if any of the servers could do it.
        settings.workers += self
            .nodes
            .iter()
            .map(|node| node.service.settings.workers)
            .sum::<usize>();
        self.observer = Some(Service::open(settings, self.clock.clone()).await.unwrap());
    }

    /// Stops every server in this process, as SIGTERM would. Webhooks fail until the next starts.
    pub async fn stop(&mut self) {
        for node in self.nodes.drain(..) {
            within("the server to stop", node.stop()).await;
        }
    }

    /// Ends every server in this process wherever it is, as a kill would.
    pub fn crash(&mut self) {
        self.nodes.clear();
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.serve().await;
        self.settle().await;
    }

    /// Not through a server's own connections, which end with it.
    pub async fn db(&self) -> Db {
        let observer = self.observer.as_ref().expect("no server has started");
        observer.store.read().await.unwrap()
    }

    /// The first server's, or with none in this process one that shares the database.
    pub fn service(&self) -> Arc<Service> {
        let running = self.nodes.first().map(|node| &node.service);
        running
            .or(self.observer.as_ref())
            .expect("no server has started")
            .clone()
    }

    /// Waits until every webhook is delivered and nothing is left to do at the present time.
    pub async fn settle(&self) {
        let observer = self.observer.as_ref().expect("no server has started");
        let quiet = async {
            loop {
                self.github.delivered().await;
                let before = self.github.activity();
                observer.idle().await.unwrap();
                if self.github.activity() == before {
                    break;
                }
            }
        };
        let settled = tokio::time::timeout(DEADLINE, quiet).await.is_ok();
        self.github.assert_no_violations();
        assert!(
            settled,
            "the server did not settle:\n{}",
            self.history().await
        );
    }

    /// Moves the clock on, and settles.
    pub async fn advance(&self, by: TimeDelta) {
        self.clock.advance(by);
        self.settle().await;
    }

    /// Moves the clock to `2027-01-05T09:00:00Z`, and settles.
    pub async fn advance_to(&self, time: &str) {
        self.clock.set(time.parse::<DateTime<Utc>>().unwrap());
        self.settle().await;
    }

    /// Lets time pass in steps, for retries that back off, until `done` holds.
    pub async fn advance_until(&self, step: TimeDelta, mut done: impl AsyncFnMut() -> bool) {
        self.settle().await;
        for _ in 0..100 {
            if done().await {
                return;
            }
            self.advance(step).await;
        }
        panic!("not done after 100 steps:\n{}", self.history().await);
    }

    /// Waits until `look` finds something, for states that do not last until all has settled.
    pub async fn until<T>(&self, look: impl AsyncFnMut() -> Option<T>) -> T {
        match tokio::time::timeout(DEADLINE, poll(look)).await {
            Ok(found) => found,
            Err(_) => panic!("it did not come to that:\n{}", self.history().await),
        }
    }

    /// `writer` opens an issue and writes `comment` on it. Gives its number once all has settled.
    pub async fn ask(&self, comment: &str) -> u64 {
        let issue = self.repo.open_issue("writer", "Chores", "");
        self.say(issue, comment).await;
        issue
    }

    /// `writer` comments. Gives the newest reply on that issue once all has settled, if any.
    pub async fn say(&self, number: u64, comment: &str) -> String {
        self.repo.comment("writer", number, comment);
        self.settle().await;
        self.repo
            .replies(number)
            .pop()
            .map(|reply| reply.body)
            .unwrap_or_default()
    }

    /// Every run of every repository, oldest first.
    pub async fn runs(&self) -> Vec<Run> {
        let mut db = self.db().await;
        let repos = self.github.repos();
        let search = RunSearch {
            visible: &repos.iter().map(|repo| repo.id.cast_signed()).collect_vec(),
            loop_id: None,
            state: None,
            before: RunId::MAX,
        };
        let mut runs = db.search_runs(&search, 1_000_000).await.unwrap();
        runs.reverse();
        runs
    }

    pub async fn last_run(&self) -> Run {
        self.runs().await.pop().expect("there is no run")
    }

    /// A line for each run: its loop, its state and the reason.
    pub async fn history(&self) -> String {
        let line = |run: Run| {
            let reason = run
                .reason
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            format!("{} {}{reason}", run.definition.name, run.state)
        };
        self.tidy(&self.runs().await.into_iter().map(line).join("\n"))
    }

    /// For snapshots: without the ports, commit ids, GitHub ids and durations that vary.
    pub fn tidy(&self, text: &str) -> String {
        let github = self.github.url();
        let text = text
            .replace(&self.url, "https://loops.test")
            .replace(github.as_str(), "https://github.test/");
        [
            (r"\b[0-9a-f]{40}\b", "[commit]"),
            (r"\b50000[0-9]{5}\b", "[id]"),
            (
                r"\b(?:[0-9]+ ?m(?:in)? )?[0-9]+(?:\.[0-9]+)? ?m?s\b",
                "[time]",
            ),
        ]
        .into_iter()
        .fold(text, |text, (pattern, mark)| {
            let pattern = Regex::new(&format!("(?-u){pattern}")).unwrap();
            pattern.replace_all(&text, mark).into_owned()
        })
    }
}

/// The `loops` that `TESTED_PROGRAM` names, else the one that was built with this test or example.
pub fn program() -> PathBuf {
    let beside_examples = || {
        let example = std::env::current_exe().unwrap();
        example.parent().unwrap().with_file_name("loops")
    };
    std::env::var_os("TESTED_PROGRAM")
        .or(option_env!("CARGO_BIN_EXE_loops").map(Into::into))
        .map_or_else(beside_examples, PathBuf::from)
}

/// Fails the test if `work` takes minutes.
pub async fn within<T>(what: &str, work: impl Future<Output = T>) -> T {
    let done = tokio::time::timeout(DEADLINE, work).await;
    done.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// Looks again and again until there is something.
pub async fn poll<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    loop {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
