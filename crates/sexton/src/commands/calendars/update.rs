//! `calendars update`.

use std::path::PathBuf;

use anyhow::Result;
use sexton_preview::MovedRuns;
use sexton_server::api::calendars::{Extension, UpdateOutcome};

use crate::client::Client;
use crate::confirm::Confirm;
use crate::load::Source;
use crate::output::{self, Output, count, safe};

/// How many lines of each list are shown. `--json` has more.
const MAX_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// A file that scripts/calendars/make_data.py has made.
    file: PathBuf,
    /// Only show what would change.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    confirm: Confirm,
}

pub fn run(args: Args, client: &Client, output: Output) -> Result<()> {
    let source = Source::read_calendar(&args.file)?;
    let send = |dry_run| {
        let call = client.put(&["calendar-update"]).query("dry_run", dry_run);
        call.text(&source.text).send::<UpdateOutcome>()
    };
    let preview = send(true)?;
    if args.dry_run || !output.json {
        output.result(&preview, || draw(&preview))?;
    }
    if args.dry_run {
        return Ok(());
    }
    args.confirm.ask("Install it on every node?")?;
    output.done(&send(false)?, "Installed.")
}

fn draw(UpdateOutcome { update, extended, moved }: &UpdateOutcome) -> String {
    let made = crate::local_time::show(update.made_at);
    let mut text = format!("The file has {}, and was made {made}.\n", safe(&update.sources));
    if !extended.is_empty() {
        let line = |Extension { calendar, before, after }: &Extension| {
            format!("{calendar} covers up to {after}, not {before}")
        };
        let lines = indented(extended.iter().map(line), extended.len());
        text +=
            &format!("\nThe last day changes for {}:{lines}\n", count(extended.len(), "calendar"));
    }
    format!("{text}\n{}", draw_moved(moved))
}

pub fn draw_moved(MovedRuns { days, total }: &MovedRuns) -> String {
    match total {
        0 => "No run of the coming year moves.".into(),
        _ => format!(
            "These runs of the coming year move:{}",
            indented(days.iter().map(|day| day.in_words()), *total)
        ),
    }
}

fn indented(lines: impl Iterator<Item = String>, total: usize) -> String {
    let more = (total > MAX_SHOWN).then(|| format!("and {} more", total - MAX_SHOWN));
    lines.take(MAX_SHOWN).chain(more).map(|line| format!("\n  {}", output::safe(&line))).collect()
}
