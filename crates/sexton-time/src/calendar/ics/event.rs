//! Expands one event into the days that it touches.
//!
//! Every time in the event is first converted to the [`TimeBasis`] of its `DTSTART`, so that
//! exceptions are compared with occurrences in a single zone.

use std::collections::{BTreeMap, HashSet};

use jiff::{
    SignedDuration, Span, SpanRelativeTo,
    civil::{DateTime, Time, time},
};

use super::{
    IcsError, WorkCounter, moment, refuse,
    syntax::{Component, Property},
    zones::{Offsets, Zones},
};
use crate::{
    Moment, Zone,
    day::{Day, date_of, day_of},
    text::quoted,
};

/// What one exception adds to the [`WorkCounter`]: it costs about as much as searching this many
/// days.
const EXCEPTION_WORK: Day = 50;

pub struct Event<'f> {
    pub component: &'f Component,
    pub uid: Option<&'f str>,
    /// The `RECURRENCE-ID`, if this event replaces one occurrence of a series.
    pub replaces: Option<&'f Property>,
    pub is_cancelled: bool,
}

impl<'f> Event<'f> {
    pub fn new(component: &'f Component, is_cancelled: bool) -> Self {
        let status = component.value("STATUS").unwrap_or_default().to_ascii_uppercase();
        Self {
            component,
            uid: component.value("UID"),
            replaces: component.get("RECURRENCE-ID"),
            is_cancelled: is_cancelled || matches!(status.as_str(), "CANCELLED" | "CANCELED"),
        }
    }
}

/// What a date or a time is relative to.
#[derive(Clone, Copy, PartialEq)]
enum TimeBasis<'f> {
    /// A date, which is the same everywhere.
    Date,
    /// A time with no zone.
    Floating,
    Utc,
    Zone(&'f str),
}

impl<'f> TimeBasis<'f> {
    fn of(property: &'f Property, moment: Moment) -> Self {
        match moment {
            Moment::Date(_) => Self::Date,
            Moment::Instant(_) => Self::Utc,
            Moment::Local(_) => property.zone.as_deref().map_or(Self::Floating, Self::Zone),
        }
    }
}

#[derive(Clone, Copy)]
struct Occurrence {
    start: DateTime,
    length: SignedDuration,
}

pub struct Reader<'f> {
    zones: Zones<'f>,
    /// The zone that the user gave. It takes precedence over `own`.
    given: Option<&'f Zone>,
    /// The file's `X-WR-TIMEZONE`.
    own: Option<&'f str>,
    pub work: WorkCounter,
}

impl<'f> Reader<'f> {
    pub fn new(zones: Zones<'f>, given: Option<&'f Zone>, own: Option<&'f str>) -> Self {
        Self { zones, given, own, work: WorkCounter::default() }
    }

    /// Returns the first and last day of each occurrence, except those that `exceptions` replace.
    pub fn day_ranges(
        &self,
        event: &Event,
        exceptions: &[&Event],
    ) -> Result<Vec<(Day, Day)>, IcsError> {
        let component = event.component;
        let start = start_of(component)?;
        let basis = TimeBasis::of(start, moment(start, &start.value)?);
        let first = self.first(component, basis)?;
        let rule_days = |rule| {
            self.work.expand_rule(rule, first.start, |until| {
                self.convert(until, TimeBasis::Utc, basis, rule)
            })
        };
        let mut occurrences = vec![first];
        for rule in component.all("RRULE") {
            let starts = rule_days(rule)?
                .into_iter()
                .map(|day| date_of(day).to_datetime(first.start.time()));
            occurrences.extend(starts.map(|start| Occurrence { start, ..first }));
        }
        for listed in component.all("RDATE") {
            for item in listed.items() {
                occurrences.push(self.rdate(listed, item, first, basis)?);
            }
        }

        let mut left_out = HashSet::new();
        for rule in component.all("EXRULE") {
            left_out.extend(rule_days(rule)?);
        }
        for listed in component.all("EXDATE") {
            for item in listed.items() {
                left_out.insert(day_of(self.local(listed, item, basis)?.date()));
            }
        }
        // `RANGE=THISANDFUTURE`: from each of these days on, occurrences get an offset and a new
        // length, or are cancelled (`None`).
        let mut changes = BTreeMap::new();
        self.work.spend(exceptions.len() as Day * EXCEPTION_WORK, component.line)?;
        for (exception, id) in exceptions.iter().filter_map(|it| Some((it, it.replaces?))) {
            let replaced = self.local(id, &id.value, basis)?;
            left_out.insert(day_of(replaced.date()));
            if id.and_later {
                let moved =
                    (!exception.is_cancelled).then(|| self.first(exception.component, basis));
                let change =
                    moved.transpose()?.map(|it| (it.start.duration_since(replaced), it.length));
                changes.insert(day_of(replaced.date()), change);
            }
        }

        let mut day_ranges = Vec::new();
        for Occurrence { start: written, length } in occurrences {
            let day = day_of(written.date());
            let unchanged = Some((SignedDuration::ZERO, length));
            let change = changes.range(..=day).next_back().map_or(unchanged, |it| *it.1);
            if let Some((shift, length)) = change.filter(|_| !left_out.contains(&day)) {
                let start = written.saturating_add(shift);
                day_ranges.push(self.days(Occurrence { start, length }, basis)?);
            }
        }
        Ok(day_ranges)
    }

    /// Returns the first and last day that an occurrence touches. An event's end is exclusive.
    fn days(&self, it: Occurrence, basis: TimeBasis) -> Result<(Day, Day), IcsError> {
        let last = it.start.saturating_add(it.length - SignedDuration::from_secs(1)).max(it.start);
        let mut ends = [it.start, last];
        if basis == TimeBasis::Utc
            && let Some(zone) = self.calendar_zone()?
        {
            ends = ends.map(|end| Offsets::Known(Zone::utc()).convert(end, &zone));
        }
        Ok((day_of(ends[0].date()), day_of(ends[1].date())))
    }

    /// Returns the occurrence that the event's own `DTSTART` and `DTEND` or `DURATION` give.
    fn first(&self, event: &Component, basis: TimeBasis) -> Result<Occurrence, IcsError> {
        let start = start_of(event)?;
        let start = self.local(start, &start.value, basis)?;
        let length = match (event.get("DTEND"), event.get("DURATION")) {
            (Some(end), _) => self.local(end, &end.value, basis)?.duration_since(start),
            (None, Some(length)) => duration(length, &length.value)?,
            (None, None) => SignedDuration::ZERO,
        };
        Ok(Occurrence { start, length })
    }

    /// Reads one item of an `RDATE`: a date, a time, or a period with its own length.
    fn rdate(
        &self,
        listed: &Property,
        item: &str,
        first: Occurrence,
        basis: TimeBasis,
    ) -> Result<Occurrence, IcsError> {
        let (start, end) = item.split_once('/').unwrap_or((item, ""));
        let start = match moment(listed, start)? {
            Moment::Date(date) => date.to_datetime(first.start.time()),
            _ if basis == TimeBasis::Date && end.is_empty() => {
                self.local(listed, start, basis)?.date().into()
            }
            _ => self.local(listed, start, basis)?,
        };
        let length = match end {
            "" => first.length,
            _ if end.contains(['P', 'p']) => duration(listed, end)?,
            _ => self.local(listed, end, basis)?.duration_since(start),
        };
        Ok(Occurrence { start, length })
    }

    /// Parses a date or time of `property`, and converts it to the basis `to`.
    fn local(&self, property: &Property, text: &str, to: TimeBasis) -> Result<DateTime, IcsError> {
        let moment = moment(property, text)?;
        self.convert(moment.local(&Zone::utc()), TimeBasis::of(property, moment), to, property)
    }

    fn convert(
        &self,
        local: DateTime,
        from: TimeBasis,
        to: TimeBasis,
        property: &Property,
    ) -> Result<DateTime, IcsError> {
        let is_day_edge = [Time::midnight(), time(23, 59, 59, 0)].contains(&local.time());
        match (from, to) {
            _ if from == to => Ok(local),
            (TimeBasis::Date | TimeBasis::Floating, _) => Ok(local),
            (TimeBasis::Zone(_), TimeBasis::Date | TimeBasis::Floating) => Ok(local),
            // Exporters write an all-day date as 00:00:00 or 23:59:59 in UTC. Keep that date.
            (TimeBasis::Utc, TimeBasis::Date) if is_day_edge => Ok(local),
            _ => Ok(self.offsets(from, property)?.convert(local, &self.offsets(to, property)?)),
        }
    }

    fn offsets(&self, basis: TimeBasis, property: &Property) -> Result<Offsets<'_>, IcsError> {
        let utc = Offsets::Known(Zone::utc());
        match basis {
            TimeBasis::Utc => Ok(utc),
            // Outlook ends a series of whole days at local midnight, written in UTC.
            TimeBasis::Date | TimeBasis::Floating => {
                Ok(self.find(self.zones.only())?.or(self.calendar_zone()?).unwrap_or(utc))
            }
            TimeBasis::Zone(name) => {
                self.find(Some(name))?.or(self.calendar_zone()?).ok_or_else(|| {
                    property.refuse(format!(
                    "a time must be converted, but the file does not define the zone {}; add its \
                     VTIMEZONE, or write an IANA name such as Europe/Helsinki",
                    quoted(name)
                ))
                })
            }
        }
    }

    /// Returns the zone that the user gave, else the file's `X-WR-TIMEZONE`.
    fn calendar_zone(&self) -> Result<Option<Offsets<'_>>, IcsError> {
        match self.given {
            Some(zone) => Ok(Some(Offsets::Known(zone.clone()))),
            None => self.find(self.own),
        }
    }

    fn find(&self, name: Option<&str>) -> Result<Option<Offsets<'_>>, IcsError> {
        name.map_or(Ok(None), |name| self.zones.find(name, &self.work))
    }
}

fn start_of(event: &Component) -> Result<&Property, IcsError> {
    event.get("DTSTART").ok_or_else(|| {
        let name = quoted(event.value("SUMMARY").unwrap_or_default());
        refuse(event.line, format!("the event {name} has no DTSTART"))
    })
}

fn duration(property: &Property, text: &str) -> Result<SignedDuration, IcsError> {
    let span =
        text.parse::<Span>().and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.map_err(|_| property.refuse(format!("{} is not a duration", quoted(text))))
}
