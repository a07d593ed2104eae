//! `loops run` on a clone whose remote is on GitHub.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::*;
use crate::support::host::git;

const LOOPS: &str = r#"greet: { run: echo hello > GREETING, outputs: { pull-requests: { per-day: 1 } } }
                       again: { run: date +%N > NOW }
                       answer: { run: "loops tool propose_comment \"$(jq '{body: .issue.title}' $LOOPS_EVENT_FILE)\"" }
                       append: { run: cat THEIRS; echo more >> THEIRS }"#;

async fn cloned() -> (Scene, PathBuf) {
    let mut scene = Scene::new().await;
    (scene.settings.app, scene.settings.database_url) = (None, None);
    scene
        .repo
        .push("writer", &[(".loops.yml", &file_of(LOOPS))]);
    git(
        scene.folder(),
        &["clone", "-q", &scene.repo.remote("writer"), "clone"],
    );
    let clone = scene.folder().join("clone");
    (scene, clone)
}

/// The JSON, or else the error.
fn run(scene: &Scene, clone: &Path, arguments: &str) -> Value {
    let mut command = scene.command();
    command
        .current_dir(clone)
        .env("GITHUB_TOKEN", scene.github.personal_token("writer"));
    let output = command
        .args(["run", "--json"])
        .args(arguments.split(' '))
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| String::from_utf8_lossy(&output.stderr).into())
}

#[tokio::test]
async fn publish_opens_one_draft_pull_request_and_never_carries_unpushed_commits() {
    let (scene, clone) = cloned().await;
    let first = run(&scene, &clone, "greet --publish");
    let [pull] = &scene.repo.pulls()[..] else {
        panic!("{first:#}")
    };
    assert!(pull.draft && pull.files == ["GREETING"]);
    assert_eq!(
        (&first["state"], &first["pull_requests"][0]["commit"]),
        (&"succeeded".into(), &(*pull.head_sha).into())
    );

    scene.github.forget_requests();
    run(&scene, &clone, "greet --publish");
    assert!(scene.github.writes().is_empty());

    git(
        &clone,
        &["commit", "-q", "--allow-empty", "-m", "Not pushed"],
    );
    assert!(
        run(&scene, &clone, "again --publish")
            .to_string()
            .contains("HEAD is not on `main`")
    );
    assert_eq!(scene.repo.pulls().len(), 1);
}

#[tokio::test]
async fn an_issue_is_the_runs_subject_and_is_written_to_only_with_publish() {
    let (scene, clone) = cloned().await;
    let issue = scene.repo.open_issue("writer", "The title", "");
    let printed = run(&scene, &clone, "answer --issue 1");
    assert_eq!(printed["outputs"][0]["body"], "The title", "{printed:#}");
    assert!(scene.github.writes().is_empty());

    run(&scene, &clone, "answer --issue 1 --publish");
    assert!(scene.repo.comments(issue)[0].body.starts_with("The title"));
    assert!(
        run(&scene, &clone, "answer --issue 9")
            .to_string()
            .contains("has no issue or pull request #9")
    );
}

#[tokio::test]
async fn a_pull_requests_head_is_checked_out_and_its_change_is_a_patch_or_once_fetched_a_branch() {
    let (scene, clone) = cloned().await;
    scene
        .repo
        .push_to("writer", "topic", &[("THEIRS", "theirs\n")]);
    scene.repo.open_pull("writer", "topic", "Theirs", "");
    scene
        .repo
        .open_pull_from_fork("stranger", "From a fork", &[("THEIRS", "forked\n")]);
    for (number, report) in [(1, "theirs"), (2, "forked")] {
        let result = run(&scene, &clone, &format!("append --pr {number}"));
        assert_eq!(result["report"], report, "{result:#}");
        let patch = std::fs::read_to_string(
            result["patch"]
                .as_str()
                .unwrap_or_else(|| panic!("{result:#}")),
        );
        assert!(patch.unwrap().contains("+more"));
    }

    git(&clone, &["fetch", "-q"]);
    assert_eq!(
        run(&scene, &clone, "append --pr 1")["pull_requests"][0]["branch"],
        "loops/append/pr-1"
    );
}
