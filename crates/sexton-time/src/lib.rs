//! Schedules that know holidays, exchange sessions, opening hours and clock changes.
#![allow(dead_code, unused_variables)]

mod civil;
mod day;
mod duration;
mod error;
mod outline;
mod text;
mod zone;
mod schedule {
    pub mod spec;
}
mod window {
    pub mod spec;
}

pub use civil::{
    Moment, Weekdays, format_time, parse_date, parse_time, parse_weekday, weekday_name,
};
pub use duration::{Interval, format_duration, parse_duration, parse_signed_duration};
pub use error::{Error, Errors, Warning};
pub use outline::*;
pub use schedule::spec::*;
pub use text::nearest;
pub use window::spec::*;
pub use zone::{Zone, zone, zone_names, zone_rules_version};
