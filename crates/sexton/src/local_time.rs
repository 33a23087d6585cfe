//! Times as people at this machine read and type them.

use std::sync::LazyLock;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sexton_time::Zone;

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

/// A length of time, no more exact than people care for.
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
    crate::subject::instant(text, zone())
}

/// As [`read`], and a length of time such as `2h` means that long ago.
pub fn read_past(text: &str) -> Result<Timestamp> {
    match sexton_time::parse_duration(text) {
        Ok(length) => Ok(Timestamp::now().checked_sub(length)?),
        Err(_) => read(text),
    }
}
