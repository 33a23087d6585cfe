//! A run window as its author wrote it.

use jiff::civil::{Date, Time, Weekday};
use serde::{Deserialize, Serialize};

use crate::{
    CalendarName, Error, Rrule, Weekdays, Zone, parse_time, parse_weekday, text::quoted,
    weekday_name,
};

/// The parts of a [`Window`](crate::Window), not yet checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowSpec {
    /// The zone of all its dates and times.
    pub time_zone: Zone,
    /// The periods of an ordinary week.
    #[serde(default)]
    pub regular_hours: Vec<RegularHours>,
    /// Dates that differ from the ordinary week.
    #[serde(default)]
    pub special_hours: Vec<SpecialHours>,
    /// Calendars whose days count as closing recurring entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub closed_on: Vec<CalendarName>,
}

/// A weekly period. It ends later on its own day, or on the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegularHours {
    /// The day on which the period opens.
    #[serde(with = "day_name")]
    pub active_start_day: Weekday,
    /// The first open instant.
    pub active_start_time: HourMinute,
    /// The day on which the period closes.
    #[serde(with = "day_name")]
    pub active_end_day: Weekday,
    /// The first closed instant.
    pub active_end_time: HourMinute,
}

impl RegularHours {
    /// Reads the short form, which gives one period for each day that it names. An end that is
    /// before the start, or is `24:00`, is on the next day.
    ///
    /// ```
    /// let periods = sexton_time::RegularHours::parse("mon-fri 07:00-17:00")?;
    /// assert_eq!(periods.len(), 5);
    /// # Ok::<(), sexton_time::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Vec<Self>, Error> {
        let refuse = |why: &str| Error::invalid(format!("{} {why}", quoted(text)));
        let form = || refuse("is not a period; write it like `mon-fri 07:00-17:00`");
        let (days, times) =
            text.split_at(text.find(|c: char| c.is_ascii_digit()).ok_or_else(form)?);
        let (start, end) = times.split_once(['-', '–']).ok_or_else(form)?;
        if days.trim().is_empty() || end.contains([',', '-']) {
            return Err(form());
        }
        let to_midnight = end.trim() == "24:00";
        let start = parse_time(start)?;
        let end = if to_midnight { Time::midnight() } else { parse_time(end)? };
        if start.second() != 0 || end.second() != 0 {
            return Err(refuse("has seconds; a period starts and ends on a whole minute"));
        }
        if start == end && start != Time::midnight() {
            return Err(refuse("ends when it starts; for the whole day, write `00:00-24:00`"));
        }
        let period = |day: Weekday| Self {
            active_start_day: day,
            active_start_time: start.into(),
            active_end_day: if end <= start { day.next() } else { day },
            active_end_time: end.into(),
        };
        Ok(days.trim().trim_end_matches(':').parse::<Weekdays>()?.iter().map(period).collect())
    }
}

/// Dates whose hours replace the regular ones: either dated or recurring.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpecialHours {
    /// A name shown to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The first date of a dated entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_date: Option<YearMonthDay>,
    /// The last date of a dated entry that spans several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_date: Option<YearMonthDay>,
    /// The rule of a recurring entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<Rrule>,
    /// The day from which the rule counts. No earlier day matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recurrence_start: Option<YearMonthDay>,
    /// True if the entry opens its dates, false if it closes them.
    pub active: bool,
    /// When an open entry opens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_start_time: Option<HourMinute>,
    /// When an open entry closes, later on the same day. 00:00 is the end of that day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_end_time: Option<HourMinute>,
}

/// A time of day, not yet checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HourMinute {
    /// 0 to 23.
    pub hours: i32,
    /// 0 to 59.
    pub minutes: i32,
}

impl From<Time> for HourMinute {
    fn from(time: Time) -> Self {
        Self { hours: time.hour().into(), minutes: time.minute().into() }
    }
}

/// A date, not yet checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct YearMonthDay {
    /// Such as 2027.
    pub year: i32,
    /// 1 to 12.
    pub month: i32,
    /// From 1.
    pub day: i32,
}

impl From<Date> for YearMonthDay {
    fn from(date: Date) -> Self {
        Self { year: date.year().into(), month: date.month().into(), day: date.day().into() }
    }
}

mod day_name {
    use super::{Deserialize, Weekday, parse_weekday, weekday_name};

    pub fn serialize<S: serde::Serializer>(day: &Weekday, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&weekday_name(*day).to_uppercase())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Weekday, D::Error> {
        parse_weekday(&String::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}
