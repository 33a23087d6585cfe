use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sexton_server::api::access::AuditRecord;

use crate::client::ServerArgs;
use crate::limit_args::LimitArgs;
use crate::local_time;
use crate::output::Output;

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
    #[command(flatten)]
    limit: LimitArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let call = client.get(&["audit"]).query("from", args.from).query("until", args.until);
    let call = call.query("actor", args.actor).query("action", args.action);
    let entries: Vec<AuditRecord> = args.limit.fetch(call.query("subject", args.subject))?;
    let row = |it: &AuditRecord| {
        [local_time::show(it.at), it.actor.clone(), it.action.clone(), it.subject.clone()]
    };
    output.rows(&entries, "No entry matches.", &["TIME", "ACTOR", "ACTION", "SUBJECT"], row)?;
    Ok(ExitCode::SUCCESS)
}
