mod access;
mod api;
mod browser;
mod budgets;
mod calendars;
mod check;
#[cfg(target_os = "linux")]
mod clocks;
mod cluster;
mod commands;
mod crashes;
mod databases;
mod events;
mod examples;
#[cfg(target_os = "linux")]
mod faults;
mod folder;
mod formats;
mod init;
mod isolation;
mod operations;
mod other_triggers;
mod outbox;
mod previews;
mod proxies;
mod run;
mod secrets;
pub mod server;
mod services;
mod serving;
mod shortcuts;
mod simulate;
mod single_sign_on;
mod stand_in;
mod views;
mod watching;
mod workflow_api;

pub use folder::{Done, Folder};
