use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use async_trait::async_trait;
use rmcp::ServiceExt;
use serde_json::Value;
use sexton_mcp::{Api, Call, Failure, McpServer};

use crate::client::{Client, Refused, ServerArgs};

/// Let an assistant use a server, through MCP on standard input and output.
///
/// The assistant's program starts this command. It can do what the token's role allows, so give it
/// a token of its own.
#[derive(clap::Args)]
#[command(after_help = r#"Example, in the assistant's settings:
  {"mcpServers": {"sexton": {"command": "sexton", "args": ["mcp"],
    "env": {"SEXTON_URL": "https://sexton.example.com", "SEXTON_TOKEN": "..."}}}}"#)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

/// Connects at the first call, and again after a failure. An assistant outlives restarts of the
/// server, and shows a tool's error where it would hide this command's.
struct Connection {
    server: ServerArgs,
    client: Mutex<Option<Arc<Client>>>,
}

impl Connection {
    fn send(&self, Call { method, path, query, header, body }: Call) -> Result<Value> {
        let kept = || self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let client = kept().clone().map_or_else(|| self.server.connect().map(Arc::new), Ok)?;
        let mut call = client.call(method, &Vec::from_iter(path.iter().map(String::as_str)));
        call = query.iter().fold(call, |call, (name, value)| call.query(name, value));
        call = header.into_iter().fold(call, |call, (name, value)| call.header(name, Some(value)));
        let answer = if body.is_empty() { call } else { call.text(body) }.send();
        *kept() = answer.is_ok().then_some(client);
        answer
    }
}

struct Remote(Arc<Connection>);

#[async_trait]
impl Api for Remote {
    async fn send(&self, call: Call) -> Result<Value, Failure> {
        let connection = self.0.clone();
        let answer = tokio::task::spawn_blocking(move || connection.send(call)).await;
        answer.map_err(|panic| panic.to_string())?.map_err(|error| Failure {
            status: Refused::of(&error).map(|problem| problem.status),
            detail: format!("{error:#}"),
        })
    }
}

pub fn run(Args { server }: Args) -> Result<ExitCode> {
    // This outlives the runtime's tasks, because a blocking client cannot be dropped in one.
    let connection = Arc::new(Connection { server, client: Mutex::default() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let server = McpServer(Arc::new(Remote(connection.clone())));
        let session = server.serve(rmcp::transport::stdio()).await;
        anyhow::Ok(session.context("no MCP client has spoken on standard input")?.waiting().await?)
    });
    runtime.shutdown_background();
    served.map(|_| ExitCode::SUCCESS)
}
