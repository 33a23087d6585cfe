//! Follows a run to its end, and prints its log.

use std::time::{Duration, Instant};

use anyhow::Result;
use sexton_core::{Reason, RunId, RunView};
use sexton_server::api::List;
use sexton_server::api::runs::{LogQuery, LogView};
use sexton_workflow::Status;

use crate::client::{Client, is_transient};
use crate::{local_time, output, status};

const QUICKEST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(1);
/// How long following a run survives a server that does not answer, as during a restart.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);
const PAGE: usize = 200;

/// Prints a run's summary on standard error.
pub fn announce(run: &RunView) {
    output::styled_note(format_args!("Run {} of {}", run.id, status::summary(run)));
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

    /// Keeps to the log of one step, or of one of its items.
    pub fn only(self, step: Option<String>, item: Option<u32>) -> Self {
        let labelled = self.labelled && step.is_none();
        Self { labelled, only: LogQuery { step, item, tail: None }, ..self }
    }

    pub fn timestamps(self, timestamps: bool) -> Self {
        Self { timestamps, ..self }
    }

    /// Prints the log as far as it is stored.
    pub fn print_stored(mut self, client: &Client, id: RunId) -> Result<()> {
        let mut cursor = None;
        while self.page(client, id, &mut cursor)? == PAGE && cursor.is_some() {}
        self.end_line()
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
