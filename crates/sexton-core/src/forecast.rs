//! What a workflow's state says of the future, for previews.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_time::{Calendars, Cursor, Schedule};
use sexton_workflow::{Trigger, Workflow};

use crate::{
    Input, Memory, Node, Refusal, Revision, RevisionRef, Rules, Save, TriggerState, Unavailable,
    WorkflowState,
};

/// A stretch of time in which a trigger will take the slots of one schedule.
#[derive(Clone, Debug)]
pub struct ActivePeriod {
    /// The schedule without its paused run times.
    pub schedule: Schedule,
    pub cursor: Cursor,
    /// Exclusive.
    pub until: Timestamp,
}

impl TriggerState {
    /// The trigger's active periods in order, assuming that timed pauses end and nothing else
    /// changes.
    pub fn active_periods(&self, trigger: &Trigger, calendars: &Calendars) -> Vec<ActivePeriod> {
        let (mut state, mut active_periods, mut resumed) = (self.clone(), Vec::new(), None);
        loop {
            let resume = state.next_resume();
            if let Some(schedule) = state.live_schedule(trigger) {
                match (resumed, &mut state.cursor) {
                    (Some(at), Some(cursor)) => cursor.restart(&schedule, at, calendars),
                    (Some(at), none) => *none = Some(Cursor::new(&schedule, at, calendars)),
                    (None, _) => {}
                }
                if let Some(cursor) = state.cursor.take() {
                    state.cursor = resume.map(|(at, _)| cursor.as_of(at, &schedule, calendars));
                    let until = resume.map_or(Timestamp::MAX, |(at, _)| at);
                    active_periods.push(ActivePeriod { schedule, cursor, until });
                }
            }
            let Some((at, run_time)) = resume else { return active_periods };
            (*state.pause_of(run_time), resumed) = (None, Some(at));
        }
    }
}

/// What a preview would deploy.
pub enum Proposal {
    Text(Box<Save>),
    Stored(Revision),
}

impl WorkflowState {
    /// The stored revisions that [`after_deploy`](Self::after_deploy) reads.
    pub fn revisions_for(&self, proposal: &Proposal) -> Vec<Revision> {
        let stored = if let Proposal::Stored(revision) = proposal { Some(*revision) } else { None };
        let all = [Some(self.draft.revision), self.last_main(), stored];
        all.into_iter().flatten().filter(|revision| *revision > 0).collect()
    }

    /// The state that a deploy would leave, runs aside, and what the workflow would then run.
    pub fn after_deploy(
        &self,
        proposal: Proposal,
        definitions: Vec<(Revision, Arc<Workflow>)>,
        rules: Rules,
        now: Timestamp,
    ) -> Result<Result<(Self, Arc<Workflow>), Refusal>, Unavailable> {
        let mut memory = Memory::new(&self.name, rules, Vec::new());
        let mut state = Self { queues: Default::default(), waits_for: None, ..self.clone() };
        state.triggers.iter_mut().for_each(|trigger| trigger.backfill = None);
        let deploy = match proposal {
            Proposal::Text(save) => Input::Save(save),
            Proposal::Stored(revision) => {
                // The stored revision stands in for the draft, under an unused number.
                let stored = definitions.iter().find(|(stored, _)| *stored == revision);
                state.draft = RevisionRef { revision: self.draft.revision + 1, version: None };
                stored
                    .into_iter()
                    .for_each(|(_, it)| memory.add_definition(state.draft.revision, it.clone()));
                Input::Deploy { version: None, by: String::new() }
            }
        };
        definitions.into_iter().for_each(|(revision, it)| memory.add_definition(revision, it));
        memory.workflows[0].state = state;
        if let (_, Some(refusal)) = memory.decide(Node::PASSIVE, Vec::new(), Some(deploy), now)? {
            return Ok(Err(refusal));
        }
        let main = memory.current(memory.first()).cloned();
        Ok(Ok((memory.workflows.swap_remove(0).state, main.unwrap_or_default())))
    }
}
