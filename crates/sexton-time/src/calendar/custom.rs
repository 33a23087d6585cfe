//! Calendars that a company makes from dates or an `.ics` file.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::ics;
use crate::{
    CalendarName, Error, IcsError, Zone,
    day::{Day, date_of},
    parse_date,
    text::serde_as_text,
};

/// The most days that one calendar may hold: every day for more than a century.
pub(super) const MAX_DAYS: usize = 50_000;
const LONGEST_LABEL: usize = 120;

/// A named set of days, each with a label. It blocks those days, and no others, up to its
/// [`last_day`](Self::last_day).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CustomCalendar {
    name: CalendarName,
    days: Arc<BTreeMap<Date, String>>,
    /// Without this, it covers up to the end of the last year in which it has a date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covers_until: Option<CoversUntil>,
    /// The earliest end that its dates can give it. A calendar from before calendars had ends gets
    /// this, so that its owners have time to extend it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grace_until: Option<Date>,
}

/// The end that a company has given one of its calendars. Reads a date, or `forever`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CoversUntil {
    /// The last day that it covers.
    Date(Date),
    /// It never runs out.
    Forever,
}

impl FromStr for CoversUntil {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case("forever") {
            return Ok(Self::Forever);
        }
        let refuse = |error: Error| Error::invalid(format!("{}, or `forever`", error.message));
        parse_date(text).map(Self::Date).map_err(refuse)
    }
}

impl fmt::Display for CoversUntil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Date(date) => date.fmt(f),
            Self::Forever => f.write_str("forever"),
        }
    }
}

serde_as_text!(CoversUntil);

impl CustomCalendar {
    /// The size limit of an `.ics` file. Outlook's exports are large.
    pub const MAX_ICS_BYTES: usize = 10 << 20;

    /// Makes a calendar from dates and their labels. A date that is given twice keeps its first label.
    pub fn new(name: &str, days: impl IntoIterator<Item = (Date, String)>) -> Result<Self, Error> {
        let name: CalendarName = name.parse().map_err(|error: Error| error.at("name"))?;
        if !name.may_be_custom() {
            return Err(
                Error::invalid(format!("`{name}` is built in; choose another name")).at("name")
            );
        }
        let mut labelled = BTreeMap::new();
        for (date, label) in days {
            labelled.entry(date).or_insert_with(|| short_label(&label));
            if labelled.len() > MAX_DAYS {
                return Err(too_many_days());
            }
        }
        Ok(Self { name, days: Arc::new(labelled), covers_until: None, grace_until: None })
    }

    /// Makes a calendar of every day that an event in an iCalendar file touches.
    ///
    /// Repeating events are expanded to the end of 2100, with their exceptions. Cancelled events
    /// and outdated revisions are left out. An event's times are read in the zone of its start. An
    /// event that starts in UTC gets its dates in `zone`, else in the file's `X-WR-TIMEZONE`.
    ///
    /// ```
    /// let file = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:20270705\n\
    ///             DTEND;VALUE=DATE:20270707\nSUMMARY:Stocktaking\nEND:VEVENT\nEND:VCALENDAR\n";
    /// let calendar = sexton_time::CustomCalendar::from_ics("plant", file, None)?;
    /// assert_eq!(calendar.days().count(), 2);
    /// # Ok::<(), sexton_time::IcsError>(())
    /// ```
    pub fn from_ics(name: &str, text: &str, zone: Option<&Zone>) -> Result<Self, IcsError> {
        let days = ics::days(text, zone)?;
        Self::new(name, days).map_err(|Error { code, message, .. }| IcsError {
            line: 1,
            code,
            message,
        })
    }

    /// The name that schedules list it by.
    pub fn name(&self) -> &CalendarName {
        &self.name
    }

    /// Returns the days and their labels, in date order.
    pub fn days(&self) -> impl DoubleEndedIterator<Item = (Date, &str)> {
        self.days.iter().map(|(date, label)| (*date, label.as_str()))
    }

    /// Returns the calendar with other days. A date that is given twice keeps its first label.
    pub fn with_days(&self, days: impl IntoIterator<Item = (Date, String)>) -> Result<Self, Error> {
        Ok(Self { days: Self::new(self.name.as_str(), days)?.days, ..self.clone() })
    }

    /// The last day that it covers; `None` if it never runs out, as one without dates does not.
    pub fn last_day(&self) -> Option<Date> {
        match self.covers_until {
            Some(CoversUntil::Date(date)) => Some(date),
            Some(CoversUntil::Forever) => None,
            None => Some(self.days.last_key_value()?.0.last_of_year()).max(self.grace_until),
        }
    }

    pub(super) fn entry(&self, day: Day) -> Option<&str> {
        let date = date_of(day);
        let label = self.days.get(&date).filter(|_| self.last_day().is_none_or(|it| date <= it))?;
        Some(if label.is_empty() { self.name.as_str() } else { label })
    }
}

pub(super) fn short_label(label: &str) -> String {
    label.trim().chars().take(LONGEST_LABEL).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

pub(super) fn too_many_days() -> Error {
    Error::invalid(format!("the calendar has too many days; the limit is {MAX_DAYS}"))
}
