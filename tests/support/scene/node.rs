//! A server inside the test's process.

use std::sync::Arc;

use loops::clock::Clock;
use loops::service::{self, Service};
use loops::settings::Settings;
use loops::store::Topic;
use loops::web::Server;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Port, within};

pub struct Node {
    pub service: Arc<Service>,
    stop: CancellationToken,
    task: JoinHandle<anyhow::Result<()>>,
    /// Threads of its own, so that a test may block, and so that nothing of it outlives it.
    runtime: Option<Runtime>,
    _port: Option<Port>,
}

impl Node {
    pub async fn start(settings: Settings, clock: Clock, port: Option<Port>) -> Self {
        let filter = std::env::var("LOOPS_LOG").unwrap_or_else(|_| "warn,octocrab=off".to_owned());
        let logs = tracing_subscriber::fmt().with_env_filter(filter);
        // Only the first of a process's servers can set this.
        logs.with_ansi(false).with_test_writer().try_init().ok();

        let runtime = loops::cli::runtime().unwrap();
        let open = async move {
            let listener = TcpListener::bind(settings.listen).await.unwrap();
            (listener, Service::open(settings, clock).await.unwrap())
        };
        let (listener, service) = runtime.spawn(open).await.unwrap();
        let stop = CancellationToken::new();
        let server = Server::new(service::Node::fixed(service.clone()));
        let mut chores = service.store.watch(Topic::Chores);
        let task = runtime.spawn(server.run(listener, stop.clone()));
        // Until it has planned its first chores, it would seem to have nothing to do.
        if service.settings.app.is_some() {
            within("the server's start", chores.changed())
                .await
                .unwrap();
        }
        Self {
            service,
            task,
            stop,
            runtime: Some(runtime),
            _port: port,
        }
    }

    pub async fn stop(mut self) {
        self.stop.cancel();
        (&mut self.task).await.unwrap().unwrap();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // From another thread, since an async test may not wait for a runtime.
        if let Some(runtime) = self.runtime.take() {
            let end = move || runtime.shutdown_timeout(std::time::Duration::from_secs(10));
            std::thread::spawn(end).join().unwrap();
        }
    }
}
