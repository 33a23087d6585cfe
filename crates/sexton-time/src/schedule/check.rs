//! Validates a schedule, and checks that it can ever fire.

use jiff::{SignedDuration, Timestamp, civil::date};

use super::Schedule;
use crate::{
    CalendarName, Calendars, Cursor, Days, Error, Interval, Market, Period, ScheduleSpec, Shift,
    Timing, Weekdays,
    calendar::{check_list, name::Kind},
    day::{Day, day_of, midnight, timestamp},
    format_duration, format_time,
    period::check_day_numbers,
    text::quoted,
};

const MAX_RUN_TIMES: usize = 20;
const MAX_CRONS: usize = 100;
const LONGEST_OFFSET: SignedDuration = SignedDuration::from_hours(24);

impl Timing {
    /// The timing's key in a workflow file.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Cron(_) => "cron",
            Self::Every(_) | Self::Between { .. } => "every",
            Self::Hourly { .. } => "hourly",
            Self::At { .. } => "at",
            Self::Rrule(_) => "rrule",
            Self::Once(_) => "once",
        }
    }
}

/// Returns the errors that can be found without searching for a slot.
pub(super) fn spec_errors(spec: &ScheduleSpec) -> Vec<Error> {
    let mut errors = check_list(&spec.calendar.skip_on, "calendar.skip_on");
    errors.extend(check_list(&spec.calendar.only_on, "calendar.only_on"));
    if spec.calendar.weekend == Weekdays::ALL {
        errors.push(
            Error::invalid("a weekend of all 7 days leaves no business day").at("calendar.weekend"),
        );
    }
    match (&spec.timing, spec.market) {
        (None, None) => errors.push(Error::new(
            "missing_timing",
            "a schedule needs one timing: `cron`, `every`, `hourly`, `at`, `rrule`, `once` or `market`",
        )),
        (_, Some(market)) => errors.extend(check_market(market, spec)),
        _ => {}
    }
    errors.extend(spec.timing.iter().flat_map(|timing| check_timing(timing, spec)));
    errors
}

fn check_market(Market { when, exchange, offset }: Market, spec: &ScheduleSpec) -> Vec<Error> {
    let mut errors = Vec::new();
    let mut refuse = |path: &str, message: String| errors.push(Error::invalid(message).at(path));
    match (&spec.timing, when.is_bell()) {
        (Some(timing), true) => refuse(
            timing.key(),
            format!(
                "`{}` cannot go with the market's `{when}` bell, which is a timing itself; to filter it, \
                 use `when: trading_days` or `when: hours`",
                timing.key()
            ),
        ),
        (None, false) => {
            refuse(
                "market.when",
                format!(
                    "`{when}` filters another timing; add one, such as `cron`, `every` or `at`"
                ),
            );
        }
        _ => {}
    }
    if let Some(zone) =
        spec.timezone.as_ref().filter(|zone| when.is_bell() && *zone != exchange.zone())
    {
        let own = exchange.zone();
        refuse(
            "timezone",
            format!("the bell of {exchange} rings in {own}, not `{zone}`; remove `timezone`"),
        );
    }
    let shown = format_duration(offset);
    if !when.is_bell() && !offset.is_zero() {
        refuse(
            "market.offset",
            format!("an offset (`{shown}`) is only for `when: open` and `when: close`"),
        );
    } else if offset.unsigned_abs() > LONGEST_OFFSET.unsigned_abs() || offset.subsec_nanos() != 0 {
        refuse(
            "market.offset",
            format!("`{shown}` must be whole seconds, and at most 24h either way"),
        );
    }
    errors
}

fn check_timing(timing: &Timing, spec: &ScheduleSpec) -> Vec<Error> {
    let refuse = |path: &str, message: String| vec![Error::invalid(message).at(path)];
    match timing {
        Timing::Cron(crons) if !(1..=MAX_CRONS).contains(&crons.len()) => {
            refuse("cron", format!("{} expressions; list 1 to {MAX_CRONS}", crons.len()))
        }
        Timing::Every(step @ (Interval::Seconds(0) | Interval::Days(0 | 36_526..))) => {
            refuse("every", format!("{step:?} is not between a second and 100 years"))
        }
        Timing::Between { every, .. } if !matches!(every, Interval::Seconds(1..=86_400)) => refuse(
            "every",
            format!("`{every}` cannot go with `between`, which starts afresh each day; use 1s to 24h"),
        ),
        Timing::Between { days, .. } if days.is_empty() => refuse("days", "list at least one day".to_owned()),
        Timing::Hourly { minute } if !(0..60).contains(minute) => {
            refuse("hourly.minute", format!("{minute} is not a minute; expected 0 to 59"))
        }
        Timing::Rrule(_) if spec.start.is_none() => refuse(
            "rrule",
            "an `rrule` needs `start`, such as `start: 2027-01-01T09:00`, which gives its first day and its time"
                .to_owned(),
        ),
        Timing::At { times, .. } if !(1..=MAX_RUN_TIMES).contains(&times.len()) => {
            refuse("at", format!("{} run times; list 1 to {MAX_RUN_TIMES}", times.len()))
        }
        Timing::At { times, on, period } => {
            let mut errors = match on {
                Days::Weekdays(days) if days.is_empty() => refuse("days", "list at least one day".to_owned()),
                Days::MonthDays(days) => check_day_numbers(days, period, "month_days"),
                Days::BusinessDays(days) => check_day_numbers(days, period, "business_days"),
                _ if *period != Period::Month => refuse("period", "`period` goes only with `month_days` or `business_days`".to_owned()),
                _ => Vec::new(),
            };
            for (index, time) in times.iter().enumerate() {
                let path = || format!("at[{index}]");
                if times[..index].contains(time) {
                    errors.push(Error::new("duplicate", format!("{} is listed twice", format_time(*time))).at(path()));
                } else if time.subsec_nanosecond() != 0 {
                    errors.push(Error::invalid(format!("{time} is not on a whole second")).at(path()));
                }
            }
            errors
        }
        _ => Vec::new(),
    }
}

impl Schedule {
    pub(super) fn timing_key(&self) -> &'static str {
        self.spec().timing.as_ref().map_or("market", Timing::key)
    }

    /// Returns the day from which checks search. This crate has no clock, so it is the schedule's
    /// start or, without one, a day early enough to see every kind of year before the schedule
    /// ends.
    fn first_checked_day(&self) -> Day {
        match (self.spec().start, &self.spec().timing) {
            (_, Some(Timing::Once(_))) => self.bounds().origin.day,
            (Some(_), _) => self.bounds().days.0,
            (None, _) => day_of(date(2000, 1, 1)).min(self.bounds().days.1 - 41 * 366),
        }
    }

    pub(super) fn check_fires(&self) -> Result<(), Error> {
        // The company can list any day in a calendar of its own.
        let is_own = |name: &CalendarName| matches!(name.kind, Kind::Custom | Kind::Blackouts);
        if self.spec().calendar.only_on.iter().any(is_own) {
            let mut unlimited = super::Compiled::clone(&self.0);
            unlimited.spec.calendar.only_on.clear();
            return Self(unlimited.into()).check_fires();
        }
        let (spec, calendars) = (self.spec(), Calendars::assuming_empty(self.calendar_names()));
        let first = self.first_checked_day();
        // A shift back can put the only slot before the first day.
        let lead = if spec.calendar.shift == Shift::PreviousBusinessDay { 367 } else { 1 };
        let from = timestamp(midnight(first - lead));
        if self.slots(from, &calendars).next().is_some()
            || self.begins_outside_the_data(from, &calendars)
        {
            return Ok(());
        }
        let unfiltered = ScheduleSpec { calendar: Default::default(), ..spec.clone() };
        let fires = |spec: &ScheduleSpec| {
            let schedule = super::Compiled::new(spec.clone()).map(|it| Self(it.into()));
            schedule.is_ok_and(|it| it.slots(from, &calendars).next().is_some())
        };
        let (path, why) = match (spec.start, spec.end, spec.market) {
            (Some(start), Some(end), _)
                if self.bounds().days.0 > self.bounds().days.1
                    || self.bounds().instants.is_empty() =>
            {
                ("end", format!("`end` ({end}) is before `start` ({start})"))
            }
            _ if self.calendar_names().next().is_some() && fires(&unfiltered) => {
                ("calendar", "its calendars block every one of its slots".to_owned())
            }
            (.., Some(market))
                if fires(&ScheduleSpec {
                    market: None,
                    timezone: Some(self.zone().clone()),
                    ..unfiltered
                }) =>
            {
                ("market", format!("{} is closed at every one of its slots", market.exchange))
            }
            (_, Some(end), _) => {
                ("end", format!("it has no slot between its start and its `end` ({end})"))
            }
            _ => (
                self.timing_key(),
                match &spec.timing {
                    Some(Timing::Cron(crons)) => {
                        format!("no date matches {}", quoted(&crons[0].to_string()))
                    }
                    Some(Timing::Rrule(rule)) => {
                        format!("{} gives no date from its `start`", quoted(&rule.to_string()))
                    }
                    Some(Timing::At { .. }) => {
                        format!("no {} has that many business days", self.period())
                    }
                    _ => "it has no slot from its `start`".to_owned(),
                },
            ),
        };
        Err(Error::new("never_fires", format!("the schedule never fires: {why}")).at(path))
    }

    /// Whether `start`, `end` or `once` puts the first slot on a day for which a calendar has no
    /// data. Such a schedule is accepted, since it may fire with newer data.
    fn begins_outside_the_data(&self, from: Timestamp, calendars: &Calendars) -> bool {
        let spec = self.spec();
        let is_dated =
            spec.start.or(spec.end).is_some() || matches!(spec.timing, Some(Timing::Once(_)));
        let Some((_, last)) = self.last_covered_day(calendars).filter(|_| is_dated) else {
            return false;
        };
        let begins_later = self.next_day(self.first_checked_day(), last, calendars).is_none();
        let first = Cursor::new(self, from, calendars).peek(self, calendars);
        first.is_some_and(|slot| begins_later || slot.at < timestamp(midnight(last + 1)))
    }
}
