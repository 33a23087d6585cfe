//! Gates 1 and 2: due slots become runs, or records of why they did not.

use jiff::{SignedDuration, Timestamp};
use sexton_time::{Schedule, Slot, Stretch, format_duration};
use sexton_workflow::{Missed, Overlap, Status, Trigger, TriggerKind};

use super::Ruling;
use crate::{
    Cause, Decision, Ending, Gate, Halt, MissedStretch, Phase, QueueId, QueueKind, Reason, Result,
    Run, Verdict, after, earlier, fingerprint,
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
        while !self.is_spent() {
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

    /// When a trigger's cursor is next due; `None` also while its line must move first.
    pub(crate) fn slots_wake(&mut self, index: usize) -> Result<Option<Timestamp>> {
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
            // Things end first: a slot does not meet a run that is only waiting to be gone.
            if (catching_up && full) || (stopping && policy.overlap() != Overlap::Allow) {
                return Ok(None);
            }
        }
        Ok(wake)
    }

    /// Gate 1, for all the overdue slots of one trigger at once.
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
        let is_probe = matches!(trigger.kind, TriggerKind::Monitor(_));
        let Some(cursor) = state.cursor.as_mut().filter(|_| wake < edge) else { return Ok(()) };
        if cursor.peek(&schedule, calendars).is_none_or(|slot| slot.at >= edge) {
            return Ok(());
        }
        let before = match policy.missed() {
            Missed::All if !is_probe => {
                state.catching_up = true;
                return Ok(());
            }
            Missed::Skip if !is_probe => {
                Some(edge.min(after(up_to, SignedDuration::from_nanos(1))))
            }
            _ => cursor.last_due(&schedule, calendars, up_to),
        };
        let stretch = before.and_then(|before| cursor.skip_before(&schedule, calendars, before));
        state.follow_cursor(Some(&schedule), calendars);
        let late = format_duration(policy.late_after());
        let why = match policy.missed() {
            Missed::Skip => format!("found more than {late} late, and `missed` is `skip`"),
            _ => format!(
                "overdue, and under `missed: once` only the newest slot runs when one is more than {late} late"
            ),
        };
        stretch.map_or(Ok(()), |stretch| self.record_missed(index, &trigger, stretch, &why))
    }

    /// One record for a stretch of slots. A monitor's missed probes leave none.
    pub(crate) fn record_missed(
        &mut self,
        index: usize,
        trigger: &Trigger,
        stretch: Stretch,
        why: &str,
    ) -> Result<()> {
        if matches!(trigger.kind, TriggerKind::Monitor(_)) {
            return Ok(());
        }
        let Stretch { first, last, count } = stretch;
        let mut run = self.run_for(index, trigger, first, Cause::Schedule)?;
        run.stretch = Some(MissedStretch { count, last });
        let message = match count {
            1 => format!("This slot was {why}."),
            _ => format!("{count} slots, up to {last}, were {why}."),
        };
        self.turn_away(&mut run, Gate::Missed, Ending::new(Status::Missed, Reason::Late, message))?;
        self.put(run);
        Ok(())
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

    pub(crate) fn run_for(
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

    pub(crate) fn slot_arrives(
        &mut self,
        index: usize,
        trigger: &Trigger,
        schedule: &Schedule,
        mut slot: Slot,
        cause: Cause,
    ) -> Result<()> {
        let uncovered = slot.uncovered.take();
        let mut run = self.run_for(index, trigger, slot, cause)?;
        run.in_turn = cause == Cause::Backfill || self.loaded.state.triggers[index].catching_up;
        if let Some(calendar) = uncovered {
            self.skip_uncovered(&mut run, &calendar)?;
        } else if self.fit_inputs(&mut run, index, trigger)? {
            run.delayed_until = self.jitter(&run, index, schedule);
            let delayed_until = run.delayed_until;
            match delayed_until {
                Some(until) if !self.lapse(&mut run)? => {
                    let delay = format_duration(until.duration_since(run.scheduled_for));
                    let wait =
                        Ruling::Wait(Reason::Jitter, format!("Jitter delays it by {delay}."));
                    self.enforce(&mut run, Gate::Missed, wait)?;
                }
                Some(_) => {}
                None => self.arrive(&mut run)?,
            }
        }
        self.put(run);
        Ok(())
    }

    pub(crate) fn skip_uncovered(&mut self, run: &mut Run, calendar: &str) -> Result<()> {
        let message =
            format!("The calendar {calendar} does not cover this date, and Sexton does not guess.");
        self.turn_away(run, Gate::Missed, Ending::new(Status::Skipped, Reason::NoCoverage, message))
    }

    /// Gate 2. Inputs that no longer fit end the run, and stop its trigger.
    pub(crate) fn fit_inputs(
        &mut self,
        run: &mut Run,
        index: usize,
        trigger: &Trigger,
    ) -> Result<bool> {
        match self.give_inputs(run, trigger)? {
            Ok(()) => Ok(true),
            Err(problems) => {
                let message = format!("Its inputs no longer fit the workflow: {problems}");
                self.halt(index, Halt::NeedsAttention(message.clone()))?;
                self.turn_away(
                    run,
                    Gate::Inputs,
                    Ending::new(Status::Skipped, Reason::Inputs, message),
                )?;
                Ok(false)
            }
        }
    }

    /// Until when jitter delays a slot's run, if that is still ahead.
    fn jitter(&self, run: &Run, index: usize, schedule: &Schedule) -> Option<Timestamp> {
        let jitter = run.policy.jitter.filter(|_| !run.in_turn)?;
        let state = &self.loaded.state.triggers[index];
        let next = state.cursor.as_ref()?.peek(schedule, &self.rules.calendars);
        let room =
            next.map_or(jitter, |next| jitter.min(next.at.duration_since(run.scheduled_for)));
        let seed = format!("{}/{}/{}", self.loaded.state.name, state.id, run.slot()?);
        let millis =
            fingerprint(seed.as_bytes()).checked_rem(u64::try_from(room.as_millis()).ok()?)?;
        let until = after(run.scheduled_for, SignedDuration::from_millis(millis as i64));
        (until > self.now).then_some(until)
    }

    /// A delayed run arrives. If the server was down meanwhile, it is late as its slot would be.
    pub(super) fn end_jitter(&mut self, run: &mut Run, until: Timestamp) -> Result<()> {
        (run.delayed_until, run.reason, run.message) = (None, None, None);
        let state = &self.loaded.state;
        let owner = state.owner(run.queue);
        let next = owner.and_then(|index| state.triggers[index].wake_at);
        let late = self.now > after(until, run.policy.late_after());
        match run.policy.missed() {
            Missed::All if late => {
                run.in_turn = true;
                owner.into_iter().for_each(|at| self.loaded.state.triggers[at].catching_up = true);
            }
            Missed::Once if next.is_none_or(|next| next > self.now) => {}
            _ if late => {
                let late = format_duration(run.policy.late_after());
                let message = format!("This slot was found more than {late} late.");
                let ending = Ending::new(Status::Missed, Reason::Late, message);
                return self.turn_away(run, Gate::Missed, ending);
            }
            _ => {}
        }
        self.arrive(run)
    }

    /// Notes on a run that gate 1 let it through although it was late.
    pub(super) fn note_lateness(&self, run: &mut Run) {
        let late_by = self.now.duration_since(run.scheduled_for);
        if run.cause == Cause::Schedule
            && run.created_at == self.now
            && late_by > run.policy.late_after()
        {
            let late_by = format_duration(SignedDuration::from_secs(late_by.as_secs()));
            let message =
                format!("It was found {late_by} late, and the `missed` policy lets it run.");
            run.note(Gate::Missed, Verdict::Passed, self.now, message);
        }
    }
}
