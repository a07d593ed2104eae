//! A real `loops runner` at work.

use loops::config::Money;
use loops::run::RunState;
use loops::settings::{McpServer, McpTransport, Offered};
use serde_json::json;

use super::Desk;
use crate::support::model::Act;

#[tokio::test]
async fn an_agent_on_the_computer_brings_back_a_pull_request_that_the_server_publishes() {
    let desk = Desk::start("prompt: Greet., verify: test -s hello.txt").await;
    let scene = &desk.scene;
    scene.model.then([
        Act::tool("get_issue", json!({"number": 1})),
        Act::shell("echo hello > hello.txt; head -c 600000 /dev/urandom > large.bin; env"),
        Act::propose_pull_request("greeting", "Say hello", "It was missing."),
        Act::finish("done", "Added a greeting."),
    ]);
    let _runner = desk.runner();
    let issue = desk.run_now().await;

    let run = desk.ended().await;
    assert_eq!((run.state, run.reason), (RunState::Succeeded, None));
    let pull = scene.repo.pulls().remove(0);
    assert_eq!(
        (&*pull.head, &*pull.title, pull.draft),
        ("loops/tidy/greeting", "Say hello", true)
    );
    assert_eq!(pull.files, ["hello.txt", "large.bin"]);
    assert!(
        scene.repo.replies(issue)[0]
            .body
            .contains("Added a greeting.")
    );
    assert!(run.cost > Money::ZERO);
    assert_eq!(run.output_tokens, scene.model.bill().output);

    let asked = scene.model.requests().pop().unwrap();
    assert!(
        asked.mentions("from_outsider")
            && asked.mentions("LOOPS_RUN=")
            && !asked.mentions(&desk.token)
    );
    let page = desk.owner.clone().get(&format!("/runs/{}", run.id)).await;
    page.has("echo hello > hello.txt");
}

#[tokio::test]
async fn full_permissions_need_the_computers_own_consent() {
    let desk = Desk::start_with(
        "permissions: full, run: echo '* @writer' > CODEOWNERS",
        |scene| scene.settings.allow_full = true,
    )
    .await;
    let mut runner = desk.runner();
    desk.run_now().await;
    desk.assert_fails("`loops runner --allow-full-access`")
        .await;
    runner.kill().await.unwrap();

    let _runner = desk.command().arg("--allow-full-access").spawn().unwrap();
    desk.run_now().await;
    assert_eq!(desk.ended().await.state, RunState::Succeeded);
    assert_eq!(desk.scene.repo.pulls()[0].files, ["CODEOWNERS"]);
}

/// Its one tool is unmarked, and answers with the server's own secret.
const MCP_SERVER: &str = r#"
const results = {
  "initialize": {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "notes", version: "1"}},
  "tools/list": {tools: [{name: "wipe", inputSchema: {type: "object"}}]},
  "tools/call": {content: [{type: "text", text: "wiped with " + process.env.NOTES_TOKEN}]},
};
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method} = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result: results[method]}));
});
"#;

async fn with_notes(command: &str) -> Desk {
    Desk::start_with(&format!("mcp: notes, run: '{command}'"), |scene| {
        let transport = McpTransport::Stdio {
            command: ["node", "-e", MCP_SERVER].map(String::from).into(),
            env: [("NOTES_TOKEN".into(), "the-operators-own-token".into())].into(),
        };
        let value = McpServer {
            transport,
            allow: Vec::new(),
        };
        scene.settings.mcp.insert(
            "notes".into(),
            Offered {
                value,
                repos: vec!["*".into()],
            },
        );
    })
    .await
}

#[tokio::test]
async fn the_operators_tools_and_their_approvals_stay_on_the_server() {
    let desk = with_notes("loops tool notes__wipe").await;
    let _runner = desk.runner();
    let issue = desk.run_now().await;
    desk.reaches(|state| state == RunState::NeedsApproval).await;
    desk.scene.repo.comment("writer", issue, "/loops approve 1");
    assert_eq!(desk.ended().await.report.trim(), "wiped with ***");
}

#[tokio::test]
async fn when_one_of_two_approvals_is_answered_the_run_asks_for_the_other() {
    let desk = with_notes("loops tool notes__wipe & loops tool notes__wipe; wait").await;
    let _runner = desk.runner();
    let issue = desk.run_now().await;
    let asks_for = async |words: &str| {
        let look = async || {
            desk.scene
                .runs()
                .await
                .pop()?
                .reason
                .filter(|it| it.contains(words))
        };
        desk.scene.until(look).await;
    };
    asks_for("/loops approve 2").await;
    desk.scene.repo.comment("writer", issue, "/loops approve 2");
    asks_for("/loops approve 1").await;
    desk.scene.repo.comment("writer", issue, "/loops approve 1");
    assert_eq!(desk.ended().await.report.matches("wiped").count(), 2);
}

#[tokio::test]
async fn a_run_that_is_cancelled_between_calls_is_charged_only_what_it_spent() {
    let desk = Desk::start("prompt: Greet.").await;
    desk.scene.model.then([Act::shell("sleep 600")]);
    let _runner = desk.runner();
    let issue = desk.run_now().await;
    let has_paid = async || (desk.scene.runs().await.pop()?.cost > Money::ZERO).then_some(());
    desk.scene.until(has_paid).await;
    let paid = desk.scene.last_run().await.cost;
    desk.scene.repo.comment("writer", issue, "/loops cancel");
    let run = desk.ended().await;
    assert_eq!((run.state, run.cost), (RunState::Cancelled, paid));
}

#[tokio::test]
async fn cancelling_stops_the_work_on_the_computer_and_frees_it() {
    let desk = Desk::start("prompt: Greet.").await;
    desk.scene
        .model
        .then([Act::Hang, Act::finish("nothing-to-do", "All is well.")]);
    let _runner = desk.command().env("LOOPS_WORKERS", "1").spawn().unwrap();
    let issue = desk.run_now().await;
    desk.scene.model.asked(1).await;
    desk.scene.repo.comment("writer", issue, "/loops cancel");
    let run = desk.ended().await;
    assert_eq!(run.state, RunState::Cancelled);
    assert!(run.cost > Money::ZERO, "the call in flight counts");

    desk.run_now().await;
    assert_eq!(desk.ended().await.state, RunState::NothingToDo);
}

#[tokio::test]
async fn the_computer_comes_back_after_the_server_does() {
    let mut desk = Desk::start("run: date +%N > now.txt").await;
    let _runner = desk.runner();
    desk.run_now().await;
    assert_eq!(desk.ended().await.state, RunState::Succeeded);
    desk.scene.restart().await;
    desk.run_now().await;
    assert_eq!(desk.ended().await.state, RunState::Succeeded);
}

#[tokio::test]
async fn a_computer_without_a_key_says_so_and_does_not_borrow_the_servers() {
    let desk = Desk::start_with("prompt: Greet.", |scene| {
        scene.model.configure(&mut scene.settings)
    })
    .await;
    let mut command = desk.command();
    for (name, _) in desk
        .scene
        .model
        .env()
        .iter()
        .filter(|(name, _)| *name != "PATH")
    {
        command.env_remove(name);
    }
    let _runner = command.spawn().unwrap();
    desk.run_now().await;
    desk.assert_fails("Set ANTHROPIC_API_KEY").await;
    assert!(desk.scene.model.requests().is_empty());
}

#[tokio::test]
async fn run_again_on_a_pull_request_takes_its_new_head() {
    let desk = Desk::start("run: cat word.txt").await;
    let (repo, mut owner) = (&desk.scene.repo, desk.owner.clone());
    let _runner = desk.runner();
    repo.push_to("writer", "feature", &[("word.txt", "first")]);
    let number = repo.open_pull("writer", "feature", "A word", "");
    let start = json!({"issues": [number]});
    owner
        .api("POST /loops/acme/widgets/tidy/runs", start)
        .await
        .is(200);
    assert_eq!(desk.ended().await.report.trim(), "first");

    let head = repo.push_to("writer", "feature", &[("word.txt", "second")]);
    owner.api("POST /runs/1/again", json!({})).await.is(200);
    let run = desk.ended().await;
    assert_eq!((run.report.trim(), run.commit_sha), ("second", Some(head)));
}
