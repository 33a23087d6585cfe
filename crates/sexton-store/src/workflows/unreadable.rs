//! Stands in for a workflow whose state or version cannot be read, so that lists can still show it.

use std::sync::Arc;

use sexton_core::{
    RevisionRef, TriggerKey, TriggerState, TriggerStatus, TriggerView, WorkflowState,
};
use sexton_time::Calendars;
use sexton_workflow::Workflow;

use super::{StoredWorkflow, members, state, stored};
use crate::Result;
use crate::db::Row;

/// A key that no trigger has, so that a stand-in's triggers match no run.
const NO_KEY: TriggerKey = TriggerKey::MAX / 4;

#[derive(Clone, Debug)]
pub struct Unreadable {
    /// What is wrong, in a sentence.
    pub problem: String,
    /// The kinds of its triggers. The summary does not say which trigger has which.
    pub trigger_kinds: Vec<String>,
}

/// Reads a row of [`super::SELECT`]. What cannot be read is filled in from the workflow's summary.
pub(super) fn stored_or_stand_in(row: &Row<'_>) -> Result<StoredWorkflow> {
    if let Ok(whole) = stored(row) {
        return Ok(whole);
    }
    let (state, part) = match state(row, 1) {
        Ok(state) => (state, "version"),
        Err(_) => {
            let mut state = WorkflowState::named(row.get::<String>(1)?);
            state.project = row.get(4)?;
            state.draft = RevisionRef { revision: row.get(5)?, version: None };
            for id in members(row.get(6)?) {
                let trigger = state.triggers.push_mut(TriggerState::default());
                (trigger.id, trigger.key) = (id, NO_KEY);
            }
            (state, "state")
        }
    };
    let problem = format!("The workflow's stored {part} cannot be read, so it starts no runs.");
    let unreadable = Some(Unreadable { problem, trigger_kinds: members(row.get(7)?).collect() });
    Ok(StoredWorkflow { id: row.get(0)?, current: empty_definition(&state), state, unreadable })
}

pub(crate) fn empty_definition(state: &WorkflowState) -> Arc<Workflow> {
    let (name, project) = (state.name.clone(), state.project.clone());
    Arc::new(Workflow { name, project, ..Workflow::default() })
}

impl StoredWorkflow {
    /// `None` for a trigger that has been removed. The triggers of an unreadable workflow need
    /// attention, and have a kind only if all are of the same one.
    pub fn trigger_view(
        &self,
        trigger: &TriggerState,
        calendars: &Calendars,
    ) -> Option<TriggerView> {
        let Some(Unreadable { problem, trigger_kinds }) = &self.unreadable else {
            return trigger.view(&self.state, &self.current, calendars);
        };
        (!trigger.removed && !trigger_kinds.is_empty()).then(|| TriggerView {
            id: trigger.id.clone(),
            workflow: self.state.name.clone(),
            project: self.state.project.clone(),
            name: None,
            kind: if let [kind] = &trigger_kinds[..] { kind.clone() } else { "unknown".into() },
            attached: trigger.attached.is_some(),
            state: TriggerStatus::NeedsAttention,
            message: Some(problem.clone()),
            pause: None,
            booked_pauses: Vec::new(),
            coverage_end: None,
            obstacle: None,
            why_not_runnable: Some(problem.clone()),
            description: "Cannot be read".into(),
            timezone: None,
            model: None,
            next_run: None,
            last_outcome: None,
            outcomes: Vec::new(),
            failures: 0,
            waiting_runs: 0,
            started_runs: 0,
            run_times: Vec::new(),
            backfill: None,
            matched: None,
        })
    }
}
