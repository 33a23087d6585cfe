//! A workflow's row in `workflows`: the facts from its state by which lists filter it.

use sexton_core::forecast::Links;
use sexton_core::{LoadedWorkflow, TriggerKey, TriggerStatus, WorkflowState};
use sexton_workflow::{TriggerKind, Workflow};

use super::bracketed;
use crate::{Param, params};

/// What the row is made from. The row is written only when this has changed.
#[derive(PartialEq)]
pub struct Summary {
    /// The project and `runs_on` change only with the revision.
    revision: u32,
    /// Changes whenever a trigger is added.
    last_key: TriggerKey,
    file: Option<String>,
    hold: Option<&'static str>,
    paused: bool,
    uses_calendars: bool,
    has_deadline: bool,
    /// How many triggers are active, paused, stopped and ended.
    triggers: [u32; 4],
    kinds: [bool; TriggerKind::NAMES.len()],
}

impl Summary {
    pub fn of(loaded: &LoadedWorkflow) -> Option<Self> {
        let state = &loaded.state;
        let revision = state.current().revision;
        let current = loaded.loaded_definition(revision)?;
        let mut summary = Self {
            revision,
            last_key: state.last_key,
            file: state.file.as_ref().map(|file| file.path.to_string_lossy().into()),
            hold: state.hold.as_ref().map(|hold| hold.reason.into()),
            paused: state.pause.is_some(),
            uses_calendars: state
                .window
                .as_ref()
                .is_some_and(|window| window.uses_live_calendars()),
            has_deadline: Links::any_deadline(state, current),
            triggers: [0; 4],
            kinds: Default::default(),
        };
        for trigger in &state.triggers {
            let Some(definition) = trigger.definition(current) else { continue };
            summary.uses_calendars |=
                definition.schedule().is_some_and(|schedule| schedule.uses_live_calendars());
            for (has, kind) in summary.kinds.iter_mut().zip(TriggerKind::NAMES) {
                *has |= *kind == <&str>::from(&definition.kind);
            }
            summary.triggers[counted_as(trigger.status())] += 1;
        }
        Some(summary)
    }

    pub(super) fn row(&self, loaded: &LoadedWorkflow) -> [Param<'static>; 16] {
        let state = &loaded.state;
        let [active, paused, stopped, ended] = self.triggers;
        let kinds = TriggerKind::NAMES.iter().zip(self.kinds).filter(|(_, has)| *has);
        params![
            loaded.id,
            state.project.clone(),
            self.revision,
            state.runs_on.iter().map(|label| bracketed(label)).collect::<String>(),
            state.triggers.iter().map(|trigger| bracketed(&trigger.id)).collect::<String>(),
            kinds.map(|(kind, _)| bracketed(kind)).collect::<String>(),
            self.file.clone(),
            self.hold,
            self.paused,
            self.uses_calendars,
            active,
            paused,
            stopped,
            ended,
            self.has_deadline,
            loaded.loaded_definition(self.revision).map(|it| links(state, it)).unwrap_or_default()
        ]
    }
}

/// The position of a status among the four counts: active, paused, stopped and ended.
pub(super) fn counted_as(status: TriggerStatus) -> usize {
    match status {
        TriggerStatus::Active => 0,
        TriggerStatus::Paused => 1,
        TriggerStatus::Disabled | TriggerStatus::NeedsAttention => 2,
        TriggerStatus::Ended => 3,
    }
}

/// The value of the column `links`.
pub(crate) fn links(state: &WorkflowState, current: &Workflow) -> String {
    Links::in_state(state, current).tags().iter().map(|tag| bracketed(tag)).collect()
}
