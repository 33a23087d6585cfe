//! The flags that say where a command gets its calendars from.

use std::path::PathBuf;

use anyhow::Result;
use sexton_server::api::calendars::InstalledUpdate;
use sexton_time::{Calendars, CoversUntil, DataUpdate};
use sexton_workflow::CalendarOptions;

use crate::client::ServerArgs;
use crate::load::Source;
use crate::output;

/// The company's own calendars, for commands that work without a server.
#[derive(clap::Args)]
pub struct CalendarArgs {
    /// A list of blackout windows, for schedules that skip on `tenant_blackouts`.
    #[arg(long, value_name = "FILE")]
    blackouts: Option<PathBuf>,
    /// A calendar of the company's own, named as its file is: a list of dates, or an .ics file.
    #[arg(long = "calendar", value_name = "FILE")]
    calendar_files: Vec<PathBuf>,
    /// Which list to take from a calendar's file that has several, such as `scotland`.
    #[arg(long, value_name = "NAME", requires = "calendar_files")]
    division: Option<String>,
    /// The last day that those files cover, or `forever` [default: the end of each one's last year].
    #[arg(long, value_name = "DATE", requires = "calendar_files")]
    covers_until: Option<CoversUntil>,
    /// Use the server's blackouts, calendars, closures and data, except those given as files.
    #[arg(long = "server", help_heading = "Server")]
    pub from_server: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl CalendarArgs {
    pub fn has_files(&self) -> bool {
        self.blackouts.is_some() || !self.calendar_files.is_empty()
    }

    pub fn load(&self) -> Result<Calendars> {
        let mut calendars = match self.from_server {
            true => {
                let client = self.server.connect()?;
                let installed: InstalledUpdate =
                    client.get(&["calendar-update"]).query("file", true).send()?;
                if let Some(file) = installed.update.and_then(|update| update.file) {
                    DataUpdate::read(&file)?.install();
                }
                client.get(&["calendar-data"]).send()?
            }
            false => Calendars::default(),
        };
        if let Some(path) = &self.blackouts {
            calendars.blackouts = Source::read(path)?.parse(sexton_workflow::read_blackouts)?;
        }
        for path in &self.calendar_files {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let options = CalendarOptions { zone: None, division: self.division.as_deref() };
            let source = Source::read_calendar(path)?;
            let (mut calendar, warnings) =
                source.parse(|text| sexton_workflow::read_calendar(&name, text, options))?;
            output::warnings(&source, &warnings);
            calendar.covers_until = self.covers_until;
            calendars.custom.retain(|other| other.name() != calendar.name());
            calendars.custom.push(calendar);
        }
        Ok(calendars)
    }
}
