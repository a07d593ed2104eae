//! `loops doctor`.

use secrecy::ExposeSecret;
use tokio::process::Command;

use super::rig::Rig;
use crate::support::github::GitHub;
use crate::support::model::Model;

/// The exit code and the output, with `change` applied to the environment of a machine that is fit.
async fn doctor(rig: &Rig, change: &[(&str, &str)]) -> (Option<i32>, String) {
    let model = Model::start([]).await;
    let mut command = Command::new(env!("CARGO_BIN_EXE_loops"));
    command.arg("doctor").env_clear().envs(model.env());
    command
        .env("HOME", rig.path("me"))
        .env("LOOPS_DATA_DIR", rig.path("data"));
    let output = command.envs(change.iter().copied()).output().await.unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

fn assert_lines(output: &str, starts: &[&str]) {
    for start in starts {
        assert!(
            output.lines().any(|line| line.starts_with(start)),
            "{start}\n\n{output}"
        );
    }
}

#[tokio::test]
async fn a_fit_machine_passes() {
    let (code, output) = doctor(&Rig::new(), &[]).await;
    let expected = [
        "ok       database: SQLite",
        "ok       sandbox: it starts",
        "ok       agent builtin: loops ",
        "ok       agent claude-code: 2.",
        "ok       agent codex: codex-cli ",
        "ok       provider anthropic: ",
        "ok       default model: anthropic/",
        "note     GitHub App: there is none yet",
    ];
    assert_lines(&output, &expected);
    assert_eq!(code, Some(0));
}

#[tokio::test]
async fn every_problem_is_named_with_its_fix() {
    let change = [("PATH", ""), ("OPENAI_API_KEY", "sk-revoked-0123456789")];
    let (code, output) = doctor(&Rig::new(), &change).await;
    let expected = [
        "problem  sandbox: the sandbox cannot start: bubblewrap (bwrap) is not on the PATH. Install",
        "problem  provider openai: `openai` refuses this key",
        "ok       provider anthropic: ",
    ];
    assert_lines(&output, &expected);
    assert_eq!(code, Some(1));
    assert!(!output.contains("sk-revoked"));
}

#[tokio::test]
async fn an_installation_that_lacks_a_permission_is_named() {
    let github = GitHub::start();
    github.install("acme");
    let (app, api) = (github.credentials(), github.api_url());
    let id = app.id.to_string();
    let settings = [
        ("LOOPS_GITHUB_API_URL", api.as_str()),
        ("LOOPS_APP_ID", &id),
        ("LOOPS_PRIVATE_KEY", app.private_key.expose_secret()),
        ("LOOPS_WEBHOOK_SECRET", app.webhook_secret.expose_secret()),
    ];
    let (code, output) = doctor(&Rig::new(), &settings).await;
    assert_lines(
        &output,
        &["ok       GitHub App: ", "ok       installation on acme: "],
    );
    assert_eq!(code, Some(0));

    github.grant("acme", "checks", "read");
    let (code, output) = doctor(&Rig::new(), &settings).await;
    let problem =
        "problem  installation on acme: it lacks the permission `checks: write`. An owner";
    assert_lines(&output, &[problem]);
    assert_eq!(code, Some(1));
}
