//! How far a step, or one of its items, has got.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::{PackedOutput, Step, Usage, is_default};
use utoipa::ToSchema;

use super::{Awaited, Items, StoredWait, micros};
use crate::{Call, NodeId, Ticket};

/// Names a task within its run. A task is what has executions: a step, or an item of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The step's position.
    pub step: usize,
    pub item: Option<u32>,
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
    /// Set while it runs a command.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Option<Box<CommandState>>,
    /// Its command's calls that have been granted and not yet settled.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) open_calls: Vec<OpenCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// It has failed for good, and `allow_failure` lets the run go on.
    #[serde(skip_serializing_if = "is_default")]
    pub is_allowed_failure: bool,
    /// Kept while a worker polls for it, too.
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<Box<StoredWait>>,
    /// Set once its `for_each` has given a list.
    #[serde(skip_serializing_if = "is_default")]
    pub items: Option<Box<Items>>,
    /// Somebody has marked it as done, so it succeeds in its turn without being executed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) marked: Option<Box<Marked>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marked {
    pub output: PackedOutput,
    /// Who decided so, and why.
    pub message: String,
}

impl TaskId {
    /// The step as a whole.
    pub fn of(step: usize) -> Self {
        Self { step, item: None }
    }

    /// Whether it is a step with `for_each` as a whole, whose items do the work.
    pub(crate) fn is_list(self, step: &Step) -> bool {
        step.for_each.is_some() && self.item.is_none()
    }
}

impl StepState {
    /// Whether the steps that need it may go on.
    pub fn is_done(&self) -> bool {
        self.status.is_done() || self.is_allowed_failure
    }

    /// Whether it, or one of its items, has been executed in this run.
    pub fn has_executed(&self) -> bool {
        self.items.as_ref().map_or(self.executions > self.not_executed, |it| it.executions > 0)
    }

    /// What it waits for, unless a worker has it now.
    pub fn awaited(&self) -> Option<&Awaited> {
        self.wait.as_ref().filter(|_| self.status == StepStatus::Waiting).map(|wait| &wait.on)
    }

    /// Whether it counts against `max_parallel_steps`.
    pub(crate) fn is_busy(&self) -> bool {
        self.status == StepStatus::Running || self.awaited() == Some(&Awaited::Items)
    }

    pub(crate) fn wait_on(&mut self, wait: StoredWait) {
        (self.status, self.wait) = (StepStatus::Waiting, Some(Box::new(wait)));
    }

    /// The state in which it begins another attempt.
    pub(crate) fn for_retry(mut self) -> Self {
        self.items.iter_mut().for_each(|items| items.retry());
        let Self { executions, not_executed, not_before, items, marked, .. } = self;
        Self { executions, not_executed, not_before, items, marked, ..Self::default() }
    }

    /// After the clock has been set back to `now`: a wait that began later is as long as it was.
    pub(crate) fn rewind_wait(&mut self, now: Timestamp) {
        if let (Some(wait), Some(began)) = (&mut self.wait, self.started_at.filter(|at| *at > now))
        {
            for at in [&mut wait.due, &mut wait.give_up_at].into_iter().flatten() {
                *at = crate::after(now, at.duration_since(began));
            }
        }
    }
}

/// The command of a running step. It is stored before the command starts, so that any later server
/// can find the command again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandState {
    /// Its time limit counts from here. It also tells apart the commands of one task.
    #[serde(with = "micros::required")]
    pub launched_at: Timestamp,
    /// What it has reported so far.
    #[serde(skip_serializing_if = "is_default")]
    pub used: Usage,
}

/// The model call of a running step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallState {
    pub call: Call,
    /// `None` while it waits to be granted.
    pub reserved: Option<Usage>,
}

/// A call that a command is making through the gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenCall {
    pub ticket: Ticket,
    /// The node whose gateway has it, which need not be the step's.
    pub node: NodeId,
    pub model: String,
    pub reserved: Usage,
    #[serde(with = "micros::required")]
    pub started_at: Timestamp,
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
    /// Not executed yet.
    #[default]
    Pending,
    Running,
    /// Answered with HTTP 429, and waiting to be tried again.
    Throttled,
    /// For a time, a file, a probe, an approval or another workflow.
    Waiting,
    Succeeded,
    /// Its `if` was false. The steps after it go on.
    Skipped,
    Failed,
    /// Stopped with its run.
    Stopped,
    Interrupted,
    /// Its run ended without reaching it.
    NotRun,
}

impl StepStatus {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Succeeded | Self::Skipped)
    }

    pub fn is_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Throttled | Self::Waiting)
    }
}
