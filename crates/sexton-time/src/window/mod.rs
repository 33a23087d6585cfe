//! Run windows: the hours in which runs may start.
//!
//! *Regular hours* repeat every week. A *special entry* opens or closes some dates, and is either
//! *dated* (a range of dates) or *recurring* (a recurrence rule).
//!
//! - Each date is decided in wall time by the first of these that applies: dated entries, the
//!   `closed_on` calendars, recurring entries, regular hours.
//! - An overnight period continues past midnight only if both dates have regular hours.
//! - A period includes its start and excludes its end. Periods that touch are joined, across dates
//!   too.
//! - When the clocks change, a period's edges follow the fixed-time rule (see `zone.rs`).
//!
//! A date for which a `closed_on` calendar has no data is closed. Searches stop after 50 years, so
//! a window may have no next opening or no next close.

mod check;
mod days;
pub(crate) mod spec;
mod stored;

use std::{
    fmt,
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use days::{DayDecider, DecidedBy};
use jiff::{
    Timestamp,
    civil::{Date, Weekday},
};

use crate::{
    CalendarName, Calendars, Errors, Warning, WindowSpec, Zone,
    civil::checked_date,
    day::{DAY, Day, LAST_DAY, Second, WallTime, date_of, day_of, floor, time_of, timestamp},
    format_time,
    rrule::Series,
    text::{join, quoted},
    weekday_name, words,
    zone::MAX_CLOCK_CHANGE,
};

/// How far ahead a search looks. The rarest date that a rule can give recurs within 40 years.
const SEARCH_DAYS: Day = 50 * 366;

/// The hours in which runs may start.
///
/// ```
/// use sexton_time::{Calendars, RegularHours, Window, WindowSpec};
///
/// let window = Window::new(WindowSpec {
///     time_zone: "America/Chicago".parse()?,
///     regular_hours: RegularHours::parse("mon-fri 07:00-17:00")?,
///     special_hours: Vec::new(),
///     closed_on: vec!["us_public_holidays".parse()?],
/// })?;
/// let opens = window.next_open("2027-01-16T12:00-06:00".parse()?, &Calendars::default());
/// assert_eq!(opens, Some("2027-01-19T07:00-06:00".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Window(Arc<Rules>);

struct Rules {
    spec: WindowSpec,
    regular: Vec<Regular>,
    /// In the order of the spec's entries.
    special: Vec<Special>,
}

struct Regular {
    day: Weekday,
    /// The end is past `DAY` for a period that runs overnight.
    walls: Range<WallTime>,
}

struct Special {
    dates: Dates,
    open: Option<Range<WallTime>>,
}

enum Dates {
    Dated(RangeInclusive<Day>),
    Recurring(Box<Series>),
}

impl Window {
    /// Validates every entry, and returns all the errors together.
    pub fn new(spec: WindowSpec) -> Result<Self, Errors> {
        Ok(Self(Arc::new(check::rules(spec)?)))
    }

    /// The spec that the window was made from, with each period in its long form.
    pub fn spec(&self) -> &WindowSpec {
        &self.0.spec
    }

    /// The zone of its dates and times.
    pub fn zone(&self) -> &Zone {
        &self.spec().time_zone
    }

    /// Whether a change to the company's [`Calendars`] can open or close it.
    pub fn uses_live_calendars(&self) -> bool {
        self.spec().closed_on.iter().any(CalendarName::is_live)
    }

    /// Returns the calendar of `closed_on` whose data runs out first, and the data's last day. The
    /// window stays closed after that.
    pub fn coverage_end(&self, calendars: &Calendars) -> Option<(&str, Date)> {
        calendars.first_to_end(&self.spec().closed_on).map(|(name, last)| (name, date_of(last)))
    }

    /// Returns warnings about entries that are valid but probably not intended.
    pub fn warnings(&self, now: Timestamp) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (index, (entry, rule)) in
            self.spec().special_hours.iter().zip(&self.0.special).enumerate()
        {
            let start = entry
                .recurrence_start
                .and_then(|it| checked_date(it.year.into(), it.month.into(), it.day.into()).ok());
            if let (Dates::Recurring(series), Some(start)) = (&rule.dates, start)
                && !series.contains(day_of(start))
            {
                let first = series.next_day(day_of(start), LAST_DAY);
                let first = first.map_or("it gives no date at all".to_owned(), |day| {
                    format!("its first date is {}", date_of(day))
                });
                warnings.push(Warning {
                    code: "recurrence_start_not_in_rule",
                    path: format!("special_hours[{index}].recurrence_start"),
                    message: format!(
                        "the rule does not give {start}, so that is only its earliest day; {first}"
                    ),
                });
            }
            if !entry.active && entry.active_start_time.or(entry.active_end_time).is_some() {
                warnings.push(Warning {
                    code: "closing_entry_has_times",
                    path: format!("special_hours[{index}]"),
                    message: "a closing entry closes the whole date, whatever its times; to shorten a day, \
                              list the hours that stay open, with `active: true`"
                        .to_owned(),
                });
            }
        }
        if self.next_open(now, &Calendars::assuming_empty(&self.spec().closed_on)).is_none() {
            let message = "the window will not open again, so every run will wait".to_owned();
            warnings.push(Warning { code: "never_opens_again", path: String::new(), message });
        }
        warnings
    }

    /// Whether a run may start at `at`.
    pub fn is_open(&self, at: Timestamp, calendars: &Calendars) -> bool {
        let at = floor(at);
        self.stretches(at, self.zone().day_at(at + MAX_CLOCK_CHANGE), calendars)
            .any(|it| it.contains(&at))
    }

    /// Returns the first open instant at or after `at`, looking up to 50 years ahead.
    pub fn next_open(&self, at: Timestamp, calendars: &Calendars) -> Option<Timestamp> {
        let first = self.stretches(floor(at), self.horizon(at), calendars).next()?;
        Some(timestamp(first.start).max(at))
    }

    /// Returns the first instant after `at` at which the window closes, if it ever does.
    pub fn next_close(&self, at: Timestamp, calendars: &Calendars) -> Option<Timestamp> {
        let horizon = self.horizon(at);
        let end = joined(self.stretches(floor(at), horizon, calendars)).next()?.end;
        (end < self.zone().clock(horizon).resolve(DAY)).then(|| timestamp(end))
    }

    /// Lists the open periods, clipped to `from..until`. Periods that touch are joined.
    pub fn periods(
        &self,
        from: Timestamp,
        until: Timestamp,
        calendars: &Calendars,
    ) -> Vec<Range<Timestamp>> {
        let stretches = self.stretches(
            floor(from),
            self.zone().day_at(floor(until) + MAX_CLOCK_CHANGE),
            calendars,
        );
        let cut =
            joined(stretches).map(|it| timestamp(it.start).max(from)..timestamp(it.end).min(until));
        cut.filter(|period| !period.is_empty()).collect()
    }

    /// Explains why the window is closed at `at`, in the words of
    /// [`describe_date`](Self::describe_date). Returns `None` if it is open.
    pub fn why_closed(&self, at: Timestamp, calendars: &Calendars) -> Option<String> {
        (!self.is_open(at, calendars))
            .then(|| self.describe_date(self.zone().local(at).date(), calendars))
    }

    /// Describes a date's hours and the entry that decides them: `Closed on 18 January 2027 for
    /// Martin Luther King Jr. Day (us_public_holidays)`.
    pub fn describe_date(&self, date: Date, calendars: &Calendars) -> String {
        let (day, named) = (day_of(date), words::date(date));
        let mut days = DayDecider::new(&self.0, calendars, day, day);
        let label = |index: usize| match &self.spec().special_hours[index].label {
            Some(label) => format!("the special date {}", quoted(label)),
            None => format!("special date {}", index + 1),
        };
        let (decided, mut walls) = days.decide(day);
        walls.sort_unstable_by_key(|it| it.start);
        let clock = |wall: WallTime| {
            if wall == DAY { "24:00".to_owned() } else { format_time(time_of(wall)) }
        };
        let hours = join(
            joined(walls.into_iter()).map(|it| format!("{}-{}", clock(it.start), clock(it.end))),
            "and",
        );
        let (zone, weekday) = (words::zone(self.zone()), weekday_name(date.weekday()));
        match decided {
            DecidedBy::Closed(index) => format!("Closed on {named} by {}", label(index)),
            DecidedBy::Holiday(calendar, name) => {
                format!("Closed on {named} for {name} ({calendar})")
            }
            DecidedBy::Uncovered(calendar) => {
                format!("Closed on {named}, for which {calendar} has no data")
            }
            DecidedBy::Opened(index) => {
                format!("Open {hours} {zone} on {named}, by {}", label(index))
            }
            DecidedBy::Regular if hours.is_empty() => {
                format!("Closed on {weekday} {named}, which has no regular hours")
            }
            DecidedBy::Regular => format!("Open {hours} {zone} on {weekday} {named}"),
        }
    }

    /// The last day that a search from `at` has to look at.
    fn horizon(&self, at: Timestamp) -> Day {
        let today = self.zone().day_at(floor(at));
        let last_special = |special: &Special| match &special.dates {
            Dates::Dated(days) => *days.end(),
            Dates::Recurring(series) => series.last_day(),
        };
        let varies_until = match self.spec().closed_on[..] {
            [] => self.0.special.iter().map(last_special).fold(today, Day::max),
            _ => LAST_DAY,
        };
        // After `varies_until` all weeks are the same, so two more weeks are enough to search.
        (varies_until + 15).min(today + SEARCH_DAYS).min(LAST_DAY)
    }

    /// Iterates over the open ranges that end after `at`, up to the day `last`. They are sorted by
    /// start, and not yet joined.
    fn stretches<'a>(
        &'a self,
        at: Second,
        last: Day,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Range<Second>> + 'a {
        let first = self.zone().day_at(at);
        let mut days = DayDecider::new(&self.0, calendars, first, last);
        let open = (first..=last).flat_map(move |day| {
            let mut walls = days.decide(day).1;
            walls.sort_unstable_by_key(|it| it.start);
            let clock = self.zone().clock(day);
            walls.into_iter().map(move |it| clock.resolve(it.start)..clock.resolve(it.end))
        });
        open.filter(move |it| it.end > at && !it.is_empty())
    }
}

/// Joins ranges that touch or overlap. They must be sorted by start.
fn joined<T: Copy + Ord>(ranges: impl Iterator<Item = Range<T>>) -> impl Iterator<Item = Range<T>> {
    let mut ranges = ranges.peekable();
    std::iter::from_fn(move || {
        let mut whole = ranges.next()?;
        while let Some(next) = ranges.next_if(|next| next.start <= whole.end) {
            whole.end = whole.end.max(next.end);
        }
        Some(whole)
    })
}

impl PartialEq for Window {
    fn eq(&self, other: &Self) -> bool {
        self.spec() == other.spec()
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec().fmt(f)
    }
}
