//! A run's record.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};
use sexton_workflow::{PackedJson, PackedOutput, Policy, Status, Trigger, Usage, is_default};
use utoipa::ToSchema;

use super::micros;
use crate::{
    AccountId, Awaited, ExecutionId, GateNote, Item, NodeId, Origin, Parent, Phase, QueueId,
    Revision, RunId, StepState, StepStates, StepStatus, TaskId,
};

/// Its serde form leaves out the first five fields, which a store keeps in columns, and its items.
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
    /// The date that it is for. Runs of format 1 have none: see [`Run::date_in`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub date: Option<civil::Date>,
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
    /// Set if it has inherited what it is a run for: see [`Run::origin`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) origin: Option<Origin>,
    /// The `retry: false` steps that it may execute although an earlier run has begun them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) repeats: Vec<String>,
    /// Its end fires no `after` trigger.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) no_after: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Box<Parent>>,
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
    #[serde(default, skip_serializing_if = "StepStates::is_empty")]
    pub steps: StepStates,
    /// The items that hold one of their step's places. Each is stored as a row of its own.
    #[serde(skip)]
    pub(crate) items: BTreeMap<TaskId, Item>,
    /// It has started, and a step or an item waits for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) awaits_approval: bool,
    /// The message of a `stop` step. No other step begins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stop_message: Option<String>,
    /// Set while only its `finally` steps are left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finally: Option<Box<Finally>>,
    /// Somebody has canceled it, so another cancel stops `finally` too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_canceled: bool,
    /// A child's rendered `outputs`, until its end has been sent to its parent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) outputs: Option<PackedOutput>,
    /// What its own steps have spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) children_usage: Usage,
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
    /// It has files on `node`, so it stays there between its steps for as long as the node lives.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_pinned: bool,
    /// The node that has kept its folder since it ended, or the folder that it is to continue with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) folder_node: Option<NodeId>,
    /// When another node last asked `node` to go on with it.
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub(crate) handed_over_at: Option<Timestamp>,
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

    /// Adds the items of a step that hold its places, as a store has read them.
    pub fn load_items(&mut self, step: usize, active: Vec<Item>) {
        let placed = |item: Item| (TaskId { step, item: Some(item.position) }, item);
        self.items.extend(active.into_iter().map(placed));
    }

    /// Each step that has items in its places, with how many.
    pub fn active_items(&self) -> Vec<(usize, usize)> {
        let steps = self.steps.matching(|state| state.items.is_some());
        let active =
            steps.filter_map(|(step, it)| Some((step, it.items.as_ref()?.active as usize)));
        active.filter(|(_, count)| *count > 0).collect()
    }

    /// The status that lists show and filter by, unless its workflow holds it.
    pub fn listed_status(&self) -> Status {
        if self.awaits_approval { Status::AwaitingApproval } else { self.status }
    }

    /// The reverse of [`Run::listed_status`], for a run that is being read back.
    pub fn set_listed_status(&mut self, status: Status) {
        self.status = if self.awaits_approval { Status::Running } else { status };
    }

    /// What it and its children have spent.
    pub fn spent(&self) -> Usage {
        self.usage + self.children_usage
    }

    pub fn is_success_for(&self, date: civil::Date) -> bool {
        self.status == Status::Succeeded && self.cause != Cause::Probe && self.date == Some(date)
    }

    /// How it has ended, unless it has succeeded.
    pub(crate) fn ending(&self) -> Option<Ending> {
        Some(Ending::new(self.status, self.reason?, self.message.clone().unwrap_or_default()))
    }

    /// Its steps, less those that are untouched or done, and then the items that are in memory.
    pub fn tasks(&self) -> impl Iterator<Item = (TaskId, &StepState)> {
        let steps = self.steps.matching(|state| match state.status {
            StepStatus::Pending => !is_default(state),
            status => !status.is_done(),
        });
        let steps = steps.map(|(step, state)| (TaskId::of(step), state));
        steps.chain(self.items.iter().map(|(task, item)| (*task, &item.state)))
    }

    pub fn task(&self, task: TaskId) -> Option<&StepState> {
        match task.item {
            Some(_) => self.items.get(&task).map(|item| &item.state),
            None => self.steps.get(task.step),
        }
    }

    /// The task must be one of [`Run::tasks`].
    pub(crate) fn task_mut(&mut self, task: TaskId) -> &mut StepState {
        if task.item.is_none() {
            return &mut self.steps[task.step];
        }
        let item = self.items.get_mut(&task).expect("an item is in memory while it has a place");
        item.is_changed = true;
        &mut item.state
    }

    /// A task's latest execution.
    pub fn execution(&self, task: TaskId) -> ExecutionId {
        let number = self.task(task).map_or(0, |state| state.executions);
        ExecutionId { run: self.id, step: task.step, item: task.item, number }
    }

    /// Whether a worker has any of its tasks.
    pub fn is_executing(&self) -> bool {
        self.tasks().any(|(_, state)| state.status == StepStatus::Running)
    }

    pub(crate) fn has_children(&self) -> bool {
        self.tasks().any(|(_, state)| matches!(state.awaited(), Some(Awaited::Child(_))))
    }

    pub(crate) fn has_step(&self, status: StepStatus) -> bool {
        self.steps.matching(|step| step.status == status).next().is_some()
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
    /// A `workflow` step of another run.
    Parent,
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

/// A run's last stage, in which its `finally` steps are executed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finally {
    /// How its other steps have left it; `None` if they succeeded.
    pub ending: Option<Ending>,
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
    /// A `stop` step ended it.
    Stopped,
    /// Its `after` trigger was paused or stopped.
    TriggerInactive,
    /// A step waits for a time, a file, a probe or another workflow.
    Waiting,
}
