//! Webhook intake, memory and start-up, beside Probot with an empty handler. `wrk` makes the load.

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use itertools::Itertools;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::figures::{REPEATS, mebibytes, milliseconds_since, ratio, row};
use crate::support::github::sign;
use crate::support::scene::{Port, Scene};

pub const FILE: &str = "loops: { triage: { on: issue.opened, if: 'label:wanted', run: 'true' } }";

/// GitHub's own example of `issues.opened` for the scene's repository, and its signature.
pub fn signed(scene: &Scene, label: &str) -> (String, String) {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/tools/node_modules/@octokit/webhooks-examples/api.github.com/index.json"
    );
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let examples = &events
        .iter()
        .find(|event| event["name"] == "issues")
        .unwrap()["examples"];
    let mut payload = examples
        .as_array()
        .unwrap()
        .iter()
        .find(|example| example["action"] == "opened")
        .unwrap()
        .clone();
    let ours = scene.github.last_event("installation.created");
    payload["installation"] = json!({"id": ours["installation"]["id"]});
    payload["repository"]["id"] = scene.repo.id.into();
    payload["repository"]["full_name"] = scene.repo.full_name().into();
    payload["repository"]["default_branch"] = "main".into();
    payload["sender"]["login"] = "writer".into();
    payload["issue"]["user"]["login"] = "writer".into();
    payload["issue"]["labels"] = json!([{"name": label}]);
    let body = payload.to_string();
    (
        sign(
            scene.github.credentials().webhook_secret.expose_secret(),
            body.as_bytes(),
        ),
        body,
    )
}

/// Requests a second, and the p99 in milliseconds. Every `one_in`th is wanted, and each has its own id.
/// `pause` is the milliseconds that a connection waits before each request.
fn load(scene: &Scene, url: &str, one_in: u32, pause: Option<u32>) -> (f64, f64) {
    let pause = pause.map_or(String::new(), |pause| {
        format!("delay = function() return {pause} end")
    });
    let [wanted, other] = ["wanted", "other"]
        .map(|label| signed(scene, label))
        .map(|(signature, body)| format!("{{'{signature}', [==[{body}]==]}}"));
    let script = format!(
        "local wanted, other, count = {wanted}, {other}, 0
         request = function()
           count = count + 1
           local hook = count % {one_in} == 0 and wanted or other
           return wrk.format('POST', '/webhook', {{['Content-Type'] = 'application/json', ['X-GitHub-Event'] = 'issues',
             ['X-GitHub-Delivery'] = string.format('%08x-{:x}', count * 2654435761 % 4294967296), ['X-Hub-Signature-256'] = hook[1]}}, hook[2])
         end
         {pause}
         done = function(all, latency)
           print(all.requests / all.duration * 1e6, latency:percentile(99) / 1e3, all.errors.status + all.errors.timeout)
         end",
        rand::random::<u64>()
    );
    let file = scene.folder().join("load.lua");
    std::fs::write(&file, script).unwrap();
    let output = Command::new("wrk")
        .args(["-t1", "-c32", "-d3s", "-s"])
        .arg(file)
        .arg(url)
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let figures = text
        .lines()
        .last()
        .unwrap()
        .split_whitespace()
        .map(|figure| figure.parse::<f64>().unwrap());
    let (rate, p99, errors) = figures.collect_tuple().unwrap();
    assert_eq!(errors, 0.0, "{text}");
    (rate, p99)
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// The process, and the milliseconds until it took a connection.
fn start(command: &mut Command, url: &str) -> (Running, f64) {
    let begun = Instant::now();
    let mut running = Running(command.stderr(std::process::Stdio::null()).spawn().unwrap());
    while std::net::TcpStream::connect(&url["http://".len()..]).is_err() {
        assert!(
            running.0.try_wait().unwrap().is_none(),
            "{:?} ended",
            command.get_program()
        );
        std::thread::sleep(Duration::from_micros(500));
    }
    (running, milliseconds_since(begun))
}

fn probot(scene: &Scene, port: &Port) -> Command {
    let app = scene.github.credentials();
    let mut command = Command::new("node");
    command
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/examples/bench/probot/server.js"
        ))
        .env("APP_ID", app.id.to_string())
        .env("PRIVATE_KEY", app.private_key.expose_secret())
        .env("WEBHOOK_SECRET", app.webhook_secret.expose_secret())
        .env("PORT", port.address().port().to_string())
        .env("NODE_ENV", "production");
    command
}

const FIGURES: [(&str, &str); 9] = [
    ("start-up", "ms"),
    ("memory, idle", "MiB"),
    ("webhooks a second, a tenth wanted", ""),
    ("their p99", "ms"),
    ("memory, peak under that load", "MiB"),
    ("webhooks a second, a tenth wanted, with pauses of 4 ms", ""),
    ("their p99", "ms"),
    ("webhooks a second, all wanted", ""),
    ("their p99", "ms"),
];

fn trial(scene: &Scene, command: &mut Command, url: &str) -> [f64; 9] {
    let (running, start_up) = start(command, url);
    std::thread::sleep(Duration::from_secs(2));
    let idle = mebibytes(running.0.id(), "VmRSS");
    // Node compiles as it goes, so the first seconds do not count.
    load(scene, url, 10, None);
    let some = load(scene, url, 10, None);
    let peak = mebibytes(running.0.id(), "VmHWM");
    let paced = load(scene, url, 10, Some(4));
    let all = load(scene, url, 1, None);
    [
        start_up, idle, some.0, some.1, peak, paced.0, paced.1, all.0, all.1,
    ]
}

pub async fn measure() {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for repeat in 0..REPEATS {
        let mut scene = crate::quick_scene().await;
        scene.settings.workers = 0;
        crate::serve(&mut scene, FILE).await.stop().await;
        if repeat == 0 {
            println!(
                "| a webhook's body | {} bytes |",
                signed(&scene, "wanted").1.len()
            );
        }
        // What is kept is also handled meanwhile, at the pace that a real GitHub allows.
        scene.github.set(|it| it.delay = Duration::from_millis(80));
        ours.push(trial(&scene, scene.command().arg("serve"), &scene.url));
        let port = Port::reserve();
        theirs.push(trial(&scene, &mut probot(&scene, &port), &port.url()));
    }
    for (at, (name, unit)) in FIGURES.into_iter().enumerate() {
        let [ours, theirs] =
            [&ours, &theirs].map(|trials| trials.iter().map(|trial| trial[at]).collect_vec());
        row(&format!("{name}: Loops"), &ours, unit);
        row(&format!("{name}: Probot"), &theirs, unit);
        ratio("Loops to Probot", &ours, &theirs);
    }
}

/// A server that starts again on an installation, and has compared it with GitHub.
pub async fn idle() {
    let mut scene = crate::quick_scene().await;
    let mut server = crate::serve(&mut scene, FILE).await;
    let (mut resident, mut own) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        server.stop().await;
        server.restart().await;
        tokio::time::sleep(Duration::from_secs(3)).await;
        scene.settle().await;
        resident.push(mebibytes(server.id(), "VmRSS"));
        own.push(mebibytes(server.id(), "RssAnon"));
    }
    server.stop().await;
    row("memory, idle", &resident, "MiB");
    row("of that, not pages of the program's files", &own, "MiB");
}
