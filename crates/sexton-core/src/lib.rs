//! Every decision that Sexton makes, with no I/O and no clock.
//!
//! A [`Decision`] is made for one workflow at one instant. It takes any number of [`Input`]s, then
//! settles: waiting runs meet the gates, due slots arrive and steps start. What must happen outside
//! leaves as [`Effects`]. The server, `sexton run` and the simulator all call this one function;
//! they differ only in where time, steps and stored runs come from.

mod clock;
mod commons;
mod decision;
mod effects;
mod gates;
mod input;
mod life;
mod loaded;
mod manage;
mod memory;
mod notices;
mod outlook;
mod report;
pub mod sim;
mod state;
mod view;

pub use clock::{ClockHistory, ClockNews, Rewind};
pub use commons::*;
pub use decision::*;
pub use effects::*;
pub use input::*;
pub use loaded::*;
pub use manage::GRACE;
pub use memory::Memory;
pub use outlook::{ActivePeriod, Proposal};
pub use report::*;
pub use state::*;
pub use view::*;

pub type WorkflowId = i64;
/// Later runs of a workflow have higher ids.
pub type RunId = i64;
pub type NodeId = i64;
/// Counts a workflow's saves. Every draft is a revision; a deployed one is also a version.
pub type Revision = u32;

/// Time arithmetic for deadlines, which stop at the end of time instead of failing.
pub(crate) fn after(start: jiff::Timestamp, wait: jiff::SignedDuration) -> jiff::Timestamp {
    start.checked_add(wait).unwrap_or(if wait.is_negative() {
        jiff::Timestamp::MIN
    } else {
        jiff::Timestamp::MAX
    })
}

/// The earlier of two, either of which may be missing.
pub fn earlier<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}
