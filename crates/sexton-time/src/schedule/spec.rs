//! A schedule as its author wrote it: plain types that mirror the keys of a workflow file.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, civil::Time};
use serde::{Deserialize, Serialize};

use crate::{
    CalendarName, Cron, Error, Exchange, Interval, Moment, Period, Rrule, TimeRange, Weekdays,
    Zone,
    text::{option, serde_as_text},
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The parts of a [`Schedule`](crate::Schedule), not yet checked against one another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ScheduleSpec {
    /// When the schedule fires. `None` only if `market` is a bell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// The zone of the schedule's days and times. The default is the exchange's zone, else UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<Zone>,
    /// An exchange's bell, or a filter on the timing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub market: Option<Market>,
    /// The days to avoid, and what happens to their slots.
    #[serde(skip_serializing_if = "is_default")]
    pub calendar: CalendarRule,
    /// The earliest time of a slot. `every` and `rrule` also count from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Moment>,
    /// The latest time of a slot. A date includes the whole of that day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Moment>,
}

impl ScheduleSpec {
    /// Adopts the workflow's zone, unless the schedule has its own or is a bell.
    pub fn inherit_zone(&mut self, zone: Option<&Zone>) {
        if self.timezone.is_none() && !self.market.is_some_and(|market| market.when.is_bell()) {
            self.timezone = zone.cloned();
        }
    }
}

impl From<Timing> for ScheduleSpec {
    fn from(timing: Timing) -> Self {
        Self { timing: Some(timing), ..Self::default() }
    }
}

/// The ways to say when a schedule fires.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Whenever any of these expressions matches.
    Cron(Vec<Cron>),
    /// A true interval, counted from `start`, else from local midnight on 2024-01-01.
    Every(Interval),
    /// An interval that starts afresh each day: the keys `every` and `between`.
    Between {
        /// Elapsed time.
        every: Interval,
        /// The first slot, and the latest time of one.
        between: TimeRange,
        /// The days on which the range begins.
        days: Weekdays,
    },
    /// Every hour.
    Hourly {
        /// Minutes past the hour, 0 to 59.
        minute: i32,
    },
    /// At fixed times of day.
    At {
        /// The run times: 1 to 20, all different.
        times: Vec<Time>,
        /// The days on which they apply.
        #[serde(default, skip_serializing_if = "is_default")]
        on: Days,
        /// What numbered days are counted in.
        #[serde(default, skip_serializing_if = "is_default")]
        period: Period,
    },
    /// An RFC 5545 rule, with `start` as its DTSTART.
    Rrule(Rrule),
    /// One slot.
    Once(Moment),
}

/// The days on which run times apply.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Days {
    /// Every day.
    #[default]
    Every,
    /// The key `days`: these days of the week.
    Weekdays(Weekdays),
    /// Days of the period. `-1` is the last, and so is a day past the period's end.
    MonthDays(Vec<i32>),
    /// Business days of the period: `3` is the third, and `-1` the last.
    BusinessDays(Vec<i32>),
}

/// How a schedule follows an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Market {
    /// Which bell or filter.
    pub when: MarketWhen,
    /// The default is New York, `XNYS`.
    #[serde(default)]
    pub exchange: Exchange,
    /// How long after the bell; negative for before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: SignedDuration,
}

/// An exchange's two bells, and the two ways in which it can filter another timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MarketWhen {
    /// The opening bell.
    Open,
    /// The closing bell, early closes included.
    Close,
    /// Keeps slots whose date at the exchange is a trading day.
    TradingDays,
    /// Keeps slots inside the regular session: from the opening, until the close, not in a break.
    Hours,
}

impl MarketWhen {
    /// Whether this is a bell, which is a timing by itself, rather than a filter on another timing.
    pub fn is_bell(self) -> bool {
        matches!(self, Self::Open | Self::Close)
    }
}

impl fmt::Display for MarketWhen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Open => "open",
            Self::Close => "close",
            Self::TradingDays => "trading_days",
            Self::Hours => "hours",
        })
    }
}

impl FromStr for MarketWhen {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        option(text, "a market timing", &[Self::Open, Self::Close, Self::TradingDays, Self::Hours])
    }
}

/// Which days are blocked, and what becomes of a slot on one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct CalendarRule {
    /// If there are any, only the days that one of these lists have slots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_on: Vec<CalendarName>,
    /// The calendars whose days are blocked, each at most once.
    pub skip_on: Vec<CalendarName>,
    /// Where a slot on a blocked day goes.
    #[serde(skip_serializing_if = "is_default")]
    pub shift: Shift,
    /// The days that are never business days. The default is Saturday and Sunday.
    #[serde(skip_serializing_if = "is_usual_weekend")]
    pub weekend: Weekdays,
}

fn is_usual_weekend(days: &Weekdays) -> bool {
    *days == Weekdays::SATURDAY_AND_SUNDAY
}

impl Default for CalendarRule {
    fn default() -> Self {
        Self {
            only_on: Vec::new(),
            skip_on: Vec::new(),
            shift: Shift::None,
            weekend: Weekdays::SATURDAY_AND_SUNDAY,
        }
    }
}

/// What becomes of a slot on a blocked day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shift {
    /// The slot is skipped.
    #[default]
    None,
    /// The slot runs at the same local time on the next business day.
    NextBusinessDay,
    /// The slot runs at the same local time on the previous business day.
    PreviousBusinessDay,
}

impl fmt::Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::NextBusinessDay => "next_business_day",
            Self::PreviousBusinessDay => "previous_business_day",
        })
    }
}

impl FromStr for Shift {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        option(text, "a shift", &[Self::None, Self::NextBusinessDay, Self::PreviousBusinessDay])
    }
}

serde_as_text!(MarketWhen, Shift);
