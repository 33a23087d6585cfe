//! Turns time, reports and commands into committed decisions, and then acts on them.
//!
//! The core decides, and the store has the SQL. This crate chooses what to decide, and when.
//!
//! - [`Scheduler`] is the loop. It has one thread, and makes one *pass* at a time.
//! - A pass is one transaction. It takes a [`Batch`] of reports and commands and some due work, asks
//!   the core about each workflow, and writes the results. See `pass`.
//! - [`Decider`] makes passes for one node. It needs no thread and no real clock, so tests and the
//!   demo drive it directly.
//! - [`Handle`] is how the rest of the server sends commands to the loop.
//!
//! # Invariants
//!
//! - Nothing is acted on until its commit is known to have happened.
//! - A step's report is kept until a pass has committed it. A command that cannot be committed is
//!   answered with an error.
//! - A step holds its worker until its end is stored, so a crash interrupts at most `slots` steps.
//!
//! # Failures
//!
//! `recover` decides what follows a failed pass, `peers` when another node is dead, `absence` when
//! its commands are, and `clock` what follows a jump of the clock.

mod absence;
mod backend;
mod batch;
mod cache;
mod clock;
mod decider;
mod handle;
mod mailbox;
mod metrics;
mod pass;
mod peers;
mod prefetch;
mod recover;
mod remedy;
mod scheduler;

pub use backend::StoreBackend;
pub use batch::{
    Address, Answer, Batch, Command, Failure, IdempotencyKey, Pass, PassScope, Request, Reserve,
    RunChange, Suspects,
};
pub use decider::Decider;
pub use handle::{CommandError, Handle, Messages, News};
pub use metrics::Metrics;
pub use scheduler::{Scheduler, log_notice};
