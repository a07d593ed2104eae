//! The `git` program against the stand-in, and commits made through the API.

use serde_json::json;
use tempfile::TempDir;

use super::Client;
use crate::support::host::{git, git_command};

#[test]
fn git_clones_fetches_pull_requests_and_pushes() {
    let Client {
        github,
        repo,
        token,
    } = Client::start();
    let number = repo.open_pull_from_fork("stranger", "A typo", &[("README.md", "# Widgets\n")]);
    let folder = TempDir::new().unwrap();
    let here = folder.path();
    git(
        here,
        &["clone", "--depth", "1", &repo.remote("writer"), "."],
    );
    git(here, &["fetch", "origin", &format!("pull/{number}/head")]);
    assert_eq!(
        git(here, &["show", "FETCH_HEAD:README.md"]).trim(),
        "# Widgets"
    );

    std::fs::create_dir_all(here.join(".github/workflows")).unwrap();
    std::fs::write(here.join(".github/workflows/ci.yml"), "on: push\n").unwrap();
    git(here, &["add", "-A"]);
    git(here, &["commit", "-m", "Add CI"]);
    let refusal = |remote: &str| {
        let output = git_command(here)
            .args(["push", remote, "HEAD:main"])
            .output()
            .unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let as_app = repo
        .clone_url()
        .replace("://", &format!("://x-access-token:{token}@"));
    assert!(refusal(&as_app).contains("refusing to allow a GitHub App"));
    assert!(refusal(&repo.remote("reader")).contains("403"));
    assert!(refusal(&repo.remote("stranger")).contains("not found"));

    git(here, &["push", "origin", "HEAD:main"]);
    let push = github.last_event("push");
    assert_eq!(push["sender"]["login"], "writer");
    assert_eq!(
        push["commits"][0]["added"],
        json!([".github/workflows/ci.yml"])
    );
}

#[tokio::test]
async fn the_api_makes_signed_commits_and_moves_refs_only_forwards() {
    let client = Client::start();
    let repo = &client.repo;
    let base = repo.push("writer", &[("docs", "a file\n")]);
    let blob = client
        .call(
            "POST git/blobs",
            json!({"content": "aGk=", "encoding": "base64"}),
        )
        .await;
    let entries = json!([
        {"path": "docs/a.txt", "mode": "100644", "type": "blob", "sha": blob["sha"]},
        {"path": "docs", "mode": "100644", "type": "blob", "sha": null},
    ]);
    let tree = json!({"base_tree": repo.log("main")[0].tree, "tree": entries});
    let tree = client.call("POST git/trees", tree).await;
    let commit = json!({"message": "m", "tree": tree["sha"], "parents": [base]});
    let commit = client.call("POST git/commits", commit).await;
    client
        .call(
            "POST git/refs",
            json!({"ref": "refs/heads/a/b", "sha": commit["sha"]}),
        )
        .await;

    assert!(repo.log("a/b")[0].signed);
    assert_eq!(repo.file("a/b", "docs/a.txt").unwrap(), "hi");
    assert!(repo.file("a/b", "README.md").is_some());
    client
        .refusal(422, "PATCH git/refs/heads/a/b", json!({"sha": base}))
        .await;
    client
        .refusal(
            422,
            "POST git/refs",
            json!({"ref": "refs/heads/a", "sha": base}),
        )
        .await;
}
