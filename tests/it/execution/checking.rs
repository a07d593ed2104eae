//! `verify`, `requirements` and repairs.

use loops::run::Stage;
use serde_json::json;

use super::*;
use crate::support::model::{Act, Model};

const JUDGE: &str = "You review the result";
const DERIVER: &str = "Write what its result must satisfy";

async fn with_model(script: impl IntoIterator<Item = Act>) -> (Bench, Model) {
    let (mut bench, model) = (
        Bench::new(&[("answer", "0\n"), (".gitignore", "ignored\n")]),
        Model::start(script).await,
    );
    model.configure(&mut bench.settings);
    (bench, model)
}

fn answers(number: u32) -> [Act; 2] {
    [
        Act::shell(format!("echo {number} > answer")),
        Act::finish("done", &format!("Set the answer to {number}")),
    ]
}

fn verdict(met: bool) -> Act {
    Act::say(format!(
        "See [1]:\n```json\n{}\n```",
        json!([{"number": 1, "met": met, "reason": "It is odd"}])
    ))
}

#[tokio::test]
async fn a_change_that_fails_is_repaired_in_the_same_conversation() {
    for agent in ["builtin", "claude-code", "codex"] {
        let (bench, model) = with_model([answers(41), answers(42)].concat()).await;
        let keys = format!(
            "agent: {agent}\nprompt: Find the answer.\nverify: ['true', echo got $(cat answer); grep -q 42 answer]"
        );
        let proposal = bench.run(bench.job(&keys)).await;
        assert_done(&proposal);
        assert_eq!(
            bench.changed(&proposal, 0),
            [("answer".into(), Some("42\n".into()))]
        );
        let checks: Vec<_> = proposal
            .checks
            .iter()
            .map(|check| (check.passed, check.detail.as_str(), check.tree.as_ref()))
            .collect();
        let tree = Some(&proposal.changes[0].tree);
        assert_eq!(checks, [(true, "", tree), (true, "got 42", tree)]);
        let repair = &model.requests()[3];
        assert!(
            repair.mentions("Find the answer.")
                && repair.mentions("echo 41")
                && repair.mentions("got 41"),
            "{agent}"
        );
        assert_eq!(
            bench.host.stages()[1..],
            [Stage::Agent, Stage::Verify, Stage::Repair, Stage::Verify]
        );
        assert!(
            matches!(&proposal.changes[0].target, Target::PullRequest { key, title, .. } if key.starts_with("change-") && title == "Set the answer to 42")
        );
    }
}

#[tokio::test]
async fn a_change_that_never_passes_fails_and_keeps_its_patch() {
    let (bench, model) = with_model([answers(1), answers(2), answers(42)].concat()).await;
    let proposal = bench
        .run(bench.job("prompt: Find it.\nrepairs: 1\nverify: grep 42 answer"))
        .await;
    assert_holds(reason(&proposal), "`grep 42 answer` fails after 1 repair");
    assert_eq!(
        bench.changed(&proposal, 0),
        [("answer".into(), Some("2\n".into()))]
    );
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn verify_sees_one_proposal_alone_and_its_writes_are_thrown_away() {
    for bench in both_ways(&[(".gitignore", "ignored\n")]) {
        let keys = "outputs: {pull-requests: {per-run: 2}}\nverify: ls -A ~ /tmp | grep -c left || ls; git status -s; touch made ~/left /tmp/left";
        let work = r#"touch a b ignored unnamed ~/left /tmp/left
            for key in a b; do loops tool propose_pull_request '{"key": "'$key'", "title": "T", "body": "B", "paths": ["'$key'"]}'; done"#;
        let proposal = bench.run(script(&bench, keys, work)).await;
        assert_done(&proposal);
        assert_eq!(
            proposal
                .checks
                .iter()
                .map(|check| &check.detail)
                .collect::<Vec<_>>(),
            ["0\na", "0\nb"]
        );
        assert_eq!(paths(&bench, &proposal, 0), ["a"]);
    }
}

#[tokio::test]
async fn a_plain_command_is_not_run_again_but_one_with_a_prompt_is_told() {
    let (bench, _model) = with_model([]).await;
    let work =
        r#"echo run; grep -q "not 42" "$LOOPS_PROMPT_FILE" && echo 42 > answer || echo 1 > answer"#;
    let check = "verify: grep 42 answer || { echo not 4$((1+1)); exit 1; }";
    assert_holds(
        reason(&bench.run(script(&bench, check, work)).await),
        "fails:\nnot 42\nThe command exited with code 1.",
    );
    assert!(!bench.host.stages().contains(&Stage::Repair));
    assert_done(
        &bench
            .run(script(&bench, &format!("prompt: Find it.\n{check}"), work))
            .await,
    );
}

#[tokio::test]
async fn with_a_network_setup_runs_again_on_the_proposed_tree() {
    let bench = Bench::new(&[("manifest", "old\n"), (".gitignore", "installed\n")]);
    for (network, tested) in [("none", "old"), ("registry.example.com", "new")] {
        let keys =
            format!("network: {network}\nsetup: cp manifest installed\nverify: cat installed");
        let proposal = bench
            .run(script(&bench, &keys, "echo new > manifest"))
            .await;
        assert_eq!(proposal.checks[0].detail, tested);
    }
}

#[tokio::test]
async fn services_run_beside_the_work_and_once_for_all_of_verify() {
    let bench = Bench::new(&[]);
    let keys = "services: {store: {run: mkdir /tmp/store; sleep infinity, ready: test -d /tmp/store}}\nverify: [touch /tmp/store/row, ls /tmp/store]";
    let proposal = bench
        .run(script(&bench, keys, "touch /tmp/store/early new"))
        .await;
    assert_done(&proposal);
    assert_eq!(proposal.checks[1].detail, "row");
}

#[tokio::test]
async fn an_unmet_requirement_goes_back_to_the_agent() {
    let (bench, model) = with_model([answers(41), answers(42)].concat()).await;
    model.when(JUDGE, [verdict(false), verdict(true)]);
    let proposal = bench
        .run(bench.job("prompt: Find it.\nrequirements: The answer is even."))
        .await;
    assert_done(&proposal);
    let check = &proposal.checks[0];
    assert_eq!(
        (check.name.as_str(), check.passed, &check.tree),
        ("The answer is even.", true, &None)
    );
    let requests = model.requests();
    assert!(requests[2].mentions("-0\n+41") && !requests[2].mentions("echo 41"));
    assert!(requests[3].mentions("It is odd"));
    assert_eq!(bench.host.spend().output_tokens, model.bill().output);
}

#[tokio::test]
async fn a_judge_that_gives_no_verdict_passes_nothing() {
    let (bench, model) = with_model(answers(42)).await;
    model.when(JUDGE, [Act::say("Looks fine."), Act::say("[]")]);
    let proposal = bench
        .run(bench.job("prompt: Find it.\nrequirements: The answer is even."))
        .await;
    assert_holds(reason(&proposal), "no usable answer");
}

#[tokio::test]
async fn automatic_requirements_are_derived_once() {
    let (bench, model) = with_model([answers(42), answers(42)].concat()).await;
    model.when(
        DERIVER,
        [Act::say(r#"For an answer[]: ["The answer is even."]"#)],
    );
    model.when(JUDGE, [verdict(true), verdict(true)]);
    let mut job = bench.job("prompt: Make it even.\nrequirements: auto");
    let first = bench.run(job.clone()).await;
    assert_eq!(first.requirements, Some(vec!["The answer is even.".into()]));
    job.past.requirements = first.requirements;
    let second = bench.run(job).await;
    assert_eq!((second.checks, second.requirements), (first.checks, None));
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|request| request.mentions(DERIVER))
            .count(),
        1
    );
}
