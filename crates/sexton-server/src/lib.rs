//! The server: the loops that act on the core's decisions, and the API in front of them.

mod access;
pub mod api;
mod app;
pub mod config;
mod connections;
mod data;
mod folder;
mod greeting;
pub mod local;
mod outbox;
mod pruner;
mod scheduler;
mod serve;
mod vault;
mod workers;

pub use serve::serve;
