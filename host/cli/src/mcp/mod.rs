//! `taskstore mcp`: the tools over the Model Context Protocol, on standard input and output.

mod transport;

use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use taskstore::tools::{self, Backend, Format, ToolSet};
use taskstore::{Error, Result};
use taskstore_commands::Host;
use tokio::signal::unix::{SignalKind, signal};

use crate::confine::lock;
use crate::identity::release_all;
use crate::native::Native;

struct Server {
    host: Arc<Mutex<Native>>,
    set: ToolSet,
    tools: Vec<Tool>,
    lease: u32,
}

/// Serves until the input ends or a signal asks it to stop. Then it releases what it holds, if its token dies with it.
pub fn serve(host: Native, set: ToolSet, lease: u32) -> Result<Native> {
    let definitions = tools::definitions(set, Format::Mcp, host.caller().role);
    let tools = serde_json::from_value(definitions.into()).expect("the MCP form is MCP's");
    let host = Arc::new(Mutex::new(host));
    let server = Server { host: host.clone(), set, tools, lease };

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let served = runtime.and_then(|runtime| runtime.block_on(until_stopped(server)));
    let host = Arc::into_inner(host).expect("the runtime has ended").into_inner();
    let mut host = host.unwrap_or_else(PoisonError::into_inner);
    if host.has_own_token {
        release_all(&mut host)?;
    }
    served.map(|()| host).map_err(|cause| Error::unavailable(format_args!("Cannot serve MCP: {cause}"), false))
}

async fn until_stopped(server: Server) -> std::io::Result<()> {
    let [interrupt, terminate, hangup] = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let (mut interrupt, mut terminate, mut hangup) = (signal(interrupt)?, signal(terminate)?, signal(hangup)?);
    let serving = async {
        // Starting fails if the client leaves before its first request, which is no fault.
        if let Ok(running) = server.serve(transport::Stdio::open()).await {
            running.waiting().await.ok();
        }
    };
    tokio::select! {
        () = serving => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    Ok(())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("taskstore", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    /// Blocks, so calls take effect in the order in which they came, and none is cut off by the end of the input.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = serde_json::Value::from(request.arguments.unwrap_or_default()).to_string();
        let mut host = lock(&self.host);
        let answer = tools::call(&[self.set], &request.name, &arguments, Some(self.lease), &mut *host);
        host.take_warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
        // Text alone: some clients fail on an error's structured content, and some hide the text beside it.
        let content = vec![ContentBlock::text(answer.text)];
        Ok(if answer.error.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}
