//! The subcommands that manage a server's own calendars and exchange closures.

use std::path::PathBuf;

use anyhow::Result;
use sexton_server::api::calendars::{ClosureView, SavedCalendar};

use crate::client::Client;
use crate::confirm::Confirm;
use crate::load::Source;
use crate::output::{self, Output};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make or replace a calendar of the company's own on the server.
    Set {
        name: String,
        /// A list or a table of dates, or an .ics file (`-` is standard input).
        file: PathBuf,
        /// The zone in which times in UTC get their dates [default: an .ics file's own].
        #[arg(long, value_name = "ZONE")]
        tz: Option<String>,
        /// Which list to take from a file that has several, such as `scotland`.
        #[arg(long, value_name = "NAME")]
        division: Option<String>,
    },
    /// Delete a calendar of the company's own, unless a workflow uses it.
    Delete {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// List the exchanges' unplanned closures and early closes.
    Closures,
    /// Record that an exchange is closed on a date, or closes early.
    Close {
        /// Its code, such as XNYS.
        exchange: String,
        /// The date at the exchange.
        date: String,
        /// The reason, such as Hurricane.
        #[arg(long, value_name = "TEXT")]
        why: String,
        /// The local time of an early close [default: closed all day].
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
    },
    /// Take back an unplanned closure or early close.
    Reopen { exchange: String, date: String },
}

pub fn run(action: Action, client: &Client, output: Output) -> Result<()> {
    let hours = |it: &ClosureView| {
        it.closes_at.as_ref().map_or("all day".to_owned(), |at| format!("from {at}"))
    };
    match action {
        Action::Set { name, file, tz, division } => {
            let call =
                client.put(&["calendars", &name]).query("zone", tz).query("division", division);
            let source = Source::read_calendar(&file)?;
            let saved: SavedCalendar = source.send(call)?;
            if !output.json {
                output::warnings(&source, &saved.warnings);
            }
            let span = saved
                .first
                .zip(saved.last)
                .map(|(first, last)| format!(", from {first} to {last}"));
            let days = output::count(saved.count, "day");
            output
                .done(&saved, format!("{} blocks {days}{}.", saved.name, span.unwrap_or_default()))
        }
        Action::Delete { name, confirm } => {
            confirm.ask(&format!("Delete the calendar {name}?"))?;
            client.delete(&["calendars", &name]).done()?;
            output.done(&serde_json::json!({ "name": name }), format!("Deleted {name}."))
        }
        Action::Closures => {
            let row = |it: &ClosureView| {
                [it.exchange.clone(), it.date.clone(), hours(it), it.name.clone()]
            };
            let closures: Vec<ClosureView> = client.get(&["closures"]).all()?;
            output.rows(
                &closures,
                "No unplanned closure is recorded.",
                &["EXCHANGE", "DATE", "CLOSED", "WHY"],
                row,
            )
        }
        Action::Close { exchange, date, why, at } => {
            let closure = ClosureView { exchange, date, closes_at: at, name: why };
            let saved: ClosureView = client.post(&["closures"]).json(&closure).send()?;
            output.done(
                &saved,
                format!("{} is closed {} on {}.", saved.exchange, hours(&saved), saved.date),
            )
        }
        Action::Reopen { exchange, date } => {
            client.delete(&["closures", &exchange, &date]).done()?;
            let which = serde_json::json!({ "exchange": exchange, "date": date });
            output.done(&which, format!("{exchange} keeps its usual hours on {date}."))
        }
    }
}
