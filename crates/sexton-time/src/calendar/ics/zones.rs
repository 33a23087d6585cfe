//! The zones that an iCalendar file names or defines.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
};

use jiff::{SignedDuration, civil::DateTime};

use super::{
    IcsError, WorkCounter, moment,
    syntax::{Component, Property},
};
use crate::{
    Zone,
    day::{DAY, Second, date_of, day_of, midnight, wall_of},
    text::{digits, quoted},
    zone::windows_zone,
};

/// A zone's offsets from UTC.
#[derive(Clone)]
pub enum Offsets<'f> {
    Known(Zone),
    /// From a `VTIMEZONE`: the offset that applies from each instant.
    Defined(&'f Changes),
}

type Changes = BTreeMap<Second, i32>;

impl Offsets<'_> {
    fn at(&self, instant: Second) -> Second {
        Second::from(match self {
            Self::Known(zone) => zone.offset_at(instant),
            Self::Defined(changes) => changes.range(..=instant).next_back().map_or(0, |it| *it.1),
        })
    }

    /// Converts a local time in this zone to the local time in `other`. A time that a clock change
    /// skips is read with the offset from before the change, as RFC 5545 says. Schedules follow a
    /// different rule.
    pub fn convert(&self, local: DateTime, other: &Self) -> DateTime {
        let wall = seconds(local);
        let [before, after] = [-1, 1].map(|days| self.at(wall + days * Second::from(DAY)));
        let fits = |offset: &Second| self.at(wall - offset) == *offset;
        let offset = [before, after].into_iter().find(fits).unwrap_or(before);
        local.saturating_add(SignedDuration::from_secs(other.at(wall - offset) - offset))
    }
}

/// Returns a local time as seconds since 1970, as if it were in UTC.
fn seconds(local: DateTime) -> Second {
    midnight(day_of(local.date())) + Second::from(wall_of(local.time()))
}

/// A file's `VTIMEZONE`s by `TZID`. Each one's offset changes are computed on first use.
pub struct Zones<'f>(HashMap<&'f str, (&'f Component, OnceCell<Changes>)>);

impl<'f> Zones<'f> {
    pub fn of(calendars: &'f [Component]) -> Self {
        let all = calendars.iter().flat_map(|calendar| calendar.inner("VTIMEZONE"));
        Self(all.filter_map(|it| Some((it.value("TZID")?, (it, OnceCell::new())))).collect())
    }

    /// The name of the file's zone, if it defines just one.
    pub fn only(&self) -> Option<&'f str> {
        self.0.keys().next().copied().filter(|_| self.0.len() == 1)
    }

    /// Looks `name` up as an IANA zone, then among the file's definitions, then as a Windows zone.
    pub fn find(&self, name: &str, work: &WorkCounter) -> Result<Option<Offsets<'_>>, IcsError> {
        let defined = self.0.get(name);
        // The IANA name may have a prefix, as in `/mozilla.org/20050126_1/Europe/Helsinki`.
        let endings = name.rmatch_indices('/').take(3).map(|(at, _)| &name[at + 1..]);
        let mut names = [name].into_iter().chain(endings.filter(|it| it.contains('/')));
        if let Some(zone) = names.find_map(crate::zone::find) {
            return Ok(Some(Offsets::Known(zone)));
        }
        if let Some((definition, cell)) = defined {
            let changes = match cell.get() {
                Some(changes) => changes,
                None => changes(definition, work).map(|changes| cell.get_or_init(|| changes))?,
            };
            if !changes.is_empty() {
                return Ok(Some(Offsets::Defined(changes)));
            }
        }
        Ok(windows_zone(name).and_then(crate::zone::find).map(Offsets::Known))
    }
}

fn changes(definition: &Component, work: &WorkCounter) -> Result<Changes, IcsError> {
    let (mut changes, mut earliest) = (Changes::new(), None);
    for part in &definition.components {
        let [Some(from), Some(to), Some(start)] =
            ["TZOFFSETFROM", "TZOFFSETTO", "DTSTART"].map(|name| part.get(name))
        else {
            continue;
        };
        let (from, to) = (offset(from)?, offset(to)?);
        // Outlook starts its rules in 1601, before the first year that we support.
        let onset = |property: &Property, text: &str| {
            let recent = text.get(4..).filter(|_| text < "1900").map(|rest| format!("1900{rest}"));
            Ok(moment(property, recent.as_deref().unwrap_or(text))?.local(&Zone::utc()))
        };
        let start = onset(start, &start.value)?;
        let mut onsets = vec![start];
        for listed in part.all("RDATE") {
            onsets
                .extend(listed.items().map(|it| onset(listed, it)).collect::<Result<Vec<_>, _>>()?);
        }
        for rule in part.all("RRULE") {
            let local =
                |until: DateTime| Ok(until.saturating_add(SignedDuration::from_secs(from.into())));
            let days = work.expand_rule(rule, start, local)?;
            onsets.extend(days.into_iter().map(|day| date_of(day).to_datetime(start.time())));
        }
        for instant in onsets.into_iter().map(|onset| seconds(onset) - Second::from(from)) {
            changes.insert(instant, to);
            earliest =
                Some(earliest.map_or((instant, from), |it: (Second, i32)| it.min((instant, from))));
        }
    }
    changes.extend(earliest.map(|(_, from)| (Second::MIN, from)));
    Ok(changes)
}

/// Reads `+0200` or `-033000`.
fn offset(property: &Property) -> Result<i32, IcsError> {
    let text = property.value.replace(':', "");
    let size = text.trim_start_matches(['+', '-']);
    let part = |at: usize| digits::<i32>(size.get(at..at + 2)?);
    let seconds = part(0).zip(part(2)).map(|(h, m)| h * 3600 + m * 60 + part(4).unwrap_or(0));
    let seconds =
        seconds.ok_or_else(|| property.refuse(format!("{} is not like +0200", quoted(&text))))?;
    Ok(if text.starts_with('-') { -seconds } else { seconds })
}
