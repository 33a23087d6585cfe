//! Dates, times of day and weekdays, as people type them.

use std::{fmt, str::FromStr};

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time, Weekday},
};
use serde::{Deserialize, Serialize};

use crate::{
    DateHints, Error, LeadingDate, Zone, leading_date,
    text::{digits, nearest, quoted, serde_as_text, suggest},
};

pub(crate) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[rustfmt::skip]
pub(crate) const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// The years that a date may be in.
pub(crate) const YEARS: std::ops::RangeInclusive<i16> = 1900..=9000;

/// Returns the index of the name that starts with `text`, which needs at least three letters.
pub(crate) fn name_index(text: &str, names: &[&str]) -> Option<usize> {
    let starts =
        |name: &&str| name.get(..text.len()).is_some_and(|it| it.eq_ignore_ascii_case(text));
    names.iter().position(starts).filter(|_| text.len() >= 3)
}

/// Reads `mon` or `Monday`, in any letter case.
pub fn parse_weekday(text: &str) -> Result<Weekday, Error> {
    let day =
        name_index(text.trim(), &WEEKDAYS).map(|index| Weekday::Monday.wrapping_add(index as i64));
    day.ok_or_else(|| {
        let hint = suggest(nearest(text, WEEKDAYS), "write it like `mon` or `Monday`");
        Error::invalid(format!("{} is not a day of the week; {hint}", quoted(text)))
    })
}

/// The English name of a day of the week.
pub fn weekday_name(day: Weekday) -> &'static str {
    WEEKDAYS[day.to_monday_zero_offset() as usize]
}

/// Reads a time of day: `9:00`, `09:00`, `09:00:30`, `9:00 am` or `9pm`.
///
/// ```
/// assert_eq!(sexton_time::parse_time("12:30 AM")?, jiff::civil::time(0, 30, 0, 0));
/// # Ok::<(), sexton_time::Error>(())
/// ```
pub fn parse_time(text: &str) -> Result<Time, Error> {
    read_time(text).ok_or_else(|| {
        Error::invalid(format!(
            "{} is not a time of day; write it like `9:00`, `09:00:30` or `9:00 am`, \
             from 00:00 to 23:59:59",
            quoted(text)
        ))
    })
}

fn read_time(text: &str) -> Option<Time> {
    let typed = text.trim().to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    let (clock, half) = match (typed.strip_suffix("am"), typed.strip_suffix("pm")) {
        (Some(clock), _) => (clock, Some(0)),
        (_, Some(clock)) => (clock, Some(12)),
        _ => (typed.as_str(), None),
    };
    let two_digits = |part: &str| digits(part).filter(|_| part.len() == 2);
    let (hour, minute, second) = match clock.trim_end().split(':').collect::<Vec<_>>()[..] {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, two_digits(minute)?, 0),
        [hour, minute, second] => (hour, two_digits(minute)?, two_digits(second)?),
        _ => return None,
    };
    let hour = match (digits::<i8>(hour)?, half) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(half)) => hour % 12 + half,
        _ => return None,
    };
    Time::new(hour, minute, second, 0).ok()
}

/// Writes `09:00`, or `09:00:30` when the seconds matter.
pub fn format_time(time: Time) -> String {
    time.strftime(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string()
}

pub(crate) fn checked_date(year: i64, month: i64, day: i64) -> Result<Date, Error> {
    let refuse =
        |why: String| Error::invalid(format!("`{year}-{month:02}-{day:02}` is not a date: {why}"));
    let year = i16::try_from(year).ok().filter(|year| YEARS.contains(year));
    let year =
        year.ok_or_else(|| refuse(format!("years go from {} to {}", YEARS.start(), YEARS.end())))?;
    let first = i8::try_from(month).ok().and_then(|month| Date::new(year, month, 1).ok());
    let first = first.ok_or_else(|| refuse("months go from 1 to 12".to_owned()))?;
    let date = i8::try_from(day).ok().and_then(|day| Date::new(year, first.month(), day).ok());
    date.ok_or_else(|| {
        refuse(format!("{} has {} days", first.strftime("%B %Y"), first.days_in_month()))
    })
}

/// A point in time at one of three precisions: a schedule's `start`, `end` or `once`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// The whole of a local day: `2027-03-01`.
    Date(Date),
    /// A local time: `2027-03-01T09:00` or `2027-03-01 9:00 am`.
    Local(DateTime),
    /// An instant, written with an offset: `2027-03-01T09:00+02:00`.
    Instant(Timestamp),
}

impl Moment {
    /// Returns the moment's first instant in `zone`, by the rule of [`Zone::resolve`].
    pub fn first_instant(self, zone: &Zone) -> Timestamp {
        match self {
            Self::Instant(instant) => instant,
            _ => zone.resolve(self.local(zone)),
        }
    }

    /// Returns the local time in `zone` at which the moment begins.
    pub fn local(self, zone: &Zone) -> DateTime {
        match self {
            Self::Date(date) => date.to_datetime(Time::midnight()),
            Self::Local(local) => local,
            Self::Instant(instant) => zone.local(instant),
        }
    }
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = || {
            Error::invalid(format!(
                "{} is not a date or a time; write it like `2027-03-01`, `2027-03-01T09:00` \
                 or `2027-03-01T09:00+02:00`",
                quoted(text)
            ))
        };
        let LeadingDate { date, rest, .. } =
            leading_date(text, DateHints::default())?.ok_or_else(refuse)?;
        let time = rest.trim_start_matches(['T', 't', ',']).trim();
        let time = time.strip_prefix("at ").unwrap_or(time);
        if rest.trim().is_empty() {
            return Ok(Self::Date(date));
        }
        if let Some(time) = read_time(time) {
            return Ok(Self::Local(date.to_datetime(time)));
        }
        let time = time.to_uppercase().replace(' ', "").replace("GMT", "UTC");
        let time = time.replace("UTC+", "+").replace("UTC-", "-").replace("UTC", "Z");
        let pad = if time.find(':') == Some(1) { "0" } else { "" };
        let iso = format!("{date}T{pad}{time}");
        match iso.parse() {
            Ok(instant) => Ok(Self::Instant(instant)),
            Err(_) if time.contains(['[', '+', '-']) || !time.contains(':') => Err(refuse()),
            Err(_) => iso.parse().map(Self::Local).map_err(|_| refuse()),
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Date(date) => date.fmt(f),
            Self::Local(local) => local.fmt(f),
            Self::Instant(instant) => instant.fmt(f),
        }
    }
}

serde_as_text!(Moment);

/// A set of days of the week. Reads `weekdays`, `weekends`, `daily`, `fri`, `mon-fri` and `mon,wed`;
/// sets are joined with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Weekdays(pub(crate) u8);

impl Weekdays {
    /// Every day of the week.
    pub const ALL: Self = Self(0b111_1111);
    /// Monday to Friday.
    pub const MONDAY_TO_FRIDAY: Self = Self(0b001_1111);
    /// Saturday and Sunday.
    pub const SATURDAY_AND_SUNDAY: Self = Self(0b110_0000);

    /// Whether `day` is in the set.
    pub fn contains(self, day: Weekday) -> bool {
        self.0 >> day.to_monday_zero_offset() & 1 == 1
    }

    /// Whether the set has no day.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Iterates over the days in the set, starting from Monday.
    pub fn iter(self) -> impl Iterator<Item = Weekday> {
        Weekday::Monday.cycle_forward().take(7).filter(move |day| self.contains(*day))
    }
}

impl From<Weekday> for Weekdays {
    fn from(day: Weekday) -> Self {
        Self(1 << day.to_monday_zero_offset())
    }
}

impl std::ops::BitOr for Weekdays {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl<T: Into<Weekdays>> FromIterator<T> for Weekdays {
    fn from_iter<I: IntoIterator<Item = T>>(days: I) -> Self {
        days.into_iter().fold(Self(0), |set, day| set | day.into())
    }
}

impl FromStr for Weekdays {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let part = |part: &str| match part.trim().to_lowercase().as_str() {
            "weekdays" | "weekday" => Ok(Self::MONDAY_TO_FRIDAY),
            "weekends" | "weekend" => Ok(Self::SATURDAY_AND_SUNDAY),
            "daily" | "every day" => Ok(Self::ALL),
            _ => {
                let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
                let (first, last) = (parse_weekday(first)?, parse_weekday(last)?);
                Ok(first.cycle_forward().take(first.until(last) as usize + 1).collect())
            }
        };
        text.split(',').map(part).collect()
    }
}

impl Serialize for Weekdays {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter().map(|day| weekday_name(day)[..3].to_lowercase()))
    }
}

impl<'de> Deserialize<'de> for Weekdays {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let names: Vec<String> = one_or_many(from)?;
        let days: Result<Self, Error> = names.iter().map(|name| name.parse::<Self>()).collect();
        days.map_err(serde::de::Error::custom)
    }
}

/// Deserializes a list, or a single value as a list of one.
pub(crate) fn one_or_many<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected one value or a list of them")]
    enum OneOrMany<T> {
        Many(Vec<T>),
        One(T),
    }
    Ok(match OneOrMany::deserialize(from)? {
        OneOrMany::Many(values) => values,
        OneOrMany::One(value) => vec![value],
    })
}
