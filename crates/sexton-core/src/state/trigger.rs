//! A trigger's stored state.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use sexton_time::{Calendars, Cursor, Schedule};
use sexton_workflow::{Status, Trigger, Workflow, is_default};
use utoipa::ToSchema;

use super::{Booking, StoppedStatus, micros};
use crate::{BackfillOptions, Pause, TriggerHistory, TriggerKey};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TriggerState {
    pub id: String,
    pub key: TriggerKey,
    /// An attached trigger's definition. A trigger from the file is defined in the main version.
    #[serde(skip_serializing_if = "is_default")]
    pub attached: Option<Arc<Trigger>>,
    /// No longer in the main version. It is kept so that its cursor never moves back.
    #[serde(skip_serializing_if = "is_default")]
    pub removed: bool,
    /// A digest of its definition when a deploy dropped it, to recognise it if it comes back.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) dropped: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Pause>,
    #[serde(skip_serializing_if = "is_default")]
    pub booked: Vec<Booking>,
    /// Set while Sexton itself has stopped the trigger.
    #[serde(rename = "halt", skip_serializing_if = "is_default")]
    pub(crate) stopped: Option<StoppedStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub cursor: Option<Cursor>,
    /// When its cursor must next be looked at.
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub(crate) wake_at: Option<Timestamp>,
    /// Its schedule has no slot left.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ended: bool,
    /// Under `missed: all`: its runs go one at a time until the queue has emptied.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) catching_up: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub backfill: Option<Box<Backfill>>,
    #[serde(skip_serializing_if = "is_default")]
    pub run_times: BTreeMap<civil::Time, RunTimeState>,
    #[serde(rename = "record", skip_serializing_if = "RunStats::is_empty")]
    pub stats: RunStats,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) probe_failures: u32,
    #[serde(rename = "signal", skip_serializing_if = "is_default")]
    pub(crate) probe_result: ProbeResult,
    /// The latest successful probe, the only one whose output and log are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) last_probe: Option<crate::RunId>,
    /// Its cursor has been moved back from here, so a slot before this may have a run already.
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub(crate) rewound_from: Option<Timestamp>,
    /// When to warn that one of its calendars runs out.
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub(crate) warn_at: Option<Timestamp>,
    /// The calendar's last day as of the latest warning, so that the warning is not repeated.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) warned_of: Option<civil::Date>,
    #[serde(rename = "past")]
    pub(crate) history: TriggerHistory,
}

impl TriggerState {
    /// Whether it starts runs by itself.
    pub fn is_active(&self) -> bool {
        !self.removed && self.pause.is_none() && self.stopped.is_none()
    }

    /// Its definition, given what the workflow now runs; `None` once it has been removed.
    pub fn definition<'a>(&'a self, current: &'a Workflow) -> Option<&'a Arc<Trigger>> {
        let declared = || current.triggers.iter().find(|trigger| trigger.id == self.id);
        self.attached.as_ref().or_else(declared).filter(|_| !self.removed)
    }

    /// Sets its wake-up after its cursor or its live schedule has changed.
    pub(crate) fn follow_cursor(&mut self, live: Option<&Schedule>, calendars: &Calendars) {
        self.wake_at =
            live.zip(self.cursor.as_ref()).and_then(|(live, cursor)| cursor.wake(live, calendars));
        self.ended = live.is_some() && self.wake_at.is_none();
    }

    pub(crate) fn reactivate(&mut self) {
        if self.stopped.take().is_some() {
            (self.stats.failures, self.probe_failures) = (0, 0);
        }
    }

    pub(crate) fn pause_of(&mut self, run_time: Option<civil::Time>) -> &mut Option<Pause> {
        match run_time {
            Some(time) => &mut self.run_times.entry(time).or_default().pause,
            None => &mut self.pause,
        }
    }

    pub(super) fn paused_times(&self) -> Vec<civil::Time> {
        let paused = self.run_times.iter().filter(|(_, state)| state.pause.is_some());
        paused.map(|(time, _)| *time).collect()
    }

    /// The trigger's schedule less its paused run times; `None` if it has no slots to take.
    pub fn live_schedule(&self, trigger: &Trigger) -> Option<Schedule> {
        let schedule = trigger.schedule().filter(|_| self.is_active())?;
        let paused = self.paused_times();
        if paused.is_empty() { Some(schedule.clone()) } else { schedule.without_run_times(&paused) }
    }

    /// When its next timed pause ends, and the run time that the pause is for, if any.
    pub(super) fn next_resume(&self) -> Option<(Timestamp, Option<civil::Time>)> {
        let own = self.pause.as_ref().and_then(|pause| pause.until).map(|until| (until, None));
        let times = self.run_times.iter();
        let times =
            times.filter_map(|(time, state)| Some((state.pause.as_ref()?.until?, Some(*time))));
        own.into_iter().chain(times).min()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunTimeState {
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Pause>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_outcome: Option<Status>,
}

/// A past range of slots that is being run in turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backfill {
    /// A copy, so that an edit of the trigger does not change a plan that somebody has seen.
    pub(crate) schedule: Schedule,
    pub(crate) cursor: Cursor,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) options: BackfillOptions,
    pub progress: BackfillProgress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BackfillProgress {
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    /// Exclusive.
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub by: String,
    /// How many of its slots have been given a run.
    pub begun: u64,
    pub total: u64,
}

/// What a monitor's latest probes found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProbeResult {
    #[default]
    Quiet,
    Uncertain,
    Matched,
}

/// Figures about a trigger's recent runs, or a workflow's submitted runs. They are kept in the
/// state because old runs may be pruned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunStats {
    /// The starts that a cap can still count, oldest first, in microseconds since 1970.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub(crate) starts: VecDeque<i64>,
    /// Failures in a row.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// How many slots have arrived while the current run was active.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) blocked: u32,
    /// A target has been told of trouble, and no success has resolved it since.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) alerted: bool,
    /// The date and the slot of the latest run that it was told of. No earlier one resolves it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) alerted_for: Option<Box<(civil::Date, Timestamp)>>,
    /// The latest outcomes, oldest first.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub outcomes: VecDeque<Status>,
}

impl RunStats {
    /// Comparing with the default would do, but comparing empty queues is slow on some processors.
    pub(crate) fn is_empty(&self) -> bool {
        let Self { starts, failures, blocked, alerted, alerted_for: _, outcomes } = self;
        starts.is_empty() && outcomes.is_empty() && (*failures, *blocked, *alerted) == (0, 0, false)
    }
}
