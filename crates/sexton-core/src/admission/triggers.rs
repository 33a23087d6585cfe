//! Stopping a trigger, and working out when a trigger next needs a decision.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sexton_time::Schedule;
use sexton_workflow::Trigger;

use crate::state::StoppedStatus;
use crate::{Decision, NoticeKind, Result, after, earlier, just_before};

/// How long before a calendar runs out people are warned.
const COVERAGE_WARNING: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Decision<'_> {
    /// Stops a trigger until somebody reactivates or corrects it.
    pub(super) fn stop_trigger(&mut self, index: usize, status: StoppedStatus) -> Result<()> {
        let state = &self.loaded.state.triggers[index];
        if state.stopped.is_some() || state.removed {
            return Ok(());
        }
        if let Some(live) = self.live_schedule(index)? {
            self.miss_overdue(index, &live, self.now)?;
        }
        let state = &mut self.loaded.state.triggers[index];
        let (what, body) = match &status {
            StoppedStatus::Disabled(why) => (
                "has been disabled",
                format!("Automation stopped. {why} Reactivate it, or deploy a changed version."),
            ),
            StoppedStatus::NeedsAttention(why) => (
                "needs attention",
                format!("Automation stopped. {why} Save it again with inputs that fit."),
            ),
        };
        (state.stopped, state.backfill, state.catching_up) = (Some(status), None, false);
        state.record_change(self.now, None);
        let id = state.id.clone();
        self.notify(NoticeKind::TriggerStopped, Some(&id), None, what, body);
        self.refresh(index)
    }

    /// Records as missed the slots before `at` that a schedule still owes when it stops applying.
    pub(crate) fn miss_overdue(
        &mut self,
        index: usize,
        (trigger, schedule): &(Arc<Trigger>, Schedule),
        at: Timestamp,
    ) -> Result<()> {
        self.pass_recorded_slots(index, schedule, just_before(at))?;
        let cursor = self.loaded.state.triggers[index].cursor.as_mut();
        let why = "still overdue when the trigger was changed, paused or stopped";
        match cursor.and_then(|cursor| cursor.skip_before(schedule, &self.rules.calendars, at)) {
            Some(rest) => self.record_missed(index, trigger, rest, why),
            None => Ok(()),
        }
    }

    /// Works out a trigger's run times, wake-up and coverage warning again.
    pub(crate) fn refresh(&mut self, index: usize) -> Result<()> {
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

    /// Warns once that a calendar of the run window runs out. Returns when that is still to be done.
    pub(crate) fn warn_of_window_coverage(&mut self) -> Option<Timestamp> {
        let state = &mut self.loaded.state;
        let window = state.window.as_ref()?;
        let (calendar, last_day) = window.coverage_end(&self.rules.calendars)?;
        let at = after(window.zone().resolve(last_day.into()), -COVERAGE_WARNING);
        if self.now < at {
            return Some(at);
        }
        let body = format!(
            "The calendar {calendar} ends on {last_day}. After that the run window stays closed until it is extended."
        );
        if state.window_warned_of.replace(last_day) != Some(last_day) {
            self.notify(NoticeKind::Coverage, None, None, "is running out of calendar", body);
        }
        None
    }

    /// When a trigger next needs a decision.
    pub(crate) fn trigger_wake(&mut self, index: usize) -> Result<Option<Timestamp>> {
        let slots = self.slots_wake(index)?.filter(|_| self.loaded.state.missing_file().is_none());
        let state = &self.loaded.state.triggers[index];
        Ok(earlier(earlier(slots, state.warn_at), state.next_pause_change()))
    }
}
