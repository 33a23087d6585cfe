//! Calendars: the built-in ones, and the company's own.

pub(crate) mod blackout;
pub(crate) mod business;
pub(crate) mod custom;
pub(crate) mod data;
pub(crate) mod exchange;
mod holidays;
pub(crate) mod ics;
pub(crate) mod name;
pub(crate) mod update;

use data::Coverage;
use jiff::civil::Date;
use name::Kind;
use serde::{Deserialize, Serialize};

use crate::{
    Blackout, CalendarName, Closure, CustomCalendar, DataUpdate, Error, Exchange, Weekdays,
    day::{Day, FIRST_DAY, date_of, day_of, weekday_of},
    weekday_name,
    zone::zone_rules_version,
};

/// Identifies the zone rules and the built-in data in use. When the result changes, stored next-run
/// times must be recomputed.
pub fn rules_version() -> String {
    let update = DataUpdate::in_use().map(|it| format!(", update {:08x}", it.checksum()));
    let update = update.unwrap_or_default();
    format!("tzdata {}, {}{update}", zone_rules_version(), data::VERSION.trim())
}

/// The calendar data that a company maintains itself, and may change at any time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calendars {
    /// The days of `tenant_blackouts`.
    pub blackouts: Vec<Blackout>,
    /// Calendars made from dates or `.ics` files.
    pub custom: Vec<CustomCalendar>,
    /// Unplanned closures and early closes of exchanges.
    pub closures: Vec<Closure>,
}

/// A day that a calendar blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedDay {
    /// The day.
    pub date: Date,
    /// The calendar that blocks it.
    pub calendar: CalendarName,
    /// The name of the holiday, blackout or weekday.
    pub name: String,
}

/// What one calendar says about one day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Entry<'a> {
    Clear,
    Blocked(&'a str),
    Uncovered,
}

impl Calendars {
    /// Checks that `name` is a built-in or an existing custom calendar. The error suggests the
    /// nearest name.
    pub fn check_name(&self, name: &CalendarName) -> Result<(), Error> {
        if name.is_custom() && self.find(name).is_none() {
            return Err(CalendarName::unknown(
                name.as_str(),
                self.custom.iter().map(CustomCalendar::name),
            ));
        }
        Ok(())
    }

    /// Lists the days in `first..=last` that one calendar blocks. An exchange's own weekend is left
    /// out.
    ///
    /// ```
    /// use jiff::civil::date;
    ///
    /// let finland = "fi_public_holidays".parse()?;
    /// let june = sexton_time::Calendars::default().days(&finland, date(2027, 6, 1), date(2027, 6, 30));
    /// assert_eq!((june[0].date, june[0].name.as_str()), (date(2027, 6, 25), "Midsummer Eve"));
    /// # Ok::<(), sexton_time::Error>(())
    /// ```
    pub fn days(&self, name: &CalendarName, first: Date, last: Date) -> Vec<BlockedDay> {
        let weekend =
            if name.exchange().is_some() { Weekdays::ALL } else { Weekdays::SATURDAY_AND_SUNDAY };
        self.blocked_days(std::slice::from_ref(name), weekend, first, last)
    }

    pub(crate) fn blocked_days(
        &self,
        names: &[CalendarName],
        weekend: Weekdays,
        first: Date,
        last: Date,
    ) -> Vec<BlockedDay> {
        let pairs =
            (day_of(first)..=day_of(last)).flat_map(|day| names.iter().map(move |it| (day, it)));
        pairs
            .filter_map(|(day, calendar)| match self.entry(calendar, day, weekend) {
                Entry::Blocked(name) => Some(BlockedDay {
                    date: date_of(day),
                    calendar: calendar.clone(),
                    name: name.to_owned(),
                }),
                _ => None,
            })
            .collect()
    }

    /// Returns an empty calendar for each custom name, for checks that run without the company's
    /// real calendars.
    pub(crate) fn assuming_empty<'a>(names: impl IntoIterator<Item = &'a CalendarName>) -> Self {
        let custom = names.into_iter().filter(|name| name.is_custom());
        let custom = custom.flat_map(|name| CustomCalendar::new(name.as_str(), []));
        Self { custom: custom.collect(), ..Self::default() }
    }

    /// The company's own calendar of this name.
    pub fn find(&self, name: &CalendarName) -> Option<&CustomCalendar> {
        self.custom.iter().take_while(|_| name.may_be_custom()).find(|it| it.name() == name)
    }

    /// Returns the days for which a calendar has data, or `None` if there is no limit. A custom
    /// calendar that does not exist covers no day.
    pub(crate) fn coverage(&self, name: &CalendarName) -> Option<Coverage> {
        if let Some(own) = self.find(name) {
            return Some(Coverage { first: FIRST_DAY, last: day_of(own.last_day()?) });
        }
        match name.kind {
            Kind::Weekends | Kind::Blackouts => None,
            Kind::Holidays(list) => Some(list.coverage()),
            Kind::Exchange(exchange) => Some(exchange.covered()),
            Kind::Custom => Some(Coverage { first: FIRST_DAY, last: FIRST_DAY - 1 }),
        }
    }

    /// Of these calendars, the one whose data ends first, and its last day.
    pub(crate) fn first_to_end<'a>(
        &self,
        names: impl IntoIterator<Item = &'a CalendarName>,
    ) -> Option<(&'a str, Day)> {
        let ends = names.into_iter().filter_map(|it| Some((it.as_str(), self.coverage(it)?.last)));
        ends.min_by_key(|(_, last)| *last)
    }

    pub(crate) fn entry(&self, name: &CalendarName, day: Day, weekend: Weekdays) -> Entry<'_> {
        let weekday = weekday_of(day);
        let blocked = match name.kind {
            _ if let Some(own) = self.find(name) => own.entry(day),
            Kind::Weekends => weekend.contains(weekday).then(|| weekday_name(weekday)),
            Kind::Blackouts => {
                let date = date_of(day);
                self.blackouts.iter().find(|it| it.blocks(date)).map(|it| it.name.as_str())
            }
            Kind::Holidays(list) => list.holiday(day),
            Kind::Exchange(exchange) => match exchange.hours(day, self) {
                Err(None) if !weekend.contains(weekday) => Some("No trading"),
                found => found.err().flatten(),
            },
            Kind::Custom => None,
        };
        match blocked {
            Some(name) => Entry::Blocked(name),
            None if self.coverage(name).is_some_and(|it| !it.contains(day)) => Entry::Uncovered,
            None => Entry::Clear,
        }
    }
}

/// Checks the list of calendars at the key `path` for length and duplicates.
pub(crate) fn check_list(names: &[CalendarName], path: &str) -> Vec<Error> {
    const MAX: usize = 100;
    if names.len() > MAX {
        return vec![
            Error::invalid(format!("{} calendars; the limit is {MAX}", names.len())).at(path),
        ];
    }
    let repeats = names.iter().enumerate().filter(|(index, name)| names[..*index].contains(name));
    repeats
        .map(|(index, name)| {
            Error::new("duplicate", format!("`{name}` is listed twice"))
                .at(format!("{path}[{index}]"))
        })
        .collect()
}
