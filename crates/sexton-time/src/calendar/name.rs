//! The names that `skip_on`, `only_on` and `closed_on` list.

use std::{fmt, str::FromStr};

use jiff::civil::Date;

use super::{Calendars, Exchange, data::Coverage, holidays::HolidayList};
use crate::{
    Error,
    day::date_of,
    text::{nearest, quoted, serde_as_text, suggest},
};

const LONGEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Weekends,
    Blackouts,
    Holidays(HolidayList),
    Exchange(Exchange),
    Custom,
}

/// The name of a calendar: a built-in one, or any other name, which is the company's own.
///
/// Parsing does not check that a custom calendar exists; [`Calendars::check_name`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CalendarName {
    name: Box<str>,
    pub(crate) kind: Kind,
}

impl CalendarName {
    pub(super) fn built_in(kind: Kind) -> Self {
        let name = match kind {
            Kind::Holidays(it @ HolidayList::Country(_)) => {
                format!("{}_public_holidays", it.code())
            }
            Kind::Holidays(list) => format!("{}_holidays", list.code()),
            Kind::Exchange(exchange) => format!("{}_holidays", exchange.code().to_lowercase()),
            Kind::Blackouts => "tenant_blackouts".to_owned(),
            Kind::Weekends | Kind::Custom => "weekends".to_owned(),
        };
        Self { name: name.into(), kind }
    }

    /// Every built-in calendar: the two general ones, then countries, settlement and exchanges.
    pub fn all() -> impl Iterator<Item = Self> {
        [Kind::Weekends, Kind::Blackouts]
            .into_iter()
            .chain(HolidayList::all().map(Kind::Holidays))
            .chain(Exchange::all().map(Kind::Exchange))
            .map(Self::built_in)
    }

    /// The name, in lower case.
    pub fn as_str(&self) -> &str {
        &self.name
    }

    /// Whether this names one of the company's own calendars.
    pub fn is_custom(&self) -> bool {
        self.kind == Kind::Custom
    }

    /// Whether the company may have a calendar of this name. Its own goes before a settlement
    /// calendar, as it may have typed that one in before it was built in.
    pub fn may_be_custom(&self) -> bool {
        self.is_custom() || self.settlement().is_some()
    }

    /// The settlement system, such as `TARGET2`, if this is its holiday calendar.
    pub fn settlement(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Holidays(list @ HolidayList::Settlement(_)) => Some(list.title()),
            _ => None,
        }
    }

    /// Other words that people know the calendar by, such as `NYSE`, `USA` or `Finnish`.
    pub fn keywords(&self) -> Vec<&'static str> {
        match self.kind {
            Kind::Holidays(list) => list.keywords().collect(),
            Kind::Exchange(exchange) => exchange.aliases().collect(),
            _ => Vec::new(),
        }
    }

    /// The exchange, if this is an exchange's holiday calendar.
    pub fn exchange(&self) -> Option<Exchange> {
        match self.kind {
            Kind::Exchange(exchange) => Some(exchange),
            _ => None,
        }
    }

    /// The country or subdivision, such as `Bayern, Germany`, if this is a calendar of public
    /// holidays.
    pub fn place(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Holidays(list @ HolidayList::Country(_)) => Some(list.title()),
            _ => None,
        }
    }

    /// Describes the calendar in words that fit in a sentence: `public holidays in Finland`.
    pub fn describe(&self) -> String {
        match self.kind {
            Kind::Weekends => "weekends".to_owned(),
            Kind::Blackouts => "blackout days".to_owned(),
            Kind::Holidays(it @ HolidayList::Country(_)) => {
                format!("public holidays in {}", it.title())
            }
            Kind::Holidays(list) => format!("{} holidays", list.title()),
            Kind::Exchange(exchange) => format!("{} holidays", exchange.name()),
            Kind::Custom => format!("days in {self}"),
        }
    }

    /// The first and last dates for which the calendar has data, or `None` if there is no limit.
    pub fn coverage(&self, calendars: &Calendars) -> Option<(Date, Date)> {
        calendars.coverage(self).map(|Coverage { first, last }| (date_of(first), date_of(last)))
    }

    /// Whether the calendar is *live*: the company's [`Calendars`] can change its days.
    pub(crate) fn is_live(&self) -> bool {
        !matches!(self.kind, Kind::Weekends | Kind::Holidays(HolidayList::Country(_)))
    }

    pub(super) fn unknown<'a>(name: &str, custom: impl Iterator<Item = &'a Self>) -> Error {
        let stem = name.trim_end_matches("_holidays").trim_end_matches("_public").replace('_', " ");
        let is_meant = |it: &HolidayList| {
            let title = it.title().split(',').next().unwrap_or_default();
            title.eq_ignore_ascii_case(&stem) || it.code().replace('_', " ") == stem
        };
        let is_called = |it: &HolidayList| it.keywords().any(|it| it.eq_ignore_ascii_case(&stem));
        let place = HolidayList::all().filter(is_meant).min_by_key(|it| it.code().len());
        let place = place.or_else(|| HolidayList::all().find(is_called)).map(Kind::Holidays);
        let meant = place.or_else(|| Exchange::find(&stem).map(Kind::Exchange)).map(Self::built_in);
        // Built-in names share long endings, so suggest one only for a typo of one or two letters.
        let typo =
            || nearest(name, Self::all()).filter(|it| strsim::osa_distance(name, it.as_str()) <= 2);
        let found = nearest(name, custom).cloned().or(meant).or_else(typo);
        let hint = suggest(
            found,
            "expected a name like `us_public_holidays`, or one of the company's own",
        );
        Error::new("unknown_calendar", format!("unknown calendar {}; {hint}", quoted(name)))
    }
}

impl FromStr for CalendarName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_lowercase();
        let plain = name.replace('-', "_");
        let listed = plain.strip_suffix("_holidays").and_then(|code| {
            let settlement = HolidayList::settlement(code).map(Kind::Holidays);
            settlement.or_else(|| Exchange::find(code).map(Kind::Exchange))
        });
        let kind = match (plain.as_str(), plain.strip_suffix("_public_holidays"), listed) {
            ("weekends", ..) => Kind::Weekends,
            ("tenant_blackouts", ..) => Kind::Blackouts,
            (_, Some(code), _) => {
                let country = HolidayList::country(code)
                    .or_else(|| HolidayList::country(&code.replacen("uk", "gb", 1)));
                Kind::Holidays(country.ok_or_else(|| Self::unknown(&plain, std::iter::empty()))?)
            }
            (.., Some(kind)) => kind,
            _ if (1..=LONGEST).contains(&plain.chars().count())
                && plain.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.') =>
            {
                return Ok(Self { name: name.into(), kind: Kind::Custom });
            }
            _ => {
                return Err(Error::invalid(format!(
                    "{} is not a calendar's name; use 1 to {LONGEST} letters, digits, `_` and `-`",
                    quoted(text)
                )));
            }
        };
        Ok(Self::built_in(kind))
    }
}

impl AsRef<str> for CalendarName {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for CalendarName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

serde_as_text!(CalendarName);
