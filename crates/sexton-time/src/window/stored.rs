//! A window's serde form. The scheduler rewrites it with every run, so it is compact: each period
//! is six numbers.

use jiff::civil::Weekday;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{CalendarName, HourMinute, RegularHours, SpecialHours, Window, WindowSpec, Zone};

/// A weekday (Monday is 1), an hour and a minute.
type WeekTime = (i8, i32, i32);

#[derive(Serialize, Deserialize)]
struct Stored {
    time_zone: Zone,
    regular_hours: Vec<[WeekTime; 2]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    special_hours: Vec<SpecialHours>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    closed_on: Vec<CalendarName>,
}

fn pack(period: RegularHours) -> [WeekTime; 2] {
    let start = (period.active_start_day, period.active_start_time);
    let end = (period.active_end_day, period.active_end_time);
    [start, end].map(|(day, time)| (day.to_monday_one_offset(), time.hours, time.minutes))
}

fn unpack(ends: [WeekTime; 2]) -> Result<RegularHours, jiff::Error> {
    let [start, end] = ends.map(|(day, hours, minutes)| {
        Weekday::from_monday_one_offset(day).map(|day| (day, HourMinute { hours, minutes }))
    });
    let ((active_start_day, active_start_time), (active_end_day, active_end_time)) = (start?, end?);
    Ok(RegularHours { active_start_day, active_start_time, active_end_day, active_end_time })
}

impl Serialize for Window {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let WindowSpec { time_zone, regular_hours, special_hours, closed_on } = self.spec().clone();
        let regular_hours = regular_hours.into_iter().map(pack).collect();
        Stored { time_zone, regular_hours, special_hours, closed_on }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Stored { time_zone, regular_hours, special_hours, closed_on } =
            Stored::deserialize(from)?;
        let regular_hours = regular_hours.into_iter().map(unpack).collect::<Result<_, _>>();
        let regular_hours = regular_hours.map_err(de::Error::custom)?;
        Self::new(WindowSpec { time_zone, regular_hours, special_hours, closed_on })
            .map_err(de::Error::custom)
    }
}
