//! What people and other workflows ask of a workflow.

mod backfill;
mod deploy;
mod monitor;
mod requests;
mod rewind;
mod triggers;
