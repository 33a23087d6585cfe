//! Shares the free workers among the runs that have started.

use crate::{Decision, Phase, QueueId, Result, RunId, earlier};

impl Decision<'_> {
    /// Gives workers to the started runs that can use them, first to those that have been waiting.
    pub(crate) fn advance_started(&mut self) -> Result<()> {
        let mut last = 0;
        while self.has_worker()
            && !self.is_at_change_limit()
            && let Some(id) = self.next_ready(last)?
        {
            self.change(id, Self::advance)?;
            last = id;
        }
        // Advancing a run can end one of its steps, which adds the run to `to_advance` again.
        while !self.to_advance.is_empty() {
            let mut to_advance = std::mem::take(&mut self.to_advance);
            to_advance.sort_unstable();
            to_advance.dedup();
            to_advance.into_iter().try_for_each(|id| self.change(id, Self::advance))?;
        }
        Ok(())
    }

    /// The oldest run after `after`, in any queue, with a step that lacks only a worker.
    fn next_ready(&mut self, after: RunId) -> Result<Option<RunId>> {
        let queues = self.loaded.state.queues.iter();
        let ready = queues.filter(|(_, queue)| queue.count(&[Phase::Ready]) > 0);
        let mut oldest = None;
        for queue in ready.map(|(id, _)| *id).collect::<Vec<QueueId>>() {
            let next = self.loaded.next(self.store, (queue, Phase::Ready), after)?;
            oldest = earlier(oldest, next);
        }
        Ok(oldest)
    }
}
