//! A stand-in for GitHub: its REST API, git over HTTP, webhooks and sign-in pages, on loopback.
//!
//! ```ignore
//! let github = GitHub::start();
//! let repo = github.create_repo("acme/widgets");
//! github.install("acme");
//! let issue = repo.open_issue("writer", "It crashes", "Every time.");
//! repo.comment("writer", issue, "/loops run");
//! ```
//!
//! What people do is in `verbs`, what they see in `views`, what can go wrong in `faults` and
//! `switches`. Traffic that breaks GitHub's published description fails the test.

mod api;
mod auth;
mod browsing;
mod call;
mod contract;
mod faults;
mod git;
mod limits;
mod pages;
mod repository;
mod routes;
mod serve;
mod sink;
mod site;
mod switches;
mod text;
mod verbs;
mod views;
mod webhooks;
mod world;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use loops::clock::Clock;
use loops::settings::{AppCredentials, Settings};
use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use url::Url;

// Tests, the playground and the benchmarks each use a part of it.
#[allow(unused_imports)]
pub use {
    api::{CheckRun, Comment, Issue, Review},
    faults::{Fault, Hold},
    serve::Request,
    sink::Message,
    switches::{Rules, Switches, Webhooks},
    verbs::{Job, Repo},
    views::PullRequest,
    webhooks::{Attempt, sign},
};

use site::Site;
use world::World;

pub struct Options {
    pub clock: Clock,
    /// Whether traffic is checked against GitHub's description, and completed from it.
    pub validate: bool,
    /// Serves the API under `/api/v3`, as Enterprise Server does.
    pub enterprise: bool,
    pub listen: SocketAddr,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            clock: Clock::default(),
            validate: true,
            enterprise: false,
            listen: SocketAddr::from(([127, 0, 0, 1], 0)),
        }
    }
}

/// It starts with the organisation `acme`, which owns the App `loops`, and no repository.
#[derive(Clone)]
pub struct GitHub(Arc<Running>);

struct Running {
    world: Arc<Mutex<World>>,
    site: Arc<Site>,
    /// Threads of its own, so that a test may block on git or on a child process.
    runtime: Option<Runtime>,
    _folder: TempDir,
}

impl GitHub {
    pub fn start() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let listen = |address: SocketAddr| {
            let listener = TcpListener::bind(address)
                .unwrap_or_else(|error| panic!("cannot listen on {address}: {error}"));
            let url = format!("http://{}", listener.local_addr().unwrap());
            (listener, url)
        };
        let (main, web) = listen(options.listen);
        let (other, elsewhere) = listen(SocketAddr::new(options.listen.ip(), 0));
        let site = Arc::new(Site::new(web, elsewhere, &options));
        let folder = TempDir::new().unwrap();
        let world = World::new(site.clone(), folder.path().to_owned());
        let world = Arc::new(Mutex::new(world));
        if options.validate {
            // Now, so that the first request does not wait for it.
            contract::load();
        }

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(serve::serve(main, world.clone(), serve::Origin::GitHub));
        runtime.spawn(serve::serve(other, world.clone(), serve::Origin::Elsewhere));
        runtime.spawn(webhooks::deliver(world.clone()));
        Self(Arc::new(Running {
            world,
            site,
            runtime: Some(runtime),
            _folder: folder,
        }))
    }

    /// Of the web pages and of git.
    pub fn url(&self) -> Url {
        self.0.site.web.parse().unwrap()
    }

    pub fn api_url(&self) -> Url {
        self.0.site.api.parse().unwrap()
    }

    pub fn credentials(&self) -> AppCredentials {
        let app = &self.world().app;
        AppCredentials {
            id: app.id(),
            private_key: auth::private_key().into(),
            webhook_secret: app.webhook_secret.clone().unwrap_or_default().into(),
            client_id: Some(app.client_id.clone()),
            client_secret: Some(app.client_secret.clone().into()),
        }
    }

    /// Points `settings` at this GitHub, as its App.
    pub fn configure(&self, settings: &mut Settings) {
        settings.github_url = self.url();
        settings.github_api_url = self.api_url();
        settings.app = Some(self.credentials());
        settings.write_interval = std::time::Duration::ZERO;
    }

    /// The login under which the App writes.
    pub fn bot(&self) -> String {
        self.world().app.bot()
    }

    /// Changes how GitHub behaves from now on.
    pub fn set(&self, change: impl FnOnce(&mut Switches)) {
        change(&mut self.world().switches);
    }

    /// Puts GitHub's clock ahead of ours, or behind.
    pub fn skew_clock(&self, by: chrono::TimeDelta) {
        *self.0.site.skew.lock() = by;
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.world().requests.clone()
    }

    /// Those of [`Self::requests`] that ask to change something that people can see.
    pub fn writes(&self) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(Request::is_write);
        requests
    }

    pub fn forget_requests(&self) {
        self.world().requests.clear();
    }

    /// For a test that breaks GitHub's description on purpose.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.world().violations)
    }

    /// Also done when the last handle is dropped.
    pub fn assert_no_violations(&self) {
        self.0.assert_no_violations();
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.0.world.lock()
    }
}

impl Running {
    fn assert_no_violations(&self) {
        let violations = std::mem::take(&mut self.world.lock().violations);
        assert!(
            violations.is_empty(),
            "traffic that GitHub's description does not allow:\n{}",
            violations.join("\n")
        );
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
        if std::thread::panicking() {
            // They may be why the test failed.
            for violation in &self.world.lock().violations {
                eprintln!("{violation}");
            }
        } else {
            self.assert_no_violations();
        }
    }
}
