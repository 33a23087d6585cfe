//! One module for each command: its `Args`, whose doc comment is its help, and its `run`.

pub mod audit;
pub mod calendars;
pub mod check;
pub mod completions;
pub mod import;
pub mod init;
pub mod next;
pub mod people;
pub mod run;
pub mod schema;
pub mod serve;
pub mod simulate;
pub mod tokens;
pub mod whoami;
pub mod why;
