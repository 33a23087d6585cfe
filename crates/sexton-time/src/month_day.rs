//! A month and a day with no year, for yearly blackouts and the end of a fiscal year.

use std::{fmt, str::FromStr};

use jiff::civil::Date;

use crate::{
    DateHints, Error,
    civil::MONTHS,
    leading_date, parse_date,
    text::{quoted, serde_as_text},
};

/// A day of any year, written `12-20`, `20 Dec` or `20.12.`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MonthDay {
    month: i8,
    day: i8,
}

impl MonthDay {
    pub(crate) fn of(date: Date) -> Self {
        Self { month: date.month(), day: date.day() }
    }

    /// Its date in `year`. 29 February is the 28th in a year that lacks it.
    pub(crate) fn in_year(self, year: i16) -> Date {
        let days = jiff::civil::date(year, self.month, 1).days_in_month();
        jiff::civil::date(year, self.month, self.day.min(days))
    }

    /// `20 December`.
    pub(crate) fn in_words(self) -> String {
        format!("{} {}", self.day, MONTHS[self.month as usize - 1])
    }
}

impl FromStr for MonthDay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let in_a_leap_year = match leading_date(text, DateHints { order: None, year: Some(2000) }) {
            Ok(Some(found)) if found.rest.trim().is_empty() && found.date.year() == 2000 => {
                Ok(found.date)
            }
            _ if text.contains('/') => parse_date(&format!("{}/2000", text.trim())),
            _ if text.contains('.') => parse_date(&format!("{}.2000", text.trim())),
            _ => parse_date(&format!("2000-{}", text.trim())),
        };
        let in_a_leap_year = in_a_leap_year.map_err(|_| {
            Error::invalid(format!(
                "{} is not plainly a month and a day; write it like `12-20` or `20 Dec`",
                quoted(text)
            ))
        })?;
        Ok(Self::of(in_a_leap_year))
    }
}

impl fmt::Display for MonthDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}-{:02}", self.month, self.day)
    }
}

serde_as_text!(MonthDay);
