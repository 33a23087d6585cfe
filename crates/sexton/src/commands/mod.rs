//! One module for each command: its `Args`, whose doc comment is its help, and its `run`.

pub mod allowances;
pub mod audit;
pub mod calendars;
pub mod check;
pub mod completions;
pub mod copy;
pub mod import;
pub mod inbox;
pub mod init;
pub mod messages;
pub mod next;
pub mod people;
pub mod providers;
pub mod run;
pub mod schema;
pub mod secrets;
pub mod serve;
pub mod simulate;
pub mod targets;
pub mod tokens;
pub mod usage;
pub mod whoami;
pub mod why;
