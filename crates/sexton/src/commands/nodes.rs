use std::process::ExitCode;

use anyhow::Result;
use sexton_server::api::overview::NodeView;

use crate::client::ServerArgs;
use crate::local_time;
use crate::output::Output;

/// List the nodes that share the server's database.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton nodes
  sexton nodes --json")]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let row = |NodeView { id, info, seen_at, started_runs }: &NodeView| {
        [
            id.to_string(),
            info.name.clone(),
            info.version.clone(),
            info.labels.join(", "),
            info.slots.to_string(),
            started_runs.to_string(),
            local_time::relative(*seen_at),
        ]
    };
    let header = ["ID", "NAME", "VERSION", "LABELS", "SLOTS", "RUNS", "LAST WROTE"];
    let nodes = args.server.connect()?.get(&["nodes"]).all::<NodeView>()?;
    output.rows(&nodes, "No node is alive.", &header, row)?;
    Ok(ExitCode::SUCCESS)
}
