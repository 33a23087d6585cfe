//! Lengths of time: `90s`, `1h30m`, `2 days`.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo, fmt::friendly::SpanParser};

use crate::{
    Error,
    text::{quoted, serde_as_text},
};

const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 36_525);

fn parse_span(text: &str) -> Result<(Span, SignedDuration), Error> {
    let refuse = |why: &str| Error::invalid(format!("{} {why}", quoted(text)));
    let typed = text.trim().to_lowercase();
    let span = match SpanParser::new().parse_span(&typed) {
        Ok(span) => span,
        Err(_) if typed == "0" => Span::new(),
        Err(_) if typed.parse::<f64>().is_ok() => {
            return Err(refuse("needs a unit: `s`, `m`, `h`, `d` or `w`"));
        }
        Err(_) => {
            return Err(refuse(
                "is not a duration; write it like `90s`, `5m`, `1h30m` or `2 days`",
            ));
        }
    };
    if typed.contains(':') {
        return Err(refuse("looks like a time of day; write a duration like `1h30m`"));
    }
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err(refuse("has no fixed length, as months and years vary; use days or weeks"));
    }
    match span.to_duration(SpanRelativeTo::days_are_24_hours()) {
        Ok(duration) if duration.abs() <= LONGEST => Ok((span, duration)),
        _ => Err(refuse("is longer than the limit of 100 years")),
    }
}

/// Parses a length of time, in any letter case. A day is 24 hours. Negative lengths are refused.
///
/// ```
/// assert_eq!(sexton_time::parse_duration("1h30m")?.as_secs(), 5400);
/// assert_eq!(sexton_time::parse_duration("2 Days")?.as_hours(), 48);
/// # Ok::<(), sexton_time::Error>(())
/// ```
pub fn parse_duration(text: &str) -> Result<SignedDuration, Error> {
    let duration = parse_signed_duration(text)?;
    if duration.is_negative() {
        return Err(Error::invalid(format!("{} cannot be negative", quoted(text))));
    }
    Ok(duration)
}

/// As [`parse_duration`], with an optional sign: `-15m`.
pub fn parse_signed_duration(text: &str) -> Result<SignedDuration, Error> {
    Ok(parse_span(text)?.1)
}

/// Formats a duration compactly, to the millisecond, in a form that [`parse_duration`] reads.
///
/// ```
/// assert_eq!(sexton_time::format_duration(jiff::SignedDuration::from_mins(90)), "1h 30m");
/// ```
pub fn format_duration(duration: SignedDuration) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];
    let parts: Vec<String> = in_units(duration.as_millis().unsigned_abs(), &units)
        .map(|(count, unit)| format!("{count}{unit}"))
        .collect();
    if parts.is_empty() {
        return "0s".to_owned();
    }
    format!("{}{}", if duration.is_negative() { "-" } else { "" }, parts.join(" "))
}

/// Splits `amount` into the given units, largest first, leaving out the empty ones.
pub(crate) fn in_units<'a>(
    mut amount: u128,
    units: &'a [(u128, &'a str)],
) -> impl Iterator<Item = (u128, &'a str)> {
    units.iter().filter_map(move |&(size, name)| {
        let count = amount / size;
        amount %= size;
        (count > 0).then_some((count, name))
    })
}

/// The step of an `every` schedule. `24h` and `1d` differ on the days when the clocks change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interval {
    /// Elapsed time.
    Seconds(u32),
    /// Local days, at a fixed time of day.
    Days(u32),
}

impl Interval {
    /// Its length, where no clock change falls within it.
    pub(crate) fn seconds(self) -> i64 {
        match self {
            Self::Seconds(seconds) => seconds.into(),
            Self::Days(days) => i64::from(days) * 86_400,
        }
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (span, length) = parse_span(text)?;
        let refuse = |why: &str| Err(Error::invalid(format!("{} {why}", quoted(text))));
        let seconds = match u32::try_from(length.as_secs()) {
            Ok(seconds @ 1..) if length.subsec_nanos() == 0 => seconds,
            _ => return refuse("must be a whole number of seconds, and at least 1s"),
        };
        match (span.get_weeks() * 7 + span.get_days()).unsigned_abs() {
            0 => Ok(Self::Seconds(seconds)),
            days if days * 86_400 == seconds => Ok(Self::Days(days)),
            _ => refuse(&format!(
                "mixes local days with elapsed time; write `{}`, or whole days",
                Self::Seconds(seconds)
            )),
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Days(days) if days % 7 == 0 => write!(f, "{}w", days / 7),
            Self::Days(days) => write!(f, "{days}d"),
            Self::Seconds(seconds) => in_units(seconds.into(), &[(3600, "h"), (60, "m"), (1, "s")])
                .try_for_each(|(count, unit)| write!(f, "{count}{unit}")),
        }
    }
}

serde_as_text!(Interval);
