//! `backup` and `restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use sexton_server::config::Config;

use crate::confirm::Confirm;
use crate::exit::unreadable;
use crate::load;
use crate::output::{self, Output};

/// Copy the SQLite database to a file, while the server runs.
///
/// Run it on the server's machine. The copy is checked. It holds the secrets encrypted, and not
/// their key. For PostgreSQL, use pg_dump.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton backup sexton-$(date +%F).db
  sudo sexton backup /var/backups/sexton.db --config /etc/sexton/sexton.toml")]
pub struct BackupArgs {
    /// The file to write; it must not exist.
    file: PathBuf,
    #[command(flatten)]
    location: DataArgs,
}

/// Put a backup in place of the SQLite database of a stopped server.
///
/// The backup is checked first, and the database that it replaces is kept.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton restore sexton-2027-03-05.db
  sudo sexton restore /var/backups/sexton.db --config /etc/sexton/sexton.toml --paused")]
pub struct RestoreArgs {
    /// A file that `sexton backup` wrote.
    file: PathBuf,
    /// Pause the whole installation, so that nothing starts before `sexton resume --all`.
    #[arg(long)]
    paused: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    location: DataArgs,
}

#[derive(clap::Args)]
pub struct DataArgs {
    /// The server's data folder [default: .sexton].
    #[arg(long, value_name = "DIR", env = "SEXTON_DATA")]
    data: Option<PathBuf>,
    /// The server's configuration file [default: sexton.toml, if there is one].
    #[arg(long, value_name = "FILE", env = "SEXTON_CONFIG")]
    config: Option<PathBuf>,
    /// Only so that a server on PostgreSQL is recognised.
    #[arg(long, env = "SEXTON_DATABASE", hide = true)]
    database: Option<String>,
}

impl DataArgs {
    pub fn load(self) -> Result<Config> {
        let file = load::config(self.config.as_deref())?;
        let (data, database) = (self.data.unwrap_or(file.data), self.database.or(file.database));
        Ok(Config { data, database, ..file })
    }
}

pub fn key_location(config: &Config) -> String {
    format!("SEXTON_SECRET_KEY, or else {}", config.data.join("secret-key").display())
}

pub fn backup(args: BackupArgs, output: Output) -> Result<ExitCode> {
    let config = args.location.load()?;
    sexton_server::back_up(&config, &args.file)?;
    let (file, bytes) = (args.file.display().to_string(), args.file.metadata()?.len());
    let sentence = format!("Wrote and checked {file} ({:.1} MB).", bytes as f64 / 1e6);
    output.done(&json!({ "file": file, "bytes": bytes }), sentence)?;
    output::note(&format!(
        "Its secrets need their key: {}. Keep that apart.",
        key_location(&config)
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn restore(args: RestoreArgs, output: Output) -> Result<ExitCode> {
    let config = args.location.load()?;
    std::fs::File::open(&args.file).map_err(|error| unreadable(&args.file, &error))?;
    let (file, data) = (args.file.display(), config.data.display());
    if config.database.is_none() && config.data.join(sexton_server::DATABASE).exists() {
        args.confirm.ask(&format!("Replace the database in {data} with {file}?"))?;
    }
    let aside = sexton_server::restore(&config, &args.file, args.paused)?;
    let aside = aside.map(|folder| folder.display().to_string());
    let mut sentence = format!("Restored {file} into {data}.");
    sentence.extend(aside.as_ref().map(|aside| format!(" The earlier database is in {aside}.")));
    output.done(&json!({ "data": data.to_string(), "replaced": aside }), sentence)?;
    output::note(&format!(
        "The server needs the key that its secrets had: {}.",
        key_location(&config)
    ));
    output::note(match args.paused {
        true => "Everything is paused. Look at `sexton runs`, and then `sexton resume --all`.",
        false => "Slots since the backup count as missed, so a run may be repeated; see --paused.",
    });
    Ok(ExitCode::SUCCESS)
}
