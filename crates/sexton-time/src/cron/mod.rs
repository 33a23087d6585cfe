//! Cron expressions, read as Debian's cron reads them, with Quartz's extensions.
//!
//! An expression is kept as bit sets, so that a day's slots can be counted without visiting them.

mod dialects;

use std::{fmt, str::FromStr};

use jiff::civil::Date;

use crate::{
    Error,
    civil::{MONTHS, name_index},
    day::{Day, LAST_DAY, date_of},
    pattern::Grid,
    text::{digits, quoted, serde_as_text},
};

/// How far to search for a matching day. The rarest, 29 February on a given weekday, recurs within
/// 40 years.
const SEARCH_DAYS: Day = 41 * 366;

pub(crate) const DAYS_FROM_SUNDAY: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// One cron expression: five fields, or six with seconds first.
///
/// ```
/// let cron: sexton_time::Cron = " 30  8 * * Mon-FRI ".parse()?;
/// assert_eq!(cron.to_string(), "30 8 * * MON-FRI");
/// # Ok::<(), sexton_time::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cron {
    text: Box<str>,
    pub(crate) times: Grid,
    /// True if neither the minute nor the hour starts with `*`. When the clocks change, such an
    /// expression follows the fixed-time rule, and any other follows real time (see `zone.rs`).
    pub(crate) fixed: bool,
    /// Bit 1 is January.
    pub(crate) months: u16,
    pub(crate) month_days: MonthDays,
    pub(crate) week_days: WeekDays,
    /// Whether a match of either day field is enough. True if neither field starts with `*`.
    pub(crate) either: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct MonthDays {
    /// Bit 1 is the 1st.
    pub plain: u32,
    /// `L` is bit 0, and `L-3` bit 3.
    pub from_end: u32,
    /// `15W` is bit 15, and `LW` bit 0.
    pub nearest_weekday: u32,
}

/// In each set, bit 0 is Sunday.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct WeekDays {
    pub plain: u8,
    /// Index 0 holds the last weekdays of the month (`5L`), and index n the nth ones (`1#2`).
    pub nth: [u8; 6],
}

struct Field {
    name: &'static str,
    min: u32,
    max: u32,
    /// The number of distinct values. For weekdays that is 7, since 0 and 7 are both Sunday.
    size: u32,
    names: &'static [&'static str],
}

const SECOND: Field = Field { name: "second", min: 0, max: 59, size: 60, names: &[] };
const MINUTE: Field = Field { name: "minute", ..SECOND };
const HOUR: Field = Field { name: "hour", min: 0, max: 23, size: 24, names: &[] };
const MONTH_DAY: Field = Field { name: "day of the month", min: 1, max: 31, size: 31, names: &[] };
const MONTH: Field = Field { name: "month", min: 1, max: 12, size: 12, names: &MONTHS };
const WEEK_DAY: Field =
    Field { name: "weekday", min: 0, max: 7, size: 7, names: &DAYS_FROM_SUNDAY };

impl Field {
    fn value(&self, text: &str) -> Result<u32, String> {
        let named = || name_index(text, self.names).map(|index| index as u32 + self.min);
        digits(text).or_else(named).filter(|it| (self.min..=self.max).contains(it)).ok_or_else(
            || {
                let Self { name, min, max, .. } = self;
                let names = self.names.first().map(|it| format!(", or a name like {}", &it[..3]));
                let names = names.unwrap_or_default();
                format!("{} is not a valid {name}; expected {min} to {max}{names}", quoted(text))
            },
        )
    }

    /// Parses `*`, `5`, `1-5` or `22-2`, each with an optional `/step`, into a bit set.
    fn item(&self, item: &str) -> Result<u64, String> {
        // `*` and a plain number take a fast path: a stored schedule is parsed again for each run.
        let bit = |value: u32| 1 << ((value - self.min) % self.size + self.min);
        match item.as_bytes() {
            b"*" => return Ok(((1 << self.size) - 1) << self.min),
            [_] | [_, b'0'..=b'9'] if !item.starts_with(['/', '-']) => {
                return self.value(item).map(bit);
            }
            _ => {}
        }
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(self.step(step)?)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (self.min, self.max),
            Some((first, last)) => (self.value(first)?, self.value(last)?),
            None if step.is_some() => (self.value(range)?, self.max),
            None => (self.value(range)?, self.value(range)?),
        };
        let last = if last < first { last + self.size } else { last };
        let values = (first..=last).step_by(step.unwrap_or(1));
        Ok(values.fold(0, |bits, value| bits | bit(value)))
    }

    fn step(&self, text: &str) -> Result<usize, String> {
        let Self { name, size, .. } = self;
        match digits::<u64>(text) {
            None | Some(0) => Err(format!("the step {} must be a number from 1", quoted(text))),
            Some(step) if step > u64::from(*size) => {
                let example = match *name {
                    "second" | "minute" | "hour" | "day of the month" => {
                        format!("every: {step}{}", &name[..1])
                    }
                    _ => "every: 2w".to_owned(),
                };
                Err(format!(
                    "the step {step} is larger than the {name} field, which has {size} values; \
                     for a true interval use `every`, as in `{example}`"
                ))
            }
            Some(step) => Ok(step as usize),
        }
    }

    fn list(&self, text: &str) -> Result<u64, String> {
        text.split(',').try_fold(0, |bits, item| Ok(bits | self.item(item)?))
    }
}

impl MonthDays {
    fn parse(text: &str) -> Result<Self, String> {
        let mut days = Self::default();
        for item in text.split(',') {
            match (item, item.strip_prefix("L-"), item.strip_suffix('W')) {
                ("L", ..) => days.from_end |= 1,
                ("LW", ..) => days.nearest_weekday |= 1,
                (_, Some(before), _) => days.from_end |= 1 << MONTH_DAY.value(before)?,
                (_, _, Some(day)) => days.nearest_weekday |= 1 << MONTH_DAY.value(day)?,
                _ => days.plain |= MONTH_DAY.item(item)? as u32,
            }
        }
        Ok(days)
    }

    fn matches(self, date: Date) -> bool {
        let (day, length) = (date.day(), date.days_in_month());
        if (self.plain >> day | self.from_end >> (length - day)) & 1 == 1 {
            return true;
        }
        if self.nearest_weekday == 0 {
            return false;
        }
        let asked = |day: i8| {
            (1..=length).contains(&day)
                && (self.nearest_weekday >> day & 1 == 1
                    || (day == length && self.nearest_weekday & 1 == 1))
        };
        // `W` moves a Saturday to Friday and a Sunday to Monday, or two days the other way if that
        // would leave the month.
        match date.weekday().to_monday_one_offset() {
            1 => asked(day) || asked(day - 1) || (day == 3 && asked(1)),
            5 => asked(day) || asked(day + 1) || (day + 2 == length && asked(length)),
            6 | 7 => false,
            _ => asked(day),
        }
    }
}

impl WeekDays {
    fn parse(text: &str) -> Result<Self, String> {
        let mut days = Self::default();
        for item in text.split(',') {
            let last = item.strip_suffix('L').filter(|day| !day.is_empty());
            match (last, item.split_once('#')) {
                (Some(day), _) => days.nth[0] |= WEEK_DAY.item(day.trim_end_matches('#'))? as u8,
                (_, Some((day, nth))) => {
                    let week = digits::<usize>(nth).filter(|week| (1..=5).contains(week));
                    let week = week.ok_or_else(|| {
                        format!("in {}, the number after # must be 1 to 5", quoted(item))
                    })?;
                    days.nth[week] |= WEEK_DAY.item(day)? as u8;
                }
                _ => days.plain |= WEEK_DAY.item(item)? as u8,
            }
        }
        Ok(days)
    }

    fn matches(self, date: Date) -> bool {
        let last = if date.day() + 7 > date.days_in_month() { self.nth[0] } else { 0 };
        let days = self.plain | last | self.nth[(date.day() as usize).div_ceil(7)];
        days >> date.weekday().to_sunday_zero_offset() & 1 == 1
    }
}

impl Cron {
    pub(crate) fn matches(&self, date: Date) -> bool {
        let (month_day, week_day) = (self.month_days.matches(date), self.week_days.matches(date));
        self.months >> date.month() & 1 == 1
            && if self.either { month_day || week_day } else { month_day && week_day }
    }

    /// Returns the first matching day in `from..=until`.
    pub(crate) fn next_day(&self, from: Day, until: Day) -> Option<Day> {
        let mut day = from;
        while day <= until.min(from + SEARCH_DAYS).min(LAST_DAY) {
            let date = date_of(day);
            if self.matches(date) {
                return Some(day);
            }
            let in_month = self.months >> date.month() & 1 == 1;
            day += if in_month { 1 } else { Day::from(date.days_in_month() - date.day()) + 1 };
        }
        None
    }

    /// Whether the day-of-month field excludes any day.
    pub(crate) fn picks_month_days(&self) -> bool {
        self.month_days.plain != u32::MAX - 1
    }

    /// Whether the weekday field excludes any day.
    pub(crate) fn picks_week_days(&self) -> bool {
        self.week_days.plain != 0x7f
    }

    fn parse(text: String) -> Result<Self, String> {
        let expanded = match text.as_str() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            other if other.starts_with("@every") => {
                return Err("for an interval use the key `every`, as in `every: 90m`".to_owned());
            }
            other if other.starts_with('@') => {
                return Err("expected @hourly, @daily, @weekly, @monthly or @yearly".to_owned());
            }
            other => other,
        };
        let fields: Vec<&str> = expanded.split_whitespace().collect();
        let [second, minute, hour, month_day, month, week_day] = match fields[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            _ => fields[..].try_into().map_err(|_| {
                format!(
                    "expected 5 fields (minute, hour, day, month, weekday), or 6 with seconds \
                     first, but found {}",
                    fields.len()
                )
            })?,
        };
        let [month_day, week_day] =
            [month_day, week_day].map(|it| if it == "?" { "*" } else { it });
        Ok(Self {
            times: Grid {
                seconds: SECOND.list(second)?,
                minutes: MINUTE.list(minute)?,
                hours: HOUR.list(hour)? as u32,
            },
            fixed: !minute.starts_with('*') && !hour.starts_with('*'),
            month_days: MonthDays::parse(month_day)?,
            months: MONTH.list(month)? as u16,
            week_days: WeekDays::parse(week_day)?,
            either: !month_day.starts_with('*') && !week_day.starts_with('*'),
            text: text.into(),
        })
    }
}

impl FromStr for Cron {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut tidy = text.split_whitespace().collect::<Vec<_>>().join(" ").replace(", ", ",");
        if tidy.starts_with('@') {
            tidy.make_ascii_lowercase()
        } else {
            tidy.make_ascii_uppercase()
        }
        Self::parse(tidy).map_err(|why| {
            let why = dialects::explain(text).unwrap_or(why);
            Error::new("invalid_cron", format!("in cron {}: {why}", quoted(text)))
        })
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

serde_as_text!(Cron);
