use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use sexton_server::api::nodes::NodeView;

use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::Output;

/// List the nodes that share the server's database, or declare one dead.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton nodes
  sexton nodes --json
  sexton nodes dead 7")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Declare that the commands of a node that has stopped are gone, so that its runs wait no longer.
    Dead {
        id: i64,
        #[command(flatten)]
        confirm: Confirm,
    },
}

fn row(NodeView { id, info, seen_at, started_runs, lost_at }: &NodeView) -> [String; 8] {
    let stopped = |at| format!("stopped; lost {}", local_time::relative(at));
    [
        id.to_string(),
        info.name.clone(),
        info.version.clone(),
        info.labels.join(", "),
        info.slots.to_string(),
        started_runs.to_string(),
        local_time::relative(*seen_at),
        lost_at.map_or("alive".into(), stopped),
    ]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    if let Some(Action::Dead { id, confirm }) = args.action {
        confirm.ask(&format!(
            "If the commands of node {id} are still running, the next runs can overlap them. Are they gone?"
        ))?;
        client.delete(&["nodes", &id.to_string()]).done()?;
        output.done(
            &json!({ "id": id }),
            format!("Node {id} is dead, and its runs go on without it."),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let header = ["ID", "NAME", "VERSION", "LABELS", "SLOTS", "RUNS", "LAST WROTE", "STATE"];
    output.rows(&client.get(&["nodes"]).all::<NodeView>()?, "No node is alive.", &header, row)?;
    Ok(ExitCode::SUCCESS)
}
