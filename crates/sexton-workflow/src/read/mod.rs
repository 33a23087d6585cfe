//! Reads what people write: workflows, triggers, run windows, blackouts and lists of dates.
//!
//! A `read_*` function takes text, and a `*_from` function takes a node of a larger document.
//! `sexton-time` validates everything about time; this module maps keys to its types, and its
//! errors to lines.

mod actions;
mod blackouts;
mod dates;
mod deadline;
mod flow;
pub(crate) mod keys;
pub(crate) mod paths;
mod placement;
mod policy;
mod references;
pub(crate) mod schedule;
mod schemas;
mod steps;
mod triggers;
mod variables;
mod window;
mod workflow;

use jiff::Timestamp;
use sexton_time::{Blackout, Calendars, Window};

pub use blackouts::blackouts_from;
pub use dates::{CalendarOptions, MAX_CALENDAR_BYTES, decode_calendar, read_calendar};
pub use steps::MAX_STEPS;
pub(crate) use window::stated_window;
pub use window::window_from;
pub use workflow::workflow_from;

use crate::{Limits, Problem, Problems, Trigger, Workflow, yaml};

/// What validation needs to know besides the document.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The default for a workflow's name, or for an attached trigger's id.
    pub name: &'a str,
    pub calendars: &'a Calendars,
    pub limits: Limits,
    /// The current time. Warnings depend on it, and so do the slots that a deadline is checked
    /// against.
    pub now: Timestamp,
}

/// A workflow file.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub workflow: Workflow,
    pub run_window: WindowEdit,
    pub warnings: Vec<Problem>,
}

/// What a file does to the run window. The window is current state, and not part of a workflow's
/// version.
#[derive(Clone, Debug, PartialEq)]
pub enum WindowEdit {
    /// The key is left out.
    Keep,
    /// The key is null.
    Remove,
    Set(Window),
}

/// Reads a workflow from YAML or JSON.
pub fn read(text: &str, context: &Context) -> Result<Document, Problems> {
    let (document, warnings) = yaml::read(text, |root| workflow_from(root, context))?;
    Ok(Document { warnings, ..document })
}

/// Reads a trigger to attach to `workflow`, and returns it with its warnings. `kind` is a key of
/// `on`.
pub fn read_trigger(
    kind: &str,
    text: &str,
    workflow: &Workflow,
    context: &Context,
) -> Result<(Trigger, Vec<Problem>), Problems> {
    yaml::read(text, |root| triggers::trigger_from(kind, root, workflow, context))
}

/// Reads a run window, and returns it with its warnings.
pub fn read_window(text: &str, context: &Context) -> Result<(Window, Vec<Problem>), Problems> {
    yaml::read(text, |root| window_from(root, context))
}

pub fn read_blackout(text: &str) -> Result<Blackout, Problems> {
    yaml::read(text, blackouts::blackout_from).map(|(blackout, _)| blackout)
}

pub fn read_blackouts(text: &str) -> Result<Vec<Blackout>, Problems> {
    yaml::read(text, blackouts_from).map(|(blackouts, _)| blackouts)
}
