//! As much of a GitHub runner as it takes to execute the steps of `action.yml`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use regex::{Captures, Regex};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::watch;

pub const ACTION: &str = env!("CARGO_MANIFEST_DIR");

pub struct Job {
    folder: TempDir,
    variables: BTreeMap<String, String>,
    /// What expressions can name: `inputs.loop`, `steps.loops.outputs.runs`.
    context: BTreeMap<String, String>,
    /// Stands in for `actions/cache`.
    cache: Option<PathBuf>,
    process: watch::Sender<Option<u32>>,
}

#[derive(Debug)]
pub struct Ended {
    pub ok: bool,
    /// The names of the steps that ran.
    pub steps: Vec<String>,
    pub log: String,
    pub summary: String,
    pub outputs: BTreeMap<String, String>,
}

impl Ended {
    #[track_caller]
    pub fn passed(self) -> Self {
        assert!(self.ok, "{}\n{}", self.log, self.summary);
        self
    }

    pub fn runs(&self) -> Vec<Value> {
        serde_json::from_str(&self.outputs["runs"]).unwrap()
    }

    pub fn states(&self) -> Vec<String> {
        self.runs()
            .iter()
            .map(|run| run["state"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Job {
    pub fn new(event: &str, payload: &Value) -> Self {
        static JOBS: AtomicU64 = AtomicU64::new(1);
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
        fs::write(path("event.json"), payload.to_string()).unwrap();
        ["temp", "home", "work"]
            .iter()
            .for_each(|name| fs::create_dir(path(name)).unwrap());
        let paths = [
            ("GITHUB_EVENT_PATH", "event.json"),
            ("GITHUB_STEP_SUMMARY", "summary.md"),
            ("RUNNER_TEMP", "temp"),
            ("HOME", "home"),
            ("GITHUB_WORKSPACE", "work"),
        ];
        let paths = paths.map(|(variable, name)| (variable, path(name)));
        let job = Self {
            folder,
            variables: BTreeMap::new(),
            context: BTreeMap::new(),
            cache: None,
            process: watch::Sender::new(None),
        };
        job.env(paths).env([
            ("PATH", &*std::env::var("PATH").unwrap()),
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_ACTION_PATH", ACTION),
            (
                "GITHUB_ACTOR",
                payload["sender"]["login"].as_str().unwrap_or("writer"),
            ),
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_REPOSITORY", "acme/widgets"),
            (
                "GITHUB_RUN_ID",
                &JOBS.fetch_add(1, Ordering::Relaxed).to_string(),
            ),
            ("GITHUB_RUN_ATTEMPT", "1"),
            (
                "GITHUB_WORKFLOW_REF",
                "acme/widgets/.github/workflows/loops.yml@refs/heads/main",
            ),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
        ])
    }

    pub fn env<'a>(
        mut self,
        variables: impl IntoIterator<Item = (&'a str, impl ToString)>,
    ) -> Self {
        for (name, value) in variables {
            self.context
                .insert(format!("env.{name}"), value.to_string());
            self.variables.insert(name.to_owned(), value.to_string());
        }
        self
    }

    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.context.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn input(self, name: &str, value: &str) -> Self {
        self.set(&format!("inputs.{name}"), value)
    }

    pub fn token(self, token: &str) -> Self {
        self.set("github.token", token)
    }

    pub fn cache(self, folder: &Path) -> Self {
        Self {
            cache: Some(folder.to_owned()),
            ..self
        }
    }

    /// Gives the process of the step that is running.
    pub fn process(&self) -> watch::Receiver<Option<u32>> {
        self.process.subscribe()
    }

    pub async fn run(mut self) -> Ended {
        let action: Value =
            serde_saphyr::from_str(&fs::read_to_string(format!("{ACTION}/action.yml")).unwrap())
                .unwrap();
        for (name, input) in action["inputs"].as_object().unwrap() {
            let default = self.expand(input["default"].as_str().unwrap_or_default());
            self.context
                .entry(format!("inputs.{name}"))
                .or_insert(default);
        }
        let (mut ok, mut steps, mut log) = (true, Vec::new(), String::new());
        for step in action["runs"]["steps"].as_array().unwrap() {
            if ok
                && step["if"]
                    .as_str()
                    .is_none_or(|condition| self.holds(condition))
            {
                steps.push(step["name"].as_str().unwrap().to_owned());
                match step["uses"].as_str() {
                    Some(uses) => self.use_cache(uses, step),
                    None => ok = self.run_script(step, &mut log).await,
                }
            }
        }
        let outputs = action["outputs"].as_object().unwrap().iter();
        let outputs = outputs
            .map(|(name, output)| (name.clone(), self.expand(output["value"].as_str().unwrap())))
            .collect();
        let summary =
            fs::read_to_string(&self.variables["GITHUB_STEP_SUMMARY"]).unwrap_or_default();
        Ended {
            ok,
            steps,
            log,
            summary,
            outputs,
        }
    }

    async fn run_script(&mut self, step: &Value, log: &mut String) -> bool {
        let (script, outputs) = (
            step["run"].as_str().unwrap(),
            self.folder.path().join("outputs"),
        );
        assert!(
            !script.contains("${{"),
            "an expression in a script is an injection: {script}"
        );
        fs::write(&outputs, "").unwrap();
        let own = step["env"].as_object().into_iter().flatten();
        let mut bash = Command::new("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
            .current_dir(&self.variables["GITHUB_WORKSPACE"]);
        bash.env_clear()
            .envs(&self.variables)
            .env("GITHUB_OUTPUT", &outputs);
        bash.envs(own.map(|(name, value)| (name, self.expand(value.as_str().unwrap()))));
        let child = bash
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        self.process.send_replace(child.id());
        let ended = child.wait_with_output().await.unwrap();
        *log += &String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat());
        for line in fs::read_to_string(outputs).unwrap().lines() {
            let (name, value) = line.split_once('=').unwrap();
            self.output(step, name, value);
        }
        ended.status.success()
    }

    fn use_cache(&mut self, uses: &str, step: &Value) {
        let [path, key] =
            ["path", "key"].map(|name| self.expand(step["with"][name].as_str().unwrap()));
        let kept = self
            .cache
            .as_ref()
            .expect("this job should need no cache")
            .join(key);
        match uses.split('@').next().unwrap() {
            "actions/cache/restore" => {
                self.output(step, "cache-hit", &fs::copy(kept, path).is_ok().to_string())
            }
            "actions/cache/save" => drop(fs::copy(path, kept).unwrap()),
            other => panic!("this runner has no {other}"),
        }
    }

    fn output(&mut self, step: &Value, name: &str, value: &str) {
        self.context.insert(
            format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap()),
            value.to_owned(),
        );
    }

    /// Names and quoted texts, joined by `||`.
    fn value(&self, expression: &str) -> String {
        let mut values =
            expression
                .split("||")
                .map(str::trim)
                .map(|term| match term.strip_prefix('\'') {
                    Some(text) => text.trim_end_matches('\'').to_owned(),
                    None => self.context.get(term).cloned().unwrap_or_default(),
                });
        values.find(|value| !value.is_empty()).unwrap_or_default()
    }

    fn holds(&self, condition: &str) -> bool {
        condition.split("&&").all(|term| {
            let (left, right) = term.split_once("!=").expect("this runner knows only !=");
            self.value(left) != self.value(right)
        })
    }

    fn expand(&self, text: &str) -> String {
        let expression = Regex::new(r"\$\{\{(.*?)\}\}").unwrap();
        expression
            .replace_all(text, |found: &Captures| self.value(&found[1]))
            .into_owned()
    }
}
