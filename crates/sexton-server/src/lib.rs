//! The server: the loops that act on the core's decisions, and the API in front of them.

mod access;
pub mod api;
mod app;
mod backup;
pub mod config;
mod connections;
mod dashboard;
mod data;
pub mod demo;
mod error;
mod folder;
mod greeting;
mod housekeeping;
mod lanes;
pub mod local;
mod loops;
mod metrics;
mod outbox;
mod pruner;
mod serve;
mod step_host;
mod transfer;
mod vault;

pub use backup::{back_up, restore};
pub use data::DATABASE;
pub use serve::serve;
pub use transfer::copy_to_postgres;
