//! Moves the run queues: judges the first run of each, and starts those that pass every gate.
//!
//! Only the first run of a queue is read, so a backlog costs nothing while its first run waits.
//! What those first runs wait for is collected in `Decision::waits`, from which settling works out
//! the workflow's next wake-up and its wait list.

use crate::decision::Waits;
use crate::gates::{Check, Verdict, overlap};
use crate::{Decision, NoticeKind, Phase, QueueId, QueueKind, Reason, Result, Run, RunId, earlier};

impl Decision<'_> {
    /// Starts or ends every queued run that the gates allow, oldest first.
    pub(crate) fn advance_queues(&mut self) -> Result<()> {
        self.continue_cancellations()?;
        self.waits = Waits::default();
        let mut stuck = Vec::new();
        while !self.is_at_change_limit()
            && !self.node.passive
            && let Some(id) = self.oldest_head(&stuck)?
        {
            let mut run = self.take(id)?;
            let (queue, before) = (run.queue, (run.status, run.reason));
            let starved = self.try_to_start(&mut run)?;
            self.track_queue(&run, starved);
            if run.phase() == Some(Phase::Queued) {
                stuck.push(queue);
            } else if overlap::waits_its_turn(&run) {
                // The trigger's other queues may have been waiting for this run.
                stuck.retain(|other| other.trigger() != queue.trigger());
            }
            if before == (run.status, run.reason) { self.loaded.leave(run) } else { self.put(run)? }
        }
        Ok(())
    }

    /// Starts a run unless a check stops it. Returns whether it now waits for a worker.
    fn try_to_start(&mut self, run: &mut Run) -> Result<bool> {
        if self.end_if_overdue(run)? {
            return Ok(false);
        }
        for &(gate, check) in Check::all_for(run) {
            let verdict = self.judge(check, run)?;
            let starved =
                matches!(&verdict, Verdict::Wait(wait) if wait.reason == Reason::NoWorker);
            if !self.apply_verdict(run, gate, verdict)? {
                return Ok(starved);
            }
        }
        self.start(run).map(|()| false)
    }

    /// The oldest run that is first in a queue. A run that is replacing another comes before all
    /// others, and backfills and reruns come last.
    fn oldest_head(&mut self, stuck: &[QueueId]) -> Result<Option<RunId>> {
        let mut oldest = None;
        let mut from = QueueId(0);
        while let Some((&queue, &counts)) = self.loaded.state.queues.range(from..).next() {
            from = QueueId(queue.0 + 1);
            if counts.count(&[Phase::Queued]) > 0
                && !stuck.contains(&queue)
                && let Some(id) = self.loaded.next(self.store, (queue, Phase::Queued), 0)?
            {
                let rank = (!counts.replacing, queue.kind() == QueueKind::Replay);
                oldest = earlier(oldest, Some((rank, id)));
            }
        }
        Ok(oldest.map(|(_, id)| id))
    }

    /// Updates what a queue remembers about its first run, which has just been judged.
    fn track_queue(&mut self, run: &Run, starved: bool) {
        let (stays, in_turn) = (run.phase() == Some(Phase::Queued), overlap::waits_its_turn(run));
        let Some(queue) = self.loaded.state.queues.get_mut(&run.queue) else { return };
        queue.replacing &= stays && queue.count(&Phase::STARTED) > 0;
        // When the first run leaves, the next inherits its wait for a worker, unless the next
        // was waiting for its turn all that time.
        if stays || in_turn {
            queue.starved_since = starved.then(|| queue.starved_since.unwrap_or(self.now));
            queue.starvation_notified &= starved;
        }
    }

    /// Notifies, once, that no node can take the workflow's runs. The mark is cleared when a node
    /// that can take them makes a decision.
    pub(crate) fn strand(&mut self) {
        let state = &self.loaded.state;
        if !state.stranded && state.starved_since.is_some() && !self.has_worker() {
            let why = state.why_stranded();
            self.notify(NoticeKind::Workflow, None, None, "has runs that no node can take", why);
            self.loaded.state.stranded = true;
        }
    }
}
