//! What is stored between decisions. The serde forms are the storage format: add fields with
//! defaults, and never rename one.

mod past;
mod queue;
mod run;
mod trigger;
mod workflow;

pub use past::*;
pub use queue::*;
pub use run::*;
pub use trigger::*;
pub use workflow::*;

/// Instants are stored as microseconds since 1970, which take a tenth of the time of text to write.
use jiff::fmt::serde::timestamp::microsecond as micros;
