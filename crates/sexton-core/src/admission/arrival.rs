//! A new run meets the gates that it meets only once, and joins its queue.

use crate::gates::{approval, expiry, missed, overlap};
use crate::{Decision, Gate, Phase, QueueId, Result, Run, RunId, earlier};

impl Decision<'_> {
    /// Lets a new run arrive, unless it has ended already, and adds it to the workflow.
    pub(crate) fn admit(&mut self, mut run: Box<Run>) -> Result<RunId> {
        let id = run.id;
        if run.status.is_waiting() {
            self.arrive(&mut run)?;
        }
        self.put(run).map(|()| id)
    }

    pub(super) fn arrive(&mut self, run: &mut Run) -> Result<()> {
        if self.end_if_overdue(run)? {
            return Ok(());
        }
        self.apply_verdict(run, Gate::Missed, missed::on_arrival(self.facts(), run))?;
        // These two are judged again at the front of the queue. Judging them now explains the
        // wait of a run that is further back, and asks for its approval early.
        if self.meet_earlier_runs(run)?
            && self.apply_verdict(
                run,
                Gate::Overlap,
                overlap::turn_on_arrival(self.facts(), run),
            )?
        {
            self.apply_verdict(run, Gate::Approval, approval::judge(self.facts(), run))?;
        }
        Ok(())
    }

    /// Applies `overlap` and `max_queued` to a trigger's live run. Returns whether the run goes on.
    fn meet_earlier_runs(&mut self, run: &mut Run) -> Result<bool> {
        if !run.queue.is_triggers_live() {
            return Ok(true);
        }
        let state = &self.loaded.state;
        let catching_up = state.owner(run.queue).is_some_and(|at| state.triggers[at].catching_up);
        // A catch-up runs every one of its slots, so a new run replaces none of them.
        run.in_turn |= catching_up && overlap::replaces_waiting(run);
        if run.in_turn || self.skips_overlap(run) {
            return Ok(true);
        }
        let oldest = match overlap::names_oldest_active(self.facts(), run) {
            true => self.oldest_active(run.queue)?,
            false => None,
        };
        let is_held = self.loaded.state.queue(run.queue).active() > 0 && self.hold().0.is_some();
        // All three judge the queue as the run finds it.
        let verdicts = [
            overlap::blocking(self.facts(), run, oldest, is_held),
            overlap::on_arrival(run, oldest),
            overlap::queue_limit(self.facts(), run),
        ];
        for verdict in verdicts {
            if !self.apply_verdict(run, Gate::Overlap, verdict)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn oldest_active(&mut self, queue: QueueId) -> Result<Option<RunId>> {
        let mut oldest = None;
        if self.loaded.state.queue(queue).active() > 0 {
            for phase in Phase::WAITING.into_iter().chain(Phase::GOING) {
                oldest = earlier(oldest, self.loaded.next(self.store, (queue, phase), 0)?);
            }
        }
        Ok(oldest)
    }

    /// Ends a waiting run whose time is up, and otherwise sets its wake-up. Returns whether it ended.
    pub(crate) fn end_if_overdue(&mut self, run: &mut Run) -> Result<bool> {
        run.wake_at = earlier(expiry::first(run), run.delayed_until);
        let (gate, verdict) = expiry::judge(run, self.now);
        Ok(!self.apply_verdict(run, gate, verdict)?)
    }

    /// Ends a waiting run whose time is up, or lets it arrive if its jitter is over.
    pub(super) fn wake_waiting(&mut self, run: &mut Run) -> Result<()> {
        if !self.end_if_overdue(run)?
            && let Some(until) = run.delayed_until.take_if(|until| *until <= self.now)
        {
            (run.reason, run.message) = (None, None);
            if self.apply_verdict(
                run,
                Gate::Missed,
                missed::after_jitter(self.facts(), run, until),
            )? {
                self.arrive(run)?;
            }
        }
        Ok(())
    }
}
