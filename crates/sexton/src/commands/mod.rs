//! One module for each command: its `Args`, whose doc comment is its help, and its `run`.

pub mod check;
