use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{deploy, workflows};
use crate::client::ServerArgs;
use crate::output::{self, Output};

/// Make an earlier version of a workflow main again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton rollback report
  sexton workflows versions report
  sexton rollback report 3 --dry-run")]
pub struct Args {
    workflow: String,
    /// [default: the one before main]
    #[arg(id = "number", value_name = "VERSION")]
    version: Option<u32>,
    /// Only show which upcoming runs and triggers would change.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (client, name) = (args.server.connect()?, &args.workflow);
    let main = workflows::get(&client, name)?.workflow.version;
    let version = args.version.or(main.filter(|main| *main > 1).map(|main| main - 1));
    let version = version.with_context(|| match main {
        Some(_) => format!("{name} runs its first version, so there is none before it"),
        None => format!("{name} is not deployed; name a version from `sexton workflows versions`"),
    })?;
    let preview = client.post(&["workflows", name, "deploy-preview"]);
    let changes = preview.query("version", version).query("limit", deploy::CHANGES_SHOWN).send()?;
    let drawn = deploy::draw_changes(&changes);
    if args.dry_run {
        let nothing = "It has no schedule, and no trigger would stop.";
        output.result(&changes, || if drawn.is_empty() { nothing.into() } else { drawn })?;
    } else {
        workflows::make_main(&client, name, Some(version), output)?;
        if !output.json && !drawn.is_empty() {
            output::line(drawn)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
