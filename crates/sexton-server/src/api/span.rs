//! Reads a query's time zone and time range.

use std::ops::{Range, RangeInclusive};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use sexton_time::{Moment, Zone};
use utoipa::IntoParams;

use crate::error::Error;

pub const DAY: SignedDuration = SignedDuration::from_hours(24);
pub const YEARS: RangeInclusive<i16> = 1970..=2999;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SpanQuery {
    /// The start of the range: a date, a local time, or a time with an offset.
    pub from: Option<String>,
    /// The end of the range, which is not included.
    pub until: Option<String>,
    /// The zone of dates and local times, such as `Europe/Helsinki`.
    pub zone: Option<String>,
}

pub fn zone(name: Option<&str>) -> Result<Option<Zone>, Error> {
    name.map(sexton_time::zone).transpose().map_err(|error| Error::invalid("zone", error.message))
}

pub fn moment(field: &str, text: &str) -> Result<Moment, Error> {
    let moment = super::extract::moment(field, text)?;
    if !YEARS.contains(&moment.local(&Zone::utc()).year()) {
        return Err(Error::invalid(
            field,
            format!("expected a year from {} to {}", YEARS.start(), YEARS.end()),
        ));
    }
    Ok(moment)
}

impl SpanQuery {
    /// Returns the query's zone, or else `usual`, and its `from` and `until` as instants.
    pub fn ends(
        &self,
        usual: &Zone,
    ) -> Result<(Zone, Option<Timestamp>, Option<Timestamp>), Error> {
        let zone = zone(self.zone.as_deref())?.unwrap_or_else(|| usual.clone());
        let read = |field, text: &Option<String>| {
            text.as_deref()
                .map(|text| Ok::<_, Error>(moment(field, text)?.first_instant(&zone)))
                .transpose()
        };
        let (from, until) = (read("from", &self.from)?, read("until", &self.until)?);
        Ok((zone, from, until))
    }
}

/// Refuses a range that is empty, or longer than `most_days`.
pub fn bounded(
    from: Timestamp,
    until: Timestamp,
    most_days: i32,
) -> Result<Range<Timestamp>, Error> {
    // Allow for a day that a daylight saving change makes longer.
    let most = DAY * most_days + SignedDuration::from_hours(2);
    match until.duration_since(from) {
        length if !length.is_positive() => {
            Err(Error::invalid("until", "it must be later than `from`"))
        }
        length if length > most => {
            Err(Error::invalid("until", format!("it may be {most_days} days after `from` at most")))
        }
        _ => Ok(from..until),
    }
}
