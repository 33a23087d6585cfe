//! The parts of a step that steer a run: fan-out, waits, approvals and calls of other workflows.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sexton_time::{CalendarRule, Calendars};

use crate::{Step, Values, is_default};

/// The most items of one `for_each`.
pub const MAX_ITEMS: usize = 100_000;
/// The most calls from a run, through its children and theirs.
pub const MAX_CALL_DEPTH: usize = 10;
/// The id of the step that renders a workflow's `outputs`. No file can give a step this id.
pub const OUTPUTS_STEP: &str = "(outputs)";

/// How a step fans out. The step's own `condition` and `reads` are then those of one item, so an
/// item never loads what only the list needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForEach {
    /// A list, or a template that gives a list or lines of text.
    pub list: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_parallel: Option<u32>,
    /// The step's `if`, when it reads neither `item` nor `index`. It is evaluated once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: Option<String>,
    /// Positions of the steps that `list`, `condition` and the step's `save` read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads: Vec<usize>,
    /// Whether an item's templates read the run's inputs or payload.
    #[serde(default, skip_serializing_if = "is_default")]
    pub items_read_data: bool,
}

/// What a `wait` step waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    For(SignedDuration),
    Until(DatedTime),
    File {
        /// A template.
        pattern: String,
        /// How long the matching files must stay unchanged.
        stable: SignedDuration,
    },
    Probe {
        probe: Box<Step>,
        /// An expression over the probe's `output`. Without one, the probe need only succeed.
        matches: Option<String>,
        every: SignedDuration,
    },
    /// Each of these has succeeded for the run's date.
    Workflows(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// A template.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    pub approvers: Approvers,
    /// A JSON Schema for each value that the approver fills in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Values,
}

/// Who may answer a request for approval, among those whose role allows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvers {
    /// Names of people, and `group:NAME`. Empty means anyone.
    #[serde(skip_serializing_if = "is_default")]
    pub by: Vec<String>,
    /// Whether whoever asked for the run may approve it.
    #[serde(rename = "self", skip_serializing_if = "is_default")]
    pub asker: bool,
}

impl Approvers {
    /// Whether `by` covers a person who is in these groups.
    pub fn include(&self, name: &str, groups: &[String]) -> bool {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        self.by.is_empty()
            || self.by.iter().any(|listed| match listed.strip_prefix("group:") {
                Some(group) => groups.iter().any(|own| same(own, group)),
                None => same(listed, name),
            })
    }
}

/// A `workflow` step's child. The name and the text in the inputs are templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Values,
}

/// A local time that is counted from a run's date. The manual calls it a TIME.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DatedTime {
    pub at: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub days: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub business_days: i32,
    /// Says which days are business days.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calendar: CalendarRule,
}

impl DatedTime {
    /// The instant for a date. The error says why the calendars cannot tell.
    pub fn on(
        &self,
        date: Date,
        zone: &TimeZone,
        calendars: &Calendars,
    ) -> Result<Timestamp, String> {
        let day = self.calendar.add_business_days(date, self.business_days, calendars);
        let day = day.map_err(|error| error.message)?.saturating_add(self.days.days());
        Ok(sexton_time::resolve_local(zone, day.to_datetime(self.at)))
    }
}
