use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sexton_server::config::Config;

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
  PGPASSWORD=... sexton copy --data /var/lib/sexton --to postgres://sexton@db/sexton")]
pub struct Args {
    /// The PostgreSQL URL.
    #[arg(long, value_name = "URL")]
    to: String,
    /// The server's data folder [default: .sexton].
    #[arg(long, value_name = "DIR", env = "SEXTON_DATA")]
    data: Option<PathBuf>,
    /// The server's configuration file [default: sexton.toml, if there is one].
    #[arg(long, value_name = "FILE", env = "SEXTON_CONFIG")]
    config: Option<PathBuf>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let wrong = |error: anyhow::Error| WrongUsage(format!("{error:#}"));
    let file = Config::load(args.config.as_deref()).map_err(wrong)?;
    let config =
        Config { data: args.data.unwrap_or(file.data), database: Some(args.to.clone()), ..file };
    config.validate().map_err(wrong)?;
    let rows = sexton_server::copy_to_postgres(&config, &args.to)?;
    output.result(&rows, || {
        let all: u64 = rows.values().sum();
        format!("Copied and compared {all} rows in {} tables.", rows.len())
    })?;
    output::note(&format!(
        "From now on, start every node with --database, and with SEXTON_SECRET_KEY set to this \
         server's key: the one it had in that variable, or else {}.\n\
         A server that is started on the SQLite database would run everything a second time.",
        config.data.join("secret-key").display()
    ));
    Ok(ExitCode::SUCCESS)
}
