//! Undoes what a clock that was ahead has done to a workflow.
//!
//! This is the only place where a cursor moves back. A slot that has had its run under the wrong
//! clock does not get a second one: until the cursor is past its old position, each slot is first
//! looked for among the stored runs.
//!
//! Many runs are rewound over several decisions. Each of those is at its limit of changes, so no
//! run starts and no slot arrives until the last.

use jiff::{SignedDuration, Timestamp};
use sexton_time::Cursor;
use sexton_workflow::Status;

use crate::lifecycle::retry_delay;
use crate::state::Rewinding;
use crate::{Cause, Change, Decision, Result, Rewind, Run, RunId, RunStats, after};

/// After a rewind, the longest that a step still waits because a service asked it to.
const THROTTLED_FOR: SignedDuration = SignedDuration::from_hours(1);

impl Decision<'_> {
    /// Catches up with a corrected clock, and with changed calendars or zone rules.
    pub(crate) fn follow_rules(&mut self) -> Result<()> {
        let known = std::mem::replace(&mut self.loaded.state.epoch, self.rules.epoch);
        if let Some(rewind) = self.rules.rewind.filter(|rewind| known < rewind.epoch) {
            self.rewind(rewind)?;
        }
        if known != self.rules.epoch {
            (0..self.loaded.state.triggers.len()).try_for_each(|index| self.refresh(index))?;
        }
        Ok(())
    }

    fn rewind(&mut self, rewind: Rewind) -> Result<()> {
        let now = rewind.corrected_at;
        for index in 0..self.loaded.state.triggers.len() {
            self.rewind_trigger(index, rewind)?;
        }
        let state = &mut self.loaded.state;
        rewind_starts(&mut state.submitted, now);
        state.starved_since = state.starved_since.map(|since| since.min(now));
        if let Some(missing) = state.file.as_mut().and_then(|file| file.missing.as_mut()) {
            missing.since = missing.since.min(now);
            missing.until =
                missing.until.map(|until| until.min(after(now, crate::MISSING_FILE_GRACE)));
        }
        for queue in state.queues.values_mut() {
            queue.starved_since = queue.starved_since.map(|since| since.min(now));
        }
        state.rewinding =
            Some(Box::new(Rewinding { corrected_at: now, after: 0, before: RunId::MAX }));
        self.continue_rewinding()
    }

    /// Afterwards either every run has been rewound, or the decision is at its limit of changes.
    pub(crate) fn continue_rewinding(&mut self) -> Result<()> {
        let Some(mut rest) = self.loaded.state.rewinding.take() else { return Ok(()) };
        while !self.is_at_change_limit() {
            let mut page = self.loaded.page_after(self.store, rest.after)?;
            page.retain(|id| *id < rest.before);
            if page.is_empty() {
                return Ok(());
            }
            for id in page {
                if self.is_at_change_limit() {
                    break;
                }
                self.change(id, |this, run| this.rewind_run(run, rest.corrected_at))?;
                rest.after = id;
            }
        }
        if rest.before == RunId::MAX {
            rest.before = self.store.next_run_id()?;
        }
        self.loaded.state.rewinding = Some(rest);
        Ok(())
    }

    fn rewind_trigger(&mut self, index: usize, rewind: Rewind) -> Result<()> {
        let live = self.live_schedule(index)?;
        let state = &mut self.loaded.state.triggers[index];
        rewind_starts(&mut state.stats, rewind.corrected_at);
        let from = state.history.clamp_to(rewind.corrected_at).max(rewind.jumped_at);
        let position = state.cursor.as_ref().map(Cursor::position);
        if position.is_some_and(|position| position > rewind.corrected_at) {
            // A trigger that is paused gets a new cursor when it is resumed.
            state.cursor =
                live.map(|(_, schedule)| Cursor::covering(&schedule, from, &self.rules.calendars));
            (state.rewound_from, state.catching_up) = (state.rewound_from.max(position), false);
        }
        Ok(())
    }

    fn rewind_run(&mut self, run: &mut Run, now: Timestamp) -> Result<()> {
        let is_slot = matches!(run.cause, Cause::Schedule | Cause::Probe);
        if is_slot && run.status.is_waiting() && run.scheduled_for > now {
            // The run would block its queue until its slot. It has not started, so it is dropped
            // and the slot comes again.
            (run.status, run.wake_at) = (Status::Canceled, None);
            self.effects.changes.push(Change::DropRun(run.id));
            return Ok(());
        }
        let clamp = |at: &mut Option<Timestamp>, wait| *at = at.map(|at| at.min(after(now, wait)));
        run.created_at = run.created_at.min(now);
        clamp(&mut run.started_at, SignedDuration::ZERO);
        clamp(&mut run.approve_by, run.policy.confirm_within());
        clamp(&mut run.retry_at, retry_delay(&run.policy, run.attempts.max(1)));
        for task in run.tasks().map(|(task, _)| task).collect::<Vec<_>>() {
            let step = run.task_mut(task);
            step.rewind_wait(now);
            clamp(&mut step.started_at, SignedDuration::ZERO);
            clamp(&mut step.not_before, THROTTLED_FOR);
        }
        // Wake the run now, which works out its real wake-up again.
        clamp(&mut run.wake_at, SignedDuration::ZERO);
        Ok(())
    }
}

/// Starts under the wrong clock count toward caps as starts of this moment.
fn rewind_starts(stats: &mut RunStats, now: Timestamp) {
    stats.starts.iter_mut().for_each(|start| *start = now.as_microsecond().min(*start));
}
