//! What a workflow's state says of the future, for previews.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_time::{Calendars, Cursor, Schedule};
use sexton_workflow::{Trigger, Workflow};

use crate::{Input, Memory, Node, Refusal, Rules, Save, TriggerState, Unavailable, WorkflowState};

/// A stretch of time in which a trigger will take the slots of one schedule.
#[derive(Clone, Debug)]
pub struct Stint {
    /// Less its paused run times.
    pub schedule: Schedule,
    pub cursor: Cursor,
    /// Exclusive.
    pub until: Timestamp,
}

impl TriggerState {
    /// In order, if nothing changes but that its pauses end when they are set to.
    pub fn stints(&self, trigger: &Trigger, calendars: &Calendars) -> Vec<Stint> {
        let (mut state, mut stints, mut resumed) = (self.clone(), Vec::new(), None);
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
                    stints.push(Stint { schedule, cursor, until });
                }
            }
            let Some((at, run_time)) = resume else { return stints };
            (*state.pause_of(run_time), resumed) = (None, Some(at));
        }
    }
}

impl WorkflowState {
    /// The state that a deploy would leave, runs aside. `current` is what the workflow now runs.
    pub fn after_deploy(
        &self,
        current: Arc<Workflow>,
        deploy: Save,
        rules: Rules,
        now: Timestamp,
    ) -> Result<Result<Self, Refusal>, Unavailable> {
        let mut memory = Memory::new(&self.name, rules, Vec::new());
        let mut state = Self {
            lines: Default::default(),
            undeployed: None,
            waits_for: None,
            fingerprint: 0,
            ..self.clone()
        };
        state.triggers.iter_mut().for_each(|trigger| trigger.backfill = None);
        memory.shelve(state.current().revision, current);
        memory.roster.state = state;
        let deploy = Some(Input::Save(Box::new(deploy)));
        let (_, refusal) = memory.decide(Node::PASSIVE, Vec::new(), deploy, now)?;
        Ok(refusal.map_or(Ok(memory.roster.state), Err))
    }
}
