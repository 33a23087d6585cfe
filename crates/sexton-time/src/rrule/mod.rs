//! Parses RFC 5545 recurrence rules. `series` computes their occurrences.
//!
//! A *part* is one `NAME=value` of a rule. A rule that parses has every number in range, and its
//! lists are sorted and free of duplicates. It may still produce no date.
//!
//! Parsing refuses a frequency shorter than `DAILY`, unknown or repeated parts, `COUNT` with
//! `UNTIL`, and a numbered `BYDAY` or a `BYWEEKNO` with a frequency that does not allow it. The
//! rule's start (`DTSTART`) is not part of its text.

mod series;

use std::{fmt, str::FromStr};

use jiff::{
    civil::{Time, Weekday},
    tz::Offset,
};
pub(crate) use series::Series;

use crate::{
    Error, Moment,
    civil::{WEEKDAYS, checked_date},
    text::{digits, nearest, quoted, serde_as_text, suggest},
};

const MAX_COUNT: u32 = 100_000;

#[rustfmt::skip]
const PARTS: [&str; 14] = [
    "FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYMONTH", "BYMONTHDAY", "BYYEARDAY",
    "BYWEEKNO", "BYSETPOS", "BYHOUR", "BYMINUTE", "BYSECOND",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Frequency {
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// An RFC 5545 recurrence rule, `DAILY` or longer, such as `FREQ=MONTHLY;BYDAY=1SA`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rrule {
    text: String,
    pub(crate) parts: Box<Parts>,
}

/// The parsed parts of a rule. An empty list means that the part was not given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Parts {
    pub frequency: Frequency,
    pub interval: i32,
    pub count: Option<u32>,
    pub until: Option<Moment>,
    pub week_start: Weekday,
    /// `BYDAY`: the weekday's number within the month or year (0 for every one), and the weekday.
    pub week_days: Vec<(i32, Weekday)>,
    pub months: Vec<i32>,
    pub month_days: Vec<i32>,
    pub year_days: Vec<i32>,
    pub weeks: Vec<i32>,
    pub positions: Vec<i32>,
    pub hours: Vec<i32>,
    pub minutes: Vec<i32>,
    pub seconds: Vec<i32>,
}

impl Parts {
    /// Whether any part selects days within a period. If none does, the rule's start does.
    pub fn picks_days(&self) -> bool {
        !(self.week_days.is_empty()
            && self.month_days.is_empty()
            && self.year_days.is_empty()
            && self.weeks.is_empty())
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut given = [None; PARTS.len()];
        for part in text.split(';') {
            let (name, value) = part.split_once('=').unwrap_or((part, ""));
            let index = PARTS.iter().position(|known| *known == name).ok_or_else(|| {
                if name.starts_with("DTSTART") {
                    return "DTSTART is given apart from the rule, as its start".to_owned();
                }
                let hint = suggest(nearest(name, PARTS), "write it like `FREQ=WEEKLY;BYDAY=MO`");
                format!("unknown part {}; {hint}", quoted(name))
            })?;
            if given[index].replace((name, value)).is_some() {
                return Err(format!("{name} is given twice"));
            }
        }
        #[rustfmt::skip]
        let [
            frequency, interval, count, until, week_start, week_days, months, month_days, year_days,
            weeks, positions, hours, minutes, seconds,
        ] = given;
        let one = |part: Option<(&str, &str)>, max: i32| {
            part.map(|(name, it)| number(name, it, 1, max)).transpose()
        };
        let parts = Self {
            frequency: parse_frequency(frequency.ok_or("FREQ is missing")?.1)?,
            interval: one(interval, 10_000)?.unwrap_or(1),
            count: one(count, MAX_COUNT as i32)?.map(i32::unsigned_abs),
            until: until.map(|(_, value)| parse_until(value)).transpose()?,
            week_start: week_start.map_or(Ok(Weekday::Monday), |(_, day)| parse_day(day))?,
            week_days: week_days.map_or(Ok(Vec::new()), |(_, days)| parse_days(days))?,
            months: numbers(months, 1, 12)?,
            month_days: numbers(month_days, -31, 31)?,
            year_days: numbers(year_days, -366, 366)?,
            weeks: numbers(weeks, -53, 53)?,
            positions: numbers(positions, -366, 366)?,
            hours: numbers(hours, 0, 23)?,
            minutes: numbers(minutes, 0, 59)?,
            seconds: numbers(seconds, 0, 59)?,
        };
        let by_month = matches!(parts.frequency, Frequency::Monthly | Frequency::Yearly);
        if parts.count.is_some() && parts.until.is_some() {
            Err("COUNT and UNTIL cannot be used together".to_owned())
        } else if !by_month && parts.week_days.iter().any(|(nth, _)| *nth != 0) {
            Err("a numbered BYDAY, such as 1SA, needs FREQ=MONTHLY or FREQ=YEARLY".to_owned())
        } else if parts.frequency != Frequency::Yearly && !parts.weeks.is_empty() {
            Err("BYWEEKNO needs FREQ=YEARLY".to_owned())
        } else {
            Ok(parts)
        }
    }
}

fn parse_frequency(text: &str) -> Result<Frequency, String> {
    let expected = "expected DAILY, WEEKLY, MONTHLY or YEARLY";
    match text {
        "DAILY" => Ok(Frequency::Daily),
        "WEEKLY" => Ok(Frequency::Weekly),
        "MONTHLY" => Ok(Frequency::Monthly),
        "YEARLY" => Ok(Frequency::Yearly),
        "HOURLY" | "MINUTELY" | "SECONDLY" => {
            Err(format!("FREQ={text} is too short; {expected} (a schedule can use `every`)"))
        }
        _ => Err(format!("{} is not a FREQ; {expected}", quoted(text))),
    }
}

/// Parses a number in `min..=max`. Zero is refused where negative numbers count from the end.
fn number(name: &str, text: &str, min: i32, max: i32) -> Result<i32, String> {
    let valid = |it: &i32| (min..=max).contains(it) && (min >= 0 || *it != 0);
    text.parse().ok().filter(valid).ok_or_else(|| {
        let not_zero = if min < 0 { ", but not 0" } else { "" };
        format!("{} is not a valid {name}; expected {min} to {max}{not_zero}", quoted(text))
    })
}

fn numbers(part: Option<(&str, &str)>, min: i32, max: i32) -> Result<Vec<i32>, String> {
    let Some((name, list)) = part else { return Ok(Vec::new()) };
    let mut values =
        list.split(',').map(|it| number(name, it, min, max)).collect::<Result<Vec<_>, _>>()?;
    values.sort_unstable();
    values.dedup();
    Ok(values)
}

fn parse_day(text: &str) -> Result<Weekday, String> {
    let index = WEEKDAYS.iter().position(|name| name[..2].eq_ignore_ascii_case(text));
    index.map(|index| Weekday::Monday.wrapping_add(index as i64)).ok_or_else(|| {
        format!("{} is not a weekday; expected MO, TU, WE, TH, FR, SA or SU", quoted(text))
    })
}

fn parse_days(list: &str) -> Result<Vec<(i32, Weekday)>, String> {
    let mut days = Vec::new();
    for item in list.split(',') {
        let (nth, day) = item.split_at(item.find(char::is_alphabetic).unwrap_or(0));
        let nth = if nth.is_empty() { 0 } else { number("number in BYDAY", nth, -53, 53)? };
        days.push((nth, parse_day(day)?));
    }
    days.sort_unstable_by_key(|(nth, day)| (*nth, day.to_monday_zero_offset()));
    days.dedup();
    Ok(days)
}

fn parse_until(text: &str) -> Result<Moment, String> {
    parse_ical_moment(&text.replace(['-', ':'], "")).ok_or_else(|| {
        format!("{} is not a valid UNTIL; write it like 20271231 or 20271231T090000Z", quoted(text))
    })
}

/// Reads RFC 5545's `20271231`, `20271231T090000` and `20271231T090000Z`.
pub(crate) fn parse_ical_moment(text: &str) -> Option<Moment> {
    let at = |range: std::ops::Range<usize>| digits::<i64>(text.get(range)?);
    let date = checked_date(at(0..4)?, at(4..6)?, at(6..8)?).ok()?;
    if text.len() == 8 {
        return Some(Moment::Date(date));
    }
    let local = date
        .to_datetime(Time::new(at(9..11)? as i8, at(11..13)? as i8, at(13..15)? as i8, 0).ok()?);
    match (text.get(8..9)?, text.get(15..)?) {
        ("T", "") => Some(Moment::Local(local)),
        ("T", "Z") => Offset::UTC.to_timestamp(local).ok().map(Moment::Instant),
        _ => None,
    }
}

impl FromStr for Rrule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let tidy = text.split_whitespace().collect::<String>().to_ascii_uppercase();
        let tidy = tidy.trim_start_matches("RRULE:").trim_matches(';');
        match Parts::parse(tidy) {
            Ok(parts) => Ok(Self { text: tidy.to_owned(), parts: Box::new(parts) }),
            Err(why) => {
                Err(Error::new("invalid_rrule", format!("in the rule {}: {why}", quoted(text))))
            }
        }
    }
}

impl fmt::Display for Rrule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

serde_as_text!(Rrule);
