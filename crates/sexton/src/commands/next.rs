use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use sexton_core::{CoverageEnd, TriggerStatus, TriggerView};
use sexton_preview::{Change, Preview, Query, UpcomingSlot, ZonedTime, to_ics};
use sexton_time::{Zone, format_time};

use crate::calendar_args::CalendarArgs;
use crate::exit::WrongUsage;
use crate::local_time;
use crate::output::{self, Output, safe};
use crate::subject::{Deployed, Subject};

const DEFAULT_COUNT: usize = 10;
/// More than a year of a schedule that fires every minute.
const MAX_SLOTS: usize = 600_000;

/// Show when a workflow will run, after holidays, blackouts and shifts.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton next report.yaml
  sexton next report.yaml --from 2027-12-20 --until 2028-01-08 --skipped
  sexton next report.yaml --against old-report.yaml
  sexton next report.yaml --until 90d --ics > report.ics
  sexton next \"0 9 * * 1-5\" --tz Europe/Helsinki")]
pub struct Args {
    /// A workflow file (`-` is standard input), a workflow's name, or a cron expression in quotes.
    #[arg(value_name = "FILE|NAME|CRON")]
    subject: PathBuf,
    /// Start here: a date, a local time, or a time with an offset [default: now].
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Stop before this time, or after this long (`30d`), and show every slot up to it.
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// How many slots to show [default: 10].
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MAX_SLOTS as i64))]
    count: Option<u32>,
    /// The zone to read and show times in, and that of a cron expression.
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
    /// Also show the slots that do not run, and why.
    #[arg(long)]
    skipped: bool,
    /// Show only what FILE adds and removes, compared with this older file.
    #[arg(long, value_name = "OLD", conflicts_with = "skipped")]
    against: Option<PathBuf>,
    /// Write an iCalendar file, for Outlook or Google Calendar.
    #[arg(long, conflicts_with_all = ["skipped", "against", "json"])]
    ics: bool,
    #[command(flatten)]
    calendars: CalendarArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    if let Some(deployed) = Deployed::find(&args.subject, &args.calendars)? {
        return ask_server(&deployed, &args, output);
    }
    let calendars = args.calendars.load()?;
    let subject = Subject::load(&args.subject, args.tz.as_ref(), &calendars, output.json)?;
    let preview = subject.preview(&calendars);
    let query = args.query(&args.tz.clone().unwrap_or_else(|| preview.zone()))?;

    let others = subject.other_triggers();
    let (slots, footnotes) = match &args.against {
        Some(old) => {
            let old = Subject::load(old, args.tz.as_ref(), &calendars, true)?;
            let changes = preview.changes_from(&old.preview(&calendars), query);
            let other = if changes.slots.is_empty() { "" } else { " other" };
            (
                changes.slots,
                vec![format!("No{other} run changes before {}.", changes.until.in_words())],
            )
        }
        None => {
            let slots = if args.skipped {
                preview.upcoming_and_skipped(query)
            } else {
                preview.upcoming(query)
            };
            let mut notes = footnotes(&preview, query, &slots);
            notes.extend(others.iter().map(unscheduled_note));
            if preview.schedules.is_empty() && others.is_empty() {
                notes.push("This workflow has no trigger.".to_owned());
            }
            (slots, notes)
        }
    };
    if args.count.is_none() && slots.len() > MAX_SLOTS {
        let message =
            format!("that is more than {MAX_SLOTS} slots; give an earlier --until, or -n");
        return Err(WrongUsage(message).into());
    }
    let schedules: Vec<_> = preview.schedules.iter().map(|(id, it)| (*id, it.describe())).collect();
    show(subject.name(), &schedules, &slots, &args, output)?;
    footnotes.iter().for_each(|footnote| output::note(footnote));
    Ok(ExitCode::SUCCESS)
}

/// Shows a deployed workflow's upcoming runs, as the server forecasts them.
fn ask_server(deployed: &Deployed, args: &Args, output: Output) -> Result<ExitCode> {
    const MAX_FROM_A_SERVER: usize = 1000;
    if args.against.is_some() {
        return Err(WrongUsage("--against compares two files".into()).into());
    }
    let query = args.query(&args.tz.clone().unwrap_or_else(|| deployed.zone(None)))?;
    let Query { from, until, limit } = query;
    let call = deployed.get("upcoming").query("from", from).query("until", until);
    let call =
        call.query("skipped", args.skipped).query("limit", limit.clamp(1, MAX_FROM_A_SERVER));
    let mut slots = call.send::<sexton_server::api::List<UpcomingSlot>>()?.items;
    for slot in &mut slots {
        let zone = deployed.zone(Some(&slot.trigger));
        let last = slot.skipped.as_mut().map(|skipped| &mut skipped.last);
        let times = slot.stands_for.iter_mut().chain(&mut slot.shifted_from).chain(last);
        times.chain([&mut slot.at]).for_each(|time| *time = ZonedTime::new(time.instant(), &zone));
    }
    let in_words = |trigger: &TriggerView| match trigger.state {
        TriggerStatus::Active => trigger.description.clone(),
        state => format!("{} ({state})", trigger.description),
    };
    let [schedules, others] = [true, false].map(|wanted| {
        let all = deployed.workflow.triggers.iter().filter(|it| (it.kind == "schedule") == wanted);
        all.map(|it| (&*it.id, in_words(it))).collect::<Vec<_>>()
    });
    show(&deployed.workflow.name, &schedules, &slots, args, output)?;
    match slots.iter().filter(|slot| slot.skipped.is_none()).count() {
        0 if deployed.workflow.version.is_none() => output::note("It is not deployed."),
        0 if others.is_empty() || !schedules.is_empty() => output::note("Nothing is due."),
        runs if runs == MAX_FROM_A_SERVER && limit > runs => {
            output::note(&format!("A server lists {runs} at a time; --from shows later ones."))
        }
        _ => {}
    }
    let ends =
        deployed.workflow.triggers.iter().filter(|it| it.kind == "schedule").filter_map(|it| {
            let CoverageEnd { calendar, last_day } = it.coverage_end.clone()?;
            Some((deployed.zone(Some(&it.id)), (calendar, last_day)))
        });
    let asked = Query { limit: limit.min(MAX_FROM_A_SERVER), ..query };
    coverage_notes(ends, asked, &slots).iter().for_each(|note| output::note(note));
    others.iter().for_each(|other| output::note(&unscheduled_note(other)));
    Ok(ExitCode::SUCCESS)
}

/// Prints the slots. `schedules` holds each schedule's id and description.
fn show(
    name: &str,
    schedules: &[(&str, String)],
    slots: &[UpcomingSlot],
    args: &Args,
    output: Output,
) -> Result<()> {
    if args.ics {
        // The last line, too, ends in CRLF.
        return output::line(to_ics(name, slots, Timestamp::now()).trim_end_matches('\n'));
    }
    if schedules.is_empty() && slots.is_empty() && !output.json {
        return Ok(());
    }
    output.result(&slots, || draw(schedules, slots, args))
}

/// Builds the note for a monitor, a webhook or an `after`, from its id and description.
fn unscheduled_note((id, words): &(&str, String)) -> String {
    format!("The runs of `{id}` cannot be foreseen. {words}")
}

impl Args {
    fn query(&self, zone: &Zone) -> Result<Query> {
        let from = local_time::instant(self.from.as_deref().unwrap_or("now"), zone)?;
        let until =
            self.until.as_deref().map(|text| local_time::until(text, from, zone)).transpose()?;
        let default = if until.is_some() { MAX_SLOTS + 1 } else { DEFAULT_COUNT };
        Ok(Query { from, until, limit: self.count.map_or(default, |count| count as usize) })
    }
}

/// Names the calendars that run out within the listed time. `ends` has a schedule's zone, the
/// calendar and its last day.
fn coverage_notes(
    ends: impl Iterator<Item = (Zone, (String, Date))>,
    query: Query,
    slots: &[UpcomingSlot],
) -> Vec<String> {
    let runs = slots.iter().filter(|slot| slot.skipped.is_none()).count();
    let reach =
        if runs == query.limit { slots.last().map(|slot| slot.at.instant()) } else { query.until };
    let uncovered = ends.filter_map(|(zone, (name, last))| {
        let matters = query.limit > 0 && reach.is_none_or(|reach| zone.local(reach).date() > last);
        matters.then(|| format!("{name} is known only until {last}; later slots are skipped."))
    });
    let mut notes: Vec<String> = uncovered.collect();
    notes.dedup();
    notes
}

/// Explains why the list is shorter than was asked for, if it is.
fn footnotes(preview: &Preview, query: Query, slots: &[UpcomingSlot]) -> Vec<String> {
    let runs = slots.iter().filter(|slot| slot.skipped.is_none()).count();
    if preview.schedules.is_empty() {
        return Vec::new();
    }
    let ends = preview.schedules.iter().filter_map(|(_, schedule)| {
        Some((schedule.zone().clone(), schedule.coverage_end(preview.calendars)?))
    });
    let mut notes = coverage_notes(ends, query, slots);
    match (runs, query.until) {
        _ if runs == query.limit || !notes.is_empty() => {}
        (0, Some(_)) => notes.push("Nothing runs in that time.".to_owned()),
        (_, None) => notes.push("Nothing runs later.".to_owned()),
        _ => {}
    }
    notes
}

fn draw(schedules: &[(&str, String)], slots: &[UpcomingSlot], args: &Args) -> String {
    let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
    let ids =
        schedules.iter().map(|(id, _)| *id).chain(slots.iter().map(|slot| slot.trigger.as_str()));
    let first = schedules.first().map(|(id, _)| *id);
    let several = ids.clone().any(|id| Some(id) != first);
    let width = ids.map(|id| id.chars().count()).max().unwrap_or(0);
    let id = |id: &str| if several { format!("{:width$}  ", safe(id)) } else { String::new() };

    let mut text = String::new();
    for (trigger, words) in schedules {
        let _ = writeln!(text, "{}{bold}{}{bold:#}", id(trigger), safe(words));
    }
    let zoned = |time: &ZonedTime| {
        args.tz.as_ref().map_or_else(|| time.0.clone(), |zone| zone.zoned(time.instant()))
    };
    let seconds = slots.iter().any(|slot| slot.at.0.second() != 0);
    let format = if seconds { "%a %e %b %Y  %H:%M:%S %Z" } else { "%a %e %b %Y  %H:%M %Z" };
    let times: Vec<String> =
        slots.iter().map(|slot| zoned(&slot.at).strftime(format).to_string()).collect();
    let time_width = times.iter().map(String::len).max().unwrap_or(0);
    let mut countdown = args.from.is_none() && args.against.is_none();
    for (slot, time) in slots.iter().zip(&times) {
        let (style, mark) = match (slot.change, &slot.skipped, &slot.note) {
            (Some(Change::Added), ..) => (AnsiColor::Green.on_default(), "+"),
            (Some(Change::Removed), ..) => (AnsiColor::Red.on_default(), "-"),
            (_, Some(_), _) => (dim, "x"),
            (.., Some(_)) => (AnsiColor::Yellow.on_default(), " "),
            _ => (Style::new(), " "),
        };
        let mut notes: Vec<String> = slot.note.iter().cloned().collect();
        match &slot.skipped {
            Some(skipped) if skipped.count == 1 => {
                notes.push(format!("skipped: {}", skipped.message))
            }
            Some(skipped) => {
                let last = format_time(zoned(&skipped.last).time());
                notes.push(format!(
                    "{} slots to {last} skipped: {}",
                    skipped.count, skipped.message
                ));
            }
            None if std::mem::take(&mut countdown) => {
                notes.insert(0, local_time::relative(slot.at.instant()))
            }
            None => {}
        }
        let row =
            format!("{mark} {time:time_width$}  {}{}", id(&slot.trigger), safe(&notes.join("; ")));
        let _ = write!(text, "\n{style}{}{style:#}", row.trim_end());
    }
    text.trim_end().to_owned()
}
