//! What is stored between decisions. The serde forms are the storage format: add fields with
//! defaults, and never change a stored name.

mod allowance;
mod cancellation;
mod file;
mod group;
mod history;
mod queue;
mod run;
mod status;
mod trigger;
mod waiters;
mod workflow;

pub use allowance::{Account, AccountId, Allowance, Period};
pub(crate) use cancellation::{Cancellation, Removal};
pub use file::{MISSING_FILE_GRACE, MissingFile, WatchedFile};
pub use group::{Group, Resource, WaitList};
pub use history::{OldSchedule, TriggerHistory, TriggerPeriod};
pub use queue::{Phase, QueueId, QueueKind, RunQueue, TriggerKey};
pub(crate) use run::CallState;
pub use run::{
    Cause, Ending, Gate, GateNote, GateOutcome, MissedStretch, Reason, Run, RunData, StepState,
    StepStatus,
};
pub(crate) use status::StoppedStatus;
pub use status::{PeriodStatus, TriggerStatus};
pub(crate) use trigger::ProbeResult;
pub use trigger::{Backfill, BackfillProgress, RunStats, RunTimeState, TriggerState};
pub(crate) use waiters::Waiter;
pub use waiters::Waiters;
pub(crate) use workflow::Rewinding;
pub use workflow::{Hold, Lift, Pause, PauseReason, RevisionRef, WorkflowState};

/// Instants are stored as microseconds since 1970, which are ten times faster to write than text.
use jiff::fmt::serde::timestamp::microsecond as micros;
