//! Setting a calendar of the company's own, and editing its days.

use anyhow::Result;
use jiff::civil::Date;
use sexton_server::api::calendars::{AddedDay, CalendarEdit, CalendarSource, SavedCalendar};
use sexton_time::CoversUntil;

use crate::client::Client;
use crate::load::Source;
use crate::local_time;
use crate::output::{self, Output};

#[derive(clap::Args)]
pub struct Set {
    name: String,
    /// A list or a table of dates, or an .ics file (`-` is standard input); or a URL of one, which
    /// the server fetches daily. Without it, only the calendar's end changes.
    #[arg(value_name = "FILE|URL", required_unless_present = "covers_until")]
    source: Option<String>,
    /// The zone in which times in UTC get their dates [default: an .ics file's own].
    #[arg(long, value_name = "ZONE", requires = "source")]
    tz: Option<String>,
    /// Which list to take from a file that has several, such as `scotland`.
    #[arg(long, value_name = "NAME", requires = "source")]
    division: Option<String>,
    /// The last day that it covers, or `forever` [default: the end of its last date's year].
    #[arg(long, value_name = "DATE")]
    covers_until: Option<CoversUntil>,
}

#[derive(clap::Args)]
pub struct Days {
    name: String,
    #[arg(value_name = "DATE", required = true, value_parser = local_time::date)]
    dates: Vec<Date>,
}

pub fn set(args: Set, client: &Client, output: Output) -> Result<()> {
    let Set { name, source, tz: zone, division, covers_until } = args;
    let covers_until = covers_until.map(|it| it.to_string());
    match source {
        None => edit(&name, CalendarEdit { covers_until, ..Default::default() }, client, output),
        Some(url) if url.contains("://") => {
            let source = CalendarSource { url, zone, division, covers_until };
            let saved: SavedCalendar =
                client.put(&["calendars", &name, "source"]).json(&source).send()?;
            for warning in saved.warnings.iter().filter(|_| !output.json) {
                output::note(&format!("warning: line {}: {}", warning.line, warning.message));
            }
            report(&saved, " It is fetched again daily.", output)
        }
        Some(file) => {
            let call = client.put(&["calendars", &name]).query("covers_until", covers_until);
            let source = Source::read_calendar(file.as_ref())?;
            let saved: SavedCalendar =
                source.send(call.query("zone", zone).query("division", division))?;
            if !output.json {
                output::warnings(&source, &saved.warnings);
            }
            report(&saved, "", output)
        }
    }
}

pub fn add(days: Days, why: Option<String>, client: &Client, output: Output) -> Result<()> {
    let add = days.dates.iter().map(|date| AddedDay { date: date.to_string(), name: why.clone() });
    edit(&days.name, CalendarEdit { add: add.collect(), ..Default::default() }, client, output)
}

pub fn remove(days: Days, client: &Client, output: Output) -> Result<()> {
    let remove = days.dates.iter().map(Date::to_string).collect();
    edit(&days.name, CalendarEdit { remove, ..Default::default() }, client, output)
}

fn edit(name: &str, edit: CalendarEdit, client: &Client, output: Output) -> Result<()> {
    report(&client.patch(&["calendars", name]).json(&edit).send()?, "", output)
}

fn report(saved: &SavedCalendar, more: &str, output: Output) -> Result<()> {
    let span = saved.first.zip(saved.last).map(|(first, last)| format!(", from {first} to {last}"));
    let today = local_time::zone().local(jiff::Timestamp::now()).date();
    let end = match saved.last_day {
        Some(last) if last < today => {
            format!(
                "It ran out on {last}, so schedules that list it skip every slot; see --covers-until."
            )
        }
        Some(last) => format!("It covers up to {last}."),
        None => "It never runs out.".into(),
    };
    let (days, span) = (output::count(saved.count, "day"), span.unwrap_or_default());
    output.done(saved, format!("{} blocks {days}{span}. {end}{more}", saved.name))
}
