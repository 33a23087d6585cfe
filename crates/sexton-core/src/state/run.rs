//! A run's record.

use std::sync::Arc;

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use sexton_workflow::{PackedJson, Policy, Status, Trigger, Usage, is_default};
use utoipa::ToSchema;

use super::micros;
use crate::{AccountId, Call, NodeId, Phase, QueueId, Revision, RunId};

/// Its serde form leaves out the first five fields, which a store keeps in columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    pub id: RunId,
    #[serde(skip)]
    pub queue: QueueId,
    #[serde(skip)]
    pub trigger: Option<String>,
    #[serde(skip)]
    pub status: Status,
    #[serde(skip)]
    pub scheduled_for: Timestamp,
    pub cause: Cause,
    pub revision: Revision,
    #[serde(with = "micros::required")]
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub started_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub ended_at: Option<Timestamp>,
    /// `None` for a run of the draft.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<u32>,
    #[serde(default = "Policy::unset", skip_serializing_if = "Policy::is_unset")]
    pub policy: Arc<Policy>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Option<PackedJson>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub payload: Option<PackedJson>,
    /// Its inputs and payload are large, so they are stored apart and the two fields are empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_apart: bool,
    /// The name of the event that its webhook's sender gave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub event: Option<String>,
    /// The monitor whose probe this is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub monitor: Option<Arc<Trigger>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stands_for: Vec<Timestamp>,
    /// The slot's unshifted time, where that is not `scheduled_for`.
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub unshifted: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_times: Vec<civil::Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stretch: Option<MissedStretch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub asked_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rerun_of: Option<RunId>,
    /// For a rerun of what failed: the runs whose work it goes on with, latest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: Vec<RunId>,
    /// Why it waits, or ended as it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// What the gates said, leaving out plain passes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gates: Vec<GateNote>,
    /// When its jitter ends.
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub(crate) delayed_until: Option<Timestamp>,
    /// It waits for the runs before it, whatever `overlap` says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) in_turn: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) approved: bool,
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub approve_by: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub retry_at: Option<Timestamp>,
    /// Empty until it starts, unless it is a rerun that keeps some steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<StepState>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reserved: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reserved_in: Vec<AccountId>,
    /// The concurrency group in which it holds a place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) group: Option<String>,
    /// The node that executes its running steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<NodeId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wants_worker: bool,
    /// How it will end once its steps have stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopping: Option<Ending>,
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub wake_at: Option<Timestamp>,
}

impl Run {
    /// `None` once it has ended.
    pub fn phase(&self) -> Option<Phase> {
        match self.status {
            status if status.is_ended() => None,
            Status::AwaitingApproval => Some(Phase::Approving),
            status if status.is_waiting() && self.delayed_until.is_some() => Some(Phase::Delayed),
            status if status.is_waiting() => Some(Phase::Queued),
            _ if self.stopping.is_some() => Some(Phase::Stopping),
            _ if self.wants_worker => Some(Phase::Ready),
            _ => Some(Phase::Started),
        }
    }

    /// The unshifted time that identifies the slot that this run accounts for.
    pub fn slot(&self) -> Option<Timestamp> {
        (self.cause == Cause::Schedule).then(|| self.unshifted.unwrap_or(self.scheduled_for))
    }

    /// Whether lists show the run by default. They show a probe only if it ended without success.
    pub fn is_listed(&self) -> bool {
        self.cause != Cause::Probe || (self.status.is_ended() && self.status != Status::Succeeded)
    }

    /// Takes out its inputs and payload, if they are too large for its own record.
    pub fn take_large_data(&mut self) -> Option<RunData> {
        let size: usize = self.inputs.iter().chain(&self.payload).map(|it| it.json().len()).sum();
        (size > RunData::MAX_INLINE).then(|| {
            self.data_apart = true;
            RunData { inputs: self.inputs.take(), payload: self.payload.take() }
        })
    }

    pub fn restore_data(&mut self, data: RunData) {
        (self.inputs, self.payload, self.data_apart) = (data.inputs, data.payload, false);
    }

    pub(crate) fn count_steps(&self, status: StepStatus) -> usize {
        self.steps.iter().filter(|step| step.status == status).count()
    }

    pub(crate) fn note(
        &mut self,
        gate: Gate,
        verdict: GateOutcome,
        at: Timestamp,
        message: String,
    ) {
        // A run can go back and forth between two gates for as long as it waits, so the notes
        // are capped. The first and the latest are kept.
        const MOST_NOTES: usize = 32;
        if self.gates.len() == MOST_NOTES {
            self.gates.remove(MOST_NOTES / 2);
        }
        self.gates.push(GateNote { gate, verdict, at, message });
    }
}

/// A run's inputs and payload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunData {
    pub inputs: Option<PackedJson>,
    pub payload: Option<PackedJson>,
}

impl RunData {
    /// Up to this many bytes stay in the run's own record, which is read and rewritten often.
    pub const MAX_INLINE: usize = 2048;
}

/// What made a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Schedule,
    RunNow,
    Submitted,
    Backfill,
    Rerun,
    Webhook,
    Monitor,
    After,
    /// A monitor's probe: one step, whose output may start a run.
    Probe,
}

/// Missed slots that share one record.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissedStretch {
    pub count: u64,
    #[serde(with = "micros::required")]
    pub last: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    pub reason: Reason,
    pub message: String,
}

impl Ending {
    pub(crate) fn new(status: Status, reason: Reason, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into() }
    }

    pub(crate) fn replaced_by(newer: RunId) -> Self {
        Self::new(Status::Replaced, Reason::Overlap, format!("Run {newer} took its place."))
    }
}

/// Why a run waits, or ended without success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Late,
    StartWithin,
    NoCoverage,
    Jitter,
    Inputs,
    Uncertain,
    Overlap,
    QueueFull,
    Approval,
    Manual,
    RunWindow,
    Cooldown,
    MaxPerHour,
    MaxPerDay,
    NoWorker,
    MaxConcurrentRuns,
    Allowance,
    Budget,
    StepFailed,
    /// A step was answered with HTTP 429.
    Throttled,
    Timeout,
    ServerStopped,
    Canceled,
    Undeployed,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    Missed,
    Inputs,
    Overlap,
    Approval,
    Holds,
    Caps,
    Room,
    Allowance,
}

// What a run's record keeps of a gate's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Verdict)]
pub enum GateOutcome {
    Passed,
    Waited,
    Ended,
}

/// One gate's decision about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GateNote {
    pub gate: Gate,
    pub verdict: GateOutcome,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepState {
    #[serde(skip_serializing_if = "is_default")]
    pub status: StepStatus,
    /// Also numbers the latest execution, so that a report about an earlier one is ignored.
    #[serde(skip_serializing_if = "is_default")]
    pub executions: u32,
    /// How many of those did nothing, because its `if` was false or its inputs did not fit.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) not_executed: u32,
    /// Failed tries in this attempt of the run.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failures: u32,
    /// HTTP 429s in a row.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) throttles: u32,
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub not_before: Option<Timestamp>,
    /// When the execution that is running began.
    #[serde(skip_serializing_if = "is_default", with = "micros::optional")]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) call: Option<Box<CallState>>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

/// The model call of a running step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallState {
    pub call: Call,
    /// `None` while it waits to be granted.
    pub reserved: Option<Usage>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepStatus {
    /// Not executed yet; in a run that has ended, never reached.
    #[default]
    Pending,
    Running,
    /// Answered with HTTP 429, and waiting to be tried again.
    Throttled,
    Succeeded,
    /// Its `if` was false. The steps after it go on.
    Skipped,
    Failed,
    /// Stopped with its run.
    Stopped,
    Interrupted,
}

impl StepStatus {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Succeeded | Self::Skipped)
    }
}
