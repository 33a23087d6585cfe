//! Reads the days of an iCalendar file, as Outlook and Google export them.

use std::collections::{BTreeMap, HashMap, HashSet};

use icalendar::parser::{Component, read_components, unfold};
use jiff::{
    SignedDuration, Span, SpanRelativeTo,
    civil::{Date, DateTime, date},
};

use super::custom::{MOST_DAYS, short_label, too_many_days};
use crate::{
    CustomCalendar, Error, Moment, Rrule, Zone,
    day::{Day, date_of, day_of},
    rrule::{Series, parse_ical_moment},
    text::quoted,
};

const MOST_BYTES: usize = CustomCalendar::MOST_ICS_BYTES;
/// Real files nest three deep, and the parser recurses.
const DEEPEST: i32 = 8;
/// The days that all of a file's events may cover or search, overlaps included.
const MOST_WORK: i64 = 20_000_000;
const HORIZON: Date = date(2100, 12, 31);

fn refuse(why: impl std::fmt::Display) -> Error {
    Error::new("invalid_ics", format!("cannot read the iCalendar file: {why}"))
}

pub(super) fn days(text: &str, zone: Option<&Zone>) -> Result<BTreeMap<Date, String>, Error> {
    if text.len() > MOST_BYTES {
        return Err(refuse(format!("it is larger than the limit of {} MiB", MOST_BYTES >> 20)));
    }
    let text = content_lines(text)?;
    let calendars =
        read_components(&text).map_err(|_| refuse("a line is not of the form `NAME:value`"))?;
    let mut reader = Reader { zone: Zone::utc(), days: BTreeMap::new(), work: 0 };
    for calendar in &calendars {
        let own_zone = values(calendar, "X-WR-TIMEZONE").find_map(|name| name.parse().ok());
        reader.zone = zone.cloned().or(own_zone).unwrap_or_else(Zone::utc);
        let events =
            calendar.components.iter().filter(|it| it.name.as_str().eq_ignore_ascii_case("VEVENT"));
        // An event with a RECURRENCE-ID stands in for one occurrence of the series with its UID.
        let mut replaced: HashMap<_, HashSet<Day>> = HashMap::new();
        for event in events.clone() {
            let days = reader.days_in(event, "RECURRENCE-ID").map_err(refuse)?;
            replaced.entry(values(event, "UID").next()).or_default().extend(days);
        }
        for event in events {
            let label = short_label(values(event, "SUMMARY").next().unwrap_or_default());
            reader
                .add(event, &label, &replaced[&values(event, "UID").next()])
                .map_err(|why| refuse(format!("in the event {}: {why}", quoted(&label))))?;
            if reader.days.len() > MOST_DAYS {
                return Err(too_many_days());
            }
        }
    }
    Ok(reader.days)
}

/// The file unfolded, without a byte-order mark or blank lines, and known to nest sanely.
fn content_lines(text: &str) -> Result<String, Error> {
    let folded = text.trim_start_matches('\u{feff}').trim_start().split(['\r', '\n']);
    let text = unfold(&folded.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"));
    let starts = |line: &str, with: &str| {
        line.get(..with.len()).is_some_and(|it| it.eq_ignore_ascii_case(with))
    };
    if !starts(&text, "BEGIN:VCALENDAR") {
        return Err(refuse("it does not start with BEGIN:VCALENDAR"));
    }
    let (mut lines, mut depth) = (String::new(), 0);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        depth += i32::from(starts(line, "BEGIN:")) - i32::from(starts(line, "END:"));
        if !(0..=DEEPEST).contains(&depth) {
            break;
        }
        lines.extend([line, "\r\n"]);
    }
    if depth != 0 {
        return Err(refuse("its BEGIN and END lines do not pair up; it may have been cut short"));
    }
    Ok(lines)
}

fn values<'a>(component: &'a Component<'_>, name: &'a str) -> impl Iterator<Item = &'a str> {
    let named =
        component.properties.iter().filter(move |it| it.name.as_str().eq_ignore_ascii_case(name));
    named.map(|it| it.val.as_str())
}

struct Reader {
    zone: Zone,
    days: BTreeMap<Date, String>,
    work: i64,
}

impl Reader {
    /// A time with a `TZID` is taken as it is written: its day is the one that its author saw.
    fn moment(text: &str) -> Result<Moment, String> {
        let start = text.split('/').next().unwrap_or(text);
        parse_ical_moment(start.trim()).ok_or_else(|| format!("{} is not a date", quoted(text)))
    }

    fn local(&self, text: &str) -> Result<DateTime, String> {
        Ok(Self::moment(text)?.local(&self.zone))
    }

    fn days_in(&self, event: &Component<'_>, name: &str) -> Result<HashSet<Day>, String> {
        let listed = values(event, name).flat_map(|list| list.split(','));
        listed.map(|text| Ok(day_of(self.local(text)?.date()))).collect()
    }

    fn spend(&mut self, days: Day) -> Result<(), String> {
        self.work += i64::from(days.max(0));
        if self.work > MOST_WORK {
            Err("the file has too many repeating or long events".to_owned())
        } else {
            Ok(())
        }
    }

    /// The last day that an event touches. Its end is exclusive.
    fn last_day(&self, event: &Component<'_>, start: DateTime) -> Result<Day, String> {
        let end = match (values(event, "DTEND").next(), values(event, "DURATION").next()) {
            (Some(end), _) => self.local(end)?,
            (None, Some(length)) => {
                let span = length
                    .parse::<Span>()
                    .and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()));
                start.saturating_add(
                    span.map_err(|_| format!("{} is not a duration", quoted(length)))?,
                )
            }
            (None, None) => start,
        };
        Ok(day_of(end.saturating_sub(SignedDuration::from_secs(1)).max(start).date()))
    }

    fn add(
        &mut self,
        event: &Component<'_>,
        label: &str,
        replaced: &HashSet<Day>,
    ) -> Result<(), String> {
        if values(event, "STATUS").any(|status| status.eq_ignore_ascii_case("CANCELLED")) {
            return Ok(());
        }
        let start = self.local(values(event, "DTSTART").next().ok_or("it has no DTSTART")?)?;
        let first = day_of(start.date());
        let length = self.last_day(event, start)? - first + 1;
        let mut starts = self.days_in(event, "RDATE")?;
        starts.insert(first);
        for rule in values(event, "RRULE") {
            let rule: Rrule = rule.parse().map_err(|error: Error| error.message)?;
            let mut searched = day_of(HORIZON);
            Series::new(&rule, start, &self.zone).walk(first, searched, i32::MAX, |day, _| {
                starts.insert(day);
                if rule.parts.count.is_some() || rule.parts.until.is_some() {
                    searched = day;
                }
                None::<()>
            });
            self.spend(searched - first)?;
        }
        let excluded = self.days_in(event, "EXDATE")?;
        let is_series = values(event, "RECURRENCE-ID").next().is_none();
        starts.retain(|day| !(excluded.contains(day) || (is_series && replaced.contains(day))));
        for start in starts {
            self.spend(length)?;
            for day in (start..start + length).take(MOST_DAYS + 1) {
                self.days.entry(date_of(day)).or_insert_with(|| label.to_owned());
            }
        }
        Ok(())
    }
}
