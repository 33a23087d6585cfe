//! Keeps a command from undoing a change that its sender has not seen.
//!
//! A tag is a digest of the settings that a person edits, so runs and pauses do not change it. It
//! is checked inside the decision, so of two saves that start from one tag only the first is taken.

use serde::Serialize;

use super::ids::digest;
use crate::{Precondition, Refusal, TriggerState, WorkflowState};

fn tag(settings: &impl Serialize) -> String {
    format!("{:016x}", digest(settings))
}

impl TriggerState {
    /// Changes when an attached trigger is edited, or is deleted and its id used again.
    pub fn tag(&self) -> String {
        tag(&(self.key, &self.attached))
    }
}

impl WorkflowState {
    /// A workflow with no window has a tag too, so that adding a window replaces nobody else's.
    pub fn window_tag(&self) -> String {
        tag(&self.window)
    }

    pub(crate) fn check(&self, precondition: &Precondition) -> Result<(), Refusal> {
        let changed = |message: String| Err(Refusal::Changed(message));
        match precondition {
            Precondition::Draft(revision) if *revision != self.draft.revision => {
                Err(Refusal::Stale(self.draft.revision))
            }
            Precondition::Window(tags) if !tags.contains(&self.window_tag()) => {
                changed("the run window has changed since it was read".into())
            }
            Precondition::Trigger { id, tags } => match self.trigger(id) {
                None => changed(format!("the trigger `{id}` has been deleted since it was read")),
                Some(trigger) if tags.is_empty() || tags.contains(&trigger.tag()) => Ok(()),
                Some(_) => changed(format!("the trigger `{id}` has changed since it was read")),
            },
            Precondition::Draft(_) | Precondition::Window(_) => Ok(()),
        }
    }
}
