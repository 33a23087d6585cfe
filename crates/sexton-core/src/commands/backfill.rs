//! A backfill is a second cursor over a past range, which moves one slot at a time.

use jiff::Timestamp;
use sexton_time::Cursor;
use sexton_workflow::TriggerKind;

use super::requests::canceled_by;
use crate::{
    Backfill, BackfillOptions, BackfillProgress, Cause, Decision, Phase, QueueId, QueueKind,
    Result, conflict,
};

impl Decision<'_> {
    pub(crate) fn begin_backfill(
        &mut self,
        id: &str,
        from: Timestamp,
        until: Timestamp,
        options: BackfillOptions,
        by: String,
    ) -> Result<()> {
        let (index, trigger) = self.find_trigger(id)?;
        let TriggerKind::Schedule(schedule) = &trigger.kind else {
            return conflict(format!("`{id}` is not a schedule, so it has no slots to backfill"));
        };
        for step in self.current()?.steps.iter().filter(|step| step.is_once_only()) {
            let begun = self.store.flow().first_begun(self.loaded.id, id, from..until, &step.id)?;
            if let Some((slot, run)) = begun.filter(|_| !options.repeat.contains(&step.id)) {
                let (step, slot) = (&step.id, schedule.zone().rfc3339(slot));
                return conflict(format!(
                    "step {step} has `retry: false`, and run {run} has begun it for the slot of \
                     {slot}; leave that slot out, or repeat the step (`--repeat`)"
                ));
            }
        }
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
        state.backfill =
            Some(Box::new(Backfill { schedule: schedule.clone(), cursor, options, progress }));
        Ok(())
    }

    /// Ends a backfill. Its waiting run is canceled, but a run that has started finishes.
    pub(crate) fn cancel_backfill(&mut self, id: &str, by: &str) -> Result<()> {
        let (index, _) = self.find_trigger(id)?;
        let state = &mut self.loaded.state.triggers[index];
        if state.backfill.take().is_none() {
            return conflict(format!("`{id}` is not being backfilled"));
        }
        let queue = QueueId::of(state.key, QueueKind::Replay);
        // A backfill's run joins the queue only when that is empty, so it is ahead of any reruns.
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
