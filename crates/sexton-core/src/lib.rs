//! Every decision that Sexton makes, with no I/O and no clock.

mod report;

pub use report::*;
