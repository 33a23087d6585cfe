//! Gate 3: what happens when a run meets an earlier one of its trigger.

use sexton_workflow::{Overlap, Status};

use super::Ruling;
use crate::{
    Cause, Decision, Ending, Gate, NoticeKind, Phase, QueueId, QueueKind, Reason, Result, Run,
    RunId, earlier,
};

/// A run that has kept this many slots from starting is worth a notification.
const BLOCKED_SLOTS: u32 = 3;

impl Decision<'_> {
    /// A new run joins its line, or is turned away.
    pub(crate) fn arrive(&mut self, run: &mut Run) -> Result<()> {
        if self.lapse(run)? {
            return Ok(());
        }
        self.note_lateness(run);
        if run.queue != QueueId::SUBMITTED && run.queue.kind() == QueueKind::Live {
            let state = &self.loaded.state;
            let catching_up =
                state.owner(run.queue).is_some_and(|at| state.triggers[at].catching_up);
            // A catch-up runs every one of its slots, so a newcomer replaces none of them.
            run.in_turn |= catching_up && replaces_waiting(run.policy.overlap());
            if !run.in_turn && !self.is_being_canceled(run.queue) {
                let ruling = self.overlap(run)?;
                self.enforce(run, Gate::Overlap, ruling)?;
            }
        }
        if run.status == Status::Queued {
            // Only the first of a line is judged, and those behind it should not wait unexplained.
            let behind = self.loaded.state.queue(run.queue).count(&[Phase::Queued]) > 0;
            let (gate, ruling) = match self.turn(run)? {
                _ if behind && self.waits_its_turn(run) => (Gate::Overlap, wait_for_turn()),
                Ruling::Pass => (Gate::Approval, self.approval(run)?),
                ruling => (Gate::Overlap, ruling),
            };
            self.enforce(run, gate, ruling)?;
        }
        Ok(())
    }

    fn overlap(&mut self, run: &Run) -> Result<Ruling> {
        let overlap = run.policy.overlap();
        let active = self.loaded.state.queue(run.queue).active() > 0;
        if !active {
            self.loaded.state.record(run.queue).blocked = 0;
        } else if !matches!(overlap, Overlap::Allow | Overlap::Replace) {
            self.count_blocked(run)?;
        }
        if active && overlap == Overlap::Skip {
            let other = self.earliest_active(run.queue)?.unwrap_or_default();
            let message = format!("Run {other} was still active, and `overlap` is `skip`.");
            return Ok(Ruling::End(Ending::new(Status::Skipped, Reason::Overlap, message)));
        }
        if replaces_waiting(overlap) {
            for id in self.runs_in(run.queue, &Phase::WAITING)? {
                self.change(id, |this, old| {
                    this.turn_away(old, Gate::Overlap, replaced_by(run.id))
                })?;
            }
        }
        let waiting = self.loaded.state.queue(run.queue).count(&Phase::WAITING);
        let most = run.policy.max_queued();
        if waiting >= most && (waiting > 0 || (active && self.waits_its_turn(run))) {
            let message = format!("The queue is full: `max_queued` is {most}.");
            return Ok(Ruling::End(Ending::new(Status::Skipped, Reason::QueueFull, message)));
        }
        Ok(Ruling::Pass)
    }

    fn earliest_active(&mut self, queue: QueueId) -> Result<Option<RunId>> {
        let mut earliest = None;
        for phase in Phase::WAITING.into_iter().chain(Phase::GOING) {
            let first = self.loaded.next(self.store, (queue, phase), 0)?;
            earliest = earlier(earliest, first);
        }
        Ok(earliest)
    }

    fn count_blocked(&mut self, run: &Run) -> Result<()> {
        if run.cause != Cause::Schedule {
            return Ok(());
        }
        let record = self.loaded.state.record(run.queue);
        record.blocked = record.blocked.saturating_add(1);
        if record.blocked == BLOCKED_SLOTS
            && let Some(id) = self.earliest_active(run.queue)?
        {
            let body =
                format!("Run {id} has not ended, and has now blocked {BLOCKED_SLOTS} slots.");
            self.notify(
                NoticeKind::Blocking,
                run.trigger.as_deref(),
                Some(id),
                "is blocked by one run",
                body,
            );
        }
        Ok(())
    }

    /// Whether a run starts only when the runs before it in its line have ended.
    pub(super) fn waits_its_turn(&self, run: &Run) -> bool {
        let serial = !matches!(run.policy.overlap(), Overlap::Allow | Overlap::Replace);
        run.in_turn || (serial && run.queue != QueueId::SUBMITTED)
    }

    pub(super) fn turn(&mut self, run: &mut Run) -> Result<Ruling> {
        let state = &self.loaded.state;
        let queue = state.queue(run.queue);
        if self.waits_its_turn(run)
            && queue.count(&Phase::STARTED) + queue.count(&[Phase::Approving]) > 0
        {
            return Ok(wait_for_turn());
        }
        let wait = |message: &str| Ok(Ruling::Wait(Reason::Overlap, message.into()));
        let beside = |kind| state.queue(run.queue.beside(kind));
        let live = beside(QueueKind::Live);
        match run.queue.kind() {
            _ if run.queue == QueueId::SUBMITTED || run.policy.overlap() == Overlap::Allow => {
                Ok(Ruling::Pass)
            }
            QueueKind::Live if beside(QueueKind::Replay).count(&Phase::STARTED) > 0 => {
                wait("It waits for a backfill's run or a rerun to end.")
            }
            QueueKind::Replay if live.count(&Phase::WAITING) + live.count(&Phase::STARTED) > 0 => {
                wait("It waits for the trigger's live runs, which go first.")
            }
            _ => Ok(Ruling::Pass),
        }
    }

    /// The started runs that a run would replace. The other gates judge it as if they were gone.
    pub(super) fn would_replace(&mut self, run: &Run) -> Result<Vec<RunId>> {
        let replaces = run.policy.overlap() == Overlap::Replace
            && !run.in_turn
            && run.queue != QueueId::SUBMITTED
            && run.queue.kind() == QueueKind::Live;
        if replaces { self.runs_in(run.queue, &Phase::STARTED) } else { Ok(Vec::new()) }
    }

    pub(super) fn replace(&mut self, run: &mut Run) -> Result<Ruling> {
        let started = self.would_replace(run)?;
        for id in &started {
            self.change(*id, |this, old| this.stop(old, replaced_by(run.id)))?;
        }
        // Those with no step running have ended already.
        if started.is_empty() || self.loaded.state.queue(run.queue).count(&[Phase::Stopping]) == 0 {
            return Ok(Ruling::Pass);
        }
        if let Some(queue) = self.loaded.state.queues.get_mut(&run.queue) {
            queue.replacing = true;
        }
        Ok(Ruling::Wait(Reason::Overlap, "It waits for the run that it replaces to stop.".into()))
    }
}

fn replaces_waiting(overlap: Overlap) -> bool {
    matches!(overlap, Overlap::KeepLatest | Overlap::Replace)
}

fn wait_for_turn() -> Ruling {
    Ruling::Wait(Reason::Overlap, "It waits for the earlier runs of its trigger.".into())
}

fn replaced_by(newer: RunId) -> Ending {
    Ending::new(Status::Replaced, Reason::Overlap, format!("Run {newer} took its place."))
}
