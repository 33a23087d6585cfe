use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sexton_server::api::access::AuditRecord;

use crate::client::ServerArgs;
use crate::local_time;
use crate::output::{self, Output};

/// Show who changed what and who signed in, newest first.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton audit --subject payroll
  sexton audit --actor token:ci --from 24h
  sexton audit --action refused -n 500 --json")]
pub struct Args {
    /// A person's name, or `token:` and a token's.
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Part of what was done, such as DELETE, deploy or sign-in.
    #[arg(long, value_name = "TEXT")]
    action: Option<String>,
    /// Part of what it was done to, such as a workflow's name.
    #[arg(long, value_name = "TEXT")]
    subject: Option<String>,
    /// From this time on, or from this long ago.
    #[arg(long, value_name = "TIME", value_parser = local_time::read_past)]
    from: Option<Timestamp>,
    /// Before this time, or more than this long ago.
    #[arg(long, value_name = "TIME", value_parser = local_time::read_past)]
    until: Option<Timestamp>,
    /// How many entries at most.
    #[arg(short = 'n', long, value_name = "N", default_value = "50")]
    limit: std::num::NonZeroUsize,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let call = client.get(&["audit"]).query("from", args.from).query("until", args.until);
    let call = call.query("actor", args.actor).query("action", args.action);
    let list = call.query("subject", args.subject).first::<AuditRecord>(args.limit.get())?;
    let rows = list.items.iter().cloned();
    let rows = rows.map(|it| [local_time::show(it.at), it.actor, it.action, it.subject]);
    let header = ["TIME", "ACTOR", "ACTION", "SUBJECT"];
    output.list(&list.items, "No entry matches.", |_| output::table(&header, rows))?;
    if list.next.is_some() {
        output::note("There are older entries; ask for more with -n.");
    }
    Ok(ExitCode::SUCCESS)
}
