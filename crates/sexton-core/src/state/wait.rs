//! What a step or an item waits for. A wait holds no worker, and is stored with its task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sexton_workflow::{PackedOutput, Usage, Values, is_default};

use super::micros;
use crate::RunId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredWait {
    pub on: Awaited,
    /// When a timer ends, or a worker is next needed.
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub due: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default", with = "micros::optional")]
    pub give_up_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Time,
    /// A file or a probe's match, which a worker polls for.
    Poll(Polling),
    Approval {
        message: Option<String>,
    },
    Child(ChildWait),
    /// Other workflows' successes. `found` has the runs so far, by the name of their workflow.
    Workflows {
        missing: Vec<String>,
        found: Values,
    },
    /// The step's items.
    Items,
    /// The step has this output, and succeeds once a worker has rendered its `save`.
    Save {
        output: PackedOutput,
        child: Option<RunId>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Polling {
    pub polls: u32,
    /// What the last poll found, in words.
    pub note: String,
    /// The fingerprint of the files that match, and since when it has been the same.
    pub(crate) seen: Option<(u64, Timestamp)>,
    /// A poll after the time to give up found files, and they have one chance to prove stable.
    pub(crate) is_overdue: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChildWait {
    pub workflow: String,
    /// `None` until the child's workflow has answered.
    pub run: Option<RunId>,
    /// The part of the parent's budget that the child's model calls may use.
    pub(crate) share: Usage,
    pub(crate) spent: Usage,
    /// The child is to be canceled, or has been.
    pub(crate) is_unwanted: bool,
}

impl StoredWait {
    /// When time alone next changes it.
    pub fn next(&self) -> Option<Timestamp> {
        crate::earlier(self.due, self.give_up_at)
    }

    /// The child run that it waits for, once that is known.
    pub fn child(&self) -> Option<RunId> {
        match &self.on {
            Awaited::Child(child) => child.run,
            Awaited::Save { child, .. } => *child,
            _ => None,
        }
    }

    /// Whether it goes on with an execution, and not by a decision alone.
    pub(crate) fn needs_worker(&self) -> bool {
        matches!(self.on, Awaited::Poll(_) | Awaited::Save { .. })
    }
}
