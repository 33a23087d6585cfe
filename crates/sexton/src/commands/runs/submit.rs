//! `submit` and `run-now`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::civil::Date;
use sexton_core::RunView;
use sexton_server::api::runs::SubmitRequest;

use super::follow::{Printer, announce, follow};
use crate::client::{Client, ServerArgs};
use crate::commands::{triggers, workflows};
use crate::exit::wrong_inputs;
use crate::output::{self, Output};
use crate::{local_time, status};

/// Start a run of a workflow on the server, with inputs of your own.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton submit report --input day=2027-03-05 --input tickers=NOK,ERIC
  sexton submit report --date 2027-03-05 --wait
  sexton submit invoice --input order=8841 --key order-8841")]
pub struct SubmitArgs {
    workflow: String,
    /// A value for one of the workflow's inputs.
    #[arg(short, long = "input", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// The date that the run is for [default: today, or what the workflow's `date` gives].
    #[arg(long, value_parser = local_time::date)]
    date: Option<Date>,
    /// An idempotency key: a repeat with it gives the first run, and makes no other.
    #[arg(long, alias = "idempotency-key")]
    key: Option<String>,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    server: ServerArgs,
}

/// Run a trigger now, with its own inputs and policy, even if it is paused.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sexton run-now report\n  sexton run-now report morning --wait"
)]
pub struct RunNowArgs {
    workflow: String,
    /// [default: its only trigger]
    trigger: Option<String>,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Clone, Copy, clap::Args)]
pub(super) struct Wait {
    /// Show its log until it ends, and fail unless it succeeds.
    #[arg(long)]
    pub wait: bool,
}

pub fn submit(args: SubmitArgs, output: Output) -> Result<ExitCode> {
    let (client, date) = (args.server.connect()?, args.date.map(|date| date.to_string()));
    let mut request = SubmitRequest { date, ..SubmitRequest::default() };
    if !args.inputs.is_empty() {
        let schemas = workflows::get(&client, &args.workflow)?.inputs;
        request.inputs =
            sexton_workflow::parse_inputs(&schemas, &args.inputs).map_err(wrong_inputs)?;
    }
    let call = client.post(&["workflows", &args.workflow, "runs"]).json(&request);
    report(&client, call.header("idempotency-key", args.key).send()?, args.wait, output)
}

pub fn run_now(args: RunNowArgs, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let id = triggers::find(&client, &args.workflow, args.trigger)?.trigger.id;
    let run = client.post(&["workflows", &args.workflow, "triggers", &id, "run"]).send()?;
    report(&client, run, args.wait, output)
}

pub(super) fn report(
    client: &Client,
    run: RunView,
    Wait { wait }: Wait,
    output: Output,
) -> Result<ExitCode> {
    if !wait {
        output.result(&run, || format!("Run {} of {}", run.id, status::summary(&run)))?;
        // A gate may have ended the run already.
        return Ok(if run.status.is_ended() { status::exit_code(&run) } else { ExitCode::SUCCESS });
    }
    let run = follow(client, run.id, (!output.json).then(|| Printer::new(&run, false)))?;
    match output.json {
        true => output::json(&super::get(client, run.id)?)?,
        false => announce(&run),
    }
    Ok(status::exit_code(&run))
}
