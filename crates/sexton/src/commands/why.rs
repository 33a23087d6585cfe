use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use sexton_preview::{Effect, Why};
use sexton_time::{Moment, Zone};

use crate::load::CalendarArgs;
use crate::output::{Output, safe};
use crate::subject::{self, Subject};

/// Explain why a workflow does or does not run at a time or on a date, rule by rule.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton why report.yaml 2027-01-06
  sexton why report.yaml 2027-01-07 08:00
  sexton why report.yaml tomorrow
  sexton why \"30 3 * * *\" 2027-03-28 --tz Europe/Helsinki")]
pub struct Args {
    /// A workflow file (`-` is standard input), or a cron expression in quotes.
    #[arg(value_name = "FILE|CRON")]
    subject: PathBuf,
    /// A date, a local time, a time with an offset, `today` or `tomorrow`.
    #[arg(required = true)]
    time: Vec<String>,
    /// The zone of a local TIME, and that of a cron expression [default: each schedule's own].
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
    #[command(flatten)]
    calendars: CalendarArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let calendars = args.calendars.load()?;
    let subject = Subject::load(&args.subject, args.tz.as_ref(), &calendars, output.json)?;
    let preview = subject.preview(&calendars);
    let zone = args.tz.clone().unwrap_or_else(|| preview.zone());
    let moment = match subject::moment(&args.time.join(" "), &zone)? {
        Moment::Local(local) if args.tz.is_some() => Moment::Instant(zone.resolve(local)),
        moment => moment,
    };
    let why = preview.why(moment);
    output.result(&why, || draw(&why))?;
    Ok(ExitCode::SUCCESS)
}

fn draw(why: &Why) -> String {
    let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
    let finding = |effect: Effect, rule: &str, message: &str| {
        let (colour, mark) = match effect {
            Effect::Allows => (AnsiColor::Green, '✓'),
            Effect::Blocks => (AnsiColor::Red, '✗'),
            Effect::Moves => (AnsiColor::Yellow, '→'),
        };
        let style = colour.on_default();
        format!(
            "  {style}{mark} {:9}{style:#}{}",
            rule.replace("clock_change", "clocks"),
            safe(message)
        )
    };
    let aside = |label: &str, text: &str| format!("    {dim}{label:9}{text}{dim:#}");

    let mut lines = vec![format!("{bold}{}{bold:#}", why.summary)];
    for schedule in &why.schedules {
        lines.push(format!(
            "\n{bold}{}{bold:#}: {}",
            safe(&schedule.trigger),
            safe(&schedule.description)
        ));
        lines.extend(schedule.findings.iter().map(|it| finding(it.effect, &it.rule, &it.message)));
        lines.push(aside(
            "next",
            &schedule.next.as_ref().map_or("No later run".to_owned(), |next| next.in_words()),
        ));
    }
    if let Some(window) = &why.window {
        lines.push(format!("\n{bold}Run window{bold:#}"));
        lines.push(finding(
            if window.open { Effect::Allows } else { Effect::Blocks },
            "hours",
            &window.message,
        ));
        lines.extend(window.next_open.iter().map(|opens| aside("opens", &opens.in_words())));
    }
    lines.join("\n")
}
