//! `approve` and `reject`.

use std::process::ExitCode;

use anyhow::Result;
use sexton_core::{ItemView, RunId};
use sexton_server::api::runs::ApprovalRequest;
use sexton_workflow::{Status, Values};

use super::act::{Selection, batch_of_one};
use crate::client::Client;
use crate::exit::wrong_inputs;
use crate::output::Output;
use crate::progress;

/// Let runs that await approval go on.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton approve 1042
  sexton approve 1042 --comment 'Checked against the ledger' --input reference=PO-881
  sexton approve --workflow payout")]
pub struct ApproveArgs {
    /// A value that the `approval` step asks for.
    #[arg(short, long = "input", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    #[command(flatten)]
    answer: Answer,
}

/// End runs that await approval.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton reject 1042 --comment 'The total is wrong'
  sexton reject --workflow payout --until 2h")]
pub struct RejectArgs {
    #[command(flatten)]
    answer: Answer,
}

#[derive(clap::Args)]
struct Answer {
    /// A remark that is kept with the answer.
    #[arg(short = 'm', long, value_name = "TEXT")]
    comment: Option<String>,
    /// The `approval` step that is meant, if several may be waiting.
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// The index of the item that is meant, if that step has `for_each`.
    #[arg(long, value_name = "INDEX")]
    item: Option<u32>,
    #[command(flatten)]
    runs: Selection,
}

pub fn approve(args: ApproveArgs, output: Output) -> Result<ExitCode> {
    args.answer.send("Approve", &args.inputs, output)
}

pub fn reject(args: RejectArgs, output: Output) -> Result<ExitCode> {
    args.answer.send("Reject", &[], output)
}

impl Answer {
    fn send(self, verb: &str, inputs: &[String], output: Output) -> Result<ExitCode> {
        let Self { comment, step, item, runs } = self;
        let request = ApprovalRequest { comment, step, item, ..ApprovalRequest::default() };
        let send_one = |client: &Client, id: RunId| {
            let mut request = request.clone();
            if !inputs.is_empty() {
                let schemas = schemas(client, id, request.step.as_deref())?;
                request.inputs =
                    sexton_workflow::parse_inputs(&schemas, inputs).map_err(wrong_inputs)?;
            }
            let call = client.post(&["runs", &id.to_string(), &verb.to_lowercase()]);
            batch_of_one(id, call.json(&request).send())
        };
        let act = |client: &Client, ids: &[RunId]| {
            progress::each("Answered", ids, |id| send_one(client, *id))
        };
        runs.act(verb, |status| status == Status::AwaitingApproval, act, output)
    }
}

/// The inputs that a run's waiting `approval` step asks for.
fn schemas(client: &Client, id: RunId, wanted: Option<&str>) -> Result<Values> {
    for step in super::get(client, id)?.run.steps {
        let mut wait = step.wait.map(|wait| *wait);
        if step.items.is_some_and(|items| items.active > 0) {
            let call = super::items::call(client, id, &step.id).query("only", "active");
            wait = call.all::<ItemView>()?.into_iter().find_map(|item| item.wait);
        }
        if let Some(approval) = wait.and_then(|wait| wait.approval)
            && wanted.is_none_or(|wanted| wanted == step.id)
        {
            return Ok(approval.inputs);
        }
    }
    Ok(Values::new())
}
