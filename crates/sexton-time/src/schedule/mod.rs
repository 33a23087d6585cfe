//! Schedules: validated, immutable, and cheap to clone.
//!
//! A day's slots are computed in three stages. `timing` gives the raw times, `market` applies the
//! bounds and the exchange, and `outcome` applies the calendars and the shift. Cursors,
//! explanations and lists of skipped slots all use these stages, so they agree.

pub(crate) mod between;
mod check;
mod describe;
pub(crate) mod explain;
mod market;
mod min_interval;
pub(crate) mod outcome;
pub(crate) mod skipped;
pub(crate) mod spec;
mod timing;
mod warnings;

use std::{
    borrow::Cow,
    fmt,
    hash::{Hash, Hasher},
    ops::Range,
    sync::Arc,
};

use jiff::{
    Timestamp,
    civil::{Date, Time, date},
};
use serde::{Deserialize, Serialize};

use crate::{
    CalendarName, Calendars, Cursor, DataUpdate, Errors, Moment, ScheduleSpec, Slot, Timing, Zone,
    day::{Day, FIRST_DAY, LAST_DAY, Second, WallTime, date_of, day_of, floor, time_of, wall_of},
    rrule::Series,
};

/// Where `every` counts from without a `start`: a Monday.
const DEFAULT_ORIGIN: Date = date(2024, 1, 1);

/// A timing with its zone, bounds and calendars.
///
/// It is stored as its [`ScheduleSpec`], with the zone by name, so new zone rules apply to it.
#[derive(Clone)]
pub struct Schedule(Arc<Compiled>);

#[derive(Clone)]
struct Compiled {
    spec: ScheduleSpec,
    zone: Zone,
    bounds: Bounds,
    series: Option<Box<Series>>,
    /// Paused run times. Their slots must not fire even if a cursor has already shifted them
    /// forward.
    paused: Vec<Time>,
}

/// The parts of a schedule that are worked out in its zone.
#[derive(Clone)]
struct Bounds {
    /// `start` and `end`, as local days (inclusive) and as instants.
    days: (Day, Day),
    instants: Range<Second>,
    /// Where `every` counts from, or the slot of `once`.
    origin: Origin,
    /// The checksum of the update whose zone rules were in use.
    update: Option<u32>,
}

#[derive(Clone, Copy)]
struct Origin {
    instant: Second,
    day: Day,
    wall: WallTime,
}

impl Compiled {
    fn new(spec: ScheduleSpec) -> Result<Self, Errors> {
        Errors::unless_empty(check::spec_errors(&spec))?;
        let exchange_zone = spec.market.map(|market| market.exchange.zone());
        let zone = spec.timezone.as_ref().or(exchange_zone).cloned().unwrap_or_else(Zone::utc);
        let bounds = Bounds::of(&spec, &zone);
        let series = match &spec.timing {
            Some(Timing::Rrule(rule)) => {
                let start = date_of(bounds.origin.day).to_datetime(time_of(bounds.origin.wall));
                Some(Box::new(Series::new(rule, start, &zone)))
            }
            _ => None,
        };
        Ok(Self { spec, zone, bounds, series, paused: Vec::new() })
    }
}

impl Bounds {
    fn of(spec: &ScheduleSpec, zone: &Zone) -> Self {
        let (mut days, mut instants) = ((FIRST_DAY, LAST_DAY), Second::MIN..Second::MAX);
        let day = |moment: Moment| day_of(moment.local(zone).date());
        let instant = |moment: Moment| floor(moment.first_instant(zone));
        // A bound with a time limits the instants. Its day is widened by one, in case the clocks
        // change.
        match spec.start {
            Some(start @ Moment::Date(_)) => days.0 = day(start),
            Some(start) => (days.0, instants.start) = (day(start) - 1, instant(start)),
            None => {}
        }
        match spec.end {
            Some(end @ Moment::Date(_)) => days.1 = day(end),
            Some(end) => (days.1, instants.end) = (day(end) + 1, instant(end) + 1),
            None => {}
        }
        let origin = match spec.timing {
            Some(Timing::Once(moment)) => moment,
            _ => spec.start.unwrap_or(Moment::Date(DEFAULT_ORIGIN)),
        };
        let local = origin.local(zone);
        let origin = Origin {
            instant: instant(origin),
            day: day_of(local.date()),
            wall: wall_of(local.time()),
        };
        Self { days, instants, origin, update: DataUpdate::in_use().map(DataUpdate::checksum) }
    }
}

impl Schedule {
    /// Validates `spec`, and checks that the schedule can ever fire. A schedule that has ended is
    /// valid.
    pub fn new(spec: ScheduleSpec) -> Result<Self, Errors> {
        let schedule = Self(Arc::new(Compiled::new(spec)?));
        schedule.check_fires()?;
        Ok(schedule)
    }

    /// Its bounds under the zone rules in use, which may have been updated since it was made.
    fn bounds(&self) -> Cow<'_, Bounds> {
        match self.0.bounds.update == DataUpdate::in_use().map(DataUpdate::checksum) {
            true => Cow::Borrowed(&self.0.bounds),
            false => Cow::Owned(Bounds::of(self.spec(), self.zone())),
        }
    }

    /// The spec that the schedule was made from.
    pub fn spec(&self) -> &ScheduleSpec {
        &self.0.spec
    }

    /// The schedule's zone: its own, else its exchange's, else UTC.
    pub fn zone(&self) -> &Zone {
        &self.0.zone
    }

    /// Whether the schedule has a `market`, as a bell or as a filter.
    pub fn is_market(&self) -> bool {
        self.spec().market.is_some()
    }

    /// Whether the timing is an exchange's opening or closing bell.
    pub fn is_bell(&self) -> bool {
        self.spec().market.is_some_and(|market| market.when.is_bell())
    }

    /// The calendars in its `only_on` and `skip_on`.
    pub fn calendar_names(&self) -> impl Iterator<Item = &CalendarName> {
        self.spec().calendar.names()
    }

    /// Whether a change to the company's [`Calendars`] can change its slots.
    pub fn uses_live_calendars(&self) -> bool {
        self.is_market() || self.calendar_names().any(CalendarName::is_live)
    }

    /// The *run times*: those listed in `at`, in the order written. Other timings have none.
    pub fn run_times(&self) -> &[Time] {
        match &self.spec().timing {
            Some(Timing::At { times, .. }) => times,
            _ => &[],
        }
    }

    /// Returns the schedule with these run times paused, or `None` if that would leave no run time.
    pub fn without_run_times(&self, paused: &[Time]) -> Option<Self> {
        if !self.run_times().iter().any(|time| paused.contains(time)) {
            return Some(self.clone());
        }
        let mut compiled = Compiled::clone(&self.0);
        if let Some(Timing::At { times, .. }) = &mut compiled.spec.timing {
            compiled.paused.extend(times.extract_if(.., |time| paused.contains(time)));
        }
        Some(Self(Arc::new(compiled))).filter(|schedule| !schedule.run_times().is_empty())
    }

    /// Returns the schedule with every other run time paused, or `None` if it has no such run time.
    pub fn only_run_time(&self, time: Time) -> Option<Self> {
        let others: Vec<Time> = self.run_times().iter().copied().filter(|it| *it != time).collect();
        self.without_run_times(&others).filter(|_| self.run_times().contains(&time))
    }

    pub(crate) fn paused_run_times(&self) -> &[Time] {
        &self.0.paused
    }

    /// Returns the calendar or exchange whose data runs out first, and the data's last day. `None`
    /// if no data runs out before the schedule ends.
    pub fn coverage_end(&self, calendars: &Calendars) -> Option<(String, Date)> {
        let (name, last) = self.last_covered_day(calendars)?;
        let goes_on = self.next_day(last + 1, LAST_DAY, calendars).is_some();
        goes_on.then(|| (name.to_owned(), date_of(last)))
    }

    fn last_covered_day(&self, calendars: &Calendars) -> Option<(&str, Day)> {
        let listed = calendars.first_to_end(self.calendar_names());
        listed.into_iter().chain(self.exchange_end()).min_by_key(|(_, last)| *last)
    }

    fn exchange_end(&self) -> Option<(&str, Day)> {
        self.spec().market.map(|it| (it.exchange.code(), it.exchange.covered().last))
    }

    /// The day after which every slot lacks data. Of `only_on`, one calendar with data is enough.
    pub(crate) fn last_day_with_data(&self, calendars: &Calendars) -> Option<Day> {
        let rule = &self.spec().calendar;
        let ends = rule.only_on.iter().map(|it| calendars.coverage(it).map(|it| it.last));
        let listed = ends.reduce(|a, b| Some(a?.max(b?))).flatten();
        let needed = calendars.first_to_end(&rule.skip_on).into_iter().chain(self.exchange_end());
        needed.map(|(_, last)| last).chain(listed).min()
    }

    /// Iterates over the slots from `from` on, in order, after calendars and shifts. Slots for
    /// which a calendar has no data are left out; [`skipped`](Self::skipped) lists them.
    pub fn slots<'a>(
        &'a self,
        from: Timestamp,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Slot> + 'a {
        Cursor::covering(self, from, calendars).into_slots(self, calendars)
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.spec() == other.spec()
    }
}

impl Eq for Schedule {}

impl Hash for Schedule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.spec().hash(state);
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec().fmt(f)
    }
}

impl Serialize for Schedule {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.spec().serialize(to)
    }
}

/// Skips the check that the schedule ever fires: newer calendar data must not make a stored
/// schedule unreadable.
impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let compiled =
            Compiled::new(ScheduleSpec::deserialize(from)?).map_err(serde::de::Error::custom)?;
        Ok(Self(Arc::new(compiled)))
    }
}
