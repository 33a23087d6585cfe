//! What `next` and `why` are asked about: a workflow file, a bare cron expression, or a workflow
//! on a server.

use std::path::Path;

use anyhow::{Context, Result};
use sexton_preview::Preview;
use sexton_server::api::workflows::{WorkflowDetail, WorkflowView};
use sexton_time::{Calendars, Schedule, ScheduleSpec, Timing, Zone};
use sexton_workflow::{Document, TriggerKind, WindowEdit};

use crate::calendar_args::CalendarArgs;
use crate::client::{Call, Client};
use crate::exit::WrongUsage;
use crate::load::Source;
use crate::output;

pub enum Subject {
    File(Box<Document>),
    Cron(Schedule),
}

impl Subject {
    /// Reads a file or a cron expression, and prints its warnings unless `quiet`. A cron expression
    /// is read in `zone`.
    pub fn load(
        given: &Path,
        zone: Option<&Zone>,
        calendars: &Calendars,
        quiet: bool,
    ) -> Result<Self> {
        let Some(expression) = as_cron(given) else {
            let source = Source::read(given)?;
            let document = source.workflow(calendars)?;
            if !quiet {
                output::warnings(&source, &document.warnings);
            }
            return Ok(Self::File(Box::new(document)));
        };
        let timing = Timing::Cron(vec![expression.parse()?]);
        let schedule = Schedule::new(ScheduleSpec { timezone: zone.cloned(), ..timing.into() })?;
        for warning in schedule.warnings().iter().filter(|_| !quiet) {
            output::note(&format!("warning: {}", warning.message));
        }
        Ok(Self::Cron(schedule))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::File(document) => &document.workflow.name,
            Self::Cron(_) => "Schedule",
        }
    }

    pub fn preview<'a>(&'a self, calendars: &'a Calendars) -> Preview<'a> {
        match self {
            Self::File(document) => preview(document, calendars),
            Self::Cron(schedule) => Preview::new(vec![("cron", schedule)], None, calendars),
        }
    }

    /// Returns the id and description of each trigger that is not a schedule.
    pub fn other_triggers(&self) -> Vec<(&str, String)> {
        let Self::File(document) = self else { return Vec::new() };
        let Document { workflow, .. } = &**document;
        let others =
            workflow.triggers.iter().filter(|it| !matches!(it.kind, TriggerKind::Schedule(_)));
        others.map(|it| (&*it.id, sexton_core::describe(it, &workflow.name))).collect()
    }
}

/// Builds the preview of a file's schedules, under the run window that the file sets.
pub fn preview<'a>(document: &'a Document, calendars: &'a Calendars) -> Preview<'a> {
    let window = match &document.run_window {
        WindowEdit::Set(window) => Some(window),
        WindowEdit::Keep | WindowEdit::Remove => None,
    };
    Preview::of(&document.workflow, window, calendars)
}

/// A workflow on a server.
pub struct Deployed {
    client: Client,
    pub workflow: WorkflowView,
    timezone: Option<String>,
}

impl Deployed {
    /// Fetches the workflow that the argument names. Returns `None` if the argument looks like a
    /// file or a cron expression.
    pub fn find(given: &Path, args: &CalendarArgs) -> Result<Option<Self>> {
        let is_local =
            given.is_file() || sexton_workflow::is_workflow_file(given) || as_cron(given).is_some();
        let Some(name) =
            given.to_str().filter(|name| !is_local && *name != "-" && !name.contains('/'))
        else {
            return Ok(None);
        };
        if args.has_files() {
            let message = format!(
                "`{name}` is no file, and a workflow on a server uses that server's calendars"
            );
            return Err(WrongUsage(message).into());
        }
        let client = args.server.connect().with_context(|| format!("there is no file `{name}`"))?;
        let WorkflowDetail { workflow, timezone, .. } = client.get(&["workflows", name]).send()?;
        Ok(Some(Self { workflow, timezone, client }))
    }

    /// A request to one of the workflow's own routes.
    pub fn get(&self, route: &str) -> Call<'_> {
        self.client.get(&["workflows", &self.workflow.name, route])
    }

    /// Returns the zone of the schedule `trigger`, or of the first schedule. With none, it is the
    /// workflow's.
    pub fn zone(&self, trigger: Option<&str>) -> Zone {
        let mut schedules = self.workflow.triggers.iter().filter(|it| it.kind == "schedule");
        let schedule = schedules.find(|it| trigger.is_none_or(|id| id == it.id));
        let name = schedule.map_or(&self.timezone, |it| &it.timezone);
        name.as_ref().and_then(|name| name.parse().ok()).unwrap_or_else(Zone::utc)
    }
}

/// Returns the argument if it is not a file and looks like a cron expression, in any scheduler's
/// syntax.
fn as_cron(given: &Path) -> Option<&str> {
    let text =
        given.to_str().filter(|_| !given.exists() && !sexton_workflow::is_workflow_file(given))?;
    let first = text.trim_start().chars().next()?;
    // No workflow's name has these characters.
    let has_signs = text.contains(['*', '?', '=', '(']);
    (first == '@' || (text.contains(' ') && (has_signs || first.is_ascii_digit()))).then_some(text)
}
