//! `taskstore mcp`: the tools over the Model Context Protocol, on standard input and output.

mod transport;

use std::io;
use std::pin::pin;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use taskstore::tools::{self, Answer, Backend, Format, ToolSet};
use taskstore::{Error, Result};
use taskstore_commands::Host;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::identity::release_all;
use crate::native::Native;

type Call = (CallToolRequestParams, oneshot::Sender<Answer>);

struct Server {
    calls: mpsc::UnboundedSender<Call>,
    tools: Vec<Tool>,
}

/// Serves until the input ends or a signal asks it to stop. Then it releases what it holds, if its token dies with it.
pub fn serve(mut host: Native, set: ToolSet, lease: u32) -> Result<Native> {
    let definitions = tools::definitions(set, Format::Mcp, host.caller().role);
    let served = answer_calls(serde_json::from_value(definitions.into()).expect("the MCP form is MCP's"), |call| {
        let arguments = serde_json::Value::from(call.arguments.unwrap_or_default()).to_string();
        let answer = tools::call(&[set], &call.name, &arguments, Some(lease), &mut host);
        host.take_warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
        answer
    });
    if host.has_own_token {
        release_all(&mut host)?;
    }
    served.map(|()| host).map_err(|cause| Error::unavailable(format_args!("Cannot serve MCP: {cause}"), false))
}

/// The runtime stands still during calls. So they take effect in the order in which they came, none is cut off by the
/// end of the input, and the store needs no thread to get away from async code.
fn answer_calls(tools: Vec<Tool>, mut answer: impl FnMut(CallToolRequestParams) -> Answer) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (calls, mut queue) = mpsc::unbounded_channel();
    let (mut serving, mut waiting) = (pin!(until_stopped(Server { calls, tools })), Vec::new());
    loop {
        let stopped = runtime.block_on(async {
            tokio::select! {
                biased;
                1.. = queue.recv_many(&mut waiting, usize::MAX) => None,
                stopped = &mut serving => Some(stopped),
            }
        });
        if let Some(stopped) = stopped {
            return stopped;
        }
        waiting.drain(..).for_each(|(call, caller)| _ = caller.send(answer(call)));
    }
}

async fn until_stopped(server: Server) -> io::Result<()> {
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

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (caller, answer) = oneshot::channel();
        self.calls.send((request, caller)).ok();
        let answer = answer.await.map_err(|_| ErrorData::internal_error("The server is stopping.", None))?;
        // Text alone: some clients fail on an error's structured content, and some hide the text beside it.
        let content = vec![ContentBlock::text(answer.text)];
        Ok(if answer.error.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}
