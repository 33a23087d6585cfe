//! Every decision that Sexton makes, with no I/O and no clock.
//!
//! A [`Decision`] is made for one workflow at one instant. It takes any number of [`Input`]s, then
//! settles: waiting runs meet the gates, due slots arrive and steps start. What must happen outside
//! leaves as [`Effects`]. The server, `sexton run` and the simulator all call this one function;
//! they differ only in where time, steps and stored runs come from.
//!
//! # Example
//!
//! [`Memory`] keeps workflows in memory, and makes a decision each time that it is asked to.
//!
//! ```
//! use jiff::Timestamp;
//! use sexton_core::{Action, Input, Memory, Node, Outcome, Report, Rules, Save};
//! use sexton_workflow::{Context, Status};
//!
//! let at = |time: &str| format!("2027-01-04T{time}Z").parse::<Timestamp>().unwrap();
//! let (rules, node) = (Rules::default(), Node::UNLIMITED);
//! let text = "
//! on: {schedule: {at: '09:00', timezone: UTC}}
//! steps: [{id: greet, run: echo hello}]
//! ";
//! let (calendars, limits) = (&rules.calendars, rules.limits);
//! let context = Context { name: "hello", calendars, limits, now: at("08:00") };
//! let file = sexton_workflow::read(text, &context).unwrap();
//! let mut memory = Memory::new("hello", rules, Vec::new());
//!
//! // Deploy the workflow. Nothing starts yet, and the core says when to call it next.
//! let deploy = Input::Save(Box::new(Save::deploying(file.workflow.into(), file.run_window)));
//! let (effects, refusal) = memory.decide(node, vec![], Some(deploy), at("08:00"))?;
//! assert!(refusal.is_none() && effects.actions.is_empty());
//! assert_eq!(memory.wake_at(), Some(at("09:00")));
//!
//! // The slot falls due. Its run passes the gates, and the core asks for the step to be started.
//! let (effects, _) = memory.decide(node, vec![], None, at("09:00"))?;
//! let [Action::Start(start)] = &effects.actions[..] else { panic!("no step started") };
//! assert_eq!(start.step().id, "greet");
//! let run = start.execution.run;
//! assert_eq!(memory.run(run).unwrap().status, Status::Running);
//!
//! // A worker executes the step, and reports how it ended.
//! let report = Report { outcome: Outcome::Succeeded(Default::default()), usage: None };
//! memory.decide(node, vec![Input::Finished(start.execution, report)], None, at("09:01"))?;
//! assert_eq!(memory.run(run).unwrap().status, Status::Succeeded);
//! # Ok::<(), sexton_core::Unavailable>(())
//! ```
//!
//! # Layers
//!
//! From the bottom up. A layer uses only those before it, which `tests/it/layers.rs` checks. Within
//! a layer's folder, `pub(crate)` marks what the layers above may call.
//!
//! 1. Data: `state` (what is stored), `view` (what is shown), `control` (which workers call),
//!    and the other single files, such as `input` and `effects`.
//! 2. `gates` judge: read-only facts and a `&Run` go in, and a verdict comes out.
//! 3. `decision` holds a decision in progress.
//! 4. `lifecycle` takes one run from its start to its end: steps, items, waits, retries, budgets
//!    and stopping.
//! 5. `admission` lets slots arrive, advances queues, applies verdicts and stops triggers.
//! 6. `commands` are deploys, changes to triggers, requests about runs, and rewinds.
//! 7. `decide` routes each input to its layer, and settles.
//! 8. `memory`, `preview`, `sim` and `forecast` make whole decisions, as the scheduler does.

mod admission;
mod call;
mod clock;
mod commands;
pub mod control;
mod decide;
mod decision;
mod effects;
mod error;
mod flow_store;
pub mod forecast;
mod gates;
mod input;
mod lifecycle;
mod loaded;
mod memory;
mod notice;
mod permit;
mod preview;
mod report;
mod rules;
mod signal;
pub mod sim;
mod state;
mod view;

pub use call::{Call, CallAnswer, CallRecord, CallRequest, Grant, Rates, Settlement, Ticket};
pub use clock::{ClockHistory, ClockNews, Rewind};
pub use decision::{Decision, Node};
pub use effects::{Action, Change, Charge, Effects, Execution, Stage, Start, steps_of};
use error::{Error, Result, conflict};
pub use error::{Refusal, Unavailable};
pub use flow_store::FlowStore;
pub use input::{
    Absence, ApprovalAnswer, BackfillOptions, ExecutionId, Input, Machine, Precondition, Repair,
    Rescue, Save, VersionChoice, fingerprint,
};
pub use loaded::{DecisionStore, LoadedWorkflow};
pub use memory::{Memory, MemoryFlowStore};
pub use notice::{Notice, NoticeKind};
pub use permit::Permit;
pub use preview::{ActivePeriod, Proposal};
pub use report::{Outcome, Poll, Report, WaitFor};
pub use rules::{PauseScope, Rules, ScopedPause, SharedPauses};
pub use signal::{ChildCall, ChildEnd, Parent, Reply, Requester, Signal, fires, payload};
pub use state::{
    Account, AccountId, Allowance, Awaited, Backfill, BackfillProgress, Booking, BookingChange,
    Cause, ChildWait, CommandId, CommandState, Ending, Finally, Gate, GateNote, GateOutcome, Group,
    Hold, Item, ItemPage, ItemPhase, ItemTry, Items, Lift, MAX_BOOKINGS, MISSING_FILE_GRACE,
    MissedStretch, MissingFile, OldSchedule, Origin, Pause, PauseReason, Period, PeriodStatus,
    Phase, Polling, QueueId, QueueKind, Reason, Resource, RevisionRef, Run, RunData, RunQueue,
    RunStats, RunTimeState, StepState, StepStates, StepStatus, StoredWait, TaskId, TriggerHistory,
    TriggerKey, TriggerPeriod, TriggerState, TriggerStatus, WaitList, Waiters, WatchedFile,
    WorkflowState,
};
pub use view::{
    ApprovalView, CoverageEnd, ItemCounts, ItemView, Obstacle, ObstacleKind, ParentView, RunAction,
    RunTimeView, RunView, StepView, TriggerView, TryView, WaitKind, WaitView, describe,
};

pub type WorkflowId = i64;
/// Later runs of a workflow have higher ids.
pub type RunId = i64;
pub type NodeId = i64;
/// Counts a workflow's saves. Every draft is a revision; a deployed one is also a version.
pub type Revision = u32;

/// Time arithmetic that stops at the end of time instead of failing.
pub(crate) fn after(start: jiff::Timestamp, wait: jiff::SignedDuration) -> jiff::Timestamp {
    start.checked_add(wait).unwrap_or(if wait.is_negative() {
        jiff::Timestamp::MIN
    } else {
        jiff::Timestamp::MAX
    })
}

/// The last instant before `at`.
pub(crate) fn just_before(at: jiff::Timestamp) -> jiff::Timestamp {
    after(at, -jiff::SignedDuration::from_nanos(1))
}

/// The earlier of two, either of which may be missing.
pub fn earlier<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}
