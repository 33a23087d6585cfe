//! What `next` and `why` are asked about: a workflow file, or a bare cron expression.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use sexton_preview::{Preview, ZonedTime};
use sexton_time::{Calendars, Error, Moment, Schedule, ScheduleSpec, Timing, Zone};
use sexton_workflow::{Document, WindowEdit};

use crate::exit::WrongUsage;
use crate::load::Source;
use crate::output;

pub enum Subject {
    File(Box<Document>),
    Cron(Schedule),
}

impl Subject {
    /// Reads it, and prints its warnings unless `quiet`. A cron expression is read in `zone`.
    pub fn load(
        given: &Path,
        zone: Option<&Zone>,
        calendars: &Calendars,
        quiet: bool,
    ) -> Result<Self> {
        let Some(expression) = as_cron(given) else {
            let source = Source::read(given)?;
            let document = source.workflow(calendars)?;
            if !quiet {
                output::warnings(&source, &document.warnings);
            }
            return Ok(Self::File(Box::new(document)));
        };
        let timing = Timing::Cron(vec![expression.parse()?]);
        let schedule = Schedule::new(ScheduleSpec { timezone: zone.cloned(), ..timing.into() })?;
        for warning in schedule.warnings().iter().filter(|_| !quiet) {
            output::note(&format!("warning: {}", warning.message));
        }
        Ok(Self::Cron(schedule))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::File(document) => &document.workflow.name,
            Self::Cron(_) => "Schedule",
        }
    }

    pub fn preview<'a>(&'a self, calendars: &'a Calendars) -> Preview<'a> {
        match self {
            Self::File(document) => {
                let window = match &document.run_window {
                    WindowEdit::Set(window) => Some(window),
                    WindowEdit::Keep | WindowEdit::Remove => None,
                };
                Preview::of(&document.workflow, window, calendars)
            }
            Self::Cron(schedule) => Preview::new(vec![("cron", schedule)], None, calendars),
        }
    }
}

/// The argument, if it is no file and starts as a cron expression does.
pub fn as_cron(given: &Path) -> Option<&str> {
    let text =
        given.to_str().filter(|_| !given.exists() && !sexton_workflow::is_workflow_file(given))?;
    let first = text.trim_start().chars().next()?;
    (first == '@' || (text.contains(' ') && (first == '*' || first.is_ascii_digit())))
        .then_some(text)
}

/// Reads a date or a time on the command line, where `now`, `today`, `tomorrow` and `yesterday` work too.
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

/// Reads `--until`: a time, or how long after `from`.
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
