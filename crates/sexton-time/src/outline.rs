//! Signatures whose bodies come next.
use crate::{text::serde_as_text, *};
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time},
};
use serde::{Deserialize, Serialize};
use std::{fmt, ops::Range, str::FromStr};

macro_rules! scalar { ($($t:ident),*) => {$(
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct $t(String);
    impl FromStr for $t { type Err = Error; fn from_str(s: &str) -> Result<Self, Error> { Ok(Self(s.into())) } }
    impl fmt::Display for $t { fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result { f.write_str(&self.0) } }
    serde_as_text!($t);
)*}}
scalar!(Cron, Rrule, CalendarName);
impl CalendarName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
    pub fn is_custom(&self) -> bool {
        false
    }
}
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exchange(u8);
impl FromStr for Exchange {
    type Err = Error;
    fn from_str(s: &str) -> Result<Self, Error> {
        Ok(Self(0))
    }
}
impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("XNYS")
    }
}
serde_as_text!(Exchange);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule(ScheduleSpec);
impl Schedule {
    pub fn new(spec: ScheduleSpec) -> Result<Self, Errors> {
        Ok(Self(spec))
    }
    pub fn spec(&self) -> &ScheduleSpec {
        &self.0
    }
    pub fn warnings(&self) -> Vec<Warning> {
        todo!()
    }
    pub fn is_market(&self) -> bool {
        self.0.market.is_some()
    }
    pub fn is_bell(&self) -> bool {
        todo!()
    }
    pub fn zone(&self) -> &Zone {
        todo!()
    }
    pub fn describe(&self) -> String {
        todo!()
    }
    pub fn run_times(&self) -> &[Time] {
        todo!()
    }
    pub fn without_run_times(&self, paused: &[Time]) -> Option<Schedule> {
        todo!()
    }
    pub fn only_run_time(&self, time: Time) -> Option<Schedule> {
        todo!()
    }
    pub fn uses_live_calendars(&self) -> bool {
        todo!()
    }
    pub fn calendar_names(&self) -> &[CalendarName] {
        todo!()
    }
    pub fn check_min_interval(&self, limit: SignedDuration) -> Result<(), Error> {
        todo!()
    }
    pub fn coverage_end(&self, calendars: &Calendars) -> Option<(String, Date)> {
        todo!()
    }
    pub fn slots<'a>(
        &'a self,
        from: Timestamp,
        calendars: &'a Calendars,
    ) -> impl Iterator<Item = Slot> + 'a {
        std::iter::empty()
    }
}
impl CalendarRule {
    pub fn is_business_day(&self, date: Date, calendars: &Calendars) -> Result<bool, Error> {
        todo!()
    }
    pub fn add_business_days(
        &self,
        date: Date,
        count: i32,
        calendars: &Calendars,
    ) -> Result<Date, Error> {
        todo!()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calendars {
    pub blackouts: Vec<Blackout>,
    pub custom: Vec<CustomCalendar>,
    pub closures: Vec<Closure>,
}
impl Calendars {
    pub fn check_name(&self, name: &CalendarName) -> Result<(), Error> {
        Ok(())
    }
}
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blackout {
    pub name: String,
    pub enabled: bool,
    pub rule: BlackoutRule,
}
impl Blackout {
    pub fn new(name: &str, enabled: bool, rule: BlackoutRule) -> Result<Self, Error> {
        todo!()
    }
    pub fn describe(&self) -> String {
        todo!()
    }
}
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BlackoutRule {
    Dates { from: Date, to: Date },
    Weekdays(Weekdays),
    MonthDays(Vec<i32>),
    Yearly { from: MonthDay, to: MonthDay },
}
scalar!(MonthDay);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CustomCalendar {
    name: CalendarName,
}
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Closure {
    pub exchange: Exchange,
    pub date: Date,
    pub closes_at: Option<Time>,
    pub name: String,
}
pub fn rules_version() -> String {
    zone_rules_version().into()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub at: Timestamp,
    pub unshifted: Timestamp,
    pub stands_for: Vec<Timestamp>,
    pub run_times: Vec<Time>,
    pub uncovered: Option<String>,
}
impl Slot {
    pub fn shifted_from(&self) -> Option<Timestamp> {
        self.stands_for.first().copied()
    }
}
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub first: Slot,
    pub last: Timestamp,
    pub count: u64,
}
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor(i64);
impl Cursor {
    pub fn new(schedule: &Schedule, from: Timestamp, calendars: &Calendars) -> Self {
        todo!()
    }
    pub fn covering(schedule: &Schedule, from: Timestamp, calendars: &Calendars) -> Self {
        todo!()
    }
    pub fn restart(&mut self, schedule: &Schedule, from: Timestamp, calendars: &Calendars) {
        todo!()
    }
    pub fn peek(&self, schedule: &Schedule, calendars: &Calendars) -> Option<Slot> {
        todo!()
    }
    pub fn wake(&self, schedule: &Schedule, calendars: &Calendars) -> Option<Timestamp> {
        todo!()
    }
    pub fn take(
        &mut self,
        schedule: &Schedule,
        calendars: &Calendars,
        now: Timestamp,
    ) -> Option<Slot> {
        todo!()
    }
    pub fn skip_before(
        &mut self,
        schedule: &Schedule,
        calendars: &Calendars,
        before: Timestamp,
    ) -> Option<Stretch> {
        todo!()
    }
    pub fn last_due(
        &self,
        schedule: &Schedule,
        calendars: &Calendars,
        now: Timestamp,
    ) -> Option<Timestamp> {
        todo!()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window(WindowSpec);
impl Window {
    pub fn new(spec: WindowSpec) -> Result<Self, Errors> {
        Ok(Self(spec))
    }
    pub fn spec(&self) -> &WindowSpec {
        &self.0
    }
    pub fn zone(&self) -> &Zone {
        &self.0.time_zone
    }
    pub fn warnings(&self, now: Timestamp) -> Vec<Warning> {
        todo!()
    }
    pub fn is_open(&self, at: Timestamp, calendars: &Calendars) -> bool {
        todo!()
    }
    pub fn next_open(&self, at: Timestamp, calendars: &Calendars) -> Option<Timestamp> {
        todo!()
    }
    pub fn next_close(&self, at: Timestamp, calendars: &Calendars) -> Option<Timestamp> {
        todo!()
    }
    pub fn periods(
        &self,
        from: Timestamp,
        until: Timestamp,
        calendars: &Calendars,
    ) -> Vec<Range<Timestamp>> {
        todo!()
    }
    pub fn uses_live_calendars(&self) -> bool {
        todo!()
    }
    pub fn why_closed(&self, at: Timestamp, calendars: &Calendars) -> Option<String> {
        todo!()
    }
}
