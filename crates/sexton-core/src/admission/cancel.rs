//! Cancels the runs of a trigger that is dropped, undeployed or deleted, and those of a deleted
//! workflow. Also ends the waiting runs that a new run replaces.
//!
//! One decision changes only so many runs. What is left is stored as a [`Cancellation`], which the
//! following decisions carry on before they start anything, so none of those runs ever starts.

use sexton_workflow::Status;

use crate::decision::MAX_CHANGES;
use crate::gates::{Verdict, overlap};
use crate::state::{Cancellation, Removal};
use crate::{
    Change, Decision, Ending, Gate, Phase, QueueId, Reason, Result, RevisionRef, Run, RunId,
    TriggerKey,
};

impl Decision<'_> {
    pub(crate) fn cancel_runs(&mut self, key: TriggerKey, cause: Removal) -> Result<()> {
        self.loaded.state.cancellations.retain(|earlier| earlier.key != key);
        let mut cancellation = Cancellation { key, before: RunId::MAX, cause };
        if !self.carry_out(&cancellation)? {
            cancellation.before = self.store.next_run_id()?;
            self.loaded.state.cancellations.push(cancellation);
        }
        Ok(())
    }

    /// Ends the runs that wait in a new run's queue. There is at most one, unless a deploy has
    /// changed `overlap` while many were waiting.
    pub(super) fn replace_waiting(&mut self, newer: &Run) -> Result<()> {
        let cause = Removal::Replaced(newer.id);
        // An unfinished replacement would end `newer` too, if jitter has kept it back until now.
        self.loaded.state.cancellations.retain(|it| Some(it.key) != newer.queue.trigger());
        match (self.loaded.state.queue(newer.queue).count(&Phase::WAITING), newer.queue.trigger()) {
            (0, _) => Ok(()),
            (2.., Some(key)) => self.cancel_runs(key, cause),
            // Done even at the limit of changes, so that a flood of arrivals builds no backlog.
            _ => {
                let only = self.runs_in(newer.queue, &Phase::WAITING)?;
                only.into_iter()
                    .try_for_each(|id| self.change(id, |this, old| this.cancel_for(old, &cause)))
            }
        }
    }

    /// Afterwards either no cancellation is left, or the decision is at its limit of changes.
    pub(crate) fn continue_cancellations(&mut self) -> Result<()> {
        while let Some(cancellation) = self.loaded.state.cancellations.last().cloned()
            && self.carry_out(&cancellation)?
        {
            self.loaded.state.cancellations.pop();
        }
        Ok(())
    }

    /// Whether an arriving run skips the overlap gate, because the runs that it would meet there
    /// are being canceled. A run that replaces others takes over an unfinished replacement instead.
    pub(super) fn skips_overlap(&self, run: &Run) -> bool {
        let mut unfinished = self.loaded.state.cancellations.iter();
        unfinished.any(|it| {
            let takes_over = it.cause.replacement().is_some() && overlap::replaces_waiting(run);
            Some(it.key) == run.queue.trigger() && !takes_over
        })
    }

    /// Cancels a run now if an unfinished cancellation covers it. Returns whether it did.
    pub(super) fn cancel_if_covered(&mut self, run: &mut Run) -> Result<bool> {
        let covers = |it: &&Cancellation| {
            Some(it.key) == run.queue.trigger()
                && run.id < it.before
                && run.phase().is_some_and(|phase| it.cause.covers(run.queue, phase))
                && it.cause.replacement() != Some(run.id)
        };
        match self.loaded.state.cancellations.iter().find(covers).cloned() {
            Some(cancellation) => self.cancel_for(run, &cancellation.cause).map(|()| true),
            None => Ok(false),
        }
    }

    /// Ends as many of the covered runs as this decision may. Returns whether none is left.
    fn carry_out(&mut self, Cancellation { key, before, cause }: &Cancellation) -> Result<bool> {
        // Started runs go first, so that their steps stop at once.
        let places = [Phase::STARTED, Phase::UNSTARTED].into_iter().flat_map(|phases| {
            QueueId::all_of(*key)
                .into_iter()
                .flat_map(move |queue| phases.map(|phase| (queue, phase)))
        });
        for (queue, phase) in places.filter(|(queue, phase)| cause.covers(*queue, *phase)) {
            let mut last = 0;
            while self.loaded.state.queue(queue).count(&[phase]) > 0 {
                if self.is_at_change_limit() {
                    return Ok(false);
                }
                let next = self.loaded.next(self.store, (queue, phase), last)?;
                let Some(id) = next.filter(|id| id < before) else { break };
                if cause.replacement() != Some(id) {
                    self.change(id, |this, run| this.cancel_for(run, cause))?;
                }
                last = id;
            }
        }
        // Only at the end, or the store would delete waiting runs that the state still counts.
        if let Removal::Deleted(trigger) = cause {
            self.effects
                .changes
                .push(Change::Detached { trigger: trigger.clone(), before: *before });
        }
        Ok(true)
    }

    fn cancel_for(&mut self, run: &mut Run, cause: &Removal) -> Result<()> {
        let message = match cause {
            Removal::Dropped => "Its trigger was dropped from the workflow.",
            Removal::Undeployed => "The workflow was undeployed.",
            Removal::Deleted(_) => return self.discard(run),
            Removal::Replaced(newer) => {
                let verdict = Verdict::End(Ending::replaced_by(*newer));
                return self.apply_verdict(run, Gate::Overlap, verdict).map(drop);
            }
        };
        self.end(run, Some(Ending::new(Status::Canceled, Reason::Undeployed, message)))
    }

    /// Ends as many runs of a workflow that is being deleted as this decision may, and completes
    /// the deletion once few enough are left. Until then the workflow takes no input.
    pub(crate) fn continue_deletion(&mut self) -> Result<()> {
        self.leave_wait_list()?;
        let queues: Vec<_> = self.loaded.state.queues.keys().copied().collect();
        // Waiting runs hold no place or reservation, so the store can take the last of them unread.
        for (phases, left) in [(Phase::STARTED, 0), (Phase::UNSTARTED, MAX_CHANGES)] {
            for place in queues.iter().flat_map(|queue| phases.map(|phase| (*queue, phase))) {
                while self.loaded.state.count(&phases) > left
                    && let Some(id) = self.loaded.next(self.store, place, 0)?
                {
                    if self.is_at_change_limit() {
                        let state = &mut self.loaded.state;
                        (state.wake_at, state.starved_since) = (Some(self.now), None);
                        return Ok(());
                    }
                    self.change(id, Self::discard)?;
                }
            }
        }
        self.loaded.state.draft = RevisionRef::default();
        Ok(())
    }

    /// Ends a run whose record is about to be deleted, without waiting for its steps.
    fn discard(&mut self, run: &mut Run) -> Result<()> {
        // With its trigger gone, its ending would be counted as a submitted run's.
        let (notices, submitted) =
            (self.effects.notices.len(), self.loaded.state.submitted.clone());
        self.abandon(run, Ending::new(Status::Canceled, Reason::Canceled, "It was deleted."))?;
        self.take_follow_ups()?;
        self.effects.notices.truncate(notices);
        self.loaded.state.submitted = submitted;
        Ok(())
    }
}
