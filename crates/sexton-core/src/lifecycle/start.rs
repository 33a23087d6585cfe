//! Starting a run, and recording the start for caps and for the run's own history.

use sexton_workflow::Status;

use crate::gates::caps;
use crate::state::GateOutcome;
use crate::{Cause, Decision, Gate, GateNote, Phase, Result, Run, StepStates, after, steps_of};

impl Decision<'_> {
    /// Starts a run that has passed every gate.
    pub(crate) fn start(&mut self, run: &mut Run) -> Result<()> {
        run.started_at = Some(self.now);
        if run.cause != Cause::Probe {
            self.note_hold(run);
            self.count_start(run)?;
            self.take_place(run)?;
        }
        let workflow = self.definition(run.revision)?;
        let keeps_steps = !run.steps.is_empty();
        if !keeps_steps {
            run.steps = StepStates::new(steps_of(&workflow, run.monitor.as_deref()).len());
        }
        (run.status, run.attempts) = (Status::Running, 1);
        (run.reason, run.message) = (None, None);
        if let Some(node) = run.folder_node
            && self.store.can_serve(node, &self.loaded.state.runs_on)?
        {
            (run.node, run.is_pinned) = (Some(node), true);
        }
        self.pass_waiters(run)?;
        self.update_reservation(run)?;
        if keeps_steps {
            // It may have kept all but `finally`.
            self.conclude(run)?;
        }
        self.advance(run)
    }

    /// Records a start, and forgets the starts that no cap can count any more.
    fn count_start(&mut self, run: &Run) -> Result<()> {
        // A run of an older version must not drop the starts that today's caps count.
        let mut current = run.policy.clone();
        if run.revision != self.loaded.state.current().revision || run.cause == Cause::Rerun {
            let owner = self.loaded.state.owner(run.queue);
            let trigger = owner.map(|index| self.trigger(index)).transpose()?.flatten();
            current = self.current()?.policy_for(trigger.as_deref());
        }
        let at = caps::counted_start(run, self.now);
        let caps =
            caps::of(&run.policy, &self.rules.limits).chain(caps::of(&current, &self.rules.limits));
        let most = caps.clone().map(|cap| cap.starts).max().unwrap_or(1);
        let longest = caps.map(|cap| cap.period).max().unwrap_or_default();
        let too_old = after(at, -longest).as_microsecond();
        let starts = &mut self.loaded.state.stats_mut(run.queue).starts;
        while starts.len() >= most || starts.front().is_some_and(|start| *start <= too_old) {
            starts.pop_front();
        }
        starts.push_back(at.as_microsecond());
        Ok(())
    }

    /// Records on a run that is leaving its queue which hold kept it there, or who lifted the
    /// window.
    pub(super) fn note_hold(&self, run: &mut Run) {
        let state = &self.loaded.state;
        let ended = state.last_hold.as_ref().filter(|hold| hold.until > Some(run.created_at));
        if let Some(hold) = state.hold.as_ref().or(ended)
            && run.phase() == Some(Phase::Queued)
            && run.created_at < self.now
        {
            run.add_note(GateNote::held(hold, run.created_at));
        }
        if let Some(lift) = state.lift.as_ref().filter(|_| run.started_at.is_some()) {
            let message = format!("The closed run window was lifted by {}.", lift.by);
            run.note(Gate::Holds, GateOutcome::Passed, self.now, message);
        }
    }
}
