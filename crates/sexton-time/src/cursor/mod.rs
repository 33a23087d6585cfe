//! A running schedule's position: which slots have been given out, and which comes next.
//!
//! # Terms
//!
//! - A *slot* is a time at which a schedule is due. Its *unshifted* time is what the timing gives.
//!   A *shift* moves a slot from a blocked day to the next or previous business day.
//! - A slot has *passed* once its unshifted time has, whenever it runs.
//! - A slot is *settled* once it has been given out or skipped for good.
//!
//! # Invariants
//!
//! A slot is identified by its unshifted time, and is given out at most once, however the calendars
//! change.
//!
//! - Every slot whose unshifted time is before `next` is settled or in `stored`. `next` only moves
//!   forward.
//! - A slot that is shifted forward goes into `stored` when it passes, with its target day. From
//!   then on it does not depend on the timing, or on the blackout that moved it.
//! - A slot that was shifted back and given out stays in `early` until it passes.
//! - `counted` holds the numbered business days that have run this period.
//! - Every other slot is computed afresh from the calendars.
//!
//! # Failure cases
//!
//! - If a new blackout shifts a slot back into the past, the slot is given out overdue.
//! - If the system clock steps back, no slot repeats.
//! - If a calendar has no data for a day, its slots are given out with [`Slot::uncovered`] set, and
//!   the caller skips them.
//! - A crash repeats or loses no slot, provided that the cursor is stored in the same transaction
//!   as the runs.

mod ahead;
mod records;
mod scan;

pub use ahead::DaySlots;
use jiff::{Timestamp, civil::Time};
use records::{SettledBusinessDay, ShiftedBack, ShiftedForward};
use scan::{SEARCH_DAYS, Scan, SlotGroup};
use serde::{Deserialize, Serialize};

use crate::{
    Calendars, Schedule, Shift,
    calendar::{
        business::{Found, MAX_SHIFT_DAYS},
        name::Kind,
    },
    day::{Day, FIRST_DAY, Second, ceil, floor, midnight, time_of, timestamp},
    schedule::outcome::Outcome,
    slot_set::SlotSummary,
    zone::MAX_CLOCK_CHANGE,
};

/// An instant at which a schedule is due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// When the slot runs, after any shift.
    pub at: Timestamp,
    /// The earliest unshifted time among the slots merged into this one. It identifies the slot
    /// within its schedule.
    pub unshifted: Timestamp,
    /// The unshifted times of the slots that were shifted here, in order.
    pub stands_for: Vec<Timestamp>,
    /// The times listed in `at` that produced this slot.
    pub run_times: Vec<Time>,
    /// The calendar or exchange that has no data for the slot's day. If set, skip the slot.
    pub uncovered: Option<String>,
}

impl Slot {
    /// The unshifted time of the earliest slot that was shifted here.
    pub fn shifted_from(&self) -> Option<Timestamp> {
        self.stands_for.first().copied()
    }
}

/// A summary of consecutive slots, such as those that [`Cursor::skip_before`] skipped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The oldest slot.
    pub first: Slot,
    /// When the newest slot was due.
    pub last: Timestamp,
    /// The number of slots.
    pub count: u64,
}

/// A schedule's position. Store it in the same transaction as the runs made from its slots.
///
/// ```
/// use sexton_time::{Calendars, Cursor, Schedule, Timing};
///
/// let schedule = Schedule::new(Timing::Cron(vec!["0 9 * * *".parse()?]).into())?;
/// let calendars = Calendars::default();
/// let mut cursor = Cursor::new(&schedule, "2027-01-04T00:00Z".parse()?, &calendars);
///
/// let wake = cursor.wake(&schedule, &calendars).unwrap();
/// assert_eq!(wake.to_string(), "2027-01-04T09:00:00Z");
/// assert_eq!(cursor.take(&schedule, &calendars, wake).map(|slot| slot.at), Some(wake));
/// assert_eq!(cursor.take(&schedule, &calendars, wake), None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cursor {
    next: Second,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stored: Vec<ShiftedForward>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    early: Vec<ShiftedBack>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    counted: Vec<SettledBusinessDay>,
}

impl Cursor {
    fn at(next: Second) -> Self {
        Self { next, stored: Vec::new(), early: Vec::new(), counted: Vec::new() }
    }

    /// Starts a cursor for a newly deployed schedule. A slot at `from` fires, and nothing earlier
    /// does, shifted or not.
    pub fn new(schedule: &Schedule, from: Timestamp, calendars: &Calendars) -> Self {
        let mut cursor = Self::at(Second::MIN);
        cursor.restart(schedule, from, calendars);
        cursor
    }

    /// Starts a cursor for a preview or a backfill. It gives every slot that runs at or after
    /// `from`, including those shifted forward from earlier days.
    pub fn covering(schedule: &Schedule, from: Timestamp, calendars: &Calendars) -> Self {
        let rule = &schedule.spec().calendar;
        if rule.shift != Shift::NextBusinessDay {
            return Self::new(schedule, from, calendars);
        }
        let today = schedule.zone().day_at(ceil(from) - MAX_CLOCK_CHANGE - 1);
        let since = match rule.business_day_from(today, -1, calendars) {
            Found::Day(day) => day,
            _ => (today - MAX_SHIFT_DAYS).max(FIRST_DAY),
        };
        let mut cursor = Self::at(midnight(since - 1).min(ceil(from)));
        cursor.advance(schedule, calendars, ceil(from));
        cursor
    }

    /// Moves the cursor to `from` after an edit or a resume, dropping the slots in between. No slot
    /// is given out again, and slots already shifted forward to `from` or later are kept.
    pub fn restart(&mut self, schedule: &Schedule, from: Timestamp, calendars: &Calendars) {
        let from = ceil(from);
        self.next = self.next.max(from);
        self.early.retain(|early| early.waived_to.is_none());
        self.forget_before(schedule, calendars, from);
        if schedule.spec().calendar.shift == Shift::PreviousBusinessDay {
            let mut waived = Vec::new();
            Scan::new(self, schedule, calendars).until(from - 1, |group| {
                if let Outcome::Shifted(to) = group.outcome {
                    waived.extend(
                        group
                            .split(schedule, from)
                            .0
                            .map(|it| ShiftedBack::of(schedule, group.day, it, Some(to))),
                    );
                }
            });
            ShiftedBack::add(&mut self.early, waived);
        }
    }

    /// Returns the next slot, due or not, without moving the cursor.
    pub fn peek(&self, schedule: &Schedule, calendars: &Calendars) -> Option<Slot> {
        self.first_slot(schedule, calendars, Second::MAX, true)
    }

    /// Returns when [`take`](Self::take) must next be called, or `None` if the schedule has ended.
    ///
    /// Usually that is the next slot's time. It is earlier if a blocked slot passes first: `take`
    /// then returns nothing, but records that slot, so that a later change to the calendars cannot
    /// revive or move it.
    pub fn wake(&self, schedule: &Schedule, calendars: &Calendars) -> Option<Timestamp> {
        // An update can change even the built-in holidays.
        let may_change = schedule.calendar_names().any(|name| name.kind != Kind::Weekends);
        let stored = self.stored.iter().filter_map(|stored| stored.first_due(schedule));
        let mut soonest = stored.min().unwrap_or(Second::MAX);
        Scan::new(self, schedule, calendars).search(soonest, SEARCH_DAYS, |group| {
            let passes = match group.outcome {
                _ if group.is_stored => false,
                Outcome::Shifted(to) => to > group.day,
                Outcome::Dropped | Outcome::Unlisted => may_change,
                Outcome::Closed(_) => true,
                Outcome::Kept | Outcome::Uncovered(_) => false,
            };
            if passes {
                soonest = soonest.min(group.slots.first());
            } else {
                group.after_shift(schedule, |slots| soonest = soonest.min(slots.first()));
            }
            soonest
        });
        (soonest < Second::MAX).then(|| timestamp(soonest))
    }

    /// Returns the oldest slot that is due by `now`, and moves the cursor past it. If none is due,
    /// moves the cursor past `now`, which settles the blocked slots up to then.
    pub fn take(
        &mut self,
        schedule: &Schedule,
        calendars: &Calendars,
        now: Timestamp,
    ) -> Option<Slot> {
        let slot = self.first_slot(schedule, calendars, floor(now), true);
        self.advance(schedule, calendars, floor(slot.as_ref().map_or(now, |slot| slot.at)) + 1);
        slot
    }

    /// Takes the next slot for which the calendars have data, due or not.
    fn take_covered(&mut self, schedule: &Schedule, calendars: &Calendars) -> Option<Slot> {
        let end =
            schedule.last_day_with_data(calendars).map_or(Second::MAX, |last| midnight(last + 3));
        let slot = self.first_slot(schedule, calendars, end, false)?;
        self.advance(schedule, calendars, floor(slot.at) + 1);
        Some(slot)
    }

    /// Skips every slot that is due before `before`, and summarises them. The cost grows with days,
    /// not slots.
    pub fn skip_before(
        &mut self,
        schedule: &Schedule,
        calendars: &Calendars,
        before: Timestamp,
    ) -> Option<Stretch> {
        let before = ceil(before);
        let mut sets = Vec::new();
        Scan::new(self, schedule, calendars).until(before - 1, |group| {
            group.after_shift(schedule, |slots| sets.extend(slots.during(Second::MIN..before)));
        });
        let stretch = SlotSummary::of(sets).and_then(|SlotSummary { first, last, count }| {
            Some(Stretch {
                first: self.first_slot(schedule, calendars, first, true)?,
                last: timestamp(last),
                count,
            })
        });
        self.advance(schedule, calendars, before);
        stretch
    }

    /// Returns the time of the newest slot that is due by `now`. The cost grows with days, not
    /// slots.
    pub fn last_due(
        &self,
        schedule: &Schedule,
        calendars: &Calendars,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let (now, mut last) = (floor(now), None);
        Scan::new(self, schedule, calendars).until(now, |group| {
            group.after_shift(schedule, |slots| {
                last = last.max(slots.during(Second::MIN..now + 1).map(|it| it.last()))
            });
        });
        last.map(timestamp)
    }

    /// Returns the first slot, if it runs by `limit`. `uncovered` says whether slots on days
    /// without calendar data count.
    fn first_slot(
        &self,
        schedule: &Schedule,
        calendars: &Calendars,
        limit: Second,
        uncovered: bool,
    ) -> Option<Slot> {
        let (mut at, mut found) = (limit, None::<Slot>);
        Scan::new(self, schedule, calendars).search(limit, SEARCH_DAYS, |group| {
            if !uncovered && matches!(group.outcome, Outcome::Uncovered(_)) {
                return at;
            }
            group.after_shift(schedule, |due| {
                let first = due.first();
                if first < at {
                    (at, found) = (first, None);
                }
                for wall in
                    due.during(at..at.saturating_add(1)).into_iter().flat_map(|it| it.walls())
                {
                    let unshifted = timestamp(group.slots.instant(wall));
                    let slot = found.get_or_insert_with(|| Slot::new(at, unshifted, group));
                    slot.join(unshifted, group);
                    slot.run_times
                        .extend(schedule.run_times().iter().find(|time| **time == time_of(wall)));
                }
            });
            at
        });
        found.map(Slot::sorted)
    }

    /// Moves the cursor to `until`, and updates its records of shifted slots and business days.
    fn advance(&mut self, schedule: &Schedule, calendars: &Calendars, until: Second) {
        let counts = !schedule.business_days().is_empty();
        let (mut stored, mut early, mut counted) = (Vec::new(), Vec::new(), Vec::new());
        if counts || schedule.spec().calendar.shift != Shift::None {
            Scan::new(self, schedule, calendars).until(until - 1, |group| match group.outcome {
                _ if group.is_stored => {}
                Outcome::Shifted(to) if to < group.day => {
                    early.extend(
                        group
                            .split(schedule, until)
                            .0
                            .map(|it| ShiftedBack::of(schedule, group.day, it, None)),
                    );
                }
                Outcome::Shifted(to) => {
                    let passed =
                        group.split(schedule, until).1.and_then(|it| it.during(Second::MIN..until));
                    stored.extend(passed.map(|slots| ShiftedForward::of(group.day, slots, to)));
                }
                Outcome::Kept if counts => {
                    if let Some(slots) = group.slots.during(Second::MIN..until) {
                        counted.push((group.day, slots.last_wall()));
                    }
                }
                _ => {}
            });
        }
        stored.into_iter().for_each(|new| ShiftedForward::add(&mut self.stored, new));
        ShiftedBack::add(&mut self.early, early);
        for (day, wall) in counted {
            SettledBusinessDay::add(&mut self.counted, schedule, calendars, day, wall);
        }
        self.next = self.next.max(until);
        self.forget_before(schedule, calendars, until);
    }

    /// Drops the `stored` slots that are due before `instant`, and the `early` ones that have
    /// passed.
    fn forget_before(&mut self, schedule: &Schedule, calendars: &Calendars, instant: Second) {
        self.stored.retain_mut(|stored| stored.keep_from(instant, schedule, calendars));
        if !self.early.is_empty() {
            let today = self.first_day(schedule);
            self.early.retain(|early| early.last >= today);
        }
    }

    /// The first day that can have an unsettled slot.
    fn first_day(&self, schedule: &Schedule) -> Day {
        schedule.zone().day_at(self.next.saturating_sub(MAX_CLOCK_CHANGE + 1))
    }
}

impl Slot {
    fn new(at: Second, unshifted: Timestamp, group: &SlotGroup<'_>) -> Self {
        let uncovered = match group.outcome {
            Outcome::Uncovered(name) => Some(name.to_owned()),
            _ => None,
        };
        Self {
            at: timestamp(at),
            unshifted,
            stands_for: Vec::new(),
            run_times: Vec::new(),
            uncovered,
        }
    }

    /// Merges in another slot that runs at the same instant.
    fn join(&mut self, unshifted: Timestamp, group: &SlotGroup<'_>) {
        self.unshifted = self.unshifted.min(unshifted);
        if matches!(group.outcome, Outcome::Shifted(_)) {
            self.stands_for.push(unshifted);
        }
        if !matches!(group.outcome, Outcome::Uncovered(_)) {
            self.uncovered = None;
        }
    }

    fn sorted(mut self) -> Self {
        self.stands_for.sort_unstable();
        self.stands_for.dedup();
        self.run_times.sort_unstable();
        self.run_times.dedup();
        self
    }
}
