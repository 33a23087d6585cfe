//! Times as people read and type them: in this machine's zone, unless another is given.

use std::sync::LazyLock;

use anyhow::Result;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sexton_preview::ZonedTime;
use sexton_time::{Error, Moment, Zone};

use crate::exit::WrongUsage;

/// This machine's zone, which `TZ` overrides.
pub fn zone() -> &'static Zone {
    static ZONE: LazyLock<Zone> = LazyLock::new(|| crate::host::zone().unwrap_or_else(Zone::utc));
    &ZONE
}

/// `2027-01-04 09:00:00 CET`, or `-` for none.
pub fn show(at: impl Into<Option<Timestamp>>) -> String {
    let show = |at| zone().zoned(at).strftime("%Y-%m-%d %H:%M:%S %Z").to_string();
    at.into().map_or("-".into(), show)
}

/// `2027-01-04 09:00:00 CET (in 2h 5m)`.
pub fn show_with_distance(at: Timestamp) -> String {
    format!("{} ({})", show(at), relative(at))
}

/// `Mon  4 Jan 2027  09:00:00 CET`, for lists in which the weekday matters.
pub fn slot(at: Timestamp, zone: &Zone) -> String {
    zone.zoned(at).strftime("%a %e %b %Y  %H:%M:%S %Z").to_string()
}

/// `in 2h 5m` or `3m ago`.
pub fn relative(at: Timestamp) -> String {
    let wait = at.duration_since(Timestamp::now());
    let length = length(SignedDuration::from_secs_f64(wait.as_secs_f64().abs().round()));
    if wait.is_negative() { format!("{length} ago") } else { format!("in {length}") }
}

/// Formats a duration, rounded more coarsely the longer it is.
pub fn length(length: SignedDuration) -> String {
    let millis = length.as_millis().max(0) as i64;
    let unit = match millis / 1000 {
        0 => 1,
        1..3600 => 1000,
        3600..86_400 => 60_000,
        _ => 3_600_000,
    };
    sexton_time::format_duration(SignedDuration::from_millis((millis + unit / 2) / unit * unit))
}

/// Reads a time as it is typed: `2027-01-04 09:00`, `tomorrow 9:00`, or one with an offset.
pub fn read(text: &str) -> Result<Timestamp> {
    instant(text, zone())
}

/// As [`read`], and a length of time such as `2h` means that long ago.
pub fn read_past(text: &str) -> Result<Timestamp> {
    match sexton_time::parse_duration(text) {
        Ok(length) => Ok(Timestamp::now().checked_sub(length)?),
        Err(_) => read(text),
    }
}

/// Reads a date or a time, where `now`, `today`, `tomorrow` and `yesterday` work too.
pub fn moment(text: &str, zone: &Zone) -> Result<Moment> {
    let now = Timestamp::now();
    let today = zone.local(now).date();
    let text = text.trim().to_lowercase();
    let (day, time) = text.split_once(' ').unwrap_or((&text, ""));
    let date = match day {
        "now" if time.is_empty() => return Ok(Moment::Instant(now)),
        "today" => today.to_string(),
        "tomorrow" => today.tomorrow()?.to_string(),
        "yesterday" => today.yesterday()?.to_string(),
        _ if sexton_time::parse_time(&text).is_ok() => format!("{today} {day}"),
        _ => day.to_owned(),
    };
    format!("{date} {time}").trim().parse().map_err(|error: Error| WrongUsage(error.message).into())
}

pub fn instant(text: &str, zone: &Zone) -> Result<Timestamp> {
    Ok(moment(text, zone)?.first_instant(zone))
}

/// Reads `--until`: a time, or a duration after `from`.
pub fn until(text: &str, from: Timestamp, zone: &Zone) -> Result<Timestamp> {
    let until = match sexton_time::parse_duration(text) {
        Ok(length) => from.checked_add(length)?,
        Err(_) => instant(text, zone)?,
    };
    if until < from {
        let [from, until] = [from, until].map(|it| ZonedTime(zone.zoned(it)).in_words());
        return Err(WrongUsage(format!("--until ({until}) is before --from ({from})")).into());
    }
    Ok(until)
}

/// Reads `--date`, where `today`, `tomorrow` and `yesterday` are those of this machine.
pub fn date(text: &str) -> Result<Date, String> {
    let today = zone().local(Timestamp::now()).date();
    match text.trim().to_lowercase().as_str() {
        "today" => Ok(today),
        "tomorrow" => today.tomorrow().map_err(|error| error.to_string()),
        "yesterday" => today.yesterday().map_err(|error| error.to_string()),
        _ => sexton_time::parse_date(text).map_err(|error| error.message),
    }
}
