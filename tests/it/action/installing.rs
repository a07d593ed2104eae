//! How the Action comes by its program.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use axum::extract::Path as Route;
use axum::http::StatusCode;
use serde_json::json;
use tempfile::TempDir;

use super::runner::Job;

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const COMMIT: &str = "0123456789012345678901234567890123456789";

fn script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A release as the release workflow makes it, on a server of its own.
async fn release() -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    script(&folder.path().join("loops"), "echo the released program");
    let pack = format!(
        "tar czf loops-$(uname -m)-unknown-linux-gnu.tar.gz loops; sha256sum loops-*.tar.gz >SHA256SUMS; echo {COMMIT} >COMMIT"
    );
    assert!(
        Command::new("sh")
            .args(["-ec", &pack])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let files = folder.path().to_owned();
    let serve = async move |Route(name): Route<String>| {
        fs::read(files.join(name)).map_err(|_| StatusCode::NOT_FOUND)
    };
    let router = axum::Router::new().route(
        &format!("/acme/loops/releases/download/{TAG}/{{name}}"),
        axum::routing::get(serve),
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    (folder, url)
}

fn job(server: &str, reference: &str) -> Job {
    let job = Job::new("schedule", &json!({})).env([("GITHUB_SERVER_URL", server)]);
    job.set("github.action_repository", "acme/loops")
        .set("github.action_ref", reference)
}

#[tokio::test]
async fn the_release_is_used_for_its_tag_a_shorter_tag_and_its_commit() {
    let (_files, server) = release().await;
    for reference in [TAG, TAG.split('.').next().unwrap(), COMMIT] {
        let ended = job(&server, reference).run().await.passed();
        assert_eq!(
            ended.steps,
            ["Get Loops", "Prepare the sandbox", "Run the loops"]
        );
        assert_eq!(ended.log.matches("the released program").count(), 2);
    }
}

#[tokio::test]
async fn a_program_that_fails_its_checksum_is_never_run() {
    let (files, server) = release().await;
    let sums = files.path().join("SHA256SUMS");
    let right = fs::read_to_string(&sums).unwrap();
    for wrong in [format!("{}{}", "0".repeat(64), &right[64..]), String::new()] {
        fs::write(&sums, wrong).unwrap();
        let ended = job(&server, TAG).run().await;
        assert!(
            !ended.ok && ended.log.contains("does not match the checksum"),
            "{ended:?}"
        );
        assert!(!ended.log.contains("the released program"));
    }
}

#[tokio::test]
async fn any_other_ref_is_built_once_and_then_cached() {
    let (_files, server) = release().await;
    let (tools, cache) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    script(&tools.path().join("rustup"), "true");
    script(&tools.path().join("built"), "echo the built program");
    script(
        &tools.path().join("cargo"),
        r#"for last; do :; done; mkdir -p "$last/release"; cp "${0%/*}/built" "$last/release/loops""#,
    );
    let path = format!(
        "{}:{}",
        tools.path().display(),
        std::env::var("PATH").unwrap()
    );
    for builds in [true, false] {
        let ended = job(&server, "main")
            .env([("PATH", &path)])
            .cache(cache.path())
            .run()
            .await
            .passed();
        assert_eq!(ended.steps.contains(&"Build Loops".to_owned()), builds);
        assert!(
            ended.log.contains("the built program") && !ended.log.contains("the released program")
        );
    }
}

#[tokio::test]
async fn nothing_runs_where_the_sandbox_cannot_start() {
    let tools = TempDir::new().unwrap();
    script(
        &tools.path().join("bwrap"),
        "echo setting up uid map: Permission denied >&2; exit 1",
    );
    script(&tools.path().join("sudo"), "cat");
    let path = format!(
        "{}:{}",
        tools.path().display(),
        std::env::var("PATH").unwrap()
    );
    let ended = Job::new("schedule", &json!({}))
        .input("program", "echo")
        .env([("PATH", path)])
        .run()
        .await;
    assert!(
        !ended.ok
            && ended.log.contains("userns,")
            && ended.log.contains("::error::The sandbox cannot start"),
        "{ended:?}"
    );
    assert_eq!(ended.steps.last().unwrap(), "Prepare the sandbox");
}
