//! The tools as an MCP server.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::CancellationToken;

use super::Tools;

const LARGEST_CALL: usize = 4 << 20;

pub type ToolService = StreamableHttpService<Server, NeverSessionManager>;

/// It keeps no sessions and answers in plain JSON, so a script can call a tool with one request.
pub fn service(tools: Arc<Tools>, closing: CancellationToken) -> ToolService {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_CALL)
        .with_cancellation_token(closing.clone());
    let server = Server { tools, closing };
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

#[derive(Clone)]
pub struct Server {
    tools: Arc<Tools>,
    closing: CancellationToken,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("loops", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.list().await))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self
            .tools
            .call(&request.name, request.arguments.unwrap_or_default());
        // A call that nobody waits for must not act when its approval comes.
        let call = context
            .ct
            .run_until_cancelled(self.closing.run_until_cancelled(call));
        let result = call.await.flatten().map(Into::into);
        result.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))
    }
}
