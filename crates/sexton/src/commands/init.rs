use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use sexton_time::{Calendars, Zone};
use sexton_workflow::is_workflow_file;

use crate::exit::WrongUsage;
use crate::host;
use crate::load::Source;
use crate::output::{Output, safe};

/// Write a first workflow, which keeps public holidays and reports its failures.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sexton init\n  \
    sexton init workflows/report.yaml --tz Europe/Berlin --holidays de_by_public_holidays")]
pub struct Args {
    /// The file to write, or a folder for it. Nothing is overwritten.
    #[arg(default_value = "workflows")]
    path: PathBuf,
    /// Its time zone [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
    /// The calendar to skip [default: the public holidays of the zone's country]
    #[arg(long, value_name = "CALENDAR")]
    holidays: Option<sexton_time::CalendarName>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let calendars = Calendars::default();
    let zone = args.tz.or_else(host::zone).unwrap_or_else(Zone::utc);
    let holidays = args.holidays.or_else(|| host::holidays(&zone));
    if let Some(Err(error)) = holidays.as_ref().map(|name| calendars.check_name(name)) {
        return Err(WrongUsage(error.message).into());
    }
    let holidays = holidays.as_ref().map_or("us_public_holidays", |name| name.as_str());
    let text =
        include_str!("starter.yaml").replace("ZONE", zone.name()).replace("HOLIDAYS", holidays);
    let path =
        if is_workflow_file(&args.path) { args.path } else { args.path.join("morning.yaml") };
    let source = Source { path, text };
    source.workflow(&calendars)?;
    source.create()?;

    let folder = source.path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
    let (file, folder) = (source.path.to_string_lossy(), folder.to_string_lossy());
    output.result(&json!({ "file": file, "timezone": zone, "holidays": holidays }), || {
        let (path, folder) = (quoted(&file), quoted(&folder));
        let text = format!(
            "Wrote {file}: weekdays at 08:00 in {zone}, except on {holidays}.\n\n\
             See when it runs:  sexton next {path}\n\
             Run it now:        sexton run {path}\n\
             Keep it running:   sexton serve {folder}"
        );
        safe(&text).into_owned()
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Quotes a path for a shell, if that is needed.
fn quoted(path: &str) -> String {
    match path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => path.into(),
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}
