//! The days and times that each timing gives, before bounds, markets and calendars.

use super::{Origin, Schedule};
use crate::{
    CalendarName, Calendars, Days, Interval, Moment, Period, Timing,
    calendar::business::DayStatus,
    day::{DAY, Day, Second, WallTime, date_of, numbered_days, wall_of, weekday_of},
    pattern::{Grid, Pattern},
    slot_set::SlotSet,
    zone::DayClock,
};

/// How far a search for a numbered day looks.
const SEARCH_DAYS: Day = 50 * 366;

impl Schedule {
    /// Returns the first day in `from..=until`, and within `start` and `end`, that may have a slot.
    pub(crate) fn next_day(&self, from: Day, until: Day, calendars: &Calendars) -> Option<Day> {
        let (first, last) = self.bounds().days;
        self.next_timing_day(from.max(first), until.min(last), calendars)
    }

    pub(super) fn next_timing_day(
        &self,
        from: Day,
        until: Day,
        calendars: &Calendars,
    ) -> Option<Day> {
        let origin = self.bounds().origin;
        let mut days = from..=until;
        let found = match &self.spec().timing {
            _ if from > until => None,
            None
            | Some(
                Timing::Hourly { .. } | Timing::Between { .. } | Timing::At { on: Days::Every, .. },
            ) => Some(from),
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
            Some(Timing::At { on, period, .. }) => {
                let periods = std::iter::successors(Some(from), |day| Some(period.of(*day).end));
                let is_ahead = |day: &Day| *day >= from;
                periods.take_while(|day| *day <= until.min(from + SEARCH_DAYS)).find_map(|day| {
                    match on {
                        Days::MonthDays(on) => {
                            numbered_days(period.of(day), on).filter(is_ahead).min()
                        }
                        _ => self
                            .numbered_business_days(day, calendars)
                            .map(|(_, day)| day)
                            .filter(is_ahead)
                            .min(),
                    }
                })
            }
            Some(Timing::Rrule(_)) => self.0.series.as_ref()?.next_day(from, until),
            Some(Timing::Once(_)) => Some(origin.day),
        };
        found.filter(|day| (from..=until).contains(day))
    }

    /// Pairs each number in `business_days` with the day that it selects in the period of `day`.
    pub(crate) fn numbered_business_days(
        &self,
        day: Day,
        calendars: &Calendars,
    ) -> impl Iterator<Item = (i32, Day)> {
        let is_business =
            |day: &Day| self.spec().calendar.business_status(*day, calendars) != DayStatus::Blocked;
        self.business_days().iter().filter_map(move |&nth| {
            let (mut days, skip) =
                (self.period().of(day).filter(is_business), nth.unsigned_abs() as usize - 1);
            Some((nth, if nth < 0 { days.nth_back(skip) } else { days.nth(skip) }?))
        })
    }

    /// A calendar that lacks data for a day that was counted to number `day`, if the schedule has
    /// `business_days`. The day may then have another number.
    pub(crate) fn uncounted(&self, day: Day, calendars: &Calendars) -> Option<&CalendarName> {
        if self.business_days().is_empty() {
            return None;
        }
        let (rule, period) = (&self.spec().calendar, self.period().of(day));
        let mut coverage = rule.skip_on.iter().filter_map(|name| calendars.coverage(name));
        if coverage.all(|it| it.contains(period.start) && it.contains(period.end - 1)) {
            return None;
        }
        let numbers = self.numbered_business_days(day, calendars).filter(|(_, on)| *on == day);
        let gaps = numbers.map(|(nth, _)| {
            let mut counted = if nth < 0 { day..period.end } else { period.start..day };
            counted.find_map(|day| match rule.business_status(day, calendars) {
                DayStatus::Uncovered(name) => Some(name),
                _ => None,
            })
        });
        gaps.reduce(Option::and).flatten()
    }

    pub(crate) fn period(&self) -> &Period {
        match &self.spec().timing {
            Some(Timing::At { period, .. }) => period,
            _ => &Period::Month,
        }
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
        let Origin { instant, wall, .. } = self.bounds().origin;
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
            Some(Timing::Between { every, between, days }) => {
                between.slot_sets((every.seconds(), *days), (day, clock), self.zone(), visit)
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
