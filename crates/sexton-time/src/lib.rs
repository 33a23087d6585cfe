#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod calendar;
mod civil;
mod cron;
mod cursor;
mod dates;
mod day;
mod duration;
mod error;
mod month_day;
mod pattern;
mod period;
mod rrule;
mod schedule;
mod slot_set;
mod text;
mod window;
mod words;
mod zone;

pub use calendar::{
    BlockedDay, Calendars,
    blackout::{Blackout, BlackoutRule},
    custom::{CoversUntil, CustomCalendar},
    exchange::{Closure, Exchange, Session},
    ics::IcsError,
    name::CalendarName,
    rules_version,
    update::DataUpdate,
};
pub use civil::{Moment, Weekdays, format_time, parse_time, parse_weekday, weekday_name};
pub use cron::Cron;
pub use cursor::{Cursor, DaySlots, Slot, Stretch};
pub use dates::{DateHints, DateOrder, LeadingDate, leading_date, parse_date};
pub use duration::{Interval, format_duration, parse_duration, parse_signed_duration};
pub use error::{Error, Errors, Warning};
pub use month_day::MonthDay;
pub use period::{FiscalYear, Period, YearEnd, parse_month};
pub use rrule::Rrule;
pub use schedule::{
    Schedule,
    between::TimeRange,
    explain::{Effect, Explanation, Finding},
    skipped::{Shifted, Skip, SkipReason},
    spec::{CalendarRule, Days, Market, MarketWhen, ScheduleSpec, Shift, Timing},
};
pub use text::nearest;
pub use window::{
    Window,
    spec::{HourMinute, RegularHours, SpecialHours, WindowSpec, YearMonthDay},
};
pub use zone::{Zone, resolve_local, zone, zone_names};
