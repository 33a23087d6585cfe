//! A bulk cancellation that one decision could not finish.

use serde::{Deserialize, Serialize};

use crate::{Phase, QueueId, RunId, TriggerKey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cancellation {
    pub key: TriggerKey,
    /// Runs with this id or higher came later, and are left alone.
    pub before: RunId,
    pub cause: Removal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Removal {
    Dropped,
    Undeployed,
    /// Holds the deleted trigger's id.
    Deleted(String),
    /// This run has taken the place of the other waiting runs of the live queue.
    Replaced(RunId),
}

impl Removal {
    /// Whether it ends the runs in this phase of one of the trigger's queues.
    pub fn covers(&self, queue: QueueId, phase: Phase) -> bool {
        self.phases().contains(&phase) && (self.replacement().is_none() || queue.is_triggers_live())
    }

    /// The run that replaces the others, and is itself left alone.
    pub fn replacement(&self) -> Option<RunId> {
        if let Self::Replaced(by) = self { Some(*by) } else { None }
    }

    fn phases(&self) -> &'static [Phase] {
        match self {
            Self::Dropped | Self::Undeployed => &Phase::UNSTARTED,
            Self::Deleted(_) => &Phase::ALL,
            Self::Replaced(_) => &Phase::WAITING,
        }
    }
}
