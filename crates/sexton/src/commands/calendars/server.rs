//! The subcommands that manage a server's own calendars and exchange closures.

use anyhow::Result;
use sexton_server::api::calendars::ClosureView;

use super::{own, update};
use crate::client::Client;
use crate::confirm::Confirm;
use crate::output::{self, Output};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make or replace a calendar of the company's own, from a file or a URL that it then follows.
    Set(own::Set),
    /// Add days to a calendar of the company's own.
    Add {
        #[command(flatten)]
        days: own::Days,
        /// The days' name, such as Stocktaking.
        #[arg(long, value_name = "TEXT")]
        why: Option<String>,
    },
    /// Take days out of a calendar of the company's own.
    Remove(own::Days),
    /// Fetch a calendar that follows a URL now.
    Refresh { name: String },
    /// Install newer holidays, sessions and zone rules, after showing which runs they move.
    Update(update::Args),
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
        Action::Set(args) => own::set(args, client, output),
        Action::Add { days, why } => own::add(days, why, client, output),
        Action::Remove(days) => own::remove(days, client, output),
        Action::Refresh { name } => {
            let moved = client.post(&["calendars", &name, "refresh"]).send()?;
            output.result(&moved, || {
                format!("Fetched {}. {}", output::safe(&name), update::draw_moved(&moved))
            })
        }
        Action::Update(args) => update::run(args, client, output),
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
