//! The gates between a slot and a started run. They only judge.
//!
//! A gate is a function from a `&Run` and read-only facts to a [`Verdict`]. The verdict says all
//! that follows from it, and `admission/verdicts.rs` carries it out. A fact that needs the store is
//! an argument, which `admission/judge.rs` fetches only when a run gets as far as that gate.
//!
//! - Gates 1 to 3 (missed, inputs, overlap) meet a run once, when it arrives.
//! - The run then waits in a queue. Only the first run of a queue is judged, by [`Check::all_for`],
//!   and again at every decision until it starts or ends.
//! - So a verdict may be given many times, and must be harmless to repeat.
//! - A verdict that makes a run wait must say what ends the wait: a time, a resource or a worker.
//!   It may name none only if a change in the same workflow ends the wait. Otherwise nothing wakes
//!   the workflow, and the run waits for ever.

pub(crate) mod allowance;
pub(crate) mod approval;
pub(crate) mod caps;
pub(crate) mod expiry;
pub(crate) mod holds;
pub(crate) mod missed;
pub(crate) mod overlap;
pub(crate) mod room;

use jiff::Timestamp;
use sexton_workflow::{Limits, Status, Usage};

use crate::state::Waiter;
use crate::{
    Ending, Gate, NoticeKind, QueueKind, Reason, Resource, Run, RunId, WorkflowId, WorkflowState,
};

/// One question that the first run of a queue must pass. A gate may ask several.
#[derive(Clone, Copy)]
pub(crate) enum Check {
    Turn,
    Approval,
    Holds,
    Place,
    Worker,
    Caps,
    Allowance,
    ReplaceStarted,
    ReplacedHaveStopped,
}

impl Check {
    /// The checks for a run, in order, each with the gate under which the run records it.
    pub fn all_for(run: &Run) -> &'static [(Gate, Self)] {
        if run.queue.kind() == QueueKind::Probe {
            return &[(Gate::Room, Self::Worker), (Gate::Allowance, Self::Allowance)];
        }
        &[
            (Gate::Overlap, Self::Turn),
            (Gate::Approval, Self::Approval),
            (Gate::Holds, Self::Holds),
            (Gate::Room, Self::Place),
            (Gate::Room, Self::Worker),
            // After room, because a cap that is full now may be free by the time there is room.
            (Gate::Caps, Self::Caps),
            (Gate::Allowance, Self::Allowance),
            // Last, so that no run is stopped for a replacement that never starts.
            (Gate::Overlap, Self::ReplaceStarted),
            (Gate::Overlap, Self::ReplacedHaveStopped),
        ]
    }
}

/// What every gate may know without asking the store.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub now: Timestamp,
    pub workflow: WorkflowId,
    pub state: &'a WorkflowState,
    pub limits: &'a Limits,
    pub is_forecast: bool,
}

/// What the started runs that a run would replace are holding. Gates count it as free.
#[derive(Clone, Copy, Default)]
pub(crate) struct Freed {
    pub places: u32,
    pub worker: bool,
    pub reserved: Usage,
}

/// What a gate says about a run.
pub(crate) enum Verdict {
    // After these, the run goes on to the next check.
    Pass,
    /// Passes, and the run's record says why that is notable.
    PassWithNote(String),
    /// Passes as part of a catch-up, in which the trigger's runs go one at a time.
    CatchUp,
    /// Passes, and sets how many slots the trigger's active run has blocked.
    CountBlocked {
        slots: u32,
        notify: Option<GateNotice>,
    },
    /// Passes, and ends the runs that wait in its queue.
    ReplaceWaiting,
    /// Passes, and stops the started runs of its queue.
    ReplaceStarted,

    // After these, it does not.
    Wait(Wait),
    /// Waits, and records nothing on the run, so that holding a backlog rewrites none of it.
    Hold {
        until: Option<Timestamp>,
    },
    AskApproval {
        by: Timestamp,
        notify: GateNotice,
    },
    End(Ending),
}

impl Verdict {
    /// Whether the run goes on to the next check.
    pub fn passes(&self) -> bool {
        !matches!(self, Self::Wait(_) | Self::Hold { .. } | Self::AskApproval { .. } | Self::End(_))
    }

    fn wait(reason: Reason, message: impl Into<String>) -> Self {
        Self::Wait(Wait::new(reason, message))
    }

    pub fn end(status: Status, reason: Reason, message: impl Into<String>) -> Self {
        Self::End(Ending::new(status, reason, message))
    }
}

/// Why a run waits, and what ends the wait. With [`Reason::NoWorker`], a free worker does.
pub(crate) struct Wait {
    pub reason: Reason,
    pub message: String,
    /// When to judge the run again at the latest.
    pub until: Option<Timestamp>,
    /// The resource whose wait list the workflow joins.
    pub resource: Option<Resource>,
    /// The run's entry on that list, if the resource is an allowance.
    pub waiter: Option<Waiter>,
    /// Another workflow, which is ahead on that list and can go on now.
    pub wake: Option<WorkflowId>,
    /// The run is stopping others, and gets what they free before any other run does.
    pub is_replacing: bool,
    pub notify: Option<GateNotice>,
}

impl Wait {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let (until, resource, waiter, wake, is_replacing, notify) = Default::default();
        Self {
            reason,
            message: message.into(),
            until,
            resource,
            waiter,
            wake,
            is_replacing,
            notify,
        }
    }
}

/// A notice about a run of the judged run's trigger.
pub(crate) struct GateNotice {
    pub kind: NoticeKind,
    pub run: RunId,
    /// Completes a title that begins with the workflow and the trigger.
    pub what: &'static str,
    pub body: String,
}
