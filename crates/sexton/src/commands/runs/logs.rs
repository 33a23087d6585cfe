use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sexton_core::RunView;
use sexton_workflow::Status;

use super::Filter;
use super::follow::{Printer, announce, follow};
use crate::client::{Client, ServerArgs};
use crate::output::Output;
use crate::status;

/// Print what a run's steps have printed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton logs 1042
  sexton logs report -f
  sexton logs 1042 --step fetch --timestamps
  sexton logs --grep 'connection refused' --from 7d")]
pub struct Args {
    /// A run; or a workflow, for the latest of its runs that has started.
    #[arg(value_name = "RUN|WORKFLOW", required_unless_present = "grep")]
    subject: Option<String>,
    /// Keep printing until the run ends, and fail unless it succeeds.
    #[arg(short, long)]
    follow: bool,
    /// Only this step's.
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// Only that of the step's item with this index.
    #[arg(long, value_name = "INDEX", requires = "step")]
    item: Option<u32>,
    /// Begin each line with its time.
    #[arg(short, long)]
    timestamps: bool,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    search: super::grep::Args,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    if args.search.grep.is_some() {
        return args.search.run(&client, args.subject, output);
    }
    let subject = args.subject.unwrap_or_default();
    let run = match subject.parse() {
        Ok(id) => super::get(&client, id)?.run,
        Err(_) => latest(&client, &subject, args.follow)?,
    };
    if let Some(step) = &args.step {
        let ids: Vec<_> = run.steps.iter().map(|step| &*step.id).collect();
        ensure!(ids.contains(&&**step), "the run has no step `{step}`, only {}", ids.join(", "));
    }
    let printer =
        Printer::new(&run, output.json).only(args.step, args.item).timestamps(args.timestamps);
    if args.follow {
        let run = follow(&client, run.id, Some(printer))?;
        announce(&run);
        return Ok(status::exit_code(&run));
    }
    printer.print_stored(&client, run.id)?;
    announce(&run);
    Ok(ExitCode::SUCCESS)
}

/// Finds the workflow's latest run that has started. With `waiting`, a run that is yet to start is
/// preferred to one that has ended.
fn latest(client: &Client, workflow: &str, waiting: bool) -> Result<RunView> {
    use Status::*;
    let newest = |statuses: &[Status]| -> Result<Option<RunView>> {
        let status = statuses.iter().map(ToString::to_string).collect();
        let filter = Filter { workflow: Some(workflow.into()), status, ..Filter::default() };
        let runs: Vec<RunView> = filter.call(client)?.first(100)?.items;
        let runs =
            runs.into_iter().filter(|run| run.started_at.is_some() || !run.status.is_ended());
        Ok(runs.max_by_key(|run| (run.started_at, -run.id)))
    };
    let mut found = newest(&[Running, Retrying, AwaitingApproval])?;
    found = found.filter(|run| run.started_at.is_some());
    if found.is_none() && waiting {
        found = newest(&[Queued, Paused, AwaitingApproval])?;
    }
    if found.is_none() {
        found = newest(&[
            Succeeded,
            Failed,
            TimedOut,
            OverBudget,
            Interrupted,
            Canceled,
            Replaced,
            Rejected,
        ])?;
    }
    found.with_context(|| format!("no run of {workflow} has started; `sexton runs` says why"))
}
