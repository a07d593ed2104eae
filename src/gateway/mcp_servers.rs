//! The client for the operator's MCP servers. Their credentials stay on this side of the sandbox.

use std::collections::BTreeMap;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, Tool};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::config::Selection;
use crate::run::{Cause, Effect, Failure, Mask, McpTool};
use crate::sandbox::kill_group;
use crate::settings::{McpServer, McpTransport, Settings};

/// Long enough for a launcher such as `npx` to download the server.
const START_TIMEOUT: Duration = Duration::from_secs(90);
const CALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// All that a server's process inherits. The rest of our environment holds keys.
const INHERITED: [&str; 5] = ["PATH", "HOME", "USER", "LANG", "TMPDIR"];

/// A cancelled run must stop acting, so its servers are killed this long after their input has ended.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

struct Client {
    service: RunningService<RoleClient, ()>,
    /// For a `command`: its first process, which leads a group.
    process: Option<u32>,
}

impl Client {
    async fn close(self, cancel: &CancellationToken) {
        let mut closing = pin!(self.service.cancel());
        tokio::select! {
            _ = &mut closing => return,
            () = async { cancel.cancelled().await; sleep(CLOSE_TIMEOUT).await } => {}
        }
        if let Some(leader) = self.process {
            let _ = kill_group(leader);
            let _ = timeout(CLOSE_TIMEOUT, closing).await;
        }
    }
}

/// One run's connections to the operator's MCP servers.
#[derive(Default)]
pub struct McpServers {
    clients: Mutex<BTreeMap<String, Client>>,
    tools: Vec<McpTool>,
}

impl McpServers {
    /// A server that `selection` names must answer. Under `all`, one that does not is left out.
    pub async fn connect(
        settings: &Settings,
        repository: &str,
        selection: &Selection,
    ) -> Result<Self, Failure> {
        let offered = settings
            .mcp
            .iter()
            .filter_map(|(name, server)| Some((name, server.to(repository)?)));
        let mut offered: BTreeMap<_, _> = offered.collect();
        match selection {
            Selection::None => offered.clear(),
            Selection::All => {}
            Selection::Only(names) => {
                if let Some(name) = names.iter().find(|name| !offered.contains_key(name)) {
                    return Err(Cause::Refused.because(format!(
                        "The operator offers {repository} no MCP server `{name}`. Ask them for it, or take it out of `mcp`."
                    )));
                }
                offered.retain(|name, _| names.contains(name));
            }
        }
        let started = offered.into_iter().map(|(name, server)| async move {
            let started = timeout(START_TIMEOUT, start(name, server)).await;
            (name, started.context("it did not answer in time").flatten())
        });
        let mut servers = Self::default();
        for (name, started) in join_all(started).await {
            match started {
                Ok((client, tools)) => {
                    servers.clients.get_mut().insert(name.clone(), client);
                    servers.tools.extend(tools);
                }
                Err(error) => {
                    let error = Mask::new(settings.known_secrets()).hide(&format!("{error:#}"));
                    tracing::warn!(server = name, error, "an MCP server cannot be used");
                    if *selection != Selection::All {
                        return Err(Cause::Refused.because(format!(
                            "The MCP server `{name}` cannot be used: {error}. The operator should check its settings and credentials."
                        )));
                    }
                }
            }
        }
        Ok(servers)
    }

    pub fn tools(&self) -> Vec<McpTool> {
        self.tools.clone()
    }

    /// Gives MCP's own result object.
    pub async fn call(&self, tool: &McpTool, arguments: Value) -> anyhow::Result<Value> {
        let server = &tool.server;
        let peer = self
            .clients
            .lock()
            .get(server)
            .map(|client| client.service.peer().clone());
        let peer = peer.with_context(|| format!("the MCP server `{server}` is not connected"))?;
        let arguments =
            serde_json::from_value(arguments).context("the arguments must be an object")?;
        let request = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments);
        let result = timeout(CALL_TIMEOUT, peer.call_tool(request))
            .await
            .with_context(|| format!("the MCP server `{server}` did not answer in time"))?
            .with_context(|| format!("the MCP server `{server}` failed"))?;
        Ok(serde_json::to_value(result)?)
    }

    /// Dropping ends them too, without waiting.
    pub async fn close(&self, cancel: &CancellationToken) {
        let clients = std::mem::take(&mut *self.clients.lock());
        join_all(clients.into_values().map(|it| it.close(cancel))).await;
    }
}

async fn start(name: &str, server: &McpServer) -> anyhow::Result<(Client, Vec<McpTool>)> {
    let client = match &server.transport {
        McpTransport::Stdio { command, env } => spawn(name, command, env).await?,
        McpTransport::Http { url, headers } => {
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            for (header, value) in headers {
                let mut value = HeaderValue::try_from(value.expose_secret())?;
                value.set_sensitive(true);
                config
                    .custom_headers
                    .insert(HeaderName::try_from(header)?, value);
            }
            let transport = StreamableHttpClientTransport::from_config(config);
            Client {
                service: ().serve(transport).await?,
                process: None,
            }
        }
    };
    let tools = client
        .service
        .list_all_tools()
        .await?
        .into_iter()
        .map(|tool| McpTool {
            effect: effect(&tool, &server.allow),
            server: name.to_owned(),
            input_schema: tool.schema_as_json_value(),
            description: tool.description.unwrap_or_default().into_owned(),
            name: tool.name.into_owned(),
        });
    let tools = tools.collect();
    Ok((client, tools))
}

async fn spawn(
    name: &str,
    command: &[String],
    env: &BTreeMap<String, SecretString>,
) -> anyhow::Result<Client> {
    let (program, arguments) = command.split_first().context("its command is empty")?;
    let mut process = tokio::process::Command::new(program);
    process
        .args(arguments)
        .env_clear()
        .envs(
            INHERITED
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        )
        .envs(
            env.iter()
                .map(|(name, value)| (name, value.expose_secret())),
        );
    // Under `loops run` our folder is the repository, whose files must not steer a launcher.
    if let Some(home) = dirs::home_dir().filter(|home| home.is_dir()) {
        process.current_dir(home);
    }
    let spawned = TokioChildProcess::builder(process)
        .stderr(Stdio::piped())
        .spawn();
    let (transport, errors) = spawned.with_context(|| format!("`{program}` does not start"))?;
    if let Some(errors) = errors {
        let mask = Mask::new(env.values().map(ExposeSecret::expose_secret));
        tokio::spawn(log_errors(name.to_owned(), errors, mask));
    }
    Ok(Client {
        process: transport.id(),
        service: ().serve(transport).await?,
    })
}

/// Logs the start of what a server writes to standard error, once it has ended.
async fn log_errors(
    server: String,
    mut errors: tokio::process::ChildStderr,
    mask: Mask,
) -> std::io::Result<()> {
    const KEPT_BYTES: u64 = 4096;
    let mut kept = Vec::new();
    (&mut errors)
        .take(KEPT_BYTES)
        .read_to_end(&mut kept)
        .await?;
    tokio::io::copy(&mut errors, &mut tokio::io::sink()).await?;
    if !kept.is_empty() {
        let output = mask.hide(&String::from_utf8_lossy(&kept));
        tracing::info!(server, output, "an MCP server has ended");
    }
    Ok(())
}

/// A tool that says nothing of itself counts as destructive, as MCP's defaults have it.
fn effect(tool: &Tool, allowed: &[String]) -> Effect {
    let hints = tool.annotations.clone().unwrap_or_default();
    let is_allowed = allowed.iter().any(|name| name == "*" || *name == tool.name);
    if hints.read_only_hint == Some(true) {
        Effect::ReadOnly
    } else if is_allowed || hints.destructive_hint == Some(false) {
        Effect::Additive
    } else {
        Effect::Destructive
    }
}
