//! What a decision asks of the outside. A store commits all of it before anything is acted on.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_workflow::{
    After, PackedJson, PackedOutput, Scope, Step, Trigger, TriggerKind, Usage, Workflow,
};

use crate::{
    CallAnswer, CallRecord, CommandId, CommandState, ExecutionId, Grant, NodeId, Notice, Revision,
    RunData, RunId, Save, Signal, StepStatus, Ticket, WorkflowId,
};

#[derive(Debug, Default)]
pub struct Effects {
    pub actions: Vec<Action>,
    pub executions: Vec<Execution>,
    pub charges: Vec<Charge>,
    pub calls: Vec<CallRecord>,
    pub notices: Vec<Notice>,
    /// Other workflows that now need a decision.
    pub wake: Vec<WorkflowId>,
    pub changes: Vec<Change>,
    /// Each with the name of the workflow that it is for.
    pub signals: Vec<(String, Signal)>,
    /// The runs that have ended. Only [`Memory`](crate::Memory) fills this in.
    pub(crate) ended: Vec<RunId>,
}

impl Effects {
    pub(crate) fn append(&mut self, other: Self) {
        let Self { actions, executions, charges, calls, notices, wake, changes, signals, ended } =
            other;
        self.ended.extend(ended);
        self.actions.extend(actions);
        self.executions.extend(executions);
        self.charges.extend(charges);
        self.calls.extend(calls);
        self.notices.extend(notices);
        self.wake.extend(wake);
        self.changes.extend(changes);
        self.signals.extend(signals);
    }
}

#[derive(Debug)]
pub enum Action {
    Start(Box<Start>),
    Stop {
        execution: ExecutionId,
        node: NodeId,
    },
    Grant {
        execution: ExecutionId,
        node: NodeId,
        grant: Grant,
    },
    /// For the gateway of the node that made the decision.
    Answer {
        execution: ExecutionId,
        ticket: Ticket,
        answer: CallAnswer,
    },
    /// The run's steps stay on another node, which should now make a decision about it.
    HandOver {
        run: RunId,
        node: NodeId,
    },
}

/// Which part of an execution a worker is to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Begin,
    /// As `Begin`, but fail unless its `if` is false: this run has begun it for the same origin.
    Refuse(RunId),
    /// Poll again for a file or a probe, after this many polls.
    Poll(u32),
    /// Render the `save` of a step whose wait has ended with this output.
    Save(PackedOutput),
}

/// A step to execute on the node that made the decision.
#[derive(Clone, Debug)]
pub struct Start {
    pub execution: ExecutionId,
    pub stage: Stage,
    /// Set if it runs a command.
    pub command: Option<CommandState>,
    /// An earlier node has begun it, so its command is to be found and not started.
    pub attaches: bool,
    pub workflow_id: WorkflowId,
    pub workflow: Arc<Workflow>,
    /// Set for a monitor's probe.
    pub monitor: Option<Arc<Trigger>>,
    /// What the step's templates see. The worker adds outputs, saved state and secrets.
    pub scope: Scope,
    /// The run's inputs and payload are missing from `scope` too, as they are stored apart.
    pub data_apart: bool,
    pub model: Option<String>,
    pub time_limit: Option<SignedDuration>,
    pub schema_gating: bool,
    /// For a command: whether a budget or an allowance caps its cost.
    pub caps_cost: bool,
    pub folder: Option<PathBuf>,
    /// See [`crate::Run::continues`].
    pub continues: Vec<RunId>,
}

impl Start {
    pub fn step(&self) -> &Step {
        &steps_of(&self.workflow, self.monitor.as_deref())[self.execution.step]
    }

    pub fn command_id(&self) -> Option<CommandId> {
        Some(CommandId::new(self.execution.run, self.execution.task(), self.command.as_ref()?))
    }

    /// The positions of the steps whose outputs it reads.
    pub fn reads(&self) -> &[usize] {
        self.step().reads_for(self.execution.item.is_some())
    }

    /// Whether it needs any stored value.
    pub fn needs_values(&self) -> bool {
        self.data_apart
            || !self.reads().is_empty()
            || self.step().reads_state
            || matches!(self.stage, Stage::Save(_))
    }

    /// Adds what the step reads of the stored values. `outputs` has a step's position with its
    /// stored output, `items` joins the outputs of a step's items, and `state` is the saved state.
    pub fn supply<E>(
        &mut self,
        mut outputs: impl FnMut(usize) -> Option<PackedOutput>,
        mut items: impl FnMut(usize) -> Result<PackedOutput, E>,
        state: Option<PackedJson>,
    ) -> Result<(), E> {
        let mut whole = |step, output: PackedOutput| match output.is_of_items() {
            true => items(step),
            false => Ok(output),
        };
        // A step that failed or was never reached has no output, which reads as null.
        let named = |read: &usize| {
            let output = whole(*read, outputs(*read).unwrap_or_default())?;
            Ok((self.workflow.steps[*read].id.clone(), output))
        };
        self.scope.outputs = self.reads().iter().map(named).collect::<Result<_, E>>()?;
        if let Stage::Save(output) = &mut self.stage {
            *output = whole(self.execution.step, output.clone())?;
        }
        self.scope.state = state;
        Ok(())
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
    /// The run that a `workflow` step started.
    pub child: Option<RunId>,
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
        /// Each one's position in the earlier run, and in the rerun.
        steps: Vec<(usize, usize)>,
    },
    /// Set values of the saved state, except those that a run for a later date has set.
    SetState {
        run: RunId,
        date: Date,
        values: Vec<(String, PackedJson)>,
    },
    /// Drop what an execution has printed so far.
    DropLogs(ExecutionId),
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
