//! What a workflow's schedules will do, and why: the answers that the command line and the API share.
//!
//! Nothing here decides when a schedule fires. It merges and words what [`sexton_time`] says.

mod calendars;
mod changes;
mod days;
mod happened;
mod ics;
mod moves;
mod timeline;
mod upcoming;
mod why;
mod zoned;

use std::sync::atomic::{AtomicBool, Ordering};

pub use calendars::{CalendarDay, CalendarInfo, CalendarKind, calendar_days, find_calendars};
pub use changes::Changes;
pub use days::ScheduleDay;
pub use happened::{Happened, Inquiry, RunHistory, RunSearch};
pub use ics::to_ics;
use jiff::Timestamp;
pub use moves::{DayRuns, MoveFinder, MovedDay, MovedRuns};
use sexton_core::{ActivePeriod, Rules, ScopedPause, TriggerState, WorkflowState};
use sexton_time::{Calendars, Cursor, Schedule, Window, Zone};
use sexton_workflow::{Trigger, TriggerKind, Workflow};
pub use timeline::{
    Axis, Band, BandKind, Load, MAX_MARKS, Mark, MarkKind, bands, diverted_slots, trigger_bands,
};
pub use upcoming::{Change, Query, Skipped, UpcomingSlot};
pub use why::{Effect, Finding, ScheduleWhy, Why, WindowWhy};
pub use zoned::{Period, ZonedTime};

/// Some schedules, with the run window and the calendars that apply to them.
#[derive(Clone, Debug)]
pub struct Preview<'a> {
    /// Each schedule with its trigger's id.
    pub schedules: Vec<(&'a str, &'a Schedule)>,
    pub window: Option<&'a Window>,
    pub calendars: &'a Calendars,
    /// For each schedule of a stored workflow, when it will take slots and where its cursor stands.
    active_periods: Option<Vec<Vec<ActivePeriod>>>,
    /// The pauses that hold a stored workflow's runs.
    pauses: Vec<ScopedPause<'a>>,
    abandoned: Option<&'a AtomicBool>,
}

impl<'a> Preview<'a> {
    /// Schedules as they are written, with no cursors or pauses.
    pub fn new(
        schedules: Vec<(&'a str, &'a Schedule)>,
        window: Option<&'a Window>,
        calendars: &'a Calendars,
    ) -> Self {
        Self {
            schedules,
            window,
            calendars,
            active_periods: None,
            pauses: Vec::new(),
            abandoned: None,
        }
    }

    /// A workflow's schedules, without its monitors'.
    pub fn of(
        workflow: &'a Workflow,
        window: Option<&'a Window>,
        calendars: &'a Calendars,
    ) -> Self {
        let schedules =
            workflow.triggers.iter().filter_map(|it| Some((it.id.as_str(), schedule_of(it)?)));
        Self::new(schedules.collect(), window, calendars)
    }

    /// One schedule, as it would go on if it were saved at `at`. `cursor` is the old schedule's.
    pub fn saved_at(
        at: Timestamp,
        (id, schedule): (&'a str, &'a Schedule),
        cursor: Option<Cursor>,
        window: Option<&'a Window>,
        calendars: &'a Calendars,
    ) -> Self {
        let mut cursor = cursor.unwrap_or_else(|| Cursor::new(schedule, at, calendars));
        cursor.restart(schedule, at, calendars);
        let period = ActivePeriod { schedule: schedule.clone(), cursor, until: Timestamp::MAX };
        Self {
            active_periods: Some(vec![vec![period]]),
            ..Self::new(vec![(id, schedule)], window, calendars)
        }
    }

    /// A stored workflow's schedules, from where their cursors stand. `current` is its definition.
    pub fn live(state: &'a WorkflowState, current: &'a Workflow, calendars: &'a Calendars) -> Self {
        Self::following(state, &state.triggers, current, calendars)
    }

    /// As [`live`](Self::live), for one trigger. The preview is empty unless it is a schedule.
    pub fn live_trigger(
        state: &'a WorkflowState,
        trigger: &'a TriggerState,
        current: &'a Workflow,
        calendars: &'a Calendars,
    ) -> Self {
        Self::following(state, std::slice::from_ref(trigger), current, calendars)
    }

    fn following(
        state: &'a WorkflowState,
        triggers: &'a [TriggerState],
        current: &'a Workflow,
        calendars: &'a Calendars,
    ) -> Self {
        let each = triggers.iter().filter_map(|state| {
            let trigger = state.definition(current)?;
            let schedule = schedule_of(trigger)?;
            Some(((state.id.as_str(), schedule), state.active_periods(trigger, calendars)))
        });
        let (schedules, active_periods) = each.unzip();
        Self {
            active_periods: Some(active_periods),
            ..Self::new(schedules, state.window.as_deref(), calendars)
        }
    }

    /// Notes on each slot the pause that will hold its run.
    pub fn with_pauses(self, rules: &'a Rules, state: &'a WorkflowState) -> Self {
        Self { pauses: rules.pauses(state).collect(), ..self }
    }

    /// Once the flag is set, the preview stops looking for slots, and its answers must be thrown
    /// away.
    pub fn unless_abandoned(self, flag: &'a AtomicBool) -> Self {
        Self { abandoned: Some(flag), ..self }
    }

    fn is_wanted(&self) -> bool {
        self.abandoned.is_none_or(|flag| !flag.load(Ordering::Relaxed))
    }

    /// Keeps the schedules whose ids are wanted.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        for index in (0..self.schedules.len()).rev() {
            if !wanted(self.schedules[index].0) {
                self.remove(index);
            }
        }
    }

    fn remove(&mut self, index: usize) {
        self.schedules.remove(index);
        self.active_periods.as_mut().map(|active_periods| active_periods.remove(index));
    }

    /// The zone of its first schedule, else of its window, else UTC.
    pub fn zone(&self) -> Zone {
        let first = self.schedules.first().map(|(_, schedule)| schedule.zone());
        first.or(self.window.map(Window::zone)).cloned().unwrap_or_else(Zone::utc)
    }

    /// The zone of the first workflow that names one or has a schedule.
    pub fn zone_of(workflows: &[&Workflow]) -> Option<Zone> {
        workflows.iter().find_map(|workflow| {
            let first = workflow.triggers.iter().find_map(|it| schedule_of(it));
            workflow.zone().or_else(|| first.map(|schedule| schedule.zone().clone()))
        })
    }
}

/// A schedule trigger's schedule. A monitor's does not count, as its slots are probes and not runs.
pub(crate) fn schedule_of(trigger: &Trigger) -> Option<&Schedule> {
    if let TriggerKind::Schedule(schedule) = &trigger.kind { Some(schedule) } else { None }
}

/// `the installation is paused by ana (ERP upgrade) until Sun 10 Jan 2027 at 04:00 EET`, for the
/// longest of the pauses that hold at `at`.
pub(crate) fn pause_note(pauses: &[ScopedPause<'_>], at: Timestamp, zone: &Zone) -> Option<String> {
    let held = pauses.iter().filter(|it| it.holds_at(at));
    let ScopedPause { scope, pause, .. } = held.max_by_key(|it| it.pause.end())?;
    let mut note = format!("the {scope} is paused by {}", pause.by);
    note.extend(pause.why.as_ref().map(|why| format!(" ({})", why.trim_end_matches('.'))));
    note.extend(pause.until.map(|it| format!(" until {}", ZonedTime::new(it, zone).in_words())));
    Some(note)
}
