use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sexton_core::{Reason, RunId, RunView};
use sexton_server::api::List;
use sexton_server::api::runs::{LogQuery, LogView};
use sexton_workflow::Status;

use super::Filter;
use crate::client::{Client, ServerArgs, is_transient};
use crate::local_time;
use crate::output::{self, Output};
use crate::status;

const QUICKEST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// How long following a run survives a server that does not answer, as during a restart.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);
const PAGE: usize = 200;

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
    let mut printer = Printer::new(&run, output.json);
    printer.labelled &= args.step.is_none();
    (printer.only, printer.timestamps) =
        (LogQuery { step: args.step, item: args.item, tail: None }, args.timestamps);
    if args.follow {
        let run = follow(&client, run.id, Some(printer))?;
        announce(&run);
        return Ok(status::exit_code(&run));
    }
    let mut cursor = None;
    while printer.page(&client, run.id, &mut cursor)? == PAGE && cursor.is_some() {}
    printer.end_line()?;
    announce(&run);
    Ok(ExitCode::SUCCESS)
}

/// Prints a run's summary on standard error.
pub fn announce(run: &RunView) {
    output::styled_note(format_args!("Run {} of {}", run.id, status::summary(run)));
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

/// Waits until a run has ended. With a printer, it shows the log and what the run waits for.
pub fn follow(client: &Client, id: RunId, mut printer: Option<Printer>) -> Result<RunView> {
    let (mut cursor, mut poll, mut answered) = (None, QUICKEST_POLL, Instant::now());
    let mut announced = None;
    loop {
        let mut check = || -> Result<Option<RunView>> {
            // The run is read first: once it has ended, its whole log is stored.
            let run = super::get(client, id)?.run;
            let Some(printer) = &mut printer else {
                return Ok(run.status.is_ended().then_some(run));
            };
            while !printer.is_complete {
                let chunks = printer.page(client, id, &mut cursor)?;
                if chunks > 0 {
                    poll = poll.min(QUICKEST_POLL * 5);
                }
                if chunks < PAGE {
                    break;
                }
            }
            if run.status.is_ended() {
                return printer.end_line().map(|()| Some(run));
            }
            let current = Some((run.status, run.message.clone()));
            let waits = run.status != Status::Running || run.reason == Some(Reason::Waiting);
            if waits && run.message.is_some() && current != announced {
                printer.end_line()?;
                announce(&run);
            }
            announced = current;
            Ok(None)
        };
        match check() {
            Ok(Some(run)) => return Ok(run),
            Ok(None) => answered = Instant::now(),
            Err(error) if is_transient(&error) && answered.elapsed() < LONGEST_OUTAGE => {}
            Err(error) => return Err(error.context(format!("cannot follow run {id}"))),
        }
        std::thread::sleep(poll);
        poll = (poll * 3 / 2).min(SLOWEST_POLL);
    }
}

/// Writes a log on standard output: as text, or as a line of JSON for each chunk.
pub struct Printer {
    json: bool,
    labelled: bool,
    timestamps: bool,
    only: LogQuery,
    /// The step, item and stream whose last line has not ended.
    open: Option<(String, Option<u32>, String)>,
    /// Whether the last page has been printed.
    is_complete: bool,
}

impl Printer {
    pub fn new(run: &RunView, json: bool) -> Self {
        let labelled = run.steps.len() > 1;
        Self {
            json,
            labelled,
            timestamps: false,
            only: LogQuery::default(),
            open: None,
            is_complete: false,
        }
    }

    /// Prints the next page, and returns how many chunks it had.
    fn page(&mut self, client: &Client, id: RunId, cursor: &mut Option<String>) -> Result<usize> {
        let call = client.get(&["runs", &id.to_string(), "logs"]).query("limit", PAGE);
        let call = call.query("step", &self.only.step).query("item", self.only.item);
        let List { items, next }: List<LogView> = call.query("cursor", &*cursor).send()?;
        (self.is_complete, *cursor) = (next.is_none(), next);
        items.iter().try_for_each(|chunk| self.print(chunk)).map(|()| items.len())
    }

    fn print(&mut self, chunk: &LogView) -> Result<()> {
        if self.json {
            return output::json_line(chunk);
        }
        let source = Some((chunk.step.clone(), chunk.item, chunk.stream.clone()));
        if self.open != source {
            self.end_line()?;
        }
        let mut prefix = String::new();
        prefix.extend(self.timestamps.then(|| local_time::show(chunk.at) + " "));
        if self.labelled || (chunk.item.is_some() && self.only.item.is_none()) {
            prefix += &format!("{} | ", output::task_name(&chunk.step, chunk.item));
        }
        let mut mid_line = self.open.is_some();
        let text = output::log_lines(&chunk.text, &prefix, &mut mid_line);
        self.open = source.filter(|_| mid_line);
        output::text(&text)
    }

    fn end_line(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |_| output::text("\n"))
    }
}
