//! Runs and triggers as the API and the simulator show them.

mod actions;
mod run;
mod trigger;

pub use actions::RunAction;
pub use run::{RunView, StepView};
pub use trigger::{Obstacle, ObstacleKind, RunTimeView, TriggerView, describe};
