//! Instants and periods with the zone that they are shown in.

use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use sexton_time::Zone;
use utoipa::ToSchema;

/// `Mon 29 Dec 2025`.
pub(crate) fn date_in_words(date: Date) -> String {
    date.strftime("%a %-d %b %Y").to_string()
}

/// An instant in RFC 3339, with the offset of its schedule's zone.
#[derive(Clone, Debug, PartialEq, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct ZonedTime(pub ZonedDateTime);

impl ZonedTime {
    pub fn new(instant: Timestamp, zone: &Zone) -> Self {
        Self(zone.zoned(instant))
    }

    pub fn instant(&self) -> Timestamp {
        self.0.timestamp()
    }

    /// `Mon 29 Dec 2025 at 08:00 EET`.
    pub fn in_words(&self) -> String {
        let time = sexton_time::format_time(self.0.time());
        format!("{} at {time} {}", date_in_words(self.0.date()), self.0.strftime("%Z"))
    }
}

impl Serialize for ZonedTime {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.instant().display_with_offset(self.0.offset()))
    }
}

/// The zone's name is not in the text, so what is read is in UTC.
impl<'de> Deserialize<'de> for ZonedTime {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(from).map(|instant| Self::new(instant, &Zone::utc()))
    }
}

/// A stretch of time that includes its start and not its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TimePeriod)]
pub struct Period {
    pub from: ZonedTime,
    pub until: ZonedTime,
}

impl Period {
    pub fn new(span: std::ops::Range<Timestamp>, zone: &Zone) -> Self {
        Self { from: ZonedTime::new(span.start, zone), until: ZonedTime::new(span.end, zone) }
    }
}
