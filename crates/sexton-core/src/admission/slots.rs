//! Turns due slots into runs, or into records of why they did not run.
//!
//! - A cursor moves in the same decision that makes the slot's run, so a crash keeps both or
//!   neither.
//! - Exactly one run accounts for each slot. Missed slots in a row share a run.
//! - A catch-up or a backfill of any length has only a few runs at a time. The rest of its slots
//!   stay behind the cursor.
//! - After the clock has been corrected, slots that already have a run are passed over.

use jiff::{SignedDuration, Timestamp};
use sexton_time::{Schedule, Slot, Stretch};
use sexton_workflow::{Overlap, Trigger, TriggerKind};

use crate::gates::missed::{self, Overdue};
use crate::{
    Cause, Decision, Gate, MissedStretch, Phase, QueueId, QueueKind, Result, Run, after, earlier,
    just_before,
};

/// How many of a catch-up's slots have runs at once. The rest wait behind the cursor.
const CATCH_UP_AHEAD: u32 = 100;

impl Decision<'_> {
    /// Lets every slot up to `up_to` arrive, in order of time across the triggers.
    pub(crate) fn take_slots(&mut self, up_to: Timestamp) -> Result<()> {
        if self.loaded.state.missing_file().is_some() {
            return Ok(());
        }
        for index in 0..self.loaded.state.triggers.len() {
            self.judge_lateness(index, up_to)?;
        }
        while !self.is_at_change_limit() {
            let mut first = None;
            for index in 0..self.loaded.state.triggers.len() {
                let due = self.slots_wake(index)?.filter(|wake| *wake <= up_to);
                first = earlier(first, due.map(|due| (due, index)));
            }
            let Some((_, index)) = first else { break };
            self.take_slot(index, up_to)?;
        }
        Ok(())
    }

    /// When a trigger's cursor is next due. `None` also while its next slot must wait for its
    /// queue.
    pub(super) fn slots_wake(&mut self, index: usize) -> Result<Option<Timestamp>> {
        let state = &self.loaded.state.triggers[index];
        let (wake, catching_up) = (state.wake_at.filter(|_| state.is_active()), state.catching_up);
        let queue = self.loaded.state.queue(QueueId::of(state.key, QueueKind::Live));
        let stopping = queue.count(&[Phase::Stopping]) > 0;
        if wake.is_some()
            && (catching_up || stopping)
            && let Some(trigger) = self.trigger(index)?
        {
            let policy = self.current()?.policy_for(Some(&trigger));
            let full = queue.count(&Phase::WAITING) >= policy.max_queued().clamp(1, CATCH_UP_AHEAD);
            // A slot waits for a stopping run to end, so that it is not skipped on account of it.
            if (catching_up && full) || (stopping && policy.overlap() != Overlap::Allow) {
                return Ok(None);
            }
        }
        Ok(wake)
    }

    /// Applies the `missed` policy to all the overdue slots of one trigger at once.
    fn judge_lateness(&mut self, index: usize, up_to: Timestamp) -> Result<()> {
        let state = &self.loaded.state;
        let idle =
            state.queue(QueueId::of(state.triggers[index].key, QueueKind::Live)).active() == 0;
        let state = &mut self.loaded.state.triggers[index];
        let overdue = state.wake_at.filter(|wake| *wake < self.now && *wake <= up_to);
        state.catching_up &= overdue.is_some() || !idle;
        let (Some(wake), Some((trigger, schedule))) = (overdue, self.live_schedule(index)?) else {
            return Ok(());
        };
        self.pass_recorded_slots(index, &schedule, up_to)?;
        let policy = self.current()?.policy_for(Some(&trigger));
        let edge = after(self.now, -policy.late_after());
        let calendars = &self.rules.calendars;
        let state = &mut self.loaded.state.triggers[index];
        let is_monitor = matches!(trigger.kind, TriggerKind::Monitor(_));
        let Some(cursor) = state.cursor.as_mut().filter(|_| wake < edge) else { return Ok(()) };
        if cursor.peek(&schedule, calendars).is_none_or(|slot| slot.at >= edge) {
            return Ok(());
        }
        let before = match missed::overdue(&policy, is_monitor) {
            Overdue::RunAll => {
                state.catching_up = true;
                return Ok(());
            }
            Overdue::MissTheLate => Some(edge.min(after(up_to, SignedDuration::from_nanos(1)))),
            Overdue::RunTheNewest => cursor.last_due(&schedule, calendars, up_to),
        };
        let stretch = before.and_then(|before| cursor.skip_before(&schedule, calendars, before));
        state.follow_cursor(Some(&schedule), calendars);
        let why = missed::why_missed(&policy);
        stretch.map_or(Ok(()), |stretch| self.record_missed(index, &trigger, stretch, &why))
    }

    /// Records a stretch of missed slots as one ended run. A monitor's missed probes are not
    /// recorded.
    pub(super) fn record_missed(
        &mut self,
        index: usize,
        trigger: &Trigger,
        stretch: Stretch,
        why: &str,
    ) -> Result<()> {
        if matches!(trigger.kind, TriggerKind::Monitor(_)) {
            return Ok(());
        }
        let verdict = missed::stretch(&stretch, why);
        let mut run = self.run_for(index, trigger, stretch.first, Cause::Schedule)?;
        // If its date cannot be worked out, the record keeps the usual one.
        let _ = self.give_date(&mut run, Some(trigger))?;
        run.stretch = Some(MissedStretch { count: stretch.count, last: stretch.last });
        self.apply_verdict(&mut run, Gate::Missed, verdict)?;
        self.put(run)
    }

    fn take_slot(&mut self, index: usize, up_to: Timestamp) -> Result<()> {
        let live = self.live_schedule(index)?;
        if let Some((_, schedule)) = &live {
            self.pass_recorded_slots(index, schedule, up_to)?;
        }
        let calendars = &self.rules.calendars;
        let state = &mut self.loaded.state.triggers[index];
        let (Some((trigger, schedule)), Some(cursor)) = (live, &mut state.cursor) else {
            state.wake_at = None;
            return Ok(());
        };
        let slot = cursor.take(&schedule, calendars, up_to);
        state.follow_cursor(Some(&schedule), calendars);
        match (slot, &trigger.kind) {
            (None, _) => return Ok(()),
            (Some(slot), TriggerKind::Monitor(_)) => self.probe(index, &trigger, slot)?,
            (Some(slot), _) => {
                self.slot_arrives(index, &trigger, &schedule, slot, Cause::Schedule)?
            }
        }
        self.advance_queues()
    }

    pub(super) fn run_for(
        &mut self,
        index: usize,
        trigger: &Trigger,
        slot: Slot,
        cause: Cause,
    ) -> Result<Box<Run>> {
        let kind = match cause {
            Cause::Backfill => QueueKind::Replay,
            Cause::Probe => QueueKind::Probe,
            _ => QueueKind::Live,
        };
        let queue = QueueId::of(self.loaded.state.triggers[index].key, kind);
        let mut run = self.new_run(queue, Some(trigger), cause)?;
        run.scheduled_for = slot.at;
        run.unshifted = Some(slot.unshifted).filter(|unshifted| *unshifted != slot.at);
        run.stands_for = slot.stands_for;
        run.run_times = slot.run_times;
        Ok(run)
    }

    fn slot_arrives(
        &mut self,
        index: usize,
        trigger: &Trigger,
        schedule: &Schedule,
        mut slot: Slot,
        cause: Cause,
    ) -> Result<()> {
        let uncovered = slot.uncovered.take();
        let mut run = self.run_for(index, trigger, slot, cause)?;
        let backfill = self.loaded.state.triggers[index].backfill.as_ref();
        if let Some(options) = backfill.filter(|_| cause == Cause::Backfill).map(|it| &it.options) {
            (run.no_after, run.repeats) = (options.no_after, options.repeat.clone());
        }
        run.in_turn = cause == Cause::Backfill || self.loaded.state.triggers[index].catching_up;
        if let Some(calendar) = uncovered {
            self.apply_verdict(&mut run, Gate::Missed, missed::uncovered(&calendar))?;
        } else if self.fit_inputs(&mut run, index, trigger)? {
            let cursor = self.loaded.state.triggers[index].cursor.as_ref();
            let next_slot = || Some(cursor?.peek(schedule, &self.rules.calendars)?.at);
            let delayed_until = missed::jitter_ends(self.facts(), &run, next_slot);
            run.delayed_until = delayed_until;
            match delayed_until {
                None => self.arrive(&mut run)?,
                Some(until) if !self.end_if_overdue(&mut run)? => {
                    let verdict = missed::during_jitter(&run, until);
                    self.apply_verdict(&mut run, Gate::Missed, verdict)?;
                }
                Some(_) => {}
            }
        }
        self.put(run)
    }

    /// Gives each backfill its next run once the previous run has ended.
    pub(crate) fn feed_backfills(&mut self) -> Result<()> {
        for index in 0..self.loaded.state.triggers.len() {
            let queue = QueueId::of(self.loaded.state.triggers[index].key, QueueKind::Replay);
            while self.loaded.state.triggers[index].backfill.is_some()
                && self.loaded.state.queue(queue).count(&Phase::ALL) == 0
                && !self.is_at_change_limit()
                && self.loaded.state.missing_file().is_none()
                && let Some(trigger) = self.trigger(index)?
                && let Some(mut backfill) = self.loaded.state.triggers[index].backfill.take()
                && let last = just_before(backfill.progress.until)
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

    /// Moves a rewound cursor past the slots, due by `up_to`, that have a run already.
    pub(super) fn pass_recorded_slots(
        &mut self,
        index: usize,
        schedule: &Schedule,
        up_to: Timestamp,
    ) -> Result<()> {
        let (workflow, calendars) = (self.loaded.id, &self.rules.calendars);
        let state = &mut self.loaded.state.triggers[index];
        let (Some(rewound_from), Some(cursor)) = (state.rewound_from, &mut state.cursor) else {
            return Ok(());
        };
        let queue = QueueId::of(state.key, QueueKind::Live);
        while let Some(slot) = cursor.peek(schedule, calendars).filter(|slot| slot.at <= up_to)
            && self.store.has_slot(workflow, queue, slot.at, slot.unshifted)?
        {
            cursor.take(schedule, calendars, up_to);
        }
        if cursor.position() >= rewound_from {
            state.rewound_from = None;
        }
        state.follow_cursor(Some(schedule), calendars);
        Ok(())
    }
}
