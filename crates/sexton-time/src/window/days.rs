//! Decides each date's open hours, by the precedence that the parent module describes.

use std::ops::Range;

use super::{Dates, Rules};
use crate::{
    CalendarName, Calendars, Weekdays,
    calendar::Entry,
    day::{DAY, Day, WallTime, weekday_of},
};

/// What decided a date's hours. A number is an index into `special_hours`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DecidedBy<'a> {
    Regular,
    Opened(usize),
    Closed(usize),
    Holiday(&'a CalendarName, &'a str),
    Uncovered(&'a CalendarName),
}

/// Decides the hours of consecutive days. Call `decide` in order, from the first day.
pub(super) struct DayDecider<'a> {
    rules: &'a Rules,
    calendars: &'a Calendars,
    last: Day,
    /// The next date of each recurring entry, so that a rare one is not searched for every day.
    upcoming: Vec<Day>,
    yesterday_was_regular: bool,
}

impl<'a> DayDecider<'a> {
    pub fn new(rules: &'a Rules, calendars: &'a Calendars, first: Day, last: Day) -> Self {
        let upcoming = vec![Day::MIN; rules.special.len()];
        let mut days = Self { rules, calendars, last, upcoming, yesterday_was_regular: false };
        days.yesterday_was_regular = days.special(first - 1).is_none();
        days
    }

    /// Returns what decided `day`, and its open ranges, which may be unsorted and may overlap.
    pub fn decide(&mut self, day: Day) -> (DecidedBy<'a>, Vec<Range<WallTime>>) {
        let special = self.special(day);
        let overnight = std::mem::replace(&mut self.yesterday_was_regular, special.is_none());
        special.unwrap_or_else(|| {
            let today = weekday_of(day);
            let parts = self.rules.regular.iter().map(|period| match period.day.until(today) {
                0 => period.walls.start..period.walls.end.min(DAY),
                1 if overnight => 0..period.walls.end - DAY,
                _ => 0..0,
            });
            (DecidedBy::Regular, parts.filter(|walls| !walls.is_empty()).collect())
        })
    }

    /// Decides `day` by special entries and `closed_on`. Returns `None` if the regular hours apply.
    fn special(&mut self, day: Day) -> Option<(DecidedBy<'a>, Vec<Range<WallTime>>)> {
        let (mut dated, mut recurring) = (Vec::new(), Vec::new());
        for (index, (entry, next)) in self.rules.special.iter().zip(&mut self.upcoming).enumerate()
        {
            match &entry.dates {
                Dates::Dated(days) => dated.extend(days.contains(&day).then_some(index)),
                Dates::Recurring(series) => {
                    if *next < day {
                        *next = series.next_day(day, self.last).unwrap_or(Day::MAX);
                    }
                    recurring.extend((*next == day).then_some(index));
                }
            }
        }
        self.combine(&dated)
            .or_else(|| Some((self.holiday(day)?, Vec::new())))
            .or_else(|| self.combine(&recurring))
    }

    /// Combines entries of equal precedence: a closing entry wins, and open ones add up.
    fn combine(&self, entries: &[usize]) -> Option<(DecidedBy<'a>, Vec<Range<WallTime>>)> {
        let open = |index: &usize| self.rules.special[*index].open.clone();
        Some(match entries.iter().find(|index| open(index).is_none()) {
            Some(closing) => (DecidedBy::Closed(*closing), Vec::new()),
            None => {
                (DecidedBy::Opened(*entries.first()?), entries.iter().filter_map(open).collect())
            }
        })
    }

    fn holiday(&self, day: Day) -> Option<DecidedBy<'a>> {
        self.rules.spec.closed_on.iter().find_map(|name| {
            match self.calendars.entry(name, day, Weekdays::SATURDAY_AND_SUNDAY) {
                Entry::Clear => None,
                Entry::Blocked(label) => Some(DecidedBy::Holiday(name, label)),
                Entry::Uncovered => Some(DecidedBy::Uncovered(name)),
            }
        })
    }
}
