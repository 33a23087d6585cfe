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
    /// The trigger's active periods in order, assuming that nothing changes but timed and booked
    /// pauses.
    pub fn active_periods(&self, trigger: &Trigger, calendars: &Calendars) -> Vec<ActivePeriod> {
        let (mut state, mut active_periods, mut changed) = (self.clone(), Vec::new(), None);
        loop {
            let change = state.next_pause_change();
            if let Some(schedule) = state.live_schedule(trigger) {
                match (changed, &mut state.cursor) {
                    (Some(at), Some(cursor)) => cursor.restart(&schedule, at, calendars),
                    (Some(at), none) => *none = Some(Cursor::new(&schedule, at, calendars)),
                    (None, _) => {}
                }
                if let Some(cursor) = state.cursor.take() {
                    state.cursor = change.map(|at| cursor.as_of(at, &schedule, calendars));
                    let until = change.unwrap_or(Timestamp::MAX);
                    active_periods.push(ActivePeriod { schedule, cursor, until });
                }
            }
            let Some(at) = change else { return active_periods };
            state.make_pause_change(at);
            changed = Some(at);
        }
    }
}

/// What a preview would deploy.
pub enum Proposal {
    Text(Box<Save>),
    Stored(Revision),
}

impl WorkflowState {
    /// The stored revisions that any deploy reads: the draft, and the last that was main.
    pub fn standing_revisions(&self) -> impl Iterator<Item = Revision> {
        let both = [Some(self.draft.revision), self.last_main()];
        both.into_iter().flatten().filter(|revision| *revision > 0)
    }

    /// The stored revisions that [`after_deploy`](Self::after_deploy) reads.
    pub fn revisions_for(&self, proposal: &Proposal) -> Vec<Revision> {
        let stored = if let Proposal::Stored(revision) = proposal { Some(*revision) } else { None };
        self.standing_revisions().chain(stored).collect()
    }

    /// The state that a deploy would leave, runs aside, and what the workflow would then run.
    pub fn after_deploy(
        &self,
        proposal: Proposal,
        mut definitions: Vec<(Revision, Arc<Workflow>)>,
        rules: Rules,
        now: Timestamp,
    ) -> Result<Result<(Self, Arc<Workflow>), Refusal>, Unavailable> {
        let mut memory = Memory::new(&self.name, rules, Vec::new());
        let mut state = self.clone();
        state.triggers.iter_mut().for_each(|trigger| trigger.backfill = None);
        let deploy = match proposal {
            Proposal::Text(save) => Input::Save(save),
            Proposal::Stored(revision) => {
                // The stored revision stands in for the draft, under an unused number.
                let stored = definitions.iter().find(|(stored, _)| *stored == revision);
                state.draft = RevisionRef { revision: self.draft.revision + 1, version: None };
                definitions.extend(stored.map(|(_, it)| (state.draft.revision, it.clone())));
                Input::Deploy { version: None, by: String::new() }
            }
        };
        memory.restore(state, definitions);
        if let (_, Some(refusal)) = memory.decide(Node::PASSIVE, Vec::new(), Some(deploy), now)? {
            return Ok(Err(refusal));
        }
        let main = memory.current(memory.first()).cloned();
        Ok(Ok((memory.workflows.swap_remove(0).state, main.unwrap_or_default())))
    }
}
