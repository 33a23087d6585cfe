//! Which upcoming runs a change to the calendars or to the zone rules moves.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sexton_core::WorkflowState;
use sexton_time::{Calendars, Cursor, DataUpdate, DaySlots, Schedule};
use sexton_workflow::Workflow;
use utoipa::ToSchema;

use crate::schedule_of;
use crate::upcoming::YEAR;
use crate::zoned::date_in_words;

const MAX_LISTED: usize = 1000;

/// The days of the coming year on which schedules run differently.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct MovedRuns {
    /// The soonest 1,000, in order.
    pub days: Vec<MovedDay>,
    /// How many there are in all.
    pub total: usize,
}

/// A day on which one schedule runs differently.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MovedDay {
    pub workflow: String,
    pub trigger: String,
    /// In the schedule's zone.
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub before: Option<DayRuns>,
    pub after: Option<DayRuns>,
    /// The difference in words, with times in UTC where only the zone's rules differ.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DayRuns {
    #[schema(value_type = String, format = DateTime)]
    pub first: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub last: Timestamp,
    pub count: u64,
}

impl MovedDay {
    /// `Tue 14 Sep 2027, pay (payday): no longer runs at 06:00`.
    pub fn in_words(&self) -> String {
        let Self { workflow, trigger, date, message, .. } = self;
        format!("{}, {workflow} ({trigger}): {message}", date_in_words(*date))
    }
}

/// Compares workflows one at a time. It sees changes to custom calendars and to the data, but not
/// to blackouts or closures.
pub struct MoveFinder<'a> {
    before: &'a Calendars,
    after: &'a Calendars,
    /// The data that comes with `after`, if it is not that in use.
    update: Option<&'static DataUpdate>,
    now: Timestamp,
    /// Many workflows have the same schedule.
    known: HashMap<Schedule, Vec<MovedDay>>,
    found: MovedRuns,
}

impl<'a> MoveFinder<'a> {
    pub fn new(
        (before, after): (&'a Calendars, &'a Calendars),
        update: Option<&'static DataUpdate>,
        now: Timestamp,
    ) -> Self {
        Self { before, after, update, now, known: HashMap::new(), found: MovedRuns::default() }
    }

    /// Compares a workflow's active schedules.
    pub fn add(&mut self, state: &WorkflowState, current: &Workflow) {
        for (own, trigger) in state.defined(current) {
            let is_schedule = schedule_of(trigger).is_some();
            let Some(schedule) = own.live_schedule(trigger).filter(|_| is_schedule) else {
                continue;
            };
            if !self.known.contains_key(&schedule) {
                self.known.insert(schedule.clone(), self.compare(&schedule));
            }
            let days = &self.known[&schedule];
            self.found.total += days.len();
            self.found.days.extend(days.iter().map(|day| MovedDay {
                workflow: state.name.clone(),
                trigger: own.id.clone(),
                ..day.clone()
            }));
            if self.found.days.len() > 10 * MAX_LISTED {
                self.keep_soonest();
            }
        }
    }

    pub fn finish(mut self) -> MovedRuns {
        self.keep_soonest();
        self.found
    }

    fn keep_soonest(&mut self) {
        self.found.days.sort_by(|a, b| (a.date, &a.workflow).cmp(&(b.date, &b.workflow)));
        self.found.days.truncate(MAX_LISTED);
    }

    fn with_new_data<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.update {
            Some(update) => update.on_trial(work),
            None => work(),
        }
    }

    /// The days that differ, without the names of a workflow and a trigger.
    fn compare(&self, schedule: &Schedule) -> Vec<MovedDay> {
        let is_changed = |name| self.before.find(name) != self.after.find(name);
        if self.update.is_none() && !schedule.calendar_names().any(is_changed) {
            return Vec::new();
        }
        let by_day = |calendars| {
            Cursor::covering(schedule, self.now, calendars).by_day(
                self.now + YEAR,
                schedule,
                calendars,
            )
        };
        let (before, after) = (by_day(self.before), self.with_new_data(|| by_day(self.after)));
        let dates: BTreeSet<&Date> = before.keys().chain(after.keys()).collect();
        let moved = dates.into_iter().filter(|date| before.get(date) != after.get(date));
        let runs = |it: &DaySlots| DayRuns { first: it.first, last: it.last, count: it.count };
        let day = |date: &Date| {
            let (before, after) = (before.get(date), after.get(date));
            let zone = schedule.zone();
            let old = before.map(|it| times(it, zone));
            let new = after.map(|it| self.with_new_data(|| times(it, zone)));
            let message = match (old, new) {
                (Some(old), Some(new)) if old == new => {
                    let utc = sexton_time::Zone::utc();
                    let [was, is] =
                        [before, after].map(|it| it.map(|it| times(it, &utc)).unwrap_or_default());
                    format!("still runs {new}, which is now {is} UTC, not {was}")
                }
                (Some(old), Some(new)) => format!("runs {new}, not {old}"),
                (Some(old), None) => format!("no longer runs {old}"),
                (None, new) => format!("now runs {}", new.unwrap_or_default()),
            };
            let (workflow, trigger) = Default::default();
            MovedDay {
                workflow,
                trigger,
                date: *date,
                before: before.map(runs),
                after: after.map(runs),
                message,
            }
        };
        moved.map(day).collect()
    }
}

/// `at 08:00`, or `33 times from 09:00 to 17:00`.
fn times(slots: &DaySlots, zone: &sexton_time::Zone) -> String {
    let [first, last] =
        [slots.first, slots.last].map(|at| sexton_time::format_time(zone.local(at).time()));
    match slots.count {
        1 => format!("at {first}"),
        2 => format!("at {first} and {last}"),
        count => format!("{count} times from {first} to {last}"),
    }
}
