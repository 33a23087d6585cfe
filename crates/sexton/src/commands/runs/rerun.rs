use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;
use sexton_core::{RunId, RunView};
use sexton_server::api::runs::{RerunRequest, VersionName};
use sexton_workflow::Status;

use super::act::{Selection, batch_of_one, in_bulk};
use super::submit::{Wait, report};
use crate::client::Client;
use crate::commands::workflows;
use crate::exit::{WrongUsage, wrong_inputs};
use crate::output::{self, Output};

/// Repeat ended runs, or mend one from the middle.
///
/// A filter with no --status selects those that failed, timed out, went over budget or were
/// interrupted. It leaves out those that have been rerun since.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton rerun 1042 --failed-only
  sexton rerun 1042 --from-step load --version main --wait
  sexton rerun 1042 --mark-done pay --why 'The bank has confirmed it'
  sexton rerun --project finance --from yesterday --dry-run")]
pub struct Args {
    /// Keep the steps that succeeded, with their outputs and files.
    #[arg(long)]
    failed_only: bool,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    runs: Selection,
    #[command(flatten)]
    repair: RepairArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "To mend one run")]
struct RepairArgs {
    /// Execute this step and all that depend on it, and keep the others.
    #[arg(long, value_name = "STEP")]
    from_step: Option<String>,
    /// Count this step as succeeded, and go on.
    #[arg(long, value_name = "STEP", requires = "why")]
    mark_done: Vec<String>,
    /// The output of that step, as JSON [default: null].
    #[arg(long, value_name = "JSON", requires = "mark_done", value_parser = json)]
    output: Option<Value>,
    /// Why it counts as done. This is kept with the run.
    #[arg(long, value_name = "TEXT", requires = "mark_done")]
    why: Option<String>,
    /// Use this version: `main`, or a number. Steps are matched by id.
    #[arg(long)]
    version: Option<String>,
    /// Change one of the run's inputs.
    #[arg(short, long = "input", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// Execute this `retry: false` step again, although it has begun before.
    #[arg(long, value_name = "STEP")]
    repeat: Vec<String>,
}

fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("{error}; put text in double quotes"))
}

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    let RepairArgs { from_step, mark_done, output: value, why, version, inputs, repeat } =
        args.repair;
    if value.is_some() && mark_done.len() > 1 {
        bail!(WrongUsage("--output goes with one --mark-done".into()));
    }
    let mark_done =
        mark_done.into_iter().map(|id| (id, value.clone().unwrap_or_default())).collect();
    let (plain, version) = (
        RerunRequest { failed_only: args.failed_only, ..Default::default() },
        version.map(VersionName::Word),
    );
    let mut request = RerunRequest { from_step, mark_done, why, version, repeat, ..plain.clone() };
    let is_repair = request != plain || !inputs.is_empty() || args.wait.wait;
    let &[id] = &args.runs.ids[..] else {
        if is_repair {
            bail!(WrongUsage("these options are for one run; name it by its number".into()));
        }
        args.runs.unmended = true;
        let act = |client: &Client, ids: &[RunId]| in_bulk(client, ids, "rerun", args.failed_only);
        return args.runs.act("Rerun", Status::is_dead_letter, act, output);
    };
    let client = args.runs.server.connect()?;
    if !inputs.is_empty() {
        let schemas = workflows::get(&client, &super::get(&client, id)?.run.workflow)?.inputs;
        request.inputs = sexton_workflow::parse_inputs(&schemas, &inputs).map_err(wrong_inputs)?;
    }
    let send = |client: &Client| {
        let run: RunView =
            client.post(&["runs", &id.to_string(), "rerun"]).json(&request).send()?;
        if let Some((own, main)) = run.version.zip(run.newer_version) {
            output::note(&format!(
                "It runs version {own}, and main is now {main}; --version main would use that."
            ));
        }
        Ok(run)
    };
    if args.wait.wait {
        return report(&client, send(&client)?, args.wait, output);
    }
    let act = |client: &Client, _: &[RunId]| vec![batch_of_one(id, send(client))];
    args.runs.act("Rerun", Status::is_dead_letter, act, output)
}
