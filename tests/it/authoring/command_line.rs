//! `loops templates`, `loops init` and `loops new`.

use std::fs;
use std::process::Stdio;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use super::file;
use crate::support::model::{Act, Model};
use crate::support::scene::program;

struct Folder {
    folder: TempDir,
    model: Model,
}

#[derive(Debug)]
struct Said {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    async fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files
            .iter()
            .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self {
            folder,
            model: Model::start([]).await,
        }
    }

    async fn loops(&self, arguments: &[&str], typed: &str) -> Said {
        let mut command = tokio::process::Command::new(program());
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env_clear()
            .env("HOME", self.folder.path())
            .envs(self.model.env());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(typed.as_bytes())
            .await
            .unwrap();
        let ended = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Said {
            code: ended.status.code().unwrap(),
            out: text(ended.stdout),
            err: text(ended.stderr),
        }
    }

    fn text(&self) -> String {
        fs::read_to_string(self.folder.path().join(".loops.yml")).unwrap_or_default()
    }
}

#[tokio::test]
async fn templates_lists_the_gallery_and_prints_one() {
    let here = Folder::with(&[]).await;
    let listed: Vec<Value> =
        serde_json::from_str(&here.loops(&["templates", "--json"], "").await.out).unwrap();
    assert_eq!(
        listed[0].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["name", "category", "description"]
    );
    assert_eq!(
        here.loops(&["templates"], "")
            .await
            .out
            .lines()
            .filter(|line| line.starts_with("  "))
            .count(),
        listed.len()
    );
    assert_eq!(
        file(&here.loops(&["templates", "PR-Review"], "").await.out).loops()[0].name,
        "pr-review"
    );
    let wrong = here.loops(&["templates", "pr-reveiw"], "").await;
    assert!(
        wrong.code == 1 && wrong.err.contains("did you mean `pr-review`?"),
        "{wrong:?}"
    );
}

#[tokio::test]
async fn bare_init_fills_in_the_projects_commands() {
    let tested = r#"{"scripts": {"test": "node --test"}}"#;
    for (files, setup, verify) in [
        (
            &[("Cargo.toml", "[workspace]")][..],
            "cargo fetch",
            "cargo test --workspace",
        ),
        (
            &[("package.json", tested), ("package-lock.json", "")],
            "npm ci",
            "npm test",
        ),
        (
            &[("package.json", tested), ("pnpm-lock.yaml", "")],
            "pnpm install --frozen-lockfile",
            "pnpm test",
        ),
        (
            &[("pyproject.toml", "[project]")],
            ".venv/bin/pip install -e . pytest",
            ".venv/bin/python -m pytest",
        ),
        (
            &[("go.mod", "module x")],
            "go mod download",
            "go test ./...",
        ),
    ] {
        let here = Folder::with(files).await;
        let said = here.loops(&["init"], "").await;
        assert!(said.code == 0 && said.out.contains("Next runs"), "{said:?}");
        let added = file(&here.text()).loops()[0].clone();
        assert_eq!(
            (
                added.setup.last().unwrap().as_str(),
                added.verify.last().unwrap().as_str()
            ),
            (setup, verify)
        );
        assert!(!added.cache.is_empty());
    }
    let unknown = Folder::with(&[(
        "package.json",
        r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
    )])
    .await;
    unknown.loops(&["init"], "").await;
    assert_eq!(file(&unknown.text()).loops()[0].name, "status-report");
}

#[tokio::test]
async fn init_keeps_what_is_there_and_its_defaults() {
    let old = "\u{feff}defaults:\r\n  verify: make check # ours\r\n  setup: make deps\r\n";
    let here = Folder::with(&[(".loops.yml", old), ("go.mod", "")]).await;
    assert_eq!(here.loops(&["init", "add-tests"], "").await.code, 0);
    let once = here.text();
    assert!(once.starts_with(old) && !once.contains("go "), "{once}");

    for wrong in [
        &["init", "add-tests"][..],
        &["init", "nonsense"],
        &["init", "triage", "--name", "no: good"],
    ] {
        assert_eq!(
            (here.loops(wrong, "").await.code, here.text()),
            (1, once.clone())
        );
    }
    assert_eq!(
        here.loops(&["init", "add-tests", "--name", "more"], "")
            .await
            .code,
        0
    );
    assert_eq!(file(&here.text()).loops().len(), 2);
}

#[tokio::test]
async fn init_leaves_a_broken_file_alone_and_follows_the_other_name() {
    let broken = Folder::with(&[(".loops.yml", "loops:\n  a: {promt: x}\n")]).await;
    let said = broken.loops(&["init", "triage"], "").await;
    assert!(
        said.code == 1 && said.err.contains("`prompt`") && !broken.text().contains("triage"),
        "{said:?}"
    );

    let other = Folder::with(&[(".loops.yaml", "")]).await;
    assert!(
        other
            .loops(&["init", "triage"], "")
            .await
            .out
            .contains("to .loops.yaml")
    );
    assert_eq!(other.text(), "");
}

#[tokio::test]
async fn new_writes_only_after_a_yes() {
    let here = Folder::with(&[("go.mod", "")]).await;
    here.model.then([
        Act::say("When?"),
        Act::say("```yaml\ntidy:\n  schedule: weekly\n  prompt: Tidy.\n```").forever(),
    ]);
    let vague = here.loops(&["new", "Tidy", "--yes"], "").await;
    assert!(vague.code == 1 && vague.err.contains("When?"), "{vague:?}");
    for no in ["", "n\n", "\n"] {
        let said = here.loops(&["new", "Tidy weekly"], no).await;
        assert!(
            said.out.contains("At most $25.00 a month") && here.text().is_empty(),
            "{said:?}"
        );
    }
    assert_eq!(
        here.loops(&["new", "Tidy", "weekly"], "Y\r\n").await.code,
        0
    );
    assert_eq!(
        file(&here.text()).find("tidy").unwrap().setup,
        ["go mod download"]
    );

    let once = here.text();
    let again = here.loops(&["new", "Tidy weekly", "--yes"], "").await;
    assert!(
        again.code == 1 && again.err.contains("still wrong after 2 repairs") && here.text() == once,
        "{again:?}"
    );
}
