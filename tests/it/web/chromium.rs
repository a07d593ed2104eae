//! Real Chromium, through ChromeDriver.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const PATIENCE: Duration = Duration::from_secs(120);
const AXE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/tools/node_modules/axe-core/axe.min.js"
);
/// Each page is checked in these: a name, a theme and a width.
const LOOKS: [(&str, &str, u32); 3] = [
    ("dark", "dark", 1280),
    ("phone", "light", 375),
    ("light", "light", 1280),
];

pub struct Chromium {
    pub page: Client,
    session: String,
    driver: Child,
    _home: TempDir,
}

impl Chromium {
    pub async fn start() -> Self {
        let home = TempDir::new().unwrap();
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("these tests need chromium and chromedriver; run script/bootstrap");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let url = loop {
            let line = lines
                .next_line()
                .await
                .unwrap()
                .expect("chromedriver ended");
            if let Some((_, port)) = line.split_once("started successfully on port ") {
                break format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
            }
        };
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        arguments.extend(geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({
            "goog:chromeOptions": {"args": arguments},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "timeouts": {"script": PATIENCE.as_millis()},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let page = builder
            .capabilities(wanted.as_object().unwrap().clone())
            .connect(&url)
            .await
            .unwrap();
        let session = format!(
            "{url}/session/{}",
            page.session_id().await.unwrap().unwrap()
        );
        let browser = Self {
            page,
            session,
            driver,
            _home: home,
        };
        browser
            .devtools(
                "Emulation.setTimezoneOverride",
                json!({"timezoneId": "Europe/Berlin"}),
            )
            .await;
        browser.resize(1280, 800).await;
        browser
    }

    pub async fn open(&self, url: &str) {
        self.page.goto(url).await.unwrap();
    }

    /// Waits for it to be there.
    async fn find(&self, xpath: &str) -> Element {
        let wait = self
            .page
            .wait()
            .at_most(PATIENCE)
            .every(Duration::from_millis(50));
        match wait.for_element(Locator::XPath(xpath)).await {
            Ok(element) => element,
            Err(error) => panic!("no {xpath} ({error}) in:\n{}", self.text().await),
        }
    }

    pub async fn text(&self) -> String {
        self.run("return document.body.innerText")
            .await
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn sees(&self, text: &str) {
        self.find(&format!("//body[contains(normalize-space(), \"{text}\")]"))
            .await;
    }

    /// The first link, button or box whose name starts so.
    pub async fn click(&self, name: &str) {
        let named = format!(
            "starts-with(normalize-space(), '{name}') or starts-with(@aria-label, '{name}')"
        );
        self.find(&format!(
            "//*[self::a or self::button or self::input or self::summary][{named}][not(@hidden)]"
        ))
        .await
        .click()
        .await
        .unwrap();
    }

    pub async fn field(&self, name: &str) -> Element {
        self.find(&format!("//*[@name='{name}']")).await
    }

    pub async fn value(&self, name: &str) -> String {
        self.field(name).await.prop("value").await.unwrap().unwrap()
    }

    pub async fn fill(&self, name: &str, text: &str) {
        let over_all = format!("{}a{}{text}", Key::Control, Key::Null);
        self.field(name).await.send_keys(&over_all).await.unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.page.execute(script, vec![]).await.unwrap()
    }

    /// In both themes and on a phone, axe finds nothing and nothing sticks out; and no script failed.
    /// With `LOOPS_SCREENSHOTS` set to a folder, each look is saved there.
    pub async fn inspect(&self, name: &str) {
        self.run(&std::fs::read_to_string(AXE).unwrap()).await;
        for (look, theme, width) in LOOKS {
            let features = [
                ("prefers-color-scheme", theme),
                ("prefers-reduced-motion", "reduce"),
            ];
            let features = features.map(|(name, value)| json!({"name": name, "value": value}));
            self.devtools("Emulation.setEmulatedMedia", json!({"features": features}))
                .await;
            self.resize(width, 800).await;
            if let Some(folder) = std::env::var_os("LOOPS_SCREENSHOTS") {
                self.photograph(
                    width,
                    &Path::new(&folder).join(format!("{name}-{look}.png")),
                )
                .await;
            }
            let audit = "return axe.run({preload: false}).then(result => result.violations.flatMap(
                           rule => rule.nodes.map(node => `${rule.id}: ${node.html} ${node.failureSummary}`)))";
            assert_eq!(self.run(audit).await, json!([]), "axe on {name}, {look}");
            let used = self
                .run("return document.documentElement.scrollWidth")
                .await;
            assert_eq!(used, width, "{name} scrolls sideways, {look}");
        }
        let log = self.command("se/log", json!({"type": "browser"})).await;
        let faults: Vec<_> = log
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["source"] != "network")
            .collect();
        assert!(faults.is_empty(), "on the way to {name}: {faults:#?}");
    }

    async fn photograph(&self, width: u32, file: &Path) {
        let height = self
            .run("return document.documentElement.scrollHeight")
            .await;
        let clip = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
        let picture = self
            .devtools(
                "Page.captureScreenshot",
                json!({"captureBeyondViewport": true, "clip": clip}),
            )
            .await;
        std::fs::write(
            file,
            BASE64_STANDARD
                .decode(picture["data"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
    }

    async fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen)
            .await;
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.command(
            "goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        )
        .await
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        let request = super::person::http()
            .post(format!("{}/{path}", self.session))
            .json(&body);
        let mut answer: Value = request
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .await
            .unwrap();
        answer["value"].take()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let group = self
            .driver
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()));
        group.map(|group| kill_process_group(group, Signal::KILL));
    }
}
