//! Loops that run on their owner's computer.

mod absence;
mod enrolment;
mod runs;
mod untrusted;

use std::process::{Output, Stdio};

use loops::run::{Job, RunState};
use loops::service::runners::{Computer, Link, ToRunner, ToServer};
use loops::settings::Settings;
use loops::store::Run;
use tokio::process::{Child, Command};

use crate::support::scene::{Scene, program, within};
use crate::web::person::{People, Person};

/// A server with no model key, and `writer` with the computer `laptop`.
struct Desk {
    scene: Scene,
    owner: Person,
    token: String,
}

impl Desk {
    /// `keys` are those of the loop `tidy`, in YAML's inline form.
    async fn start(keys: &str) -> Self {
        Self::start_with(keys, |_| {}).await
    }

    async fn start_with(keys: &str, prepare: impl FnOnce(&mut Scene)) -> Self {
        let file = format!("loops:\n  tidy: {{runs-on: Laptop, {keys}}}\n");
        let scene = Scene::start_with(&[], |scene| {
            scene.settings.providers.clear();
            prepare(scene);
        })
        .await;
        // Whoever pushes a loop owns it.
        scene.repo.push("writer", &[(".loops.yml", &file)]);
        scene.settle().await;
        let mut owner = scene.person("writer").await;
        let token = enrol(&mut owner, "laptop").await;
        Self {
            scene,
            owner,
            token,
        }
    }

    /// The real `loops runner`, which has the model's key and nothing of the server's.
    fn command(&self) -> Command {
        let mut command = Command::new(program());
        command
            .args(["runner", "--server", &self.scene.url])
            .env_clear()
            .envs(self.scene.model.env())
            .env("HOME", self.scene.folder().join("home"))
            .env("LOOPS_RUNNER_TOKEN", &self.token)
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    fn runner(&self) -> Child {
        self.command().spawn().unwrap()
    }

    /// A connection over which the test plays the computer.
    async fn connect(&self, token: &str) -> Link<ToServer, ToRunner> {
        let server = self.scene.url.parse().unwrap();
        let computer = Computer::new(&server, token.into(), Settings::new("unused".into()));
        computer.unwrap().connect().await.unwrap()
    }

    async fn take_job(&self) -> (Link<ToServer, ToRunner>, Job) {
        let mut link = self.connect(&self.token).await;
        match within("a job", link.next()).await.unwrap() {
            Some(ToRunner::Job(job)) => (link, *job),
            _ => panic!("no job came:\n{}", self.scene.history().await),
        }
    }

    /// Asks for a run, and gives the issue on which it was asked, without waiting for its end.
    async fn run_now(&self) -> u64 {
        let before = self.scene.runs().await.len();
        let issue = self.scene.repo.open_issue("writer", "Chores", "");
        self.scene.repo.comment("writer", issue, "/loops run tidy");
        self.scene
            .until(async || (self.scene.runs().await.len() > before).then_some(()))
            .await;
        issue
    }

    async fn reaches(&self, wanted: impl Fn(RunState) -> bool) -> Run {
        self.scene
            .until(async || {
                self.scene
                    .runs()
                    .await
                    .pop()
                    .filter(|run| wanted(run.state))
            })
            .await
    }

    async fn ended(&self) -> Run {
        let run = self.reaches(RunState::is_finished).await;
        self.scene.settle().await;
        run
    }

    async fn assert_fails(&self, words: &str) {
        let run = self.ended().await;
        let reason = run.reason.unwrap_or_default();
        assert!(
            run.state == RunState::Failed && reason.contains(words),
            "{}: {reason}",
            run.state
        );
    }
}

async fn enrol(person: &mut Person, name: &str) -> String {
    let page = person
        .post(
            "/computers",
            &[("name", name), ("repository", "acme/widgets")],
        )
        .await;
    page.is(200).find(r"LOOPS_RUNNER_TOKEN=(\S+)")
}

async fn assert_exits_saying(runner: Child, words: &str) {
    let Output { status, stderr, .. } = within("the runner to exit", runner.wait_with_output())
        .await
        .unwrap();
    let stderr = String::from_utf8_lossy(&stderr);
    assert!(
        status.code() == Some(1) && stderr.contains(words),
        "{status}: {stderr}"
    );
}
