//! Days, instants and times of day as plain integers, for fast arithmetic in searches.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time, Weekday, date},
};

/// Days since 1970-01-01.
pub(crate) type Day = i32;
/// An instant, in whole seconds since 1970-01-01T00:00Z. Every slot falls on a whole second.
pub(crate) type Second = i64;
/// A local time of day, as seconds since midnight on the wall clock.
pub(crate) type WallTime = i32;

pub(crate) const DAY: WallTime = 86_400;
/// 1900-01-01 and 9000-12-31. Searches stay between these, so date arithmetic cannot overflow.
pub(crate) const FIRST_DAY: Day = -25_567;
pub(crate) const LAST_DAY: Day = 2_568_019;

const EPOCH: Date = date(1970, 1, 1);

pub(crate) fn day_of(date: Date) -> Day {
    (date.duration_since(EPOCH).as_secs() / Second::from(DAY)) as Day
}

pub(crate) fn date_of(day: Day) -> Date {
    EPOCH.saturating_add(SignedDuration::from_secs(midnight(day)))
}

pub(crate) fn weekday_of(day: Day) -> Weekday {
    Weekday::Thursday.wrapping_add(day)
}

/// The start of `day` in UTC.
pub(crate) fn midnight(day: Day) -> Second {
    Second::from(day) * Second::from(DAY)
}

pub(crate) fn wall_of(time: Time) -> WallTime {
    WallTime::from(time.hour()) * 3600
        + WallTime::from(time.minute()) * 60
        + WallTime::from(time.second())
}

pub(crate) fn time_of(wall: WallTime) -> Time {
    Time::midnight().wrapping_add(SignedDuration::from_secs(wall.into()))
}

pub(crate) fn timestamp(second: Second) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

/// The first whole second at or after `instant`.
pub(crate) fn ceil(instant: Timestamp) -> Second {
    instant.as_second() + Second::from(instant.subsec_nanosecond() > 0)
}

/// The last whole second at or before `instant`.
pub(crate) fn floor(instant: Timestamp) -> Second {
    instant.as_second() - Second::from(instant.subsec_nanosecond() < 0)
}

/// The days of `period` that these numbers select. `-1` is its last day, and a number that it lacks
/// is clamped to it.
pub(crate) fn numbered_days(
    period: std::ops::Range<Day>,
    numbers: &[i32],
) -> impl Iterator<Item = Day> {
    numbers.iter().map(move |&nth| {
        let day = if nth < 0 { period.end + nth } else { period.start + nth - 1 };
        day.clamp(period.start, period.end - 1)
    })
}

/// The days of the month that holds `day`.
pub(crate) fn month_of(day: Day) -> std::ops::Range<Day> {
    let date = date_of(day);
    let first = day + 1 - Day::from(date.day());
    first..first + Day::from(date.days_in_month())
}
