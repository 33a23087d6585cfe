//! The time by which a run must have succeeded.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sexton_time::Calendars;

use crate::{DatedTime, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deadline {
    pub due: Due,
    /// The targets that are warned, beside the server's default ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Due {
    At(DatedTime),
    /// Counted from the slot.
    Within(SignedDuration),
}

impl Due {
    /// The instant for one slot and its date. Where a calendar has no data only weekends are left
    /// out, which errs on the early side.
    pub fn on(
        &self,
        (slot, date): (Timestamp, Date),
        zone: &TimeZone,
        calendars: &Calendars,
    ) -> Timestamp {
        let due = match self {
            Self::Within(length) => slot.checked_add(*length).ok(),
            Self::At(time) => time.on(date, zone, calendars).ok().or_else(|| {
                let mut plain = time.clone();
                plain.calendar.skip_on.clear();
                plain.on(date, zone, calendars).ok()
            }),
        };
        due.unwrap_or(Timestamp::MAX)
    }
}
