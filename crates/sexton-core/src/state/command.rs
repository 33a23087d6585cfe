//! The name by which a command is found again, wherever it runs.

use std::fmt;

use super::{CommandState, TaskId};
use crate::RunId;

/// Its text is fit for a file, a container and a Kubernetes Job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CommandId {
    pub run: RunId,
    pub task: TaskId,
    /// In microseconds. A restored database gives out run ids again, but not this.
    launched_at: u64,
}

impl CommandId {
    pub fn new(run: RunId, task: TaskId, command: &CommandState) -> Self {
        Self { run, task, launched_at: command.launched_at.as_microsecond().unsigned_abs() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let ((run, rest), launched_at) = (text.split_once('-')?, text.rsplit_once('-')?.1);
        let task = rest.split_once('-')?.0;
        let task = match task.split_once('i') {
            Some((step, item)) => TaskId { step: step.parse().ok()?, item: item.parse().ok() },
            None => TaskId::of(task.parse().ok()?),
        };
        let launched_at = u64::from_str_radix(launched_at, 16).ok()?;
        Some(Self { run: run.parse().ok()?, task, launched_at })
    }
}

impl fmt::Display for CommandId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.run, self.task.step)?;
        self.task.item.iter().try_for_each(|item| write!(out, "i{item}"))?;
        write!(out, "-{:x}", self.launched_at)
    }
}
