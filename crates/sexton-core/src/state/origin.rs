//! What a run is a run *for*, so that a `retry: false` step is never executed twice for one thing.
//!
//! All runs of one slot have the same origin, and so have a run and its reruns. A child's origin, and
//! that of a run which follows a success, are derived from the earlier run's.

use serde::{Deserialize, Serialize};

use crate::{Cause, Run, fingerprint};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin(pub i64);

impl Origin {
    fn of(parts: &[&str]) -> Self {
        Self(fingerprint(parts.join("\0").as_bytes()) as i64)
    }

    /// The origin of a run that this one leads to, by the way that `parts` name.
    pub(crate) fn via(self, parts: &[&str]) -> Self {
        Self::of(&[&self.0.to_string(), &parts.join("\0")])
    }
}

impl Run {
    pub fn origin(&self) -> Origin {
        self.origin.unwrap_or_else(|| match (self.cause, &self.trigger) {
            (Cause::Schedule | Cause::Backfill, Some(trigger)) => {
                Origin::of(&[trigger, &self.scheduled_for.to_string()])
            }
            _ => Origin::of(&[&self.id.to_string()]),
        })
    }

    /// Whether it is a later run for the same thing as `earlier`.
    pub fn repeats(&self, earlier: &Run) -> bool {
        self.rerun_of == Some(earlier.id)
            || (self.id > earlier.id && self.origin() == earlier.origin())
    }
}
