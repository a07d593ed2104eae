//! `loops serve`, from no credentials to an App.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::person::{Person, http};
use crate::support::model::KEY;
use crate::support::scene::{Scene, within};

pub struct Serve {
    process: Child,
    pub url: String,
}

impl Serve {
    async fn start(scene: &Scene) -> Self {
        let mut process = Command::from(scene.command())
            .arg("serve")
            .env_remove("ANTHROPIC_API_KEY")
            .env_remove("OPENAI_API_KEY")
            .env_remove("LOOPS_PUBLIC_URL")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let first = log.next_line().await.unwrap().unwrap();
        let listening: Value = first.parse().expect(&first);
        tokio::spawn(async move {
            while let Ok(Some(line)) = log.next_line().await {
                eprintln!("{line}");
            }
        });
        Self {
            process,
            url: format!("http://{}", listening["address"].as_str().unwrap()),
        }
    }

    /// The path of the link that it printed.
    pub async fn link(&mut self) -> String {
        let mut lines = BufReader::new(self.process.stdout.as_mut().unwrap()).lines();
        loop {
            let line = lines.next_line().await.unwrap().expect("a link");
            if let Some(at) = line.find("/setup?token=") {
                return line[at..].to_owned();
            }
        }
    }

    /// Gives what else it printed.
    async fn stop(self, signal: Signal) -> Vec<u8> {
        kill_process(
            Pid::from_raw(self.process.id().unwrap().cast_signed()).unwrap(),
            signal,
        )
        .unwrap();
        let output = within("the server to stop", self.process.wait_with_output())
            .await
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }
}

/// A server with no App and no model key.
pub async fn fresh() -> (Scene, Serve) {
    let mut scene = Scene::new().await;
    scene.settings.app = None;
    scene.clock.set(chrono::Utc::now());
    let server = Serve::start(&scene).await;
    (scene, server)
}

async fn operator(server: &mut Serve) -> Person {
    let mut operator = Person::visitor(&server.url);
    operator.csrf = operator
        .get(&server.link().await)
        .await
        .is(200)
        .field("csrf");
    operator
}

#[tokio::test]
async fn the_link_lets_one_browser_in_and_a_restart_prints_a_new_one() {
    let (scene, mut server) = fresh().await;
    let link = server.link().await;
    let (mut first, mut second) = (Person::visitor(&server.url), Person::visitor(&server.url));
    for path in [
        "/setup",
        "/setup?token=guess",
        "/setup/key",
        "/setup/install",
    ] {
        first.get(path).await.is(403).has("Open the set-up link");
    }
    first.get("/sign-in").await.is(503).has("not set up yet");
    first.post("/webhook", &[]).await.is(503);
    first.get("/readyz").await.is(200);

    first.get(&link).await.is(200);
    second.get(&link).await.is(403).has("has been used");
    first.get(&link).await.is(200);
    first
        .post("/setup", &[("address", &server.url)])
        .await
        .is(403)
        .has("another site");

    server.stop(Signal::INT).await;
    let mut server = Serve::start(&scene).await;
    Person::visitor(&server.url).get(&link).await.is(403);
    operator(&mut server).await;
}

#[tokio::test]
async fn a_wrong_form_keeps_what_was_typed_and_can_be_put_right() {
    let (_scene, mut server) = fresh().await;
    let mut operator = operator(&mut server).await;
    for (field, typed, mistake) in [
        ("address", "loops.example.com", "must start with https://"),
        ("address", "https://example.com/loops", "a host of its own"),
        ("organisation", "https://github.com/acme", "as it appears"),
        (
            "name",
            "A name that is far too long for GitHub",
            "34 characters",
        ),
    ] {
        let mut form = vec![(field, typed)];
        form.extend((field != "address").then_some(("address", &*server.url)));
        assert_eq!(
            operator
                .post("/setup", &form)
                .await
                .is(422)
                .has(mistake)
                .field(field),
            typed
        );
    }
    for address in ["https://first.example.com", " https://Second.example.com/ "] {
        let manifest: Value = operator
            .post("/setup", &[("address", address)])
            .await
            .is(200)
            .field("manifest")
            .parse()
            .unwrap();
        assert_eq!(
            manifest["url"],
            address.trim().trim_end_matches('/').to_lowercase()
        );
    }
}

#[tokio::test]
async fn the_app_gets_the_least_permissions_and_its_secrets_stay_with_the_owner() {
    let (scene, mut server) = fresh().await;
    let mut operator = operator(&mut server).await;
    let page = operator
        .post(
            "/setup",
            &[("address", &server.url), ("organisation", "@acme")],
        )
        .await;
    let manifest = page.field("manifest");
    let asked: Value = manifest.parse().unwrap();
    let least = json!({"actions": "read", "checks": "write", "contents": "write", "issues": "write", "members": "read", "metadata": "read", "pull_requests": "write"});
    assert_eq!(
        (&asked["default_permissions"], &asked["public"]),
        (&least, &json!(false))
    );

    let created = http()
        .post(page.find(r#"action="(http[^"]*)""#))
        .form(&[("manifest", &*manifest), ("name", "loops")])
        .send()
        .await
        .unwrap();
    let back = created.headers()["location"]
        .to_str()
        .unwrap()
        .replace(&server.url, "");
    operator.get(&format!("{back}x")).await.is(403);
    let (_, state) = back.split_once('&').unwrap();
    operator
        .get(&format!("/setup/created?code=old&{state}"))
        .await
        .is(422)
        .has("create it again");
    operator.get(&back).await.is(303);

    let key = |key| [("provider", "openai"), ("key", key)];
    operator
        .post("/setup/key", &key("sk-wrong-0123456789"))
        .await
        .is(422)
        .has("refuses this key")
        .lacks("sk-wrong");
    operator
        .post("/setup/key", &key(&format!(" {KEY}\n")))
        .await
        .is(303);
    let file = scene.settings.data_dir.join("credentials.toml");
    let stored = std::fs::read_to_string(&file).unwrap();
    assert!(stored.contains(KEY) && stored.contains("PRIVATE KEY") && !stored.contains("sk-wrong"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    operator.clone().post("/setup/finish", &[]).await.is(303);
    operator
        .get("/setup/key")
        .await
        .is(403)
        .has("Set-up is over");
    server.stop(Signal::TERM).await;
    let server = Serve::start(&scene).await;
    Person::visitor(&server.url)
        .get("/setup")
        .await
        .is(403)
        .has("Set-up is over");
    assert_eq!(server.stop(Signal::TERM).await, b"");
}
