//! What a decision asks of the outside. A store commits all of it before anything is acted on.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_workflow::{After, PackedOutput, Scope, Step, Trigger, TriggerKind, Usage, Workflow};
use utoipa::ToSchema;

use crate::{ExecutionId, Grant, NodeId, Revision, RunData, RunId, Save, StepStatus, WorkflowId};

#[derive(Debug, Default)]
pub struct Effects {
    pub actions: Vec<Action>,
    pub executions: Vec<Execution>,
    pub charges: Vec<Charge>,
    pub notices: Vec<Notice>,
    /// Other workflows that now need a decision.
    pub wake: Vec<WorkflowId>,
    pub changes: Vec<Change>,
}

#[derive(Debug)]
pub enum Action {
    Start(Box<Start>),
    Stop { execution: ExecutionId, node: NodeId },
    Grant { execution: ExecutionId, node: NodeId, grant: Grant },
}

/// A step to execute on the node that made the decision.
#[derive(Debug)]
pub struct Start {
    pub execution: ExecutionId,
    pub workflow: Arc<Workflow>,
    /// Set for a monitor's probe.
    pub monitor: Option<Arc<Trigger>>,
    /// What the step's templates see. The worker adds outputs and secrets.
    pub scope: Scope,
    /// The run's inputs and payload are missing from `scope` too, as they are stored apart.
    pub data_apart: bool,
    pub model: Option<String>,
    pub time_limit: Option<SignedDuration>,
    pub schema_gating: bool,
    pub folder: Option<PathBuf>,
}

impl Start {
    pub fn step(&self) -> &Step {
        &steps_of(&self.workflow, self.monitor.as_deref())[self.execution.step]
    }

    /// Adds the outputs that the step reads to its scope. `output_of` takes a step's position.
    pub fn supply_outputs(&mut self, mut output_of: impl FnMut(usize) -> Option<PackedOutput>) {
        let named = |read: &usize| Some((self.workflow.steps[*read].id.clone(), output_of(*read)?));
        self.scope.outputs = self.step().reads.iter().filter_map(named).collect();
    }

    pub fn supply_data(&mut self, data: RunData) {
        (self.scope.inputs, self.scope.trigger.payload) = (data.inputs, data.payload);
    }
}

/// The steps of a run: its workflow's, or the probe of its monitor.
pub fn steps_of<'a>(workflow: &'a Workflow, monitor: Option<&'a Trigger>) -> &'a [Step] {
    match monitor.map(|trigger| &trigger.kind) {
        Some(TriggerKind::Monitor(monitor)) => std::slice::from_ref(&monitor.probe),
        _ => &workflow.steps,
    }
}

/// An execution that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Execution {
    pub id: ExecutionId,
    pub attempt: u32,
    pub status: StepStatus,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub reason: Option<&'static str>,
    pub message: Option<String>,
    pub output: Option<PackedOutput>,
}

/// An entry for the ledger.
#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    pub project: String,
    /// `None` for usage that a command reported itself.
    pub model: Option<String>,
    pub usage: Usage,
}

/// A change to what is stored beside the state and the runs.
#[derive(Debug)]
pub enum Change {
    Saved {
        revision: Revision,
        save: Box<Save>,
    },
    /// A new revision with the text and the version of an earlier one.
    Copied {
        from: Revision,
        to: Revision,
        workflow: Arc<Workflow>,
    },
    Versioned {
        revision: Revision,
        version: u32,
        by: String,
    },
    /// An existing version has become main again.
    Restored {
        version: u32,
        /// The version that was main; `None` if the workflow was undeployed.
        from: Option<u32>,
        by: String,
    },
    /// Replaces the stored list of the workflow's `after` triggers, each with its id.
    Follows(Vec<(String, After)>),
    /// A rerun starts with the outputs of the steps that it keeps.
    KeepOutputs {
        from: RunId,
        to: RunId,
    },
    /// A rerun gets a copy of the inputs and payload that are stored apart.
    KeepData {
        from: RunId,
        to: RunId,
    },
    /// Drop an ended run's outputs and logs, and keep its record.
    DropOutputs(RunId),
    /// Drop the record of a run that never started, so that its slot can come again.
    DropRun(RunId),
    /// Drop the history of a deleted trigger.
    Detached {
        trigger: String,
        /// Runs from this id on belong to a later trigger with the same id.
        before: RunId,
    },
}

/// An event that people or alert targets are told about.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub kind: NoticeKind,
    pub trigger: Option<String>,
    pub run: Option<RunId>,
    pub title: String,
    pub body: String,
    /// The targets that the policy names, beside the server's default ones.
    pub targets: Vec<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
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
pub enum NoticeKind {
    DeadLetter,
    Missed,
    Refused,
    Expired,
    Approval,
    QueueFull,
    Blocking,
    /// A run has waited `late_after` for a free worker.
    NoWorker,
    /// The clock has been set back.
    Clock,
    TriggerStopped,
    Coverage,
    Allowance,
    /// A watched file turned invalid, or a workflow was set aside or has no node to run on.
    Workflow,
    /// Messages do not reach a target.
    Undelivered,
    /// An ending that only the policy's `alert` targets asked to hear of.
    Alert,
    /// The first success after trouble, for targets that keep incidents open.
    Recovered,
}

impl NoticeKind {
    /// Whether it goes to the inbox, the log and the default targets with no set-up.
    pub fn is_notification(self) -> bool {
        !matches!(self, Self::Alert | Self::Recovered)
    }
}
