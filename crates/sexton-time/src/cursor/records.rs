//! What a cursor stores besides its position, so that a change to the calendars neither loses nor
//! repeats a slot.
//!
//! A record describes a range of slots and days, so a cursor stays small however dense its schedule
//! is. These types are stored: keep their serde names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scan::SlotGroup;
use crate::{
    Calendars, Schedule, Shift,
    day::{DAY, Day, Second, WallTime, midnight, wall_of},
    pattern::{Grid, Pattern},
    schedule::outcome::{DayClassifier, Outcome},
    slot_set::{Mapping, SlotSet},
};

/// Slots whose unshifted time has passed on a blocked day, and that wait to run on the day `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ShiftedForward {
    /// The first blocked day.
    day: Day,
    /// How many consecutive days, from `day`, have the same slots.
    days: Day,
    /// The first day's slots. `lo` rises as they run.
    #[serde(rename = "track")]
    slots: SlotSet,
    to: Day,
}

impl ShiftedForward {
    pub fn of(day: Day, slots: SlotSet, to: Day) -> Self {
        // Widen a bound to the edge of the day if that adds no slot, so that days with the same
        // slots compare equal and can be merged.
        let lo = if slots.pattern.rank(slots.lo) == 0 { 0 } else { slots.lo };
        let hi =
            if slots.pattern.rank(slots.hi) == slots.pattern.rank(DAY) { DAY } else { slots.hi };
        Self { day, days: 1, slots: SlotSet { lo, hi, ..slots }, to }
    }

    /// Adds one day's slots to `list`, merging them with a record of the same day or of the days
    /// just before where possible.
    pub fn add(list: &mut Vec<Self>, mut new: Self) {
        list.retain(|old| {
            !((old.day, old.days, old.to) == (new.day, 1, new.to) && new.slots.absorb(old.slots))
        });
        let follows = |old: &&mut Self| {
            (old.day + old.days, old.to) == (new.day, new.to)
                && old.slots_after(old.days) == new.slots
        };
        match list.iter_mut().find(follows) {
            Some(old) => old.days += 1,
            None => list.push(new),
        }
    }

    fn slots_after(&self, days: Day) -> SlotSet {
        SlotSet {
            pattern: self.slots.pattern.after_days(days),
            ..self.slots.moved_by(midnight(days))
        }
    }

    fn groups_with<'a>(self, outcome: Outcome<'a>) -> impl Iterator<Item = SlotGroup<'a>> {
        (0..self.days).filter_map(move |days| {
            let slots = self.slots_after(days).within(0..DAY)?;
            Some(SlotGroup { day: self.day + days, slots, outcome, is_stored: true })
        })
    }

    /// Decides where the slots run now. Lifting the blackout does not bring them earlier, but they
    /// move to a later day if `to` has since been blocked.
    fn outcome<'a>(&self, schedule: &'a Schedule, calendars: &'a Calendars) -> Outcome<'a> {
        match DayClassifier::new(schedule, calendars).outcome(self.to, Shift::NextBusinessDay) {
            Outcome::Kept | Outcome::Uncovered(_) => Outcome::Shifted(self.to),
            outcome => outcome,
        }
    }

    /// Returns one group for each of the record's days. A paused run time's slots are `Dropped`.
    pub fn groups<'a>(
        self,
        schedule: &'a Schedule,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = SlotGroup<'a>> {
        let mut paused = schedule.paused_run_times().iter();
        let is_paused =
            paused.any(|time| self.slots.pattern == Pattern::Grid(Grid::only(wall_of(*time))));
        self.groups_with(if is_paused {
            Outcome::Dropped
        } else {
            self.outcome(schedule, calendars)
        })
    }

    /// Returns when the first slot is due on `to`, even if that day is now blocked.
    pub fn first_due(self, schedule: &Schedule) -> Option<Second> {
        let first =
            self.groups_with(Outcome::Dropped).map(|group| group.slots.first_wall()).min()?;
        Some(schedule.zone().clock(self.to).resolve(first))
    }

    /// Drops the slots that are due before `instant`, and returns whether any remain.
    pub fn keep_from(
        &mut self,
        instant: Second,
        schedule: &Schedule,
        calendars: &Calendars,
    ) -> bool {
        if self.first_due(schedule).is_some_and(|first| first >= instant) {
            return true;
        }
        let Outcome::Shifted(to) = self.outcome(schedule, calendars) else { return false };
        self.to = to;
        self.slots.lo = self.slots.lo.max(schedule.zone().clock(to).first_wall_from(instant));
        self.first_due(schedule).is_some()
    }
}

/// Slots in `lo..hi` on the days `first..=last` that were shifted to an earlier day and are
/// settled, so they must not run again at their own time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ShiftedBack {
    first: Day,
    pub last: Day,
    pub lo: WallTime,
    pub hi: WallTime,
    /// Set if the slots never ran, because they were shifted to this day, which had passed when the
    /// cursor started or restarted. They can still run if their blackout is lifted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waived_to: Option<Day>,
}

impl ShiftedBack {
    pub fn of(schedule: &Schedule, day: Day, slots: SlotSet, waived_to: Option<Day>) -> Self {
        let last = match slots.mapping {
            Mapping::Midnight(_) => slots.last_wall(),
            // One slot stands for all the times that the clock change skipped, so cover the whole
            // gap.
            Mapping::Pinned(_) => schedule.zone().clock(day).jump().1,
        };
        Self { first: day, last: day, lo: slots.first_wall(), hi: last + 1, waived_to }
    }

    pub fn applies_to(&self, group: &SlotGroup<'_>) -> bool {
        (self.first..=self.last).contains(&group.day)
            && self
                .waived_to
                .is_none_or(|waived| matches!(group.outcome, Outcome::Shifted(to) if to <= waived))
    }

    /// Merges `new` into `list`, keeping one span of times for each day, and one record for
    /// consecutive days with the same span.
    pub fn add(list: &mut Vec<Self>, new: Vec<Self>) {
        if new.is_empty() {
            return;
        }
        let mut spans = BTreeMap::new();
        for early in list.drain(..).chain(new) {
            for day in early.first..=early.last {
                let (lo, hi) = spans.entry((early.waived_to, day)).or_insert((early.lo, early.hi));
                (*lo, *hi) = (early.lo.min(*lo), early.hi.max(*hi));
            }
        }
        for ((waived_to, day), (lo, hi)) in spans {
            match list.last_mut() {
                Some(it)
                    if (it.last + 1, it.lo, it.hi, it.waived_to) == (day, lo, hi, waived_to) =>
                {
                    it.last = day
                }
                _ => list.push(Self { first: day, last: day, lo, hi, waived_to }),
            }
        }
    }
}

/// Records that a period's `nth` business day has run its slots before the time `until`. Without
/// this, a blackout that renumbers the period's business days would run them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct SettledBusinessDay {
    /// The period's first day.
    #[serde(rename = "month")]
    period: Day,
    nth: i32,
    until: WallTime,
}

impl SettledBusinessDay {
    /// Records that the slot at `wall` on `day` is settled, and drops other periods' records.
    pub fn add(
        list: &mut Vec<Self>,
        schedule: &Schedule,
        calendars: &Calendars,
        day: Day,
        wall: WallTime,
    ) {
        let period = schedule.period().of(day).start;
        list.retain(|it| it.period == period);
        for (nth, _) in schedule.numbered_business_days(day, calendars).filter(|(_, on)| *on == day)
        {
            match list.iter_mut().find(|it| it.nth == nth) {
                Some(it) => it.until = it.until.max(wall + 1),
                None => list.push(Self { period, nth, until: wall + 1 }),
            }
        }
    }

    /// Returns the time from which the slots of `day` have not yet run under its business-day
    /// number.
    pub fn first_wall(
        list: &[Self],
        schedule: &Schedule,
        calendars: &Calendars,
        day: Day,
    ) -> WallTime {
        if list.first().is_none_or(|it| it.period != schedule.period().of(day).start) {
            return 0;
        }
        let numbers = schedule.numbered_business_days(day, calendars).filter(|(_, on)| *on == day);
        numbers
            .map(|(nth, _)| list.iter().find(|it| it.nth == nth).map_or(0, |it| it.until))
            .min()
            .unwrap_or(0)
    }
}
