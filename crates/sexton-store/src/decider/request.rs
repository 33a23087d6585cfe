//! What goes into a pass, and what comes out.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Action, Input, Notice, Refusal, RunId, RunView, WorkflowId};
use sexton_workflow::{Status, Usage};

use crate::{AuditEntry, LogChunk, StoredWorkflow};

#[derive(Clone, Debug)]
pub struct Request {
    pub to: Address,
    pub input: Input,
}

#[derive(Clone, Debug)]
pub enum Address {
    /// A report from a worker or the rescuer, which gets no answer.
    Report(WorkflowId),
    Command(Box<Command>),
}

/// What a request that is answered carries beside its input.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub workflow: String,
    pub key: Option<IdempotencyKey>,
    /// Stored with the change, unless the command is refused.
    pub audit: Option<AuditEntry>,
}

/// A second command with this key makes no run, and is answered with that of the first.
#[derive(Clone, Debug)]
pub struct IdempotencyKey {
    pub key: String,
    /// Of what was asked for. The same key with another fingerprint is refused.
    pub fingerprint: u64,
}

impl Request {
    pub fn report(workflow: WorkflowId, input: Input) -> Self {
        Self { to: Address::Report(workflow), input }
    }

    pub fn command(command: Command, input: Input) -> Self {
        Self { to: Address::Command(Box::new(command)), input }
    }

    pub(super) fn as_command(&self) -> Option<&Command> {
        match &self.to {
            Address::Command(command) => Some(command),
            Address::Report(_) => None,
        }
    }
}

pub struct Batch<'a> {
    pub requests: &'a [Request],
    pub logs: &'a [LogChunk],
    pub now: Timestamp,
    /// The workers that are free once the batch's reports are taken.
    pub workers: usize,
    pub reserve: Option<Reserve<'a>>,
    pub scope: PassScope,
    /// The most workflows to open beside those of the requests.
    pub most: usize,
    /// Commit even if nothing has changed, to renew the lease.
    pub renew: bool,
}

/// The last free workers, which go only to workflows that have none, so that no workflow can
/// keep the others from running.
#[derive(Clone, Copy)]
pub struct Reserve<'a> {
    pub workers: usize,
    /// How many steps each workflow that has any is running on this node.
    pub running: &'a HashMap<WorkflowId, usize>,
}

/// How much of the due work a pass takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PassScope {
    /// Starts nothing, and leaves lines and slots to a later pass: the node is stopping.
    Passive,
    /// Only what its requests bring.
    Requests,
    /// As many workflows as there are workers, so that each run is written once, as started.
    Workers,
    /// All that is due. Runs that get no worker are queued.
    All,
}

#[derive(Debug, Default)]
pub struct Pass {
    /// One for each command, in their order.
    pub answers: Vec<Result<Answer, Refusal>>,
    /// For this node.
    pub actions: Vec<(WorkflowId, Action)>,
    /// Each with the name of its workflow.
    pub notices: Vec<(String, Notice)>,
    /// The runs that changed.
    pub runs: Vec<RunChange>,
    pub spent: Usage,
    /// Whether it changed anything. If so, the outlook is out of date.
    pub worked: bool,
    /// Whether it renewed the lease.
    pub wrote: bool,
    pub outlook: NextDue,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// The workflow after the decision; `None` if that deleted it.
    pub workflow: Option<std::sync::Arc<StoredWorkflow>>,
    pub run: Option<RunView>,
    /// The run is that of an earlier command with the same key.
    pub repeated: bool,
}

/// What was waiting when a pass began.
#[derive(Clone, Copy, Debug, Default)]
pub struct NextDue {
    /// The soonest wake-up of a workflow.
    pub workflows: Option<Timestamp>,
    /// That of a run or a signal, which need no worker.
    pub runs: Option<Timestamp>,
    /// Since when a workflow that this node could serve has lacked a worker.
    pub starved: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct RunChange {
    pub id: RunId,
    pub workflow: String,
    pub status: Status,
    /// Whether lists show it unasked.
    pub listed: bool,
    /// Set if the pass started it for a slot, and no rule had held it back.
    pub started_late: Option<SignedDuration>,
}
