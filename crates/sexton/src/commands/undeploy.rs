use std::process::ExitCode;

use anyhow::Result;
use sexton_server::api::workflows::WorkflowView;

use super::workflows;
use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::output::{Output, count};

/// Stop a workflow's triggers, and keep its versions and history.
///
/// Its triggers' waiting runs are canceled, so it asks first if there are any. A run in progress
/// finishes.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton undeploy report
  sexton workflows deploy report    # brings it back")]
pub struct Args {
    workflow: String,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let before = workflows::get(&client, &args.workflow)?.workflow;
    let waiting: u32 = before.triggers.iter().map(|trigger| trigger.waiting_runs).sum();
    if waiting > 0 {
        let runs = count(waiting as usize, "waiting run");
        args.confirm.ask(&format!("Undeploy {}, and cancel {runs}?", before.name))?;
    }
    let view: WorkflowView = client.post(&["workflows", &args.workflow, "undeploy"]).send()?;
    workflows::warn_if_watched(&view.name, view.file.as_deref());
    output.done(&view, format!("Undeployed {}.", view.name))?;
    Ok(ExitCode::SUCCESS)
}
