mod own;
mod server;
mod update;

use std::process::ExitCode;

use anstyle::Style;
use anyhow::{Result, bail};
use jiff::Timestamp;
use jiff::civil::date;
use sexton_preview::{CalendarInfo, CalendarKind, calendar_days, find_calendars};
use sexton_time::{CalendarName, Calendars};

use crate::calendar_args::CalendarArgs;
use crate::exit::WrongUsage;
use crate::output::{self, Output, safe};

/// List calendars or show a year of one; set your own, closures and new data.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton calendars
  sexton calendars germany
  sexton calendars fi_public_holidays
  sexton calendars xnys 2028
  sexton calendars set plant plant.ics
  sexton calendars set uk https://www.gov.uk/bank-holidays.json --division scotland
  sexton calendars add plant 2027-11-26 --why Stocktaking
  sexton calendars plant --server
  sexton calendars update calendar-data.txt
  sexton calendars close XNYS 2027-09-14 --why Hurricane")]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<server::Action>,
    /// A calendar's name or code, or words to search for; then a year [default: this one].
    #[arg(value_name = "NAME|SEARCH")]
    words: Vec<String>,
    /// The year to show.
    #[arg(long, value_parser = clap::value_parser!(i16).range(YEARS))]
    year: Option<i16>,
    /// List every subdivision too.
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    calendars: CalendarArgs,
}

const YEARS: std::ops::RangeInclusive<i64> = 1900..=9000;

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    if let Some(action) = args.action {
        server::run(action, &args.calendars.server.connect()?, output)?;
        return Ok(ExitCode::SUCCESS);
    }
    let calendars = args.calendars.load()?;
    let year = args.words.pop_if(|word| word.parse().is_ok_and(|year| YEARS.contains(&year)));
    let year = args.year.or(year.and_then(|year| year.parse().ok()));
    let search = args.words.join(" ");
    let found = find_calendars(&search, &calendars);
    let known = |text: String| text.parse().ok().filter(|name| calendars.check_name(name).is_ok());
    let named = ["", "_public_holidays", "_holidays"]
        .iter()
        .find_map(|ending| known(format!("{search}{ending}")));
    let titled = found
        .iter()
        .filter(|info| {
            info.keywords.iter().chain([&info.title]).any(|it| it.eq_ignore_ascii_case(&search))
        })
        .min_by_key(|info| info.name.len());
    let only = match &found[..] {
        [only] => Some(only),
        _ => titled.filter(|_| year.is_some()),
    };
    match named.or_else(|| known(only?.name.clone())) {
        Some(name) => show(&name, year, &calendars, output)?,
        None if found.is_empty() => {
            // One word may be a mistyped name, for which there is a suggestion.
            let name = search.parse::<CalendarName>();
            let error = name.and_then(|name| calendars.check_name(&name)).err();
            let none = || format!("no calendar matches `{}`; try fewer words", safe(&search));
            let error = error.filter(|_| !search.contains(' '));
            bail!(WrongUsage(error.map_or_else(none, |it| it.message)));
        }
        None if year.is_some() => {
            let example =
                found.iter().find(|info| info.kind != CalendarKind::General).unwrap_or(&found[0]);
            bail!(WrongUsage(format!(
                "{} calendars match; name one, such as {}",
                found.len(),
                example.name
            )));
        }
        None => list(found, args.all || output.json || !search.is_empty(), output)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn years(info: &CalendarInfo) -> String {
    match (info.first_day, info.last_day) {
        (Some(first), Some(last)) => format!("{}-{}", first.year(), last.year()),
        (None, Some(last)) => format!("until {last}"),
        (_, None) => String::new(),
    }
}

fn list(mut found: Vec<CalendarInfo>, subdivisions: bool, output: Output) -> Result<()> {
    let hidden = found
        .extract_if(.., |info| !subdivisions && info.kind == CalendarKind::Subdivision)
        .count();
    output.result(&found, || {
        let row = |info: &CalendarInfo| [info.name.clone(), info.title.clone(), years(info)];
        output::table(&["Calendar", "Covers", "Years"], found.iter().map(row))
    })?;
    if hidden > 0 {
        output::note(&format!(
            "\n{hidden} states and regions have their own: search for a country, or add --all."
        ));
    }
    Ok(())
}

fn show(
    name: &CalendarName,
    year: Option<i16>,
    calendars: &Calendars,
    output: Output,
) -> Result<()> {
    let info = CalendarInfo::of(name, calendars);
    let year = year.unwrap_or_else(|| sexton_time::Zone::utc().local(Timestamp::now()).year());
    if name
        .coverage(calendars)
        .is_some_and(|(first, last)| !(first.year()..=last.year()).contains(&year))
    {
        bail!(WrongUsage(format!("{name} has no data for {year}; it covers {}", years(&info))));
    }
    let days = calendar_days(name, date(year, 1, 1), date(year, 12, 31), calendars);
    output.result(&days, || {
        let bold = Style::new().bold();
        let facts = [Some(name.to_string()), Some(years(&info)), info.timezone.clone()];
        let facts: Vec<String> =
            facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        let rows = days.iter().map(|day| {
            let at = day.closes_at.as_ref().map(|time| format!(" at {time}")).unwrap_or_default();
            format!("\n  {}  {}{at}", day.date.strftime("%a %e %b"), safe(&day.name))
        });
        let rows = if days.is_empty() { "\n  No days.".to_owned() } else { rows.collect() };
        format!("{bold}{}, {year}{bold:#}  ({})\n{rows}", info.title, facts.join(", "))
    })
}
