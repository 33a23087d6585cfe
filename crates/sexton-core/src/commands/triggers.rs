//! Attaching, detaching and pausing triggers.
//!
//! Every change that can alter a trigger's slots goes through `retime`, so that a change looks only
//! forward: earlier slots run or are missed under the old schedule, and none comes twice.

use std::sync::Arc;

use jiff::{Timestamp, civil};
use sexton_time::{Cursor, Schedule};
use sexton_workflow::{Problem, Trigger};

use crate::state::{Removal, StoppedStatus};
use crate::{
    BookingChange, Change, Decision, OldSchedule, Pause, Refusal, Result, conflict, just_before,
};

impl Decision<'_> {
    pub(super) fn find_trigger(&mut self, id: &str) -> Result<(usize, Arc<Trigger>)> {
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
            self.take_slots(just_before(at))?;
        }
        let count = self.loaded.state.triggers.len();
        let before =
            (0..count).map(|index| self.live_schedule(index)).collect::<Result<Vec<_>>>()?;
        let written =
            (0..count).map(|index| self.written_schedule(index)).collect::<Result<Vec<_>>>()?;
        change(self)?;
        let calendars = &self.rules.calendars;
        for index in 0..self.loaded.state.triggers.len() {
            let written_now = self.written_schedule(index)?.map(|(schedule, _)| schedule);
            if let Some(schedule) = &written_now {
                self.loaded.state.triggers[index].carry_pauses_to(schedule);
            }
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
            let replaced = written
                .get(index)
                .cloned()
                .flatten()
                .filter(|(old, _)| Some(old) != written_now.as_ref());
            self.loaded.state.triggers[index].record_change(at, replaced.map(|(_, place)| place));
        }
        Ok(())
    }

    /// A trigger's whole schedule, and where it will be found once it has been replaced.
    fn written_schedule(&mut self, index: usize) -> Result<Option<(Schedule, OldSchedule)>> {
        let trigger = self.trigger(index)?;
        let Some(schedule) = trigger.as_ref().and_then(|it| it.schedule()) else { return Ok(None) };
        let state = &self.loaded.state;
        let place = match state.triggers[index].attached {
            Some(_) => OldSchedule::Kept(schedule.spec().clone().into()),
            None => OldSchedule::In(state.current().revision),
        };
        Ok(Some((schedule.clone(), place)))
    }

    /// Copies the project and labels into the state, and tells the store the `after` triggers.
    pub(super) fn triggers_changed(&mut self) -> Result<()> {
        let workflow = self.current()?;
        let state = &mut self.loaded.state;
        state.project.clone_from(&workflow.project);
        state.runs_on.clone_from(&workflow.runs_on);
        self.effects.changes.push(Change::Follows(state.follows(&workflow)));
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
            state.stopped.take_if(|status| matches!(status, StoppedStatus::NeedsAttention(_)));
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
        let run_time = own_run_time(&trigger, run_time)?;
        let reactivates = pause.is_none() && run_time.is_none();
        let state = &self.loaded.state.triggers[index];
        if reactivates
            && matches!(state.stopped, Some(StoppedStatus::NeedsAttention(_)))
            && let Err(problems) = self.current()?.fit_inputs(&trigger.inputs)
        {
            return Err(Refusal::Invalid(problems).into());
        }
        self.retime(self.now, |this| {
            let state = &mut this.loaded.state.triggers[index];
            if reactivates {
                // Otherwise the trigger would still be paused after it was resumed.
                if state.stopped.is_none() && state.pause_of_all_run_times().is_some() {
                    state.run_times.values_mut().for_each(|time| time.pause = None);
                }
                state.reactivate();
            }
            *state.pause_of(run_time) = pause;
            Ok(())
        })
    }

    /// Books or cancels a pause of a trigger or, without one, of the workflow.
    pub(crate) fn book(
        &mut self,
        trigger: Option<&str>,
        run_time: Option<civil::Time>,
        change: BookingChange,
    ) -> Result<()> {
        let Some(id) = trigger else {
            return Ok(change.apply_to(&mut self.loaded.state.booked, None)?);
        };
        let (index, trigger) = self.find_trigger(id)?;
        let run_time = own_run_time(&trigger, run_time)?;
        Ok(change.apply_to(&mut self.loaded.state.triggers[index].booked, run_time)?)
    }

    /// Begins the booked pauses and ends the timed ones, each as of its own instant. Those of all
    /// the triggers go in order of time, as each change lets every earlier slot arrive.
    pub(crate) fn follow_pauses(&mut self) -> Result<()> {
        self.loaded.state.follow_pauses(self.now);
        loop {
            let triggers = self.loaded.state.triggers.iter().enumerate();
            let next =
                triggers.filter_map(|(index, it)| Some((it.next_pause_change()?, index))).min();
            let Some((at, index)) = next.filter(|(at, _)| *at <= self.now) else { return Ok(()) };
            self.retime(at, |this| {
                this.loaded.state.triggers[index].make_pause_change(at);
                Ok(())
            })?;
        }
    }
}

/// Checks a run time. A trigger's only run time has no state apart from the trigger's.
fn own_run_time(trigger: &Trigger, run_time: Option<civil::Time>) -> Result<Option<civil::Time>> {
    let times = trigger.schedule().map(Schedule::run_times).unwrap_or_default();
    if let Some(time) = run_time.filter(|time| !times.contains(time)) {
        return Err(Refusal::NotFound(format!("`{}` has no run time {time}", trigger.id)).into());
    }
    Ok(run_time.filter(|_| times.len() > 1))
}
