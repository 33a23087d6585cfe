//! The commands about runs on a server.

pub mod act;
pub mod answer;
mod detail;
mod follow;
mod grep;
mod items;
pub mod logs;
pub mod rerun;
pub mod submit;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use jiff::civil::Date;
use serde::Serialize;
use sexton_core::{Cause, RunId, RunView};
use sexton_server::api::List;
use sexton_server::api::runs::{OutputView, RunDetail};

pub use self::follow::follow;
use crate::client::{Call, Client, ServerArgs};
use crate::exit::WrongUsage;
use crate::local_time;
use crate::output::{self, Output};
use crate::status::{self, Tone};

/// List runs, newest first, or show one with every gate's decision.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton runs
  sexton runs report --status failed,timed_out --from 7d
  sexton runs --status awaiting_approval
  sexton runs 1042
  sexton runs 1042 --items load --status failed")]
pub struct Args {
    /// A run to show in full, or a workflow whose runs to list.
    #[arg(value_name = "RUN|WORKFLOW", conflicts_with = "workflow")]
    subject: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// List the items of this step of a run. --status is then `active`, `failed` or `done`.
    #[arg(long, value_name = "STEP", requires = "subject")]
    items: Option<String>,
    /// Also the probes of monitors that found nothing wrong.
    #[arg(long)]
    probes: bool,
    /// How many to list.
    #[arg(short = 'n', long, value_name = "N", default_value = "20")]
    count: std::num::NonZeroUsize,
    /// List them all.
    #[arg(long, conflicts_with = "count")]
    all: bool,
    #[command(flatten)]
    server: ServerArgs,
}

/// Rejects an empty filter, so that an unset variable in a script does not select every run.
fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.into()) }
}

#[derive(Default, clap::Args)]
#[group(id = "filter")]
struct Filter {
    /// Only this workflow's.
    #[arg(short, long, value_parser = not_blank)]
    workflow: Option<String>,
    /// Only this project's.
    #[arg(long, value_parser = not_blank)]
    project: Option<String>,
    /// Only those of the trigger with this id.
    #[arg(long, value_parser = not_blank)]
    trigger: Option<String>,
    /// Only those with one of these statuses.
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = not_blank)]
    status: Vec<String>,
    /// Scheduled for this time or later; `2h` is two hours ago.
    #[arg(long, value_name = "TIME", alias = "since")]
    from: Option<String>,
    /// Scheduled for before this time.
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only those that are for this date.
    #[arg(long, value_parser = local_time::date)]
    date: Option<Date>,
}

impl Filter {
    fn call<'a>(&self, client: &'a Client) -> Result<Call<'a>> {
        self.call_to(client, "runs")
    }

    fn call_to<'a>(&self, client: &'a Client, path: &str) -> Result<Call<'a>> {
        // A mistyped name should not look like a workflow that never ran.
        self.workflow.iter().try_for_each(|name| super::workflows::get(client, name).map(drop))?;
        let time = |text: &Option<String>| text.as_deref().map(local_time::read_past).transpose();
        Ok(client
            .get(&[path])
            .query("workflow", &self.workflow)
            .query("project", &self.project)
            .query("trigger", &self.trigger)
            .query("status", self.status.join(","))
            .query("date", self.date)
            .query("from", time(&self.from)?)
            .query("until", time(&self.until)?))
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let id = args.subject.as_deref().and_then(|subject| subject.parse().ok());
    let most = if args.all { usize::MAX } else { args.count.get() };
    if let Some(step) = &args.items {
        let id = id.ok_or_else(|| WrongUsage("--items needs the number of a run".into()))?;
        let call = items::call(&client, id, step).query("only", args.filter.status.join(","));
        return print(call.first(most)?, "No item was found.", items::table, output);
    }
    if let Some(id) = id {
        let mut run = get(&client, id)?;
        for execution in run.executions.iter_mut().filter(|it| it.omitted_bytes.is_some()) {
            let path = ["runs", &id.to_string(), "steps", &execution.step, "output"];
            let OutputView { output, cut_from_bytes } = client.get(&path).send()?;
            (execution.output, execution.cut_from_bytes) = (output, cut_from_bytes);
            execution.omitted_bytes = None;
        }
        output.result(&run, || detail::describe(&run))?;
        return Ok(ExitCode::SUCCESS);
    }
    let filter = Filter { workflow: args.subject.or(args.filter.workflow), ..args.filter };
    let runs = filter.call(&client)?.query("probes", args.probes).first(most)?;
    print(runs, "No run was found.", table, output)
}

fn print<T: Serialize>(
    list: List<T>,
    none: &str,
    table: fn(&[T]) -> String,
    output: Output,
) -> Result<ExitCode> {
    output.list(&list.items, none, table)?;
    if list.next.is_some() {
        output::note("There are more; -n or --all lists them.");
    }
    Ok(ExitCode::SUCCESS)
}

fn get(client: &Client, id: RunId) -> Result<RunDetail> {
    client.get(&["runs", &id.to_string()]).send()
}

/// Describes what caused a run, unless that was simply its trigger.
fn cause(run: &RunView) -> Option<String> {
    if let Some(parent) = &run.parent {
        return Some(format!("called by run {} of {}", parent.run, parent.workflow));
    }
    match (run.cause, run.rerun_of) {
        (_, Some(earlier)) => Some(format!("rerun of {earlier}")),
        (Cause::Schedule | Cause::Webhook | Cause::Monitor | Cause::After, _) => None,
        (cause, _) => Some(<&str>::from(cause).replace('_', " ")),
    }
}

fn table(runs: &[RunView]) -> String {
    let row = |run: &RunView| {
        let mut name = run.workflow.clone();
        name.extend(run.trigger.as_ref().map(|trigger| format!("/{trigger}")));
        let took = status::took(run.started_at, run.ended_at).unwrap_or("-".into());
        // A date that is a day off may only be that of another time zone.
        let day = local_time::zone().local(run.scheduled_for).date();
        let is_apart = run.date.duration_since(day).abs().as_hours() > 24;
        let date = is_apart.then(|| format!("for {}", run.date));
        let notes = date.into_iter().chain(cause(run)).chain(status::spent(run));
        // Only the first line: `sexton runs ID` shows the rest.
        let why = run.message.iter().filter_map(|why| why.lines().next().map(str::to_owned));
        let notes = notes.chain(why).collect::<Vec<_>>().join("; ");
        let (id, at) = (run.id.to_string(), local_time::show(run.scheduled_for));
        (Tone::from(run.status), [id, run.status.to_string(), name, at, took, notes])
    };
    let header = ["RUN", "STATUS", "WORKFLOW", "SCHEDULED FOR", "TOOK", "NOTE"];
    output::status_table(header, runs.iter().map(row))
}

/// `3 succeeded, 1 failed`.
pub fn tally(runs: &[RunView]) -> String {
    let mut counts = BTreeMap::new();
    runs.iter().for_each(|run| *counts.entry(run.status).or_insert(0) += 1);
    let counts: Vec<_> = counts.iter().map(|(status, runs)| format!("{runs} {status}")).collect();
    if counts.is_empty() { "no runs".into() } else { counts.join(", ") }
}
