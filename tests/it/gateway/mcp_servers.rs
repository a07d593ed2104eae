//! The operator's MCP servers, over stdio and HTTP.

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use loops::config::Selection;
use loops::gateway::McpServers;
use loops::run::{Cause, Effect};
use loops::settings::{McpServer, McpTransport, Offered, Settings};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::harness::*;

const REPOSITORY: &str = "acme/widgets";

/// Lists its tools on two pages, and answers a call with its process id, environment and arguments.
const STDIO_SERVER: &str = r#"
const tool = (name, annotations) => ({name, annotations, inputSchema: {type: "object"}});
const methods = {
  "initialize": () => ({protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "notes", version: "1"}}),
  "tools/list": params => params?.cursor
    ? {tools: [tool("unmarked"), tool("allowed")]}
    : {tools: [tool("look", {readOnlyHint: true}), tool("add", {destructiveHint: false})], nextCursor: "2"},
  "tools/call": params => ({content: [], structuredContent: {pid: process.pid, env: process.env, got: params.arguments}}),
};
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result: methods[method](params)}));
});
"#;

fn offering(servers: Vec<(&str, McpTransport)>) -> Settings {
    let mut settings = no_settings();
    for (name, transport) in servers {
        let value = McpServer {
            transport,
            allow: vec!["allowed".into()],
        };
        settings.mcp.insert(
            name.into(),
            Offered {
                value,
                repos: vec!["acme/*".into()],
            },
        );
    }
    settings
}

fn stdio(command: &[&str]) -> McpTransport {
    McpTransport::Stdio {
        command: command.iter().map(|&word| word.into()).collect(),
        env: [("NOTES_TOKEN".into(), "notes-token".into())].into(),
    }
}

async fn http_server() -> Server {
    Server::start(|request, _| {
        let result = match request.body["method"].as_str() {
            _ if request.headers["authorization"] != "Bearer right-token" => return StatusCode::UNAUTHORIZED.into_response(),
            Some("initialize") => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "wiki", "version": "1"}}),
            Some("tools/list") => json!({"tools": [{"name": "page", "description": "Reads a page.", "inputSchema": {"type": "object"}}]}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": "No such page"}], "isError": true}),
            Some(_) => return StatusCode::ACCEPTED.into_response(),
            None => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
        };
        Json(json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result})).into_response()
    })
    .await
}

fn http(server: &Server, token: &str) -> McpTransport {
    let headers = [("Authorization".into(), format!("Bearer {token}").into())].into();
    McpTransport::Http {
        url: server.url.clone(),
        headers,
    }
}

#[tokio::test]
async fn a_stdio_server_gets_only_its_own_variables_and_ends_with_the_run() {
    let settings = offering(vec![("notes", stdio(&["node", "-e", STDIO_SERVER]))]);
    let servers = McpServers::connect(&settings, REPOSITORY, &Selection::All)
        .await
        .unwrap();
    let tools = servers.tools();
    let effects: Vec<_> = tools
        .iter()
        .map(|tool| (tool.name.as_str(), tool.effect))
        .collect();
    let expected = [
        ("look", Effect::ReadOnly),
        ("add", Effect::Additive),
        ("unmarked", Effect::Destructive),
        ("allowed", Effect::Additive),
    ];
    assert_eq!(effects, expected);

    let result = servers
        .call(&tools[0], json!({"topic": "flags"}))
        .await
        .unwrap();
    let result: &Value = &result["structuredContent"];
    assert_eq!(result["got"], json!({"topic": "flags"}));
    assert_eq!(result["env"]["NOTES_TOKEN"], "notes-token");
    let plain = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "NOTES_TOKEN"];
    let mut names = result["env"].as_object().unwrap().keys();
    assert_eq!(names.find(|name| !plain.contains(&name.as_str())), None);

    servers.close(&CancellationToken::new()).await;
    assert!(!std::fs::exists(format!("/proc/{}", result["pid"])).unwrap());
}

#[tokio::test]
async fn an_http_server_gets_the_operators_headers() {
    let server = http_server().await;
    let settings = offering(vec![("wiki", http(&server, "right-token"))]);
    let servers = McpServers::connect(&settings, REPOSITORY, &Selection::All)
        .await
        .unwrap();
    let tool = servers.tools().remove(0);
    assert_eq!(
        (tool.server.as_str(), tool.description.as_str()),
        ("wiki", "Reads a page.")
    );
    assert_eq!(
        servers.call(&tool, json!({})).await.unwrap()["isError"],
        true
    );
}

#[tokio::test]
async fn a_named_server_must_answer_and_any_other_is_left_out() {
    let server = http_server().await;
    let settings = offering(vec![
        ("wiki", http(&server, "right-token")),
        ("revoked", http(&server, "wrong-token")),
        ("crashing", stdio(&["false"])),
        ("missing", stdio(&["no-such-program"])),
    ]);
    let count = async |repository, selection| {
        let servers = McpServers::connect(&settings, repository, &selection).await;
        servers.map(|servers| servers.tools().len())
    };
    let only = |name: &str| Selection::Only(vec![name.into()]);
    assert_eq!(count(REPOSITORY, Selection::All).await, Ok(1));
    assert_eq!(count(REPOSITORY, only("wiki")).await, Ok(1));
    assert_eq!(count(REPOSITORY, Selection::None).await, Ok(0));
    assert_eq!(count("other/widgets", Selection::All).await, Ok(0));
    for (repository, name) in [
        (REPOSITORY, "revoked"),
        (REPOSITORY, "crashing"),
        (REPOSITORY, "missing"),
        (REPOSITORY, "unknown"),
        ("other/widgets", "wiki"),
    ] {
        let failure = count(repository, only(name)).await.unwrap_err();
        assert_eq!(failure.cause, Cause::Refused);
        assert_says(&failure.reason, &format!("`{name}`"));
    }
}

#[tokio::test]
async fn a_cancelled_runs_server_that_goes_on_after_its_input_ends_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let asked = folder.path().join("asked");
    let stubborn = format!(
        "{STDIO_SERVER} setInterval(() => {{}}, 1000); \
         process.on('SIGTERM', () => require('fs').writeFileSync({asked:?}, ''));"
    );
    let settings = offering(vec![("notes", stdio(&["node", "-e", &stubborn]))]);
    let servers = McpServers::connect(&settings, REPOSITORY, &Selection::All)
        .await
        .unwrap();
    let answer = servers.call(&servers.tools()[0], json!({})).await.unwrap();
    let cancel = CancellationToken::new();
    cancel.cancel();
    servers.close(&cancel).await;
    let process = format!("/proc/{}", answer["structuredContent"]["pid"]);
    assert!(!std::path::Path::new(&process).exists() && !asked.exists());
}
