use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use sexton_core::GateOutcome;
use sexton_preview::{Effect, ScheduleWhy, WindowWhy, ZonedTime};
use sexton_server::api::why::{ExplainedRun, WhyView};
use sexton_time::{Moment, Zone};

use crate::calendar_args::CalendarArgs;
use crate::local_time;
use crate::output::{Output, safe};
use crate::subject::{Deployed, Subject};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// With more runs than this, each gets one line.
const MAX_IN_FULL: usize = 3;

/// Explain why a workflow does or does not run at a time or on a date, rule by rule.
///
/// Given a workflow's name, it asks the server what really happened, or will.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton why report yesterday 08:00
  sexton why report.yaml 2027-01-06
  sexton why report.yaml 2027-01-07 08:00
  sexton why report.yaml tomorrow
  sexton why \"30 3 * * *\" 2027-03-28 --tz Europe/Helsinki")]
pub struct Args {
    /// A workflow file (`-` is standard input), a workflow's name, or a cron expression in quotes.
    #[arg(value_name = "FILE|NAME|CRON")]
    subject: PathBuf,
    /// A date, a local time, a time with an offset, `yesterday`, `today` or `tomorrow`.
    #[arg(required = true)]
    time: Vec<String>,
    /// The zone of a local TIME, and that of a cron expression [default: each schedule's own].
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
    #[command(flatten)]
    calendars: CalendarArgs,
}

impl Args {
    fn moment(&self, zone: &Zone) -> Result<Moment> {
        Ok(match local_time::moment(&self.time.join(" "), zone)? {
            Moment::Local(local) if self.tz.is_some() => Moment::Instant(zone.resolve(local)),
            moment => moment,
        })
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    if let Some(deployed) = Deployed::find(&args.subject, &args.calendars)? {
        let zone = args.tz.clone().unwrap_or_else(|| deployed.zone(None));
        let call = deployed.get("why").query("at", args.moment(&zone)?.to_string());
        let why: WhyView = call.send()?;
        output.result(&why, || {
            let runs = draw_runs(&why, &zone);
            draw(&why.summary, runs, &why.schedules, why.window.as_ref(), &zone)
        })?;
        return Ok(ExitCode::SUCCESS);
    }
    let calendars = args.calendars.load()?;
    let subject = Subject::load(&args.subject, args.tz.as_ref(), &calendars, output.json)?;
    let preview = subject.preview(&calendars);
    let zone = args.tz.clone().unwrap_or_else(|| preview.zone());
    let why = preview.why(args.moment(&zone)?);
    let window_zone = preview.window.map_or(&zone, |window| window.zone());
    output.result(&why, || {
        draw(&why.summary, Vec::new(), &why.schedules, why.window.as_ref(), window_zone)
    })?;
    Ok(ExitCode::SUCCESS)
}

fn finding(effect: Effect, rule: &str, message: &str) -> String {
    let (colour, mark) = match effect {
        Effect::Allows => (AnsiColor::Green, '✓'),
        Effect::Blocks => (AnsiColor::Red, '✗'),
        Effect::Moves => (AnsiColor::Yellow, '→'),
    };
    let (style, rule) = (colour.on_default(), rule.replace("clock_change", "clocks"));
    format!("  {style}{mark} {:10}{style:#}{}", safe(&rule), safe(message))
}

fn aside(label: &str, text: &str) -> String {
    format!("    {DIM}{label:10}{}{DIM:#}", safe(text))
}

fn draw_runs(why: &WhyView, zone: &Zone) -> Vec<String> {
    let in_full = why.runs.len() <= MAX_IN_FULL;
    let mut lines = Vec::new();
    for ExplainedRun { run, gates } in &why.runs {
        let at = ZonedTime::new(run.scheduled_for, zone).in_words();
        let source = run.trigger.as_deref().unwrap_or(run.cause.into());
        lines.extend((in_full || lines.is_empty()).then(String::new));
        let title =
            format!("{BOLD}Run {}{BOLD:#} ({}, {at}): {}", run.id, safe(source), run.status);
        if !in_full {
            let message = run.message.as_ref().map(|it| format!("  {DIM}{}{DIM:#}", safe(it)));
            lines.push(title + &message.unwrap_or_default());
            continue;
        }
        lines.push(title);
        lines.extend(gates.iter().map(|note| {
            let effect = match note.verdict {
                GateOutcome::Passed => Effect::Allows,
                GateOutcome::Waited => Effect::Moves,
                GateOutcome::Ended => Effect::Blocks,
            };
            finding(effect, &note.gate.to_string(), &note.message)
        }));
        if let Some(started) = run.started_at {
            let took = run.ended_at.map(|ended| local_time::length(ended.duration_since(started)));
            let took = took.map(|took| format!(", and took {took}")).unwrap_or_default();
            lines.push(aside(
                "started",
                &format!("{}{took}", ZonedTime::new(started, zone).in_words()),
            ));
        }
    }
    lines.extend(why.more_runs.then(|| "There are more; `sexton runs` lists them.".to_owned()));
    lines
}

fn draw(
    summary: &str,
    runs: Vec<String>,
    schedules: &[ScheduleWhy],
    window: Option<&WindowWhy>,
    window_zone: &Zone,
) -> String {
    let in_words = |time: &ZonedTime, zone: &Zone| ZonedTime::new(time.instant(), zone).in_words();
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", safe(summary))];
    lines.extend(runs);
    for schedule in schedules {
        let zone = schedule.timezone.parse().unwrap_or_else(|_| Zone::utc());
        lines.push(format!(
            "\n{BOLD}{}{BOLD:#}: {}",
            safe(&schedule.trigger),
            safe(&schedule.description)
        ));
        lines.extend(schedule.findings.iter().map(|it| finding(it.effect, &it.rule, &it.message)));
        let next = schedule.next.as_ref().map(|next| in_words(next, &zone));
        lines.push(aside("next", next.as_deref().unwrap_or("No later run")));
    }
    if let Some(window) = window {
        lines.push(format!("\n{BOLD}Run window{BOLD:#}"));
        let effect = if window.open { Effect::Allows } else { Effect::Blocks };
        lines.push(finding(effect, "hours", &window.message));
        lines.extend(
            window.next_open.iter().map(|opens| aside("opens", &in_words(opens, window_zone))),
        );
    }
    lines.join("\n")
}
