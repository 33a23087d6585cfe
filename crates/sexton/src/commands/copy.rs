use std::process::ExitCode;

use anyhow::Result;

use super::backup::{DataArgs, key_location};
use crate::exit::WrongUsage;
use crate::output::{self, Output};

/// Copy an installation from SQLite to an empty PostgreSQL database.
///
/// Stop the server first. Everything is copied in one transaction, and compared with the original,
/// which is left as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton copy --to postgres://sexton@db/sexton
  PGPASSWORD=... sexton copy --data /var/lib/sexton/data --to postgres://sexton@db/sexton")]
pub struct Args {
    /// The PostgreSQL URL.
    #[arg(long, value_name = "URL")]
    to: String,
    #[command(flatten)]
    location: DataArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    if !["postgres://", "postgresql://"].iter().any(|scheme| args.to.starts_with(scheme)) {
        return Err(WrongUsage("--to must be a URL that starts with postgres://".into()).into());
    }
    let config = args.location.load()?;
    let rows = sexton_server::copy_to_postgres(&config, &args.to)?;
    output.result(&rows, || {
        let all: u64 = rows.values().sum();
        format!("Copied and compared {all} rows in {} tables.", rows.len())
    })?;
    output::note(&format!(
        "From now on, start every node with --database, and with the key that the secrets had: {}.\n\
         A server that is started on the SQLite database would run everything a second time.",
        key_location(&config)
    ));
    Ok(ExitCode::SUCCESS)
}
