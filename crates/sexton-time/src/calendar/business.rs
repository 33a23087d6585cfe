//! Business days: those outside the weekend that no calendar blocks.

use jiff::civil::Date;

use super::{BlockedDay, Calendars, Entry};
use crate::{
    CalendarName, CalendarRule, Error,
    day::{Day, FIRST_DAY, LAST_DAY, date_of, day_of, weekday_of},
};

/// How many days a shift searches for a business day before it gives up.
pub(crate) const MAX_SHIFT_DAYS: Day = 366;

/// The combined answer of a rule's calendars for a day. `Blocked` wins over `Uncovered`, which
/// names a calendar that has no data for the day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DayStatus<'a> {
    Clear,
    Blocked,
    Uncovered(&'a CalendarName),
}

/// The outcome of looking for a business day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Found<'a> {
    Day(Day),
    Nothing,
    Uncovered(&'a CalendarName),
}

impl CalendarRule {
    /// The calendars of `only_on`, then those of `skip_on`.
    pub fn names(&self) -> impl Iterator<Item = &CalendarName> {
        self.only_on.iter().chain(&self.skip_on)
    }

    /// What `only_on` says of a day: `Clear` if one of its calendars lists the day, or it has none.
    pub(crate) fn listing(&self, day: Day, calendars: &Calendars) -> DayStatus<'_> {
        match self.status_in(&self.only_on, day, calendars) {
            DayStatus::Blocked => DayStatus::Clear,
            DayStatus::Clear if !self.only_on.is_empty() => DayStatus::Blocked,
            status => status,
        }
    }

    pub(crate) fn status(&self, day: Day, calendars: &Calendars) -> DayStatus<'_> {
        self.status_in(&self.skip_on, day, calendars)
    }

    fn status_in<'a>(
        &self,
        names: &'a [CalendarName],
        day: Day,
        calendars: &Calendars,
    ) -> DayStatus<'a> {
        let mut status = DayStatus::Clear;
        for name in names {
            match calendars.entry(name, day, self.weekend) {
                Entry::Blocked(_) => return DayStatus::Blocked,
                Entry::Uncovered => status = DayStatus::Uncovered(name),
                Entry::Clear => {}
            }
        }
        status
    }

    /// As [`status`](Self::status), with the weekend blocked too.
    pub(crate) fn business_status(&self, day: Day, calendars: &Calendars) -> DayStatus<'_> {
        if self.weekend.contains(weekday_of(day)) {
            DayStatus::Blocked
        } else {
            self.status(day, calendars)
        }
    }

    /// Finds the nearest business day after `day`, or before it if `step` is -1.
    pub(crate) fn business_day_from(
        &self,
        day: Day,
        step: Day,
        calendars: &Calendars,
    ) -> Found<'_> {
        let days = (1..=MAX_SHIFT_DAYS).map(|distance| day + distance * step);
        days.take_while(|day| (FIRST_DAY..=LAST_DAY).contains(day))
            .find_map(|day| match self.business_status(day, calendars) {
                DayStatus::Clear => Some(Found::Day(day)),
                DayStatus::Uncovered(name) => Some(Found::Uncovered(name)),
                DayStatus::Blocked => None,
            })
            .unwrap_or(Found::Nothing)
    }

    /// Whether `date` is a business day. A day that a calendar does not cover is an error.
    pub fn is_business_day(&self, date: Date, calendars: &Calendars) -> Result<bool, Error> {
        match self.business_status(day_of(date), calendars) {
            DayStatus::Uncovered(name) => Err(no_coverage(name, date)),
            status => Ok(status == DayStatus::Clear),
        }
    }

    /// Moves `count` business days forward from `date`, or back if `count` is negative.
    ///
    /// ```
    /// use jiff::civil::date;
    /// use sexton_time::{CalendarRule, Calendars};
    ///
    /// let rule = CalendarRule { skip_on: vec!["fi_public_holidays".parse()?], ..Default::default() };
    /// let before = rule.add_business_days(date(2025, 12, 29), -1, &Calendars::default())?;
    /// assert_eq!(before, date(2025, 12, 23));
    /// # Ok::<(), sexton_time::Error>(())
    /// ```
    pub fn add_business_days(
        &self,
        date: Date,
        count: i32,
        calendars: &Calendars,
    ) -> Result<Date, Error> {
        const MAX: u32 = 10_000;
        if count.unsigned_abs() > MAX {
            return Err(Error::invalid(format!(
                "cannot count {count} business days; the limit is {MAX}"
            )));
        }
        let step = |day, _| match self.business_day_from(day, count.signum(), calendars) {
            Found::Day(day) => Ok(day),
            Found::Uncovered(name) => Err(no_coverage(name, date_of(day + count.signum()))),
            Found::Nothing => Err(Error::invalid(format!(
                "there is no business day within {MAX_SHIFT_DAYS} days of {}",
                date_of(day)
            ))),
        };
        (0..count.abs()).try_fold(day_of(date), step).map(date_of)
    }

    /// Lists the days in `first..=last` that the rule's calendars block. A day that two calendars
    /// block is listed twice.
    pub fn blocked_days(&self, first: Date, last: Date, calendars: &Calendars) -> Vec<BlockedDay> {
        calendars.blocked_days(&self.skip_on, self.weekend, first, last)
    }
}

fn no_coverage(name: &CalendarName, date: Date) -> Error {
    Error::new(
        "no_coverage",
        format!("the calendar `{name}` does not cover the days around {date}"),
    )
}
