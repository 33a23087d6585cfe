//! Runs and triggers as the API and the simulator show them.

mod run;
mod trigger;

pub use run::{RunView, StepView};
pub use trigger::{Obstacle, ObstacleKind, RunTimeView, TriggerView, describe};
