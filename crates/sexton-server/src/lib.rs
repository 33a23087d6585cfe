//! The server: the loops that act on the core's decisions, and the API in front of them.
//!
//! The modules below stand in layers, lowest first. A module imports only from its own layer and
//! from lower layers, never in a circle, and only the last two layers know of HTTP. The test
//! `layers` reads the `// Layer` comments here, and holds the code to them.

// Layer 1, foundations: errors, settings, files and threads.
pub mod config;
mod data;
mod error;
mod lanes;
pub mod local;
mod loops;

// Layer 2, services: each keeps its own state, and is handed the store when it needs it.
mod access;
mod content;
mod vault;

// Layer 3, the running node: holds the services, and offers reads, transactions and commands.
mod app;

// Layer 4, jobs: the background loops, and the commands that work on a data folder.
mod backup;
mod calendars;
mod commands;
mod deadlines;
pub mod demo;
mod folder;
mod heartbeat;
mod hidden;
mod housekeeping;
mod outbox;
mod pruner;
mod run_folders;
mod step_host;
mod step_storage;
mod transfer;

// Layer 5, HTTP: the REST API, and the server around it.
pub mod api;
mod http;

// Layer 6, start-up: wires all the others together.
mod serve;

pub use backup::{back_up, restore};
pub use data::DATABASE;
pub use http::serve_gateway;
pub use serve::serve;
pub use transfer::copy_to_postgres;
pub use vault::ProjectVariables;
