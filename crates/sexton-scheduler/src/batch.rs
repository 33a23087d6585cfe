//! What goes into a pass, and what comes out.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use sexton_core::{Action, Input, Notice, Refusal, RunId, RunView, WorkflowId};
use sexton_store::{AuditEntry, Error, LogChunk, NextDue, StoredWorkflow};
use sexton_workflow::{Status, Usage};

/// An input for one workflow.
#[derive(Clone, Debug)]
pub struct Request {
    pub to: Address,
    pub input: Input,
}

#[derive(Clone, Debug)]
pub enum Address {
    /// A report, such as the end of a step. It gets no answer.
    Report(WorkflowId),
    Command(Box<Command>),
}

/// The part of a command that the core does not see. Unlike a report, a command is answered.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub workflow: String,
    pub key: Option<IdempotencyKey>,
    /// Stored with the change, unless the command is refused.
    pub audit: Option<AuditEntry>,
}

/// A second command with this key makes no run, and is answered with the first command's run.
#[derive(Clone, Debug)]
pub struct IdempotencyKey {
    pub key: String,
    /// A hash of the request. The same key with another fingerprint is refused.
    pub fingerprint: u64,
}

impl Request {
    pub fn report(workflow: WorkflowId, input: Input) -> Self {
        Self { to: Address::Report(workflow), input }
    }

    pub fn command(command: Command, input: Input) -> Self {
        Self { to: Address::Command(Box::new(command)), input }
    }

    pub(crate) fn as_command(&self) -> Option<&Command> {
        match &self.to {
            Address::Command(command) => Some(command),
            Address::Report(_) => None,
        }
    }
}

/// What one pass is to do.
pub struct Batch<'a> {
    pub requests: &'a [Request],
    /// The requests are commands for different workflows, which are taken all or not at all.
    pub all_or_nothing: bool,
    pub logs: &'a [LogChunk],
    pub now: Timestamp,
    /// The workers that are free once the batch's reports are taken.
    pub workers: usize,
    pub reserve: Option<Reserve<'a>>,
    pub scope: PassScope,
    /// The most workflows to decide, beside those of the requests.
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
    /// Starts nothing, and leaves queues and slots to a later pass. For a node that is starting or stopping.
    Passive,
    /// Decides only the workflows of its requests.
    Requests,
    /// Takes as many due workflows as there are free workers, so that each run is written once, as started.
    Workers,
    /// Takes all that is due. Runs that get no worker are queued.
    All,
}

/// What a pass has committed.
#[derive(Debug, Default)]
pub struct Pass {
    /// One for each command, in their order.
    pub answers: Vec<Result<Answer, Refusal>>,
    /// A command of an all-or-nothing batch was refused, so nothing has been stored.
    pub is_void: bool,
    /// The actions for this node's workers.
    pub actions: Vec<(WorkflowId, Action)>,
    /// Each with the name of its workflow.
    pub notices: Vec<(String, Notice)>,
    /// The runs that changed.
    pub runs: Vec<RunChange>,
    pub spent: Usage,
    /// Whether it changed anything. If so, `next_due` is out of date.
    pub worked: bool,
    /// Whether it renewed the lease.
    pub wrote: bool,
    /// As of the beginning of the pass.
    pub next_due: NextDue,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// The workflow after the decision; `None` if that deleted it.
    pub workflow: Option<std::sync::Arc<StoredWorkflow>>,
    pub run: Option<RunView>,
    /// The run is that of an earlier command with the same key.
    pub repeated: bool,
}

#[derive(Clone, Debug)]
pub struct RunChange {
    pub id: RunId,
    pub workflow: String,
    pub status: Status,
    /// Whether lists show it by default. They hide successful probes.
    pub listed: bool,
    /// How long after its slot the pass started it, if no rule had held it back.
    pub started_late: Option<SignedDuration>,
}

/// A pass that did not commit, or not for certain.
#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    pub suspects: Suspects,
    /// It may have committed. The same requests must be passed again, and will then be answered.
    pub in_doubt: bool,
}

/// Whose data may have made a pass fail.
#[derive(Clone, Debug, PartialEq)]
pub enum Suspects {
    /// It failed before it came to its batch.
    Nobody,
    /// Its requests, its logs, or one of the workflows that it had opened.
    Among(Vec<WorkflowId>),
    /// This workflow could not be read or decided.
    Known(WorkflowId),
}
