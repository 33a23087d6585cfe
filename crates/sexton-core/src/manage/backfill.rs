//! A backfill is a second cursor over a past range, which moves one slot at a time.

use jiff::{SignedDuration, Timestamp};
use sexton_time::Cursor;
use sexton_workflow::TriggerKind;

use super::requests::canceled_by;
use crate::{
    Backfill, BackfillProgress, Cause, Decision, Phase, QueueId, QueueKind, Result, after, conflict,
};

impl Decision<'_> {
    pub(crate) fn begin_backfill(
        &mut self,
        id: &str,
        from: Timestamp,
        until: Timestamp,
        by: String,
    ) -> Result<()> {
        let (index, trigger) = self.find_trigger(id)?;
        let TriggerKind::Schedule(schedule) = &trigger.kind else {
            return conflict(format!("`{id}` is not a schedule, so it has no slots to backfill"));
        };
        let state = &mut self.loaded.state.triggers[index];
        if state.backfill.is_some() {
            return conflict(format!(
                "`{id}` is being backfilled already; wait for that, or cancel it"
            ));
        }
        let (calendars, until) = (&self.rules.calendars, until.min(self.now));
        let cursor = Cursor::covering(schedule, from, calendars);
        let Some(all) = cursor.clone().skip_before(schedule, calendars, until) else {
            return conflict(format!("`{id}` has no past slot from {from:.0} until {until:.0}"));
        };
        let progress = BackfillProgress { from, until, by, begun: 0, total: all.count };
        state.backfill = Some(Box::new(Backfill { schedule: schedule.clone(), cursor, progress }));
        Ok(())
    }

    /// Gives each backfill its next run once the one before has ended.
    pub(crate) fn feed_backfills(&mut self) -> Result<()> {
        for index in 0..self.loaded.state.triggers.len() {
            let queue = QueueId::of(self.loaded.state.triggers[index].key, QueueKind::Replay);
            while self.loaded.state.triggers[index].backfill.is_some()
                && self.loaded.state.queue(queue).count(&Phase::ALL) == 0
                && !self.is_spent()
                && self.loaded.state.missing_file().is_none()
                && let Some(trigger) = self.trigger(index)?
                && let Some(mut backfill) = self.loaded.state.triggers[index].backfill.take()
                && let last = after(backfill.progress.until, -SignedDuration::from_nanos(1))
                && let Some(slot) =
                    backfill.cursor.take(&backfill.schedule, &self.rules.calendars, last)
            {
                backfill.progress.begun += 1;
                let schedule = backfill.schedule.clone();
                self.loaded.state.triggers[index].backfill = Some(backfill);
                self.slot_arrives(index, &trigger, &schedule, slot, Cause::Backfill)?;
                self.advance_queues()?;
            }
        }
        Ok(())
    }

    /// Makes no more runs, and cancels one that waits. One that has started finishes.
    pub(crate) fn cancel_backfill(&mut self, id: &str, by: &str) -> Result<()> {
        let (index, _) = self.find_trigger(id)?;
        let state = &mut self.loaded.state.triggers[index];
        if state.backfill.take().is_none() {
            return conflict(format!("`{id}` is not being backfilled"));
        }
        let queue = QueueId::of(state.key, QueueKind::Replay);
        // Its run joined an empty line, so it stands ahead of any reruns.
        for phase in Phase::WAITING {
            let Some(id) = self.loaded.next(self.store, (queue, phase), 0)? else { continue };
            self.change(id, |this, run| match run.cause {
                Cause::Backfill => this.stop(run, canceled_by(by)),
                _ => Ok(()),
            })?;
        }
        Ok(())
    }
}
