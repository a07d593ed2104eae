//! `run:` commands as agents, and `loops tool`.

use std::process::Command;

use loops::run::{Outcome, Step, StepKind};
use tokio::io::AsyncReadExt;

use super::rig::Rig;
use super::trial::{Trial, failure};
use crate::support::host::Bench;
use crate::support::model::Act;

fn run(script: &str) -> String {
    format!("run: {}", serde_json::json!(script))
}

#[tokio::test]
async fn a_script_calls_tools_and_hears_why_one_is_refused() {
    let script = r#"
        loops tool | true
        loops tool | grep -c '^finish: '
        echo '{"body": "Hello", "issue": 3}' | loops tool propose_comment - > /dev/null
        loops tool propose_comment '{"body": "Again", "issue": 3}' 2> /tmp/why || echo "refused: $?"
        grep -c '^error: .*is 1 per run' /tmp/why
        loops tool finish '[1]' 2>&1 | grep -c 'must be one JSON object' || true
        echo "${ANTHROPIC_BASE_URL:-no model}""#;
    let trial = Trial::new(&[], []).await;
    let proposal = trial.bench.run(trial.bench.job(&run(script))).await;
    assert_eq!(proposal.report, "1\nrefused: 1\n1\n1\nno model");
    assert_eq!(
        (proposal.outcome, proposal.outputs.len()),
        (Outcome::Done, 1)
    );
}

#[tokio::test]
async fn a_script_with_a_prompt_reaches_the_model_on_the_runs_budget() {
    let script = r#"grep -c 'Fix the greeting' "$LOOPS_PROMPT_FILE"
        curl -sf "$OPENAI_BASE_URL/chat/completions" -H "authorization: Bearer $OPENAI_API_KEY" \
          --json '{"model": "'$LOOPS_MODEL'", "messages": [{"role": "user", "content": "Hi"}]}' |
          grep -o 'Hello there'"#;
    let trial = Trial::new(&[], [Act::say("Hello there")]).await;
    let proposal = trial.succeed("model: local/small", &run(script)).await;
    assert_eq!(proposal.report, "1\nHello there");
    assert_eq!(trial.bench.host.spend().spent, trial.billed());
}

#[tokio::test]
async fn a_failing_script_shows_the_end_of_its_output() {
    let trial = Trial::new(&[], []).await;
    let script = "echo 'no such file' >&2; exit 2";
    let proposal = trial.bench.run(trial.bench.job(&run(script))).await;
    assert_eq!(
        failure(&proposal).reason,
        "the command exited with code 2\nno such file"
    );
    assert_eq!(trial.titles(StepKind::Command), [script]);
    assert_eq!(trial.titles(StepKind::Output), ["no such file"]);
}

#[tokio::test]
async fn a_sandbox_ends_when_loops_is_killed() {
    let rig = Rig::new();
    rig.write("tools/bin/.keep", "");
    let pipe = rig.path("tools/pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let file = format!(
        "loops:\n  hang:\n    run: setsid sleep 1000 > {}",
        pipe.display()
    );
    let bench = Bench::new(&[(".loops.yml", &file)]);
    let mut loops = tokio::process::Command::new(env!("CARGO_BIN_EXE_loops"))
        .arg("run")
        .current_dir(&bench.repository)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", rig.path("me"))
        .env("LOOPS_SANDBOX_TOOLS", rig.path("tools"))
        .spawn()
        .unwrap();

    // The pipe opens once the script holds its other end, and ends once nothing does.
    let mut pipe = tokio::select! {
        pipe = tokio::fs::File::open(pipe) => pipe.unwrap(),
        status = loops.wait() => panic!("loops ended early: {status:?}"),
    };
    loops.kill().await.unwrap();
    assert_eq!(pipe.read(&mut [0]).await.unwrap(), 0);
}

#[test]
fn a_step_is_cut_between_words_so_that_secrets_stay_whole() {
    let step = Step::of(StepKind::Output, &"sécret-word ".repeat(10_000));
    assert!(step.title.len() < 210 && step.detail.len() < 17_000);
    for text in [step.title, step.detail] {
        assert_eq!(
            text.matches("sé").count(),
            text.matches("sécret-word").count()
        );
        assert_eq!(
            text.matches("rd").count(),
            text.matches("sécret-word").count()
        );
    }
}

#[test]
fn outside_a_run_loops_tool_says_where_it_works() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loops"));
    let output = command.args(["tool", "finish"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("only inside a run"));
}

#[tokio::test]
async fn a_tools_resources_and_links_are_read_as_text() {
    let trial = Trial::new(&[], []).await;
    trial.bench.host.update(|state| {
        state.mcp_tools.push(loops::run::McpTool {
            server: "docs".into(),
            name: "read".into(),
            description: String::new(),
            input_schema: serde_json::json!({"type": "object"}),
            effect: loops::run::Effect::ReadOnly,
        });
        state.mcp_content = Some(serde_json::json!([
            {"type": "resource", "resource": {"uri": "docs://a", "text": "The text"}},
            {"type": "resource_link", "uri": "docs://b", "name": "b"},
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        ]));
    });
    let job = trial.bench.job(&run("loops tool docs__read"));
    assert_eq!(
        trial.bench.run(job).await.report,
        "The text\ndocs://b\n[binary data, left out]"
    );
}
