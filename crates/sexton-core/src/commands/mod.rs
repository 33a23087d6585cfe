//! Commands: what people, files and other workflows ask of a workflow.
//!
//! A command checks all that can refuse it before it changes anything, because a refusal does not
//! roll the decision back.

mod approvals;
mod backfill;
mod boundaries;
mod deploy;
mod ids;
mod preconditions;
mod repair;
mod requests;
mod rewind;
mod run_times;
mod signals;
mod triggers;
mod watched;
mod window;
