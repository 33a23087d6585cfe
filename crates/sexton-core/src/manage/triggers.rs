//! Attaching, pausing and stopping triggers, and keeping their cursors in step.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, civil};
use sexton_time::{Cursor, Schedule};
use sexton_workflow::{Problem, Trigger, TriggerKind};

use super::cancel::Removal;
use crate::{
    Change, Decision, Halt, NoticeKind, OldSchedule, Pause, Refusal, Result, after, conflict,
    earlier,
};

/// How long before a calendar runs out people are warned.
const COVERAGE_WARNING: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Decision<'_> {
    /// The definition of a trigger, unless it has been removed.
    pub(crate) fn trigger(&mut self, index: usize) -> Result<Option<Arc<Trigger>>> {
        let workflow = self.current()?;
        Ok(self.loaded.state.triggers[index].definition(&workflow).cloned())
    }

    pub(crate) fn live_schedule(
        &mut self,
        index: usize,
    ) -> Result<Option<(Arc<Trigger>, Schedule)>> {
        let Some(trigger) = self.trigger(index)? else { return Ok(None) };
        let schedule = self.loaded.state.triggers[index].live_schedule(&trigger);
        Ok(schedule.map(|schedule| (trigger, schedule)))
    }

    pub(crate) fn find_trigger(&mut self, id: &str) -> Result<(usize, Arc<Trigger>)> {
        if let Some(index) = self.loaded.state.triggers.iter().position(|trigger| trigger.id == id)
            && let Some(trigger) = self.trigger(index)?
        {
            return Ok((index, trigger));
        }
        Err(Refusal::no_trigger(&self.loaded.state.name, id).into())
    }

    /// Makes a change that may alter which slots there are from `at` on. Earlier slots belong to
    /// the schedules as they were; a schedule that stays the same keeps its cursor untouched.
    pub(super) fn retime(
        &mut self,
        at: Timestamp,
        change: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // A server that is starting reads its files first. What fell due while it was down then
        // runs the new version, or is missed if its schedule has changed.
        if !self.node.passive {
            self.take_slots(after(at, -SignedDuration::from_nanos(1)))?;
        }
        let count = self.loaded.state.triggers.len();
        let before =
            (0..count).map(|index| self.live_schedule(index)).collect::<Result<Vec<_>>>()?;
        let written =
            (0..count).map(|index| self.written_schedule(index)).collect::<Result<Vec<_>>>()?;
        change(self)?;
        let calendars = &self.rules.calendars;
        for index in 0..self.loaded.state.triggers.len() {
            let (old, new) = (before.get(index).cloned().flatten(), self.live_schedule(index)?);
            if old.as_ref().map(|old| &old.1) != new.as_ref().map(|new| &new.1) {
                if let Some(old) = &old {
                    self.miss_overdue(index, old, at)?;
                }
                let state = &mut self.loaded.state.triggers[index];
                state.catching_up = false;
                match (&new, &mut state.cursor) {
                    (Some((_, schedule)), Some(cursor)) => cursor.restart(schedule, at, calendars),
                    (Some((_, schedule)), cursor) => {
                        *cursor = Some(Cursor::new(schedule, at, calendars))
                    }
                    (None, _) => {}
                }
            }
            self.refresh(index)?;
            let now = self.written_schedule(index)?.map(|(schedule, _)| schedule);
            let replaced =
                written.get(index).cloned().flatten().filter(|(old, _)| Some(old) != now.as_ref());
            self.loaded.state.triggers[index].note_turn(at, replaced.map(|(_, place)| place));
        }
        Ok(())
    }

    /// A trigger's whole schedule, and where it will be found once it has been replaced.
    fn written_schedule(&mut self, index: usize) -> Result<Option<(Schedule, OldSchedule)>> {
        let state = &self.loaded.state;
        let place = match state.triggers[index].attached {
            Some(_) => OldSchedule::Gone,
            None => OldSchedule::In(state.current().revision),
        };
        Ok(self.trigger(index)?.and_then(|trigger| Some((trigger.schedule()?.clone(), place))))
    }

    /// Accounts for the slots that a schedule still owes when it ceases to apply.
    fn miss_overdue(
        &mut self,
        index: usize,
        (trigger, schedule): &(Arc<Trigger>, Schedule),
        at: Timestamp,
    ) -> Result<()> {
        self.pass_recorded_slots(index, schedule, after(at, -SignedDuration::from_nanos(1)))?;
        let cursor = self.loaded.state.triggers[index].cursor.as_mut();
        let why = "still overdue when the trigger was changed, paused or stopped";
        match cursor.and_then(|cursor| cursor.skip_before(schedule, &self.rules.calendars, at)) {
            Some(rest) => self.record_missed(index, trigger, rest, why),
            None => Ok(()),
        }
    }

    /// Works the wake-ups out again if the calendars or the zone rules have changed.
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

    fn refresh(&mut self, index: usize) -> Result<()> {
        let Some(trigger) = self.trigger(index)? else {
            let state = &mut self.loaded.state.triggers[index];
            (state.wake_at, state.warn_at) = (None, None);
            return Ok(());
        };
        let calendars = &self.rules.calendars;
        let state = &mut self.loaded.state.triggers[index];
        let times = trigger.schedule().map(Schedule::run_times).filter(|times| times.len() > 1);
        let times = times.unwrap_or_default();
        state.run_times.retain(|time, _| times.contains(time));
        for time in times {
            state.run_times.entry(*time).or_default();
        }
        let live = state.live_schedule(&trigger);
        state.follow_cursor(live.as_ref(), calendars);
        state.warn_at = live.and_then(|schedule| {
            let (_, last_day) = schedule
                .coverage_end(calendars)
                .filter(|(_, day)| state.warned_of != Some(*day))?;
            Some(after(schedule.zone().resolve(last_day.into()), -COVERAGE_WARNING))
        });
        Ok(())
    }

    pub(crate) fn warn_of_coverage(&mut self) -> Result<()> {
        for index in 0..self.loaded.state.triggers.len() {
            let state = &mut self.loaded.state.triggers[index];
            if state.warn_at.take_if(|at| *at <= self.now).is_some()
                && state.wake_at.is_some()
                && let Some((trigger, schedule)) = self.live_schedule(index)?
                && let Some((calendar, last_day)) = schedule.coverage_end(&self.rules.calendars)
            {
                self.loaded.state.triggers[index].warned_of = Some(last_day);
                let body = format!(
                    "The calendar {calendar} ends on {last_day}. Slots after that are skipped until it is extended."
                );
                self.notify(
                    NoticeKind::Coverage,
                    Some(&trigger.id),
                    None,
                    "is running out of calendar",
                    body,
                );
            }
        }
        Ok(())
    }

    /// When a trigger next needs a decision.
    pub(crate) fn trigger_wake(&mut self, index: usize) -> Result<Option<Timestamp>> {
        let slots = self.slots_wake(index)?.filter(|_| self.loaded.state.missing_file().is_none());
        let state = &self.loaded.state.triggers[index];
        Ok(earlier(earlier(slots, state.warn_at), state.next_resume().map(|(at, _)| at)))
    }

    /// Tells the store what it keeps about the triggers outside the state.
    pub(super) fn triggers_changed(&mut self) -> Result<()> {
        let workflow = self.current()?;
        let state = &mut self.loaded.state;
        state.project.clone_from(&workflow.project);
        state.runs_on.clone_from(&workflow.runs_on);
        let triggers = state.triggers.iter().filter_map(|trigger| trigger.definition(&workflow));
        let follows = triggers.filter_map(|trigger| match &trigger.kind {
            TriggerKind::After(after) => Some((trigger.id.clone(), after.clone())),
            _ => None,
        });
        self.effects.changes.push(Change::Follows(follows.collect()));
        Ok(())
    }

    pub(crate) fn attach_new(&mut self, trigger: Arc<Trigger>) -> Result<()> {
        if self.loaded.state.trigger(&trigger.id).is_some() {
            let message = format!("there is a trigger `{}` already", trigger.id);
            return Err(
                Refusal::Invalid(Problem::new("invalid_value", "id", message).into()).into()
            );
        }
        self.attach(trigger)
    }

    pub(crate) fn attach(&mut self, trigger: Arc<Trigger>) -> Result<()> {
        let is_bell = |trigger: &Trigger| trigger.schedule().is_some_and(Schedule::is_bell);
        match self.loaded.state.trigger(&trigger.id).map(|state| &state.attached) {
            Some(None) => {
                return conflict(format!(
                    "`{}` is declared in the workflow's file; change it there",
                    trigger.id
                ));
            }
            Some(Some(old)) if is_bell(old) && !is_bell(&trigger) => {
                return conflict(
                    "a market open or close schedule cannot be edited into another timing; delete it and add a new one",
                );
            }
            _ => {}
        }
        self.retime(self.now, |this| {
            let index = this.register(&trigger.id);
            let state = &mut this.loaded.state.triggers[index];
            state.halt.take_if(|halt| matches!(halt, Halt::NeedsAttention(_)));
            state.attached = Some(trigger);
            Ok(())
        })?;
        self.triggers_changed()
    }

    pub(crate) fn detach(&mut self, id: &str) -> Result<()> {
        let (index, _) = self.find_trigger(id)?;
        let state = &self.loaded.state.triggers[index];
        if state.attached.is_none() {
            return conflict(format!("`{id}` is declared in the workflow's file; remove it there"));
        }
        self.cancel_runs(state.key, Removal::Deleted(id.into()))?;
        self.loaded.state.triggers.remove(index);
        self.triggers_changed()
    }

    pub(crate) fn pause_trigger(
        &mut self,
        id: &str,
        run_time: Option<civil::Time>,
        pause: Option<Pause>,
    ) -> Result<()> {
        let (index, trigger) = self.find_trigger(id)?;
        let times = trigger.schedule().map(Schedule::run_times).unwrap_or_default();
        if let Some(time) = run_time.filter(|time| !times.contains(time)) {
            return Err(Refusal::NotFound(format!("`{id}` has no run time {time}")).into());
        }
        // A trigger's only run time has no state apart from the trigger's.
        let run_time = run_time.filter(|_| times.len() > 1);
        let reactivates = pause.is_none() && run_time.is_none();
        let state = &self.loaded.state.triggers[index];
        if reactivates
            && matches!(state.halt, Some(Halt::NeedsAttention(_)))
            && let Err(problems) = self.current()?.fit_inputs(&trigger.inputs)
        {
            return Err(Refusal::Invalid(problems).into());
        }
        self.retime(self.now, |this| {
            let state = &mut this.loaded.state.triggers[index];
            if reactivates {
                state.reactivate();
            }
            *state.pause_of(run_time) = pause;
            Ok(())
        })
    }

    /// Resumes each trigger and run time as of the instant that its pause ended.
    pub(crate) fn end_timed_pauses(&mut self) -> Result<()> {
        for index in 0..self.loaded.state.triggers.len() {
            while let Some((until, run_time)) = self.loaded.state.triggers[index].next_resume()
                && until <= self.now
            {
                self.retime(until, |this| {
                    *this.loaded.state.triggers[index].pause_of(run_time) = None;
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Stops a trigger until somebody sees to it.
    pub(crate) fn halt(&mut self, index: usize, halt: Halt) -> Result<()> {
        let state = &self.loaded.state.triggers[index];
        if state.halt.is_some() || state.removed {
            return Ok(());
        }
        if let Some(live) = self.live_schedule(index)? {
            self.miss_overdue(index, &live, self.now)?;
        }
        let state = &mut self.loaded.state.triggers[index];
        let (what, body) = match &halt {
            Halt::Disabled(why) => (
                "has been disabled",
                format!("Automation stopped. {why} Reactivate it, or deploy a changed version."),
            ),
            Halt::NeedsAttention(why) => (
                "needs attention",
                format!("Automation stopped. {why} Save it again with inputs that fit."),
            ),
        };
        (state.halt, state.backfill, state.catching_up) = (Some(halt), None, false);
        state.note_turn(self.now, None);
        let id = state.id.clone();
        self.notify(NoticeKind::TriggerStopped, Some(&id), None, what, body);
        self.refresh(index)
    }
}
