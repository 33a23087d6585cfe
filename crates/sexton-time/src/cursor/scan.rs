//! Walks the slots that a cursor has not settled, a day at a time.
//!
//! Slots are visited in groups: first the cursor's `stored` ones, then each day's in order of day.
//! That is not the order in which they run, because of shifts, and two groups may share an instant.
//! Callers take the minimum or merge as they need.

use super::{Cursor, records::SettledBusinessDay};
use crate::{
    Calendars, Schedule, Shift,
    calendar::business::{Found, MAX_SHIFT_DAYS},
    day::{DAY, Day, LAST_DAY, Second},
    schedule::outcome::{DayClassifier, Outcome},
    slot_set::SlotSet,
    zone::MAX_CLOCK_CHANGE,
};

/// How many days with slots a search examines before it treats the schedule as ended.
pub(super) const SEARCH_DAYS: u32 = 20_000;

/// Slots of one day that have the same outcome.
pub(super) struct SlotGroup<'a> {
    pub day: Day,
    /// The slots, at their unshifted times.
    pub slots: SlotSet,
    pub outcome: Outcome<'a>,
    /// Whether the group comes from the cursor's `stored` records.
    pub is_stored: bool,
}

impl SlotGroup<'_> {
    /// Visits the slots at the instants when they run, after any shift. Visits nothing if they are
    /// dropped or the exchange is closed.
    pub fn after_shift(&self, schedule: &Schedule, mut visit: impl FnMut(SlotSet)) {
        let SlotSet { pattern, lo, hi, .. } = self.slots;
        match self.outcome {
            Outcome::Kept | Outcome::Uncovered(_) => visit(self.slots),
            Outcome::Shifted(to) => {
                SlotSet::fixed(pattern, lo..hi, schedule.zone().clock(to)).for_each(visit)
            }
            Outcome::Dropped | Outcome::Unlisted | Outcome::Closed(_) => {}
        }
    }

    /// Splits a shifted group into the slots that run before `instant` and the rest, both at their
    /// unshifted times. Both are `None` if the group is not shifted.
    pub fn split(
        &self,
        schedule: &Schedule,
        instant: Second,
    ) -> (Option<SlotSet>, Option<SlotSet>) {
        let Outcome::Shifted(to) = self.outcome else { return (None, None) };
        let cut = schedule.zone().clock(to).first_wall_from(instant);
        (self.slots.within(0..cut), self.slots.within(cut..DAY))
    }
}

pub(super) struct Scan<'a> {
    cursor: &'a Cursor,
    schedule: &'a Schedule,
    calendars: &'a Calendars,
}

impl<'a> Scan<'a> {
    pub fn new(cursor: &'a Cursor, schedule: &'a Schedule, calendars: &'a Calendars) -> Self {
        Self { cursor, schedule, calendars }
    }

    /// Visits every group with a slot that passes or runs by `horizon`. It may visit later groups
    /// too.
    pub fn until(&self, horizon: Second, mut visit: impl FnMut(&SlotGroup<'a>)) {
        self.search(horizon, u32::MAX, |group| {
            visit(group);
            horizon
        });
    }

    /// Like [`until`](Self::until), but examines at most `days` days. `visit` returns the new
    /// horizon, so it can end the search early.
    pub fn search(
        &self,
        mut horizon: Second,
        days: u32,
        mut visit: impl FnMut(&SlotGroup<'a>) -> Second,
    ) {
        let Self { cursor, schedule, calendars } = *self;
        for group in cursor.stored.iter().flat_map(|stored| stored.groups(schedule, calendars)) {
            horizon = visit(&group);
        }
        let mut classifier = DayClassifier::new(schedule, calendars);
        let (mut from, mut last_day) = (cursor.first_day(schedule), self.last_day(horizon));
        for _ in 0..days {
            let Some(day) = schedule.next_day(from, last_day, calendars) else { break };
            let (before, start) = (
                horizon,
                SettledBusinessDay::first_wall(&cursor.counted, schedule, calendars, day),
            );
            classifier.slot_sets(day, |slots, outcome| {
                let ahead = slots.during(cursor.next..Second::MAX);
                if let Some(slots) =
                    ahead.and_then(|it| if start > 0 { it.within(start..DAY) } else { ahead })
                {
                    self.unsettled(
                        SlotGroup { day, slots, outcome, is_stored: false },
                        0,
                        &mut |group| horizon = visit(group),
                    );
                }
            });
            if horizon != before {
                last_day = self.last_day(horizon);
            }
            from = day + 1;
        }
    }

    /// Returns the last day whose slots can pass or run by `horizon`.
    fn last_day(&self, horizon: Second) -> Day {
        if horizon == Second::MAX {
            return LAST_DAY;
        }
        let (day, rule) = (
            self.schedule.zone().day_at(horizon + MAX_CLOCK_CHANGE),
            &self.schedule.spec().calendar,
        );
        if rule.shift != Shift::PreviousBusinessDay {
            return day;
        }
        match rule.business_day_from(day, 1, self.calendars) {
            Found::Day(next) => next - 1,
            Found::Nothing | Found::Uncovered(_) => day + MAX_SHIFT_DAYS,
        }
    }

    /// Visits `group` without the slots in the cursor's `early` records from `index` on. Waived
    /// slots are visited as `Dropped`, so that the cursor still wakes to settle them.
    fn unsettled(&self, group: SlotGroup<'a>, index: usize, visit: &mut dyn FnMut(&SlotGroup<'a>)) {
        let mut rest = self.cursor.early.iter().enumerate().skip(index);
        let Some((index, early)) = rest.find(|(_, early)| early.applies_to(&group)) else {
            return visit(&group);
        };
        for slots in
            [0..early.lo, early.hi..DAY].into_iter().filter_map(|walls| group.slots.within(walls))
        {
            self.unsettled(SlotGroup { slots, ..group }, index + 1, visit);
        }
        if let (Some(_), Some(slots)) = (early.waived_to, group.slots.within(early.lo..early.hi)) {
            visit(&SlotGroup { slots, outcome: Outcome::Dropped, ..group });
        }
    }
}
