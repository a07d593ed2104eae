//! The commands that talk to a server.

use serde_json::Value;
use tokio::process::Command;

use crate::support::scene::Scene;

const FILE: &str = r#"
loops:
  tidy: { run: 'echo $LOOPS_RUN > run.txt', permissions: ask }
  loud: { run: 'printf "\033]0;title\007\033[2Jhello\n"; exit 1' }
"#;

/// The exit status, and all that was printed.
async fn loops(scene: &Scene, login: &str, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loops"));
    command
        .args(arguments.split(' '))
        .env_clear()
        .env("LOOPS_SERVER", &scene.url);
    if !login.is_empty() {
        command.env("GITHUB_TOKEN", scene.github.personal_token(login));
    }
    let output = command.output().await.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

async fn says(scene: &Scene, arguments: &str, status: i32, words: &str) -> String {
    let (code, text) = loops(scene, "writer", arguments).await;
    assert!(
        code == status && text.contains(words),
        "loops {arguments}: {code}\n{text}"
    );
    scene.settle().await;
    text
}

#[tokio::test]
async fn a_writer_runs_and_steers_loops_from_a_terminal() {
    let scene = Scene::start(FILE).await;
    says(&scene, "runs", 0, "No runs.").await;
    says(&scene, "pause tidy", 0, "tidy in acme/widgets is paused.").await;
    says(&scene, "list", 0, "acme/widgets  tidy  paused").await;
    says(&scene, "resume acme/widgets/TIDY", 0, "is on.").await;

    says(&scene, "start tidy be brief", 0, "Run 1 of tidy").await;
    says(&scene, "logs 1", 0, "`loops approve 1` or `loops deny 1`").await;
    says(&scene, "deny 1 not now", 0, "Denied: run 1 of tidy.").await;
    says(&scene, "runs tidy", 0, "not now").await;
    says(&scene, "start tidy", 0, "Run 2 of tidy").await;
    says(&scene, "cancel 2", 0, "Cancelled: run 2").await;
    says(&scene, "start tidy", 0, "Run 3 of tidy").await;
    tokio::join!(
        says(&scene, "logs 3 --follow", 0, "Opened pull request"),
        says(&scene, "approve 3", 0, "Approved: run 3")
    );

    let printed = says(&scene, "start loud --follow", 1, "hello").await;
    assert!(
        printed.contains("Run 4 of loud: failed.") && !printed.contains(['\x1b', '\x07']),
        "{printed:?}"
    );
    let runs: Value = says(&scene, "runs --state Failed --json", 0, "")
        .await
        .parse()
        .unwrap();
    assert_eq!(
        (runs.as_array().unwrap().len(), &runs[0]["id"]),
        (1, &4.into())
    );
    let logs: Value = says(&scene, "logs 1 --json", 0, "").await.parse().unwrap();
    assert_eq!(logs["run"]["work"]["words"], "be brief");
}

#[tokio::test]
async fn a_mistake_names_its_fix() {
    let scene = Scene::start(FILE).await;
    says(&scene, "start tidi", 1, "did you mean `tidy`?").await;
    says(&scene, "start widgets/tidy", 1, "OWNER/NAME").await;
    says(&scene, "runs --state broken", 2, "`failed`").await;
    says(&scene, "list --server loops.example.com", 2, "https://").await;
    says(
        &scene,
        &format!("list --server {}/runs", scene.url),
        1,
        "not as a Loops server does",
    )
    .await;
    assert!(
        loops(&scene, "", "list")
            .await
            .1
            .contains("set GITHUB_TOKEN")
    );
    assert_eq!(
        loops(&scene, "reader", "start tidy").await,
        (
            1,
            "error: That needs write access to the repository.\n".into()
        )
    );

    scene
        .github
        .create_repo("acme/gadgets")
        .push("admin", &[(".loops.yml", FILE)]);
    scene.advance(chrono::TimeDelta::minutes(2)).await;
    says(
        &scene,
        "pause tidy",
        1,
        "(acme/gadgets, acme/widgets); choose one with --repo",
    )
    .await;
    says(
        &scene,
        "pause tidy --repo acme/gadgets",
        0,
        "tidy in acme/gadgets is paused.",
    )
    .await;
}

#[tokio::test]
async fn json_stays_json_whatever_a_run_prints() {
    let scene = Scene::start("loops: { odd: { run: 'printf \"a\\342\\201\\250b\"' } }").await;
    says(&scene, "start odd", 0, "Run 1").await;
    let json: Value = serde_json::from_str(&says(&scene, "logs 1 --json", 0, "").await).unwrap();
    assert_eq!(json["run"]["report"], "a\u{2068}b");
}
