//! Runs and triggers as the API and the simulator show them.

mod actions;
mod run;
mod step;
mod trigger;

pub use actions::RunAction;
pub use run::{ParentView, RunView};
pub use step::{ApprovalView, ItemCounts, ItemView, StepView, TryView, WaitKind, WaitView};
pub use trigger::{CoverageEnd, Obstacle, ObstacleKind, RunTimeView, TriggerView, describe};
