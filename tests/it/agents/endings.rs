//! How the end of an agent's program is judged. A shell script plays the program that misbehaves.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use loops::agent::{Agent, Model, Turn};
use loops::config::AgentKind;
use loops::run::{Cause, Failure};
use loops::settings::Protocol;

use super::rig::{Rig, is_locked};
use super::trial::{Trial, failure, for_each};
use crate::support::model::Act;

const RESULT: &str = r#"echo '{"type":"result","is_error":false,"result":"All done."}'"#;

async fn play_claude(rig: &Rig, script: &str) -> Result<String, Failure> {
    play(rig, Agent::ClaudeCode, Protocol::Anthropic, script).await
}

async fn play(
    rig: &Rig,
    agent: fn(PathBuf) -> Agent,
    protocol: Protocol,
    script: &str,
) -> Result<String, Failure> {
    rig.write_program("agent", &format!("#!/bin/bash\n{script}"));
    let turn = Turn {
        model: Some(Model {
            name: "any".into(),
            protocol,
        }),
        ..Turn::default()
    };
    agent(rig.path("agent"))
        .turn(&rig.spec, &turn, &|_| {})
        .await
}

#[tokio::test]
async fn an_answer_counts_although_the_agent_then_hangs_with_children() {
    let rig = Rig::new();
    let script = format!("exec 9>lock; flock 9; setsid sleep 1000 & {RESULT}; sleep 1000");
    assert_eq!(play_claude(&rig, &script).await.unwrap(), "All done.");
    assert!(!is_locked(&rig.path("tree/lock")));
}

#[tokio::test]
async fn exit_code_0_after_an_error_or_without_a_result_is_a_failure() {
    let error =
        r#"echo '{"type":"result","subtype":"success","is_error":true,"result":"Overloaded"}'"#;
    for (script, reason) in [
        (error, "the agent (claude-code) failed: Overloaded"),
        (
            "echo '[1]'; echo 'out of ideas' >&2",
            "the agent (claude-code) exited with code 0 without a result\nout of ideas",
        ),
    ] {
        let failure = play_claude(&Rig::new(), script).await.unwrap_err();
        assert_eq!(failure, Cause::Work.because(reason));
    }
}

#[tokio::test]
async fn the_same_holds_for_codex() {
    let error = r#"echo '{"type":"turn.failed","error":{"message":"Overloaded"}}'"#;
    for (script, reason) in [
        (error, "the agent (codex) failed: Overloaded"),
        (
            "true",
            "the agent (codex) exited with code 0 without a result",
        ),
    ] {
        let failure = play(&Rig::new(), Agent::Codex, Protocol::Responses, script).await;
        assert_eq!(failure.unwrap_err().reason.trim(), reason);
    }
}

#[tokio::test]
async fn an_agent_that_passes_a_limit_fails_with_that_reason() {
    let mut rig = Rig::new();
    rig.spec.machine.limits.output_bytes = 1 << 20;
    assert_eq!(
        play_claude(&rig, "yes 'a flood of words'")
            .await
            .unwrap_err()
            .reason,
        "the agent (claude-code) was stopped at the sandbox's output limit of 1.0 MiB"
    );
}

#[test]
fn a_program_is_found_natively_or_behind_npms_launcher() {
    let mut rig = Rig::new();
    rig.spec.machine.path = vec![rig.path("bin")];
    let find = |kind| Agent::find(kind, &rig.spec.machine);
    let missing = find(AgentKind::Codex).unwrap_err();
    assert_eq!(missing.cause, Cause::Machine);
    assert!(missing.reason.contains("npm install -g @openai/codex"));

    let native = rig.write("bin/claude", "\x7fELF");
    assert!(matches!(find(AgentKind::ClaudeCode), Ok(Agent::ClaudeCode(it)) if it == native));

    let package = "lib/node_modules/@openai/codex";
    let launcher = rig.write(&format!("{package}/bin/codex.js"), "#!/usr/bin/env node");
    symlink(launcher, rig.path("bin/codex")).unwrap();
    assert!(
        find(AgentKind::Codex)
            .unwrap_err()
            .reason
            .contains("is a script")
    );
    let natives = [("x64", "x86_64"), ("arm64", "aarch64")].map(|(npm, rust)| {
        let platform = format!("{package}/node_modules/@openai/codex-linux-{npm}");
        rig.write(
            &format!("{platform}/vendor/{rust}-unknown-linux-musl/bin/codex"),
            "\x7fELF",
        )
    });
    assert!(matches!(find(AgentKind::Codex), Ok(Agent::Codex(it)) if natives.contains(&it)));
}

for_each!([builtin = BUILTIN, claude_code = CLAUDE_CODE, codex = CODEX]:
    a_hang_ends_at_the_timeout,
    endless_forking_is_stopped,
);

async fn a_hang_ends_at_the_timeout(agent: &str) {
    let trial = Trial::new(&[], [Act::Hang]).await;
    let proposal = trial.run(agent, "timeout: 3s").await;
    assert!(failure(&proposal).reason.contains("timeout of 3s"));
}

async fn endless_forking_is_stopped(agent: &str) {
    let forks = Act::shell("for i in {1..2000}; do sleep 1000 & done; wait");
    let mut trial = Trial::new(&[], [forks]).await;
    trial.bench.settings.sandbox.processes = 200;
    let proposal = trial.run(agent, "").await;
    let failure = failure(&proposal);
    assert!(
        failure.reason.ends_with("limit of 200 processes"),
        "{failure}"
    );
}
