//! Decides whether the calendars keep, shift or drop a day's slots.

use std::ops::Range;

use super::{Schedule, market::Trading};
use crate::{
    Calendars, Shift,
    calendar::business::{DayStatus, MAX_SHIFT_DAYS},
    day::{Day, Second},
    slot_set::{Mapping, SlotSet},
};

/// What happens to slots once the market and the calendars are applied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome<'a> {
    Kept,
    /// Shifted to this day.
    Shifted(Day),
    /// The day is blocked, and there is no shift or no business day within reach.
    Dropped,
    /// No calendar of `only_on` lists the day.
    Unlisted,
    /// Removed by the exchange's holiday or early close of this name.
    Closed(&'a str),
    /// The calendar or exchange of this name has no data for the day, or for the shift's target.
    Uncovered(&'a str),
}

/// Gives each day's slots their [`Outcome`]. It remembers the last run of non-business days, so
/// when days come in order a long blackout is crossed once, not once for each of its days.
pub(crate) struct DayClassifier<'a> {
    schedule: &'a Schedule,
    calendars: &'a Calendars,
    days_off: Range<Day>,
}

impl<'a> DayClassifier<'a> {
    pub fn new(schedule: &'a Schedule, calendars: &'a Calendars) -> Self {
        Self { schedule, calendars, days_off: 0..0 }
    }

    /// Visits the unshifted slots of `day` with their outcomes. `day` must come from
    /// `Schedule::next_day`.
    pub fn slot_sets(&mut self, day: Day, mut visit: impl FnMut(SlotSet, Outcome<'a>)) {
        let (schedule, mut of_day, mut shifted) = (self.schedule, None, Vec::new());
        schedule.slot_sets(day, self.calendars, &mut |slots, trading| {
            let mut of_day = || *of_day.get_or_insert_with(|| self.of_day(day));
            let outcome = match (trading, schedule.spec().market) {
                _ if of_day() == Outcome::Unlisted => Outcome::Unlisted,
                (Trading::Closed(name), _) => Outcome::Closed(name),
                (Trading::Uncovered, Some(market)) if of_day() != Outcome::Dropped => {
                    Outcome::Uncovered(market.exchange.code())
                }
                _ => of_day(),
            };
            match outcome {
                Outcome::Shifted(_) => shifted.push(slots),
                _ => visit(slots, outcome),
            }
        });
        if let Some(outcome) = of_day {
            self.merge_gap(day, &mut shifted);
            shifted.into_iter().for_each(|slots| visit(slots, outcome));
        }
    }

    /// Merges the times that a clock change puts on one instant, so that a shift does not turn that
    /// one slot into several. Keeps the earliest time, or none if the next day has its own slot at
    /// that instant.
    fn merge_gap(&self, day: Day, sets: &mut Vec<SlotSet>) {
        let pinned = sets.iter().filter(|slots| matches!(slots.mapping, Mapping::Pinned(_)));
        let Some(earliest) = pinned.min_by_key(|slots| slots.first_wall()).copied() else { return };
        let (at, wall) = (earliest.first(), earliest.first_wall());
        let others =
            sets.iter().flat_map(|it| [it.during(Second::MIN..at), it.during(at + 1..Second::MAX)]);
        *sets = others.flatten().collect();
        let mut is_tomorrows = false;
        if self.schedule.next_day(day + 1, day + 1, self.calendars).is_some() {
            self.schedule.slot_sets(day + 1, self.calendars, &mut |slots, _| {
                is_tomorrows |= slots.first() == at
            });
        }
        sets.extend(earliest.within(wall..wall + 1).filter(|_| !is_tomorrows));
    }

    /// Applies `only_on`, then `skip_on` and the shift.
    fn of_day(&mut self, day: Day) -> Outcome<'a> {
        let (schedule, calendars) = (self.schedule, self.calendars);
        let rule = &schedule.spec().calendar;
        let lacks_data = match rule.listing(day, calendars) {
            DayStatus::Blocked => return Outcome::Unlisted,
            DayStatus::Uncovered(name) => Some(name),
            DayStatus::Clear => schedule.uncounted(day, calendars),
        };
        match (self.outcome(day, rule.shift), lacks_data) {
            (Outcome::Kept | Outcome::Shifted(_), Some(name)) => Outcome::Uncovered(name.as_str()),
            (outcome, _) => outcome,
        }
    }

    /// Returns what `skip_on` does to slots on `day` under `shift`.
    pub fn outcome(&mut self, day: Day, shift: Shift) -> Outcome<'a> {
        let rule = &self.schedule.spec().calendar;
        let step = match (rule.status(day, self.calendars), shift) {
            (DayStatus::Clear, _) => return Outcome::Kept,
            (DayStatus::Uncovered(name), _) => return Outcome::Uncovered(name.as_str()),
            (DayStatus::Blocked, Shift::None) => return Outcome::Dropped,
            (DayStatus::Blocked, Shift::NextBusinessDay) => 1,
            (DayStatus::Blocked, Shift::PreviousBusinessDay) => -1,
        };
        let status = |day| rule.business_status(day, self.calendars);
        let off = &mut self.days_off;
        if off.start <= day
            && day - off.end < MAX_SHIFT_DAYS
            && (off.end..day).all(|day| status(day) == DayStatus::Blocked)
        {
            off.end = off.end.max(day + 1);
        } else {
            *off = day..day + 1;
        }
        loop {
            let to = if step > 0 { off.end } else { off.start - 1 };
            match status(to) {
                _ if (to - day).abs() > MAX_SHIFT_DAYS => return Outcome::Dropped,
                DayStatus::Clear => return Outcome::Shifted(to),
                DayStatus::Uncovered(name) => return Outcome::Uncovered(name.as_str()),
                DayStatus::Blocked => *off = off.start.min(to)..off.end.max(to + 1),
            }
        }
    }
}
