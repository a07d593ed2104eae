//! Runs that end before their work does.

use loops::run::{Cause, Decision, Effect, McpTool};
use loops::settings::{McpServer, McpTransport, Offered};
use serde_json::json;

use super::*;
use crate::support::model::{Act, Gate, Model, Usage};

/// A script that waits for [`approve`], and does `then`.
pub fn waits_for_approval(bench: &mut Bench, keys: &str, then: &str) -> Job {
    let server = McpServer {
        transport: McpTransport::Stdio {
            command: vec![],
            env: Default::default(),
        },
        allow: vec![],
    };
    bench.settings.mcp.insert(
        "ops".into(),
        Offered {
            value: server,
            repos: vec!["*".into()],
        },
    );
    bench.host.state().mcp_tools = vec![McpTool {
        server: "ops".into(),
        name: "restart".into(),
        description: "Restarts".into(),
        input_schema: json!({"type": "object"}),
        effect: Effect::Destructive,
    }];
    script(
        bench,
        keys,
        &format!("touch early; loops tool ops__restart > /dev/null; {then}"),
    )
}

pub fn approve(bench: &Bench) {
    bench
        .host
        .update(|state| state.decisions.push_back(Decision::Approved));
}

fn cause(proposal: &Proposal) -> Option<Cause> {
    match &proposal.outcome {
        Outcome::Failed(failure) => Some(failure.cause),
        _ => None,
    }
}

#[tokio::test]
async fn a_failing_command_keeps_its_half_done_work() {
    let bench = Bench::new(&[]);
    let proposal = bench
        .run(script(
            &bench,
            "",
            "touch half; echo it broke >&2; false | true; touch never",
        ))
        .await;
    assert_holds(reason(&proposal), "it broke");
    assert_eq!(paths(&bench, &proposal, 0), ["half"]);
}

#[tokio::test]
async fn cancelling_ends_the_run_and_keeps_its_work() {
    let mut bench = Bench::new(&[]);
    let job = waits_for_approval(&mut bench, "", "touch late");
    let cancel = async {
        bench
            .host
            .until(|state| state.approvals.first().cloned())
            .await;
        bench.cancel.cancel();
    };
    let (proposal, ()) = tokio::join!(bench.run(job), cancel);
    assert_eq!(cause(&proposal), Some(Cause::Cancelled));
    assert_eq!(paths(&bench, &proposal, 0), ["early"]);
}

#[tokio::test]
async fn a_run_is_stopped_at_its_timeout() {
    let bench = Bench::new(&[]);
    let proposal = bench
        .run(script(&bench, "timeout: 1s", "sleep infinity"))
        .await;
    assert_holds(reason(&proposal), "timeout of 1s");
}

#[tokio::test]
async fn a_timeout_says_what_was_running_and_what_it_printed() {
    const HANG: &str = "echo one; echo two $TOKEN; sleep infinity";
    let cases = [
        (
            "setup: [echo earlier, HANG]",
            "true",
            "in the `setup` command `HANG`",
        ),
        ("precheck: HANG", "true", "in the `precheck` command `HANG`"),
        (
            "services: {db: {run: echo up}}",
            HANG,
            "in the `run` command `HANG`",
        ),
        (
            "verify: HANG",
            "touch new",
            "in the `verify` command `HANG`",
        ),
        (
            "services: {db: {run: HANG, ready: 'false'}}",
            "true",
            "waiting for the service `db`",
        ),
    ];
    let runs = cases.map(|(keys, run, place)| async move {
        let mut bench = Bench::new(&[]);
        let secret = Offered {
            value: "not-for-the-report".into(),
            repos: vec!["*".into()],
        };
        bench.settings.secrets.insert("KNOWN".into(), secret);
        let keys = format!(
            "timeout: 10s\nenv: {{TOKEN: not-for-the-report}}\n{}",
            keys.replace("HANG", HANG)
        );
        let proposal = bench.run(script(&bench, &keys, run)).await;
        assert_holds(reason(&proposal), &place.replace("HANG", HANG));
        assert_holds(reason(&proposal), "The output ends with:\none\ntwo ***");
    });
    futures_util::future::join_all(runs).await;
}

#[tokio::test]
async fn a_path_without_bash_is_named() {
    let bench = Bench::new(&[]);
    let proposal = bench
        .run(script(&bench, "env: {PATH: '$PATH:/x'}", "true"))
        .await;
    assert_holds(
        reason(&proposal),
        "bash is not on the PATH, which is `$PATH:/x`",
    );
}

#[tokio::test]
async fn a_run_that_was_cut_off_fails_whatever_its_exit_code() {
    let (mut bench, model) = (Bench::new(&[]), Model::start([]).await);
    model.configure(&mut bench.settings);
    model.charge(Usage::new(100, 30_000));
    let call = json!({"model": "claude-sonnet-5-5", "max_tokens": 30_000, "messages": [{"role": "user", "content": "Go"}]});
    let work = format!(
        "touch half; for n in 1 2 3; do curl -s --json '{call}' $ANTHROPIC_BASE_URL/v1/messages; done; exit 0"
    );
    let proposal = bench
        .run(script(&bench, "prompt: Spend.\nbudget: 0.1", &work))
        .await;
    assert_eq!(cause(&proposal), Some(Cause::Budget));
    assert_eq!(paths(&bench, &proposal, 0), ["half"]);
}

#[tokio::test]
async fn an_agent_that_hangs_after_finishing_is_ended_and_its_result_counts() {
    let never = Gate::default();
    let model = Model::start([
        Act::shell("touch new"),
        Act::finish("done", ""),
        Act::wait(&never),
    ])
    .await;
    let mut bench = Bench::new(&[]);
    model.configure(&mut bench.settings);
    let proposal = bench.run(bench.job("prompt: Make it.")).await;
    assert_done(&proposal);
    assert_eq!(paths(&bench, &proposal, 0), ["new"]);
}

#[tokio::test]
async fn the_model_is_not_asked_again_after_finish() {
    for agent in ["builtin", "claude-code", "codex"] {
        let never = Gate::default();
        let model = Model::start([
            Act::shell("touch new"),
            Act::finish("done", "Made it"),
            Act::wait(&never),
        ])
        .await;
        let mut bench = Bench::new(&[]);
        model.configure(&mut bench.settings);
        let proposal = bench
            .run(bench.job(&format!("agent: {agent}\nprompt: Make it.")))
            .await;
        assert_done(&proposal);
        assert_eq!(
            (proposal.report.as_str(), &proposal.notes[..]),
            ("Made it", &[][..]),
            "{agent}"
        );
        assert_eq!(model.requests().len(), 2, "{agent}");
    }
}
