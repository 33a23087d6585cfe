//! Reads the days of an iCalendar (`.ics`) file, as Outlook and Google export them.
//!
//! `syntax` parses the file, `zones` resolves its time zones, and `event` expands each event. A
//! *series* is an event that repeats. An *exception* has the series' `UID` and a `RECURRENCE-ID`,
//! and replaces one of its occurrences.
//!
//! - A day is in the result if any part of an event falls on it. Its label is the `SUMMARY` of the
//!   first such event.
//! - Cancelled events and outdated revisions are left out.
//! - Recurrence rules are expanded to the end of 2100.
//!
//! The first error refuses the whole file, with a line number: bad syntax, date or rule, a time
//! that must be converted from an unknown zone, or a file past the limit of bytes, days or work.

mod event;
mod syntax;
mod zones;

use std::{
    cell::Cell,
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use jiff::civil::{Date, DateTime, date};

use super::custom::{MAX_DAYS, short_label, too_many_days};
use crate::{
    CustomCalendar, Error, Moment, Rrule, Zone,
    day::{Day, date_of, day_of},
    rrule::{Series, parse_ical_moment},
    text::quoted,
};
use event::{Event, Reader};
use syntax::{Component, Property};
use zones::Zones;

const MAX_BYTES: usize = CustomCalendar::MAX_ICS_BYTES;
/// The limit on the days covered or searched, summed over all of a file's events.
const MAX_WORK: i64 = 20_000_000;
const HORIZON: Date = date(2100, 12, 31);

/// Why an iCalendar file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct IcsError {
    /// The line of the error, counted from 1.
    pub line: u32,
    /// As [`Error::code`].
    pub code: &'static str,
    /// The offending value, and what was expected.
    pub message: String,
}

fn refuse(line: u32, why: impl std::fmt::Display) -> IcsError {
    IcsError {
        line,
        code: "invalid_ics",
        message: format!("cannot read the iCalendar file: {why}"),
    }
}

pub(super) fn days(text: &str, zone: Option<&Zone>) -> Result<BTreeMap<Date, String>, IcsError> {
    if text.len() > MAX_BYTES {
        return Err(refuse(1, format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let calendars = syntax::parse(text)?;
    let own_zone = calendars.iter().find_map(|calendar| calendar.value("X-WR-TIMEZONE"));
    let reader = Reader::new(Zones::of(&calendars), zone, own_zone);
    let mut events = Vec::new();
    for calendar in &calendars {
        let cancels = calendar.value("METHOD").is_some_and(|it| it.eq_ignore_ascii_case("CANCEL"));
        events.extend(calendar.inner("VEVENT").map(|component| Event::new(component, cancels)));
    }
    let events = latest_revisions(events);

    // For each UID: whether the series is cancelled, and its exceptions.
    let mut by_uid: HashMap<&str, (bool, Vec<&Event>)> = HashMap::new();
    for event in &events {
        let Some(uid) = event.uid else { continue };
        let (is_cancelled, exceptions) = by_uid.entry(uid).or_default();
        match event.replaces {
            Some(_) => exceptions.push(event),
            None => *is_cancelled |= event.is_cancelled,
        }
    }
    let mut days = BTreeMap::new();
    for event in events.iter().filter(|event| !event.is_cancelled) {
        let exceptions = match event.uid.and_then(|uid| by_uid.get(uid)) {
            Some((true, _)) if event.replaces.is_some() => continue,
            Some((_, exceptions)) if event.replaces.is_none() => exceptions.as_slice(),
            _ => &[],
        };
        let label = short_label(event.component.value("SUMMARY").unwrap_or_default());
        for (first, last) in reader.day_ranges(event, exceptions)? {
            reader.work.spend(last - first + 1, event.component.line)?;
            for day in (first..=last).take(MAX_DAYS + 1) {
                days.entry(date_of(day)).or_insert_with(|| label.clone());
            }
            if days.len() > MAX_DAYS {
                return Err(refuse(event.component.line, too_many_days()));
            }
        }
    }
    Ok(days)
}

/// Keeps only the latest revision of each event: the highest `SEQUENCE`, then the latest
/// `LAST-MODIFIED` or `DTSTAMP`. Some exporters give every event the same `UID`, so timestamps are
/// compared only between events with the same name and year.
fn latest_revisions<'f>(mut events: Vec<Event<'f>>) -> Vec<Event<'f>> {
    fn keep_highest<'f, K: Hash + Eq, R: Ord + Copy>(
        events: &mut Vec<Event<'f>>,
        key: impl Fn(&'f Component) -> K,
        rank: impl Fn(&'f Component) -> R,
    ) {
        let whole_key =
            |it: &Event<'f>| (it.uid, it.replaces.map(|id| &*id.value), key(it.component));
        let mut highest = HashMap::new();
        for event in events.iter() {
            let rank = rank(event.component);
            highest
                .entry(whole_key(event))
                .and_modify(|it: &mut R| *it = rank.max(*it))
                .or_insert(rank);
        }
        events.retain(|it| it.uid.is_none() || highest[&whole_key(it)] == rank(it.component));
    }
    let sequence =
        |it: &Component| it.value("SEQUENCE").and_then(|it| it.parse().ok()).unwrap_or(0_i64);
    keep_highest(&mut events, |_| (), sequence);
    keep_highest(
        &mut events,
        |it| (it.value("SUMMARY"), it.value("DTSTART").and_then(|start| start.get(..4))),
        |it| it.value("LAST-MODIFIED").or(it.value("DTSTAMP")),
    );
    events
}

/// Parses one date or time in the value of `property`.
fn moment(property: &Property, text: &str) -> Result<Moment, IcsError> {
    let tidy = text.trim().replace(['-', ':'], "").to_ascii_uppercase();
    parse_ical_moment(&tidy)
        .ok_or_else(|| property.refuse(format!("{} is not a date", quoted(text))))
}

/// Counts the days searched or covered so far, to refuse a file that would take too long.
#[derive(Default)]
struct WorkCounter(Cell<i64>);

impl WorkCounter {
    fn spend(&self, days: Day, line: u32) -> Result<(), IcsError> {
        self.0.set(self.0.get() + i64::from(days.max(0)));
        if self.0.get() > MAX_WORK {
            return Err(refuse(line, "the file has too many repeating or long events"));
        }
        Ok(())
    }

    /// Lists the days of an `RRULE` or `EXRULE`. `to_local` converts an `UNTIL` in UTC to the zone
    /// of `start`.
    fn expand_rule(
        &self,
        property: &Property,
        start: DateTime,
        to_local: impl FnOnce(DateTime) -> Result<DateTime, IcsError>,
    ) -> Result<Vec<Day>, IcsError> {
        let text = property.value.to_ascii_uppercase();
        // Exporters add empty parts and `X-` parts, and write "for ever" as the year 9999.
        let says_nothing = |part: &&str| {
            ["X-", "UNTIL=9", "RSCALE=GREGORIAN"].iter().any(|start| part.starts_with(start))
                || part.is_empty()
                || part.ends_with('=')
        };
        let parts: Vec<&str> =
            text.split(';').map(str::trim).filter(|it| !says_nothing(it)).collect();
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let mut rule: Rrule =
            parts.join(";").parse().map_err(|error: Error| refuse(property.line, error.message))?;
        if let Some(Moment::Instant(until)) = rule.parts.until {
            rule.parts.until = Some(Moment::Local(to_local(Zone::utc().local(until))?));
        }
        let (series, first) = (Series::new(&rule, start, &Zone::utc()), day_of(start.date()));
        let mut days = Vec::new();
        series.walk(first, day_of(HORIZON), i32::MAX, |day, _| {
            days.push(day);
            None::<()>
        });
        // If COUNT was never reached, the search ran all the way to the horizon.
        let fell_short = rule.parts.count.is_some_and(|count| days.len() < count as usize);
        let searched = if fell_short { day_of(HORIZON) } else { series.last_day() };
        self.spend(searched.min(day_of(HORIZON)) - first, property.line)?;
        Ok(days)
    }
}
