//! What people and other workflows ask of a workflow.

mod backfill;
mod cancel;
mod deploy;
mod ids;
mod monitor;
mod requests;
mod rewind;
mod triggers;
mod watched;

pub(crate) use cancel::Cancellation;
pub use watched::GRACE;
