//! The inputs to a decision.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{Timestamp, civil};
use sexton_time::Window;
use sexton_workflow::{PackedJson, Trigger, Usage, Values, WindowEdit, Workflow};

use crate::{NodeId, Pause, Permit, Report, Revision, RunId, Signal, TaskId};

/// Identifies one execution of a step. Reports carry it, so a late report changes nothing.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct ExecutionId {
    pub run: RunId,
    /// The step's position.
    pub step: usize,
    /// The item's position, for an execution of one item of the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    /// Counts the executions of the step or the item from 1, over all attempts of the run.
    pub number: u32,
}

impl ExecutionId {
    pub fn task(self) -> TaskId {
        TaskId { step: self.step, item: self.item }
    }
}

#[derive(Clone, Debug)]
pub enum Input {
    /// A run's own `wake_at` has come.
    Wake(RunId),
    Finished(ExecutionId, Report),
    /// A running step has reported usage.
    Used(ExecutionId, Usage),
    /// A running step asks to call a model.
    Reserve(ExecutionId, crate::Call),
    /// The gateway asks about a model call of a running command.
    Call(ExecutionId, crate::Ticket, Box<crate::CallRequest>),
    /// The node that was executing this run's steps is dead. Its commands may not be.
    Lost {
        run: RunId,
        node: NodeId,
        rescue: Rescue,
    },
    /// No live node could give this workflow a worker.
    Strand,
    Signal(Signal),

    /// The command, provided that what its sender last read has not changed since.
    Provided(Precondition, Box<Input>),
    /// The command, provided that its sender has the role for it.
    Permitted(Permit, Box<Input>),

    Save(Box<Save>),
    /// Makes this earlier version the main version. With `None`, deploys the draft.
    Deploy {
        version: Option<u32>,
        by: String,
    },
    Undeploy {
        by: String,
    },
    /// The watched file that held this text no longer defines the workflow.
    FileGone {
        fingerprint: u64,
        absence: Absence,
    },
    /// That file exists again, even if it is now invalid. Saving its text has the same effect.
    FileBack {
        fingerprint: u64,
    },
    Delete,

    /// Adds an attached trigger, or replaces the one with its id.
    Attach(Arc<Trigger>),
    /// Adds an attached trigger, unless its id is taken.
    AttachNew(Arc<Trigger>),
    Detach {
        trigger: String,
    },
    /// Pauses a trigger or one of its run times. `None` resumes, and reactivates.
    PauseTrigger {
        trigger: String,
        run_time: Option<civil::Time>,
        pause: Option<Pause>,
    },
    /// `None` resumes.
    PauseWorkflow(Option<Pause>),
    /// Books or cancels a pause of a trigger, of one of its run times, or else of the workflow.
    Book {
        trigger: Option<String>,
        run_time: Option<civil::Time>,
        change: crate::BookingChange,
    },
    SetWindow(Option<Window>),
    LiftWindow {
        by: String,
    },
    /// Closes a lifted window again.
    EndLift,

    Submit {
        inputs: Values,
        /// The date that the run is for, if not the usual one.
        date: Option<civil::Date>,
        by: String,
    },
    RunNow {
        trigger: String,
        by: String,
    },
    /// A webhook's delivery.
    Fire {
        trigger: String,
        payload: PackedJson,
        /// The name of the event, if the sender gave one.
        event: Option<String>,
    },
    Rerun(RunId, Box<Repair>),
    Backfill {
        trigger: String,
        from: Timestamp,
        until: Timestamp,
        options: BackfillOptions,
        by: String,
    },
    CancelBackfill {
        trigger: String,
        by: String,
    },
    Answer(RunId, Box<ApprovalAnswer>),
    Cancel {
        run: RunId,
        by: String,
    },
}

impl Input {
    /// A rerun that changes nothing.
    pub fn rerun(run: RunId, failed_only: bool, by: impl Into<String>) -> Self {
        Self::Rerun(run, Box::new(Repair { failed_only, by: by.into(), ..Repair::default() }))
    }

    pub fn provided(self, precondition: Option<Precondition>) -> Self {
        match precondition {
            Some(precondition) => Self::Provided(precondition, Box::new(self)),
            None => self,
        }
    }

    /// The input without its precondition and its permit.
    pub fn inner(&self) -> &Self {
        match self {
            Self::Provided(_, input) | Self::Permitted(_, input) => input.inner(),
            _ => self,
        }
    }

    /// What must be done if this report is refused, as its sender waits for an answer.
    pub fn bounce(&self) -> Option<crate::Action> {
        let Self::Call(execution, ticket, _) = *self else { return None };
        Some(crate::Action::Answer { execution, ticket, answer: crate::CallAnswer::Ended })
    }

    /// The stored run that the input is about, so that a store can load it in advance.
    pub fn run(&self) -> Option<RunId> {
        match self.inner() {
            Self::Finished(id, _)
            | Self::Used(id, _)
            | Self::Reserve(id, _)
            | Self::Call(id, ..)
            | Self::Signal(Signal::Reply(id, _)) => Some(id.run),
            Self::Wake(run)
            | Self::Lost { run, .. }
            | Self::Rerun(run, _)
            | Self::Answer(run, _)
            | Self::Signal(Signal::Cancel { run, .. })
            | Self::Cancel { run, .. } => Some(*run),
            _ => None,
        }
    }
}

/// What the deciding node can do about the commands of a dead one. By default none has survived.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rescue {
    pub machine: Machine,
    /// The runners whose commands belong to no machine, so that any node can attach to them.
    pub roaming: Vec<String>,
    /// Whether the deciding node executes steps.
    pub has_workers: bool,
}

/// Where the commands that a dead node started on its own machine are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Machine {
    /// They have ended by now.
    #[default]
    Gone,
    /// The deciding node has its data folder.
    Here,
    /// They may still be running, out of this node's reach.
    Elsewhere,
}

/// How a rerun differs from the run that it repeats.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    pub by: String,
    /// Keep the steps that are done.
    pub failed_only: bool,
    /// Keep those that are done, except this step and all that depend on it.
    pub from_step: Option<String>,
    /// Steps that are to count as succeeded, each with its output.
    pub mark_done: Values,
    pub why: Option<String>,
    pub version: Option<VersionChoice>,
    /// The inputs that change.
    pub inputs: Values,
    /// The `retry: false` steps that may be executed again.
    pub repeat: Vec<String>,
}

impl Repair {
    pub(crate) fn keeps_steps(&self) -> bool {
        self.failed_only || self.from_step.is_some() || !self.mark_done.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VersionChoice {
    Main,
    Number(u32),
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct BackfillOptions {
    /// Its runs fire no `after` trigger.
    pub no_after: bool,
    /// As in a [`Repair`].
    pub repeat: Vec<String>,
}

/// Somebody's answer to a request for approval.
#[derive(Clone, Debug, Default)]
pub struct ApprovalAnswer {
    pub approved: bool,
    pub by: String,
    /// The groups that they are in.
    pub groups: Vec<String>,
    pub comment: Option<String>,
    /// What an `approval` step asks the approver to fill in.
    pub inputs: Values,
    /// The id of the step, and the item. They are needed only if the run has several requests.
    pub step: Option<String>,
    pub item: Option<u32>,
    /// The number of the execution that asks. It is 0 for `confirm`, which comes before any.
    pub execution: Option<u32>,
    /// It comes from a scenario or from `sexton run`, where nobody has signed in, so anybody may
    /// give it. It answers the first request.
    pub is_scripted: bool,
}

/// What a command's sender last read, and expects to be still there.
#[derive(Clone, Debug)]
pub enum Precondition {
    Draft(Revision),
    /// The run window has one of these tags.
    Window(Vec<String>),
    /// The trigger exists, and has one of these tags. With no tags, any will do.
    Trigger {
        id: String,
        tags: Vec<String>,
    },
}

/// Why a watched file no longer defines its workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Removed,
    /// It now defines a workflow of another name.
    Renamed,
    /// The whole folder is empty or missing, which is probably an accident.
    WithFolder,
}

/// Saves a draft.
#[derive(Clone, Debug)]
pub struct Save {
    pub workflow: Arc<Workflow>,
    pub source: Arc<str>,
    pub window: WindowEdit,
    pub deploy: bool,
    /// The draft that the editor started from; 0 if the workflow must not exist yet.
    pub if_revision: Option<Revision>,
    /// The file's path, if the save comes from a watched folder.
    pub file: Option<PathBuf>,
    pub by: String,
}

impl Save {
    /// For `if_revision`: the workflow must exist, at whichever revision.
    pub const ANY_REVISION: Revision = Revision::MAX - 1;

    /// Tells this text, with these files, from any other.
    pub fn fingerprint(&self) -> u64 {
        let bundle = self.workflow.bundle.as_deref().unwrap_or_default();
        fingerprint([&self.source, bundle].concat().as_bytes())
    }

    /// Saves and deploys a workflow whose source text is not needed, as in a simulation.
    pub fn deploying(workflow: Arc<Workflow>, window: WindowEdit) -> Self {
        let source = serde_json::to_string(&workflow).unwrap_or_default().into();
        let by = String::new();
        Self { workflow, source, window, deploy: true, if_revision: None, file: None, by }
    }
}

/// A digest that stays the same in every release, for telling texts apart and for jitter.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}
