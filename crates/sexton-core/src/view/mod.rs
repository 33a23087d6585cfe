//! Runs and triggers as the API and the simulator show them.

mod run;
mod trigger;

pub use run::*;
pub use trigger::*;
