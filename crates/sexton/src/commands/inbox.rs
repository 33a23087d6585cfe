use std::process::ExitCode;

use anyhow::Result;
use sexton_server::api::notifications::{Count, Notification, ReadRequest};

use crate::client::ServerArgs;
use crate::limit_args::LimitArgs;
use crate::local_time;
use crate::output::{self, Output};

/// Show the unread notifications, and mark them read.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sexton inbox\n  sexton inbox read 12 13")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Also show those that have been read.
    #[arg(long, global = true)]
    all: bool,
    #[command(flatten)]
    limit: LimitArgs,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show them, newest first (the default).
    List,
    /// Count the unread ones.
    Count,
    /// Mark some read, or all. That holds for everybody.
    Read { ids: Vec<i64> },
}

pub fn repeated(title: &str, count: u64) -> String {
    if count > 1 { format!("{title} ({count} times)") } else { title.into() }
}

fn row(it: &Notification) -> [String; 3] {
    let read = if it.read_at.is_some() { " (read)" } else { "" };
    let what = format!("{}\n{}", repeated(&it.title, it.count), it.body);
    [format!("{}{read}", it.id), local_time::show(it.at), what]
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let list =
                args.limit.fetch(client.get(&["notifications"]).query("unread", !args.all))?;
            let none = if args.all { "The inbox is empty." } else { "Nothing is unread." };
            output.rows(&list, none, &["ID", "WHEN", "WHAT"], row)?;
        }
        Action::Count => {
            let unread: Count = client.get(&["notifications", "unread"]).send()?;
            output.result(&unread, || unread.count)?;
        }
        Action::Read { ids } => {
            let request = ReadRequest {
                all: ids.is_empty(),
                ids: (!ids.is_empty()).then_some(ids),
                through: None,
            };
            let marked: Count = client.post(&["notifications", "read"]).json(&request).send()?;
            let count = output::count(marked.count as usize, "notification");
            output.result(&marked, || format!("Marked {count} read."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
