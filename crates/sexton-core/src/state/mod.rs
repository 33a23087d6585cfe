//! What is stored between decisions. The serde forms are the storage format: add fields with
//! defaults, and never change a stored name.

mod allowance;
mod booking;
mod cancellation;
mod command;
mod date;
mod file;
mod group;
mod history;
mod items;
mod notes;
mod origin;
mod pause;
mod queue;
mod run;
mod status;
mod step;
mod steps;
mod trigger;
mod wait;
mod waiters;
mod workflow;

pub use allowance::{Account, AccountId, Allowance, Period};
pub use booking::{Booking, BookingChange, MAX_BOOKINGS};
pub(crate) use cancellation::{Cancellation, Removal};
pub use command::CommandId;
pub use file::{MISSING_FILE_GRACE, MissingFile, WatchedFile};
pub use group::{Group, Resource, WaitList};
pub use history::{OldSchedule, TriggerHistory, TriggerPeriod};
pub use items::{Item, ItemPage, ItemPhase, ItemTry, Items};
pub use notes::{Gate, GateNote, GateOutcome};
pub use origin::Origin;
pub use pause::{Hold, Lift, Pause, PauseReason};
pub use queue::{Phase, QueueId, QueueKind, RunQueue, TriggerKey};
pub use run::{Cause, Ending, Finally, MissedStretch, Reason, Run, RunData};
pub(crate) use status::StoppedStatus;
pub use status::{PeriodStatus, TriggerStatus};
pub(crate) use step::{CallState, Marked, OpenCall};
pub use step::{CommandState, StepState, StepStatus, TaskId};
pub use steps::StepStates;
pub(crate) use trigger::ProbeResult;
pub use trigger::{Backfill, BackfillProgress, RunStats, RunTimeState, TriggerState};
pub use wait::{Awaited, ChildWait, Polling, StoredWait};
pub(crate) use waiters::Waiter;
pub use waiters::Waiters;
pub(crate) use workflow::Rewinding;
pub use workflow::{RevisionRef, WorkflowState};

/// Instants are stored as microseconds since 1970, which are ten times faster to write than text.
use jiff::fmt::serde::timestamp::microsecond as micros;
