//! The days and times that each timing gives, before bounds, markets and calendars.

use super::{Origin, Schedule};
use crate::{
    Calendars, Days, Interval, Moment, Timing,
    calendar::business::DayStatus,
    day::{DAY, Day, Second, WallTime, date_of, is_month_day, month_of, wall_of, weekday_of},
    pattern::{Grid, Pattern},
    slot_set::SlotSet,
    zone::DayClock,
};

/// How many months a search for a business day looks at.
const SEARCH_MONTHS: usize = 600;

impl Schedule {
    /// Returns the first day in `from..=until`, and within `start` and `end`, that may have a slot.
    pub(crate) fn next_day(&self, from: Day, until: Day, calendars: &Calendars) -> Option<Day> {
        self.next_timing_day(from.max(self.0.days.0), until.min(self.0.days.1), calendars)
    }

    pub(super) fn next_timing_day(
        &self,
        from: Day,
        until: Day,
        calendars: &Calendars,
    ) -> Option<Day> {
        let origin = self.0.origin;
        let mut days = from..=until;
        let found = match &self.spec().timing {
            _ if from > until => None,
            None | Some(Timing::Hourly { .. } | Timing::At { on: Days::Every, .. }) => Some(from),
            Some(Timing::Cron(crons)) => crons
                .iter()
                .fold(None, |best, cron| cron.next_day(from, best.unwrap_or(until)).or(best)),
            Some(Timing::Every(Interval::Days(step))) => {
                Some(from + (origin.day - from).rem_euclid(*step as Day))
            }
            Some(Timing::Every(Interval::Seconds(step))) if *step <= DAY as u32 => Some(from),
            Some(Timing::Every(Interval::Seconds(step))) => {
                let start = self.zone().clock(from).resolve(0);
                let slot = start + (origin.instant - start).rem_euclid((*step).into());
                Some(self.zone().day_at(slot).max(from))
            }
            Some(Timing::At { on: Days::Weekdays(on), .. }) => {
                days.find(|day| on.contains(weekday_of(*day)))
            }
            Some(Timing::At { on: Days::MonthDays(on), .. }) => {
                days.find(|day| is_month_day(date_of(*day), on))
            }
            Some(Timing::At { on: Days::BusinessDays(_), .. }) => {
                let months = std::iter::successors(Some(from), |day| Some(month_of(*day).end));
                months.take(SEARCH_MONTHS).take_while(|day| *day <= until).find_map(|month| {
                    self.numbered_business_days(month, calendars)
                        .map(|(_, day)| day)
                        .filter(|day| *day >= from)
                        .min()
                })
            }
            Some(Timing::Rrule(_)) => self.0.series.as_ref()?.next_day(from, until),
            Some(Timing::Once(_)) => Some(origin.day),
        };
        found.filter(|day| (from..=until).contains(day))
    }

    /// Pairs each number in `business_days` with the day that it selects in the month of `day`.
    pub(crate) fn numbered_business_days(
        &self,
        day: Day,
        calendars: &Calendars,
    ) -> impl Iterator<Item = (i32, Day)> {
        let is_business =
            |day: &Day| self.spec().calendar.business_status(*day, calendars) != DayStatus::Blocked;
        self.business_days().iter().filter_map(move |&nth| {
            let (mut days, skip) =
                (month_of(day).filter(is_business), nth.unsigned_abs() as usize - 1);
            Some((nth, if nth < 0 { days.nth_back(skip) } else { days.nth(skip) }?))
        })
    }

    pub(crate) fn business_days(&self) -> &[i32] {
        match &self.spec().timing {
            Some(Timing::At { on: Days::BusinessDays(days), .. }) => days,
            _ => &[],
        }
    }

    /// Visits the timing's slots on `day`, which must come from
    /// [`next_timing_day`](Self::next_timing_day).
    pub(super) fn timing_sets(&self, day: Day, clock: DayClock, visit: &mut dyn FnMut(SlotSet)) {
        let Origin { instant, wall, .. } = self.0.origin;
        let fixed = |grid: Grid| SlotSet::fixed(Pattern::Grid(grid), 0..DAY, clock);
        let real = |grid: Grid| SlotSet::real(move |_| Pattern::Grid(grid), clock);
        let only = |wall: WallTime| fixed(Grid::only(wall));
        let steps = |period: Second| {
            SlotSet::real(
                move |midnight| Pattern::Step {
                    first: (instant - midnight).rem_euclid(period),
                    period,
                },
                clock,
            )
        };
        match &self.spec().timing {
            None => {}
            Some(Timing::Cron(crons)) => {
                for cron in
                    crons.iter().filter(|cron| crons.len() == 1 || cron.matches(date_of(day)))
                {
                    if cron.fixed {
                        fixed(cron.times).for_each(&mut *visit)
                    } else {
                        real(cron.times).for_each(&mut *visit)
                    }
                }
            }
            Some(Timing::Hourly { minute }) => real(hourly(*minute)).for_each(visit),
            Some(Timing::Every(Interval::Seconds(period))) => {
                steps((*period).into()).for_each(visit)
            }
            Some(Timing::Once(Moment::Instant(_))) => {
                real(Grid::only(wall)).filter(|slots| slots.first() == instant).for_each(visit);
            }
            Some(Timing::Every(Interval::Days(_)) | Timing::Once(_)) => only(wall).for_each(visit),
            Some(Timing::At { times, .. }) => {
                times.iter().flat_map(|time| only(wall_of(*time))).for_each(visit)
            }
            Some(Timing::Rrule(_)) => {
                let Some(series) = &self.0.series else { return };
                series.each_stretch(day, |walls| {
                    SlotSet::fixed(Pattern::Grid(series.times()), walls, clock)
                        .for_each(&mut *visit);
                });
            }
        }
    }
}

pub(super) fn hourly(minute: i32) -> Grid {
    Grid { hours: (1 << 24) - 1, minutes: 1 << minute, seconds: 1 }
}
