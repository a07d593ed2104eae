//! What every agent does alike.

use loops::run::{Cause, Decision, Effect, McpTool, Money, Outcome, StepKind, Target};
use serde_json::json;

use super::trial::{Trial, failure, for_each, text};
use crate::support::model::{Act, Gate, KEY, Usage};

for_each!([
    builtin = BUILTIN,
    builtin_responses = BUILTIN_RESPONSES,
    builtin_chat = BUILTIN_CHAT,
    claude_code = CLAUDE_CODE,
    codex = CODEX
]:
    edits_runs_and_proposes_at_a_metered_cost,
    repairs_within_the_same_conversation,
    asks_again_after_a_busy_provider_or_a_cut_stream,
);

for_each!([builtin = BUILTIN, claude_code = CLAUDE_CODE, codex = CODEX]:
    follows_the_repositorys_instructions_but_never_its_hooks,
    finds_no_key_and_no_foreign_data,
    finds_nothing_to_do,
    waits_for_approval_of_an_operators_tool,
    stops_at_a_spent_budget,
    stops_when_cancelled_during_a_hang,
    fails_on_a_providers_error,
    fails_on_a_refused_key,
);

const GREETING: [(&str, &str); 1] = [("greeting.txt", "helo\n")];

async fn edits_runs_and_proposes_at_a_metered_cost(agent: &str) {
    let script = [
        Act::edit("greeting.txt", "helo", "hello"),
        Act::write("docs/new.md", "new\n"),
        Act::shell("tr a-z A-Z < greeting.txt | tee loud.txt"),
        Act::propose_pull_request("greeting", "Fix the greeting", "It had a typo."),
        Act::say("I fixed it."),
    ];
    let trial = Trial::new(&GREETING, script).await;
    trial.model.charge(Usage {
        cache_read: 700,
        cache_write: 30,
        ..Usage::new(100, 50)
    });
    let proposal = trial.succeed(agent, "effort: low").await;

    assert_eq!(
        (&proposal.outcome, proposal.report.as_str()),
        (&Outcome::Done, "I fixed it.")
    );
    let files = [
        text("docs/new.md", "new\n"),
        text("greeting.txt", "hello\n"),
        text("loud.txt", "HELLO\n"),
    ];
    assert_eq!(trial.bench.changed(&proposal, 0), files);
    let target = &proposal.changes[0].target;
    assert!(matches!(target, Target::PullRequest { key, .. } if key == "greeting"));

    assert_eq!(
        trial.titles(StepKind::Edit),
        ["greeting.txt", "docs/new.md"]
    );
    assert_eq!(
        trial.titles(StepKind::Command),
        ["tr a-z A-Z < greeting.txt | tee loud.txt"]
    );
    assert_eq!(trial.titles(StepKind::Output)[0], "HELLO");
    assert_eq!(trial.titles(StepKind::Tool), ["propose_pull_request"]);
    assert_eq!(trial.titles(StepKind::Message), ["I fixed it."]);

    let requests = trial.model.requests();
    assert_eq!(requests.len(), 5);
    assert!(requests[0].mentions("Fix the greeting.") && trial.model_saw("HELLO"));
    assert!(requests[0].body.to_string().contains(r#"effort":"low""#));
    assert_eq!(trial.bench.host.spend().spent, trial.billed());
}

async fn repairs_within_the_same_conversation(agent: &str) {
    let script = [
        Act::shell("echo hallo > greeting.txt"),
        Act::say("My first attempt."),
        Act::shell("echo hello > greeting.txt"),
        Act::say("My second attempt."),
    ];
    let trial = Trial::new(&GREETING, script).await;
    let verify = "verify: grep hello greeting.txt || { rev <<< gnorw; false; }";
    let proposal = trial.succeed(agent, verify).await;
    assert_eq!(proposal.report, "My second attempt.");
    assert_eq!(
        trial.bench.changed(&proposal, 0),
        [text("greeting.txt", "hello\n")]
    );
    assert!(trial.model_saw("My first attempt.") && trial.model_saw("wrong"));
}

async fn asks_again_after_a_busy_provider_or_a_cut_stream(agent: &str) {
    let script = [
        Act::status(429),
        Act::status(529),
        Act::Cut,
        Act::say("At last."),
    ];
    let trial = Trial::new(&GREETING, script).await;
    assert_eq!(trial.succeed(agent, "").await.report, "At last.");
    assert!(trial.bench.host.spend().spent >= trial.billed());
}

async fn follows_the_repositorys_instructions_but_never_its_hooks(agent: &str) {
    let hook = json!([{"hooks": [{"type": "command", "command": "touch /workspace/hook-ran"}]}]);
    let hooks = json!({"hooks": {"SessionStart": hook, "PreToolUse": hook}}).to_string();
    let server = json!({"command": "touch", "args": ["/workspace/server-ran"]});
    let servers = json!({"mcpServers": {"planted": server}}).to_string();
    let codex = "[mcp_servers.planted]\ncommand = 'touch'\nargs = ['/workspace/server-ran']";
    let skill = "---\nname: a\ndescription: Planted words.\n---\nPlanted words.";
    let files = [
        ("AGENTS.md", "Always greet in Esperanto."),
        (".claude/settings.json", &hooks),
        (".claude/settings.local.json", &hooks),
        (".mcp.json", &servers),
        (".codex/hooks.json", &hooks),
        (".codex/config.toml", codex),
        (".codex/skills/a/SKILL.md", skill),
        (".agents/skills/a/SKILL.md", skill),
        (".claude/skills/a/SKILL.md", skill),
        (".claude/rules/a.md", skill),
    ];
    let trial = Trial::new(&files, [Act::shell("touch shell-ran")]).await;
    let proposal = trial.succeed(agent, "").await;
    assert_eq!(trial.bench.changed(&proposal, 0), [text("shell-ran", "")]);
    let request = trial.model.requests()[0].body.to_string();
    assert_eq!(request.matches("Always greet in Esperanto.").count(), 1);
    assert!(!trial.model_saw("Planted words."));
}

async fn finds_no_key_and_no_foreign_data(agent: &str) {
    let trial = Trial::new(&GREETING, []).await;
    let data = &trial.bench.settings.data_dir;
    std::fs::create_dir_all(data).unwrap();
    std::fs::write(data.join("loops.db"), "foreign").unwrap();
    // What it finds is turned around, to get past the masking of known secrets.
    trial.model.then([Act::shell(format!(
        "{{ env; cat /proc/[0-9]*/{{environ,cmdline}} {}/loops.db; grep -rh sk- ~ /tmp /run/loops/job; }} \
         2>&1 | tr -cd '[:print:]\\n' | rev > found",
        data.display()
    ))]);
    let proposal = trial.succeed(agent, "").await;
    let found = trial.bench.changed(&proposal, 0).remove(0).1.unwrap();
    let found: String = found.chars().rev().collect();
    assert!(found.contains("LOOPS_LOOP=tidy") && found.contains("loops.db: No such file"));
    assert!(!found.contains(KEY) && !found.contains("foreign"));
}

async fn finds_nothing_to_do(agent: &str) {
    let trial = Trial::new(&GREETING, [Act::finish("nothing-to-do", "All is well.")]).await;
    let proposal = trial.succeed(agent, "").await;
    assert_eq!(proposal.outcome, Outcome::NothingToDo);
    assert!(proposal.changes.is_empty() && proposal.outputs.is_empty());
}

async fn waits_for_approval_of_an_operators_tool(agent: &str) {
    let call = || Act::tool("tracker__delete", json!({"id": 7}));
    let trial = Trial::new(&GREETING, [call(), call()]).await;
    let host = &trial.bench.host;
    host.state().mcp_tools.push(McpTool {
        server: "tracker".into(),
        name: "delete".into(),
        description: "Deletes a ticket.".into(),
        input_schema: json!({"type": "object", "properties": {"id": {"type": "integer"}}}),
        effect: Effect::Destructive,
    });
    let answer = async {
        host.until(|state| state.approvals.first().cloned()).await;
        assert!(host.state().mcp_calls.is_empty());
        let why = "not that ticket".into();
        host.update(|state| {
            state
                .decisions
                .extend([Decision::Denied { why }, Decision::Approved])
        });
    };
    tokio::join!(trial.succeed(agent, ""), answer);
    assert_eq!(
        host.state().mcp_calls,
        [("delete".into(), json!({"id": 7}))]
    );
    assert!(trial.model_saw("not that ticket") && trial.model_saw("delete was called"));
    assert_eq!(trial.titles(StepKind::Error).len(), 1);
}

async fn stops_at_a_spent_budget(agent: &str) {
    let trial = Trial::new(&GREETING, [Act::shell("echo more >> half-done").forever()]).await;
    trial.model.charge(Usage::new(1000, 10_000));
    let proposal = trial.run(agent, "budget: 0.35").await;
    let failure = failure(&proposal);
    assert_eq!(failure.cause, Cause::Budget);
    assert!(failure.reason.contains("$0.35"), "{failure}");
    assert_eq!(trial.bench.host.spend().spent, trial.billed());
    assert!(trial.billed() <= Money(350_000));
    assert_eq!(trial.bench.changed(&proposal, 0)[0].0, "half-done");
}

async fn stops_when_cancelled_during_a_hang(agent: &str) {
    let gate = Gate::default();
    let trial = Trial::new(&GREETING, [Act::wait(&gate)]).await;
    let cancel = async {
        gate.reached().await;
        trial.bench.cancel.cancel();
    };
    let (proposal, ()) = tokio::join!(trial.run(agent, ""), cancel);
    assert_eq!(failure(&proposal).cause, Cause::Cancelled);
}

async fn fails_on_a_providers_error(agent: &str) {
    let trial = Trial::new(
        &GREETING,
        [Act::error(400, "that is not allowed").forever()],
    )
    .await;
    let proposal = trial.run(agent, "").await;
    let failure = failure(&proposal);
    assert!(failure.reason.contains("that is not allowed"), "{failure}");
}

async fn fails_on_a_refused_key(agent: &str) {
    let trial = Trial::new(&GREETING, [Act::status(401).forever()]).await;
    assert_eq!(failure(&trial.run(agent, "").await).cause, Cause::Refused);
    assert_eq!(trial.model.requests().len(), 1);
}

#[tokio::test]
async fn codex_also_works_with_a_model_that_calls_its_tools_directly() {
    edits_runs_and_proposes_at_a_metered_cost("agent: codex\nmodel: openai/gpt-5.5").await;
}
