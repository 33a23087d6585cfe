//! Computes the occurrences of a recurrence rule from a given start.
//!
//! A *period* is one day, week, month or year, according to `FREQ`. Periods are numbered, and
//! `INTERVAL` keeps every nth from the one that holds the start. The `BY...` parts test each day of
//! a kept period.
//!
//! - The kept periods are found by division, so a search costs the same however long ago the rule
//!   started. `COUNT` is converted to an end once, in [`Series::new`].
//! - The start is an occurrence only if the rule produces it.
//! - All times are wall times. The caller resolves clock changes.
//!
//! A rule may never match, as with 30 February, so a search gives up after [`SEARCH_DAYS`].

use std::ops::Range;

use jiff::civil::{Date, DateTime};

use super::{Frequency, Parts, Rrule};
use crate::{
    Moment, Zone,
    day::{DAY, Day, LAST_DAY, WallTime, date_of, day_of, floor, wall_of, weekday_of},
    pattern::Grid,
};

/// How many days one search examines. The rarest date recurs within 40 years.
const SEARCH_DAYS: i32 = 25_000;

/// A rule together with its start.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    rule: Parts,
    times: Grid,
    /// The number of the period that contains the start.
    origin: i32,
    first: (Day, WallTime),
    /// The exclusive end, from `UNTIL` or `COUNT`.
    end: (Day, WallTime),
}

/// Whether a `BY...` list accepts position `nth` of `length`. An empty list accepts any, and
/// negative numbers count from the end.
fn picks(wanted: &[i32], nth: i32, length: i32) -> bool {
    wanted.is_empty() || wanted.iter().any(|&it| it == nth || it == nth - length - 1)
}

impl Series {
    /// Takes the parts that the rule leaves out from `start`. An `UNTIL` in UTC is converted to
    /// `zone`.
    pub fn new(rule: &Rrule, start: DateTime, zone: &Zone) -> Self {
        let mut rule = Parts::clone(&rule.parts);
        if !rule.picks_days() {
            match rule.frequency {
                Frequency::Daily => {}
                Frequency::Weekly => rule.week_days = vec![(0, start.weekday())],
                Frequency::Monthly | Frequency::Yearly => {
                    rule.month_days = vec![start.day().into()]
                }
            }
            if rule.frequency == Frequency::Yearly && rule.months.is_empty() {
                rule.months = vec![start.month().into()];
            }
        }
        let set = |given: &[i32], default: i8| match given {
            [] => 1_u64 << default,
            _ => given.iter().fold(0, |set, bit| set | 1 << bit),
        };
        let times = Grid {
            hours: set(&rule.hours, start.hour()) as u32,
            minutes: set(&rule.minutes, start.minute()),
            seconds: set(&rule.seconds, start.second()),
        };
        let end = match rule.until {
            None => (LAST_DAY, DAY),
            Some(Moment::Date(date)) => (day_of(date), DAY),
            Some(Moment::Local(local)) => (day_of(local.date()), wall_of(local.time()) + 1),
            Some(Moment::Instant(instant)) => {
                let day = zone.day_at(floor(instant));
                (day, zone.clock(day).first_wall_from(floor(instant) + 1))
            }
        };
        let first = (day_of(start.date()), wall_of(start.time()));
        let mut series = Self { rule, times, origin: 0, first, end };
        series.origin = series.period_of(first.0);
        if let Some(count) = series.rule.count {
            series.end = series.end_after(count as i32);
        }
        series
    }

    /// Makes a series of whole days from `start`. `UNTIL` means the date as written, in no zone.
    pub fn of_days(rule: &Rrule, start: Date) -> Self {
        Self::new(rule, start.at(0, 0, 0, 0), &Zone::utc())
    }

    /// Returns the point just after the rule's `count`th occurrence. Counting stops after 400
    /// years.
    fn end_after(&self, mut count: i32) -> (Day, WallTime) {
        let horizon = (self.first.0 + 146_097).min(LAST_DAY);
        let mut end = self.first;
        let _ = self.walk(self.first.0, horizon, i32::MAX, |day, walls| {
            let (before, within) = (self.times.rank(walls.start), self.times.rank(walls.end));
            let taken = count.min(within - before);
            count -= taken;
            end = (day, self.times.nth(before + taken - 1) + 1);
            (count == 0).then_some(())
        });
        end
    }

    /// Returns an upper bound on the days of the series.
    pub fn last_day(&self) -> Day {
        self.end.0
    }

    pub fn times(&self) -> Grid {
        self.times
    }

    /// Returns the first day in `from..=until` that has an occurrence.
    pub fn next_day(&self, from: Day, until: Day) -> Option<Day> {
        self.walk(from, until, SEARCH_DAYS, |day, _| Some(day))
    }

    pub fn contains(&self, day: Day) -> bool {
        self.next_day(day, day).is_some()
    }

    /// Visits the ranges of `day` in which the rule's [`times`](Self::times) are occurrences.
    pub fn each_stretch(&self, day: Day, mut visit: impl FnMut(Range<WallTime>)) {
        self.walk(day, day, SEARCH_DAYS, |_, walls| {
            visit(walls);
            None::<()>
        });
    }

    /// Visits the occurrences in `from..=until` in order, as a day and a range of its times. Stops
    /// when `visit` returns `Some`, or after examining `budget` days.
    pub fn walk<T>(
        &self,
        from: Day,
        until: Day,
        mut budget: i32,
        mut visit: impl FnMut(Day, Range<WallTime>) -> Option<T>,
    ) -> Option<T> {
        let (from, until) = (from.max(self.first.0), until.min(self.end.0));
        let mut emit = |day: Day, walls: Range<WallTime>| {
            let start =
                if day == self.first.0 { walls.start.max(self.first.1) } else { walls.start };
            let end = if day == self.end.0 { walls.end.min(self.end.1) } else { walls.end };
            let produces =
                (from..=until).contains(&day) && self.times.rank(start) < self.times.rank(end);
            if produces { visit(day, start..end) } else { None }
        };
        let mut period = self.period_of(from);
        period += (self.origin - period).rem_euclid(self.rule.interval);
        while budget > 0 {
            let days = self.start_of(period)..self.start_of(period + 1);
            if days.start > until {
                break;
            }
            budget -= days.len() as i32;
            let found = if self.rule.positions.is_empty() {
                let days = days.start.max(from)..days.end.min(until + 1);
                days.filter(|day| self.matches(*day)).find_map(|day| emit(day, 0..DAY))
            } else {
                self.positioned(days).find_map(|(day, wall)| emit(day, wall..wall + 1))
            };
            if found.is_some() {
                return found;
            }
            period += self.rule.interval;
        }
        None
    }

    /// Returns the occurrences that `BYSETPOS` selects from a period.
    fn positioned(&self, period: Range<Day>) -> impl Iterator<Item = (Day, WallTime)> {
        let days: Vec<Day> = period.filter(|day| self.matches(*day)).collect();
        let (times, each_day) = (self.times, self.times.len());
        let total = days.len() as i32 * each_day;
        let ranks =
            self.rule.positions.iter().map(|&nth| if nth < 0 { total + nth } else { nth - 1 });
        let mut ranks: Vec<i32> = ranks.filter(|rank| (0..total).contains(rank)).collect();
        ranks.sort_unstable();
        ranks.dedup();
        ranks
            .into_iter()
            .map(move |rank| (days[(rank / each_day) as usize], times.nth(rank % each_day)))
    }

    /// Returns a day on which a week starts, by `WKST`. Weeks are numbered from it.
    fn week_origin(&self) -> Day {
        weekday_of(0).until(self.rule.week_start).into()
    }

    fn period_of(&self, day: Day) -> i32 {
        let date = date_of(day);
        match self.rule.frequency {
            Frequency::Daily => day,
            Frequency::Weekly => (day - self.week_origin()).div_euclid(7),
            Frequency::Monthly => i32::from(date.year()) * 12 + i32::from(date.month()) - 1,
            Frequency::Yearly => date.year().into(),
        }
    }

    fn start_of(&self, period: i32) -> Day {
        let first = |year: i32, month: i32| {
            Date::new(year as i16, month as i8, 1).map_or(LAST_DAY + 1, day_of)
        };
        match self.rule.frequency {
            Frequency::Daily => period,
            Frequency::Weekly => period * 7 + self.week_origin(),
            Frequency::Monthly => first(period / 12, period % 12 + 1),
            Frequency::Yearly => first(period, 1),
        }
    }

    fn matches(&self, day: Day) -> bool {
        let (rule, date) = (&self.rule, date_of(day));
        if !picks(&rule.months, date.month().into(), 12) {
            return false;
        }
        let in_month = (i32::from(date.day()), i32::from(date.days_in_month()));
        let in_year = (i32::from(date.day_of_year()), i32::from(date.days_in_year()));
        let whole_year = rule.frequency == Frequency::Yearly && rule.months.is_empty();
        let (nth, length) = if whole_year { in_year } else { in_month };
        let is_weekday = |&(wanted, weekday): &(i32, _)| {
            weekday == date.weekday()
                && [0, (nth + 6) / 7, -((length - nth) / 7 + 1)].contains(&wanted)
        };
        picks(&rule.month_days, in_month.0, in_month.1)
            && picks(&rule.year_days, in_year.0, in_year.1)
            && (rule.week_days.is_empty() || rule.week_days.iter().any(is_weekday))
            && (rule.weeks.is_empty() || self.matches_week(day))
    }

    /// Whether `BYWEEKNO` accepts `day`. A week belongs to the year that contains its fourth day.
    fn matches_week(&self, day: Day) -> bool {
        let fourth = date_of(day - (day - self.week_origin()).rem_euclid(7) + 3);
        let (nth, length) = (i32::from(fourth.day_of_year()), i32::from(fourth.days_in_year()));
        let week = (nth + 6) / 7;
        picks(&self.rule.weeks, week, week + (length - nth) / 7)
    }
}
