use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sexton_server::config::{Config, NodeRole, Retention};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::exit::WrongUsage;
use crate::load;

/// Run the scheduler, its workers and its API.
///
/// A flag overrides its variable, which overrides the configuration file.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sexton serve --demo
  sexton serve workflows
  sexton serve workflows --data /var/lib/sexton --listen 0.0.0.0:7370
  SEXTON_DATABASE=postgres://sexton@db/sexton sexton serve")]
pub struct Args {
    /// A folder of workflow files to deploy and follow.
    #[arg(value_name = "DIR", env = "SEXTON_WORKFLOWS")]
    workflows: Option<PathBuf>,
    /// Open a throwaway installation with a month of made-up history. Only --listen, --public-url and the --log flags count.
    #[arg(long)]
    demo: bool,
    /// The address to listen on [default: 127.0.0.1:7370].
    #[arg(long, value_name = "ADDRESS", env = "SEXTON_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where people's browsers reach the server, if not at that address.
    #[arg(long, value_name = "URL", env = "SEXTON_PUBLIC_URL", value_parser = sexton_net::parse_url)]
    public_url: Option<reqwest::Url>,
    /// The folder for the database, the keys and the runs' files [default: .sexton].
    #[arg(long, value_name = "DIR", env = "SEXTON_DATA")]
    data: Option<PathBuf>,
    /// A PostgreSQL URL, to use in place of SQLite.
    #[arg(long, value_name = "URL", env = "SEXTON_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// How many steps may run at once [default: 256].
    #[arg(long, value_name = "N", env = "SEXTON_SLOTS")]
    slots: Option<usize>,
    /// Labels of this node, for workflows' `runs_on`.
    #[arg(long, value_name = "A,B", env = "SEXTON_LABELS", value_delimiter = ',')]
    labels: Option<Vec<String>>,
    /// The server's variables that commands get too.
    #[arg(long, value_name = "A,B", env = "SEXTON_PASS_ENV", value_delimiter = ',')]
    pass_env: Option<Vec<String>>,
    /// The user that commands run as.
    #[arg(long, value_name = "USER", env = "SEXTON_RUN_AS")]
    run_as: Option<String>,
    /// How long running steps get to finish when the server is stopped [default: 30s; with
    /// PostgreSQL, 24h].
    #[arg(long, value_name = "DURATION", env = "SEXTON_GRACE", value_parser = sexton_time::parse_duration)]
    grace: Option<jiff::SignedDuration>,
    /// Among several nodes: `api` executes no steps, `worker` serves no API [default: all].
    #[arg(long, value_name = "ROLE", env = "SEXTON_ROLE", value_parser = role)]
    role: Option<NodeRole>,
    /// How long a node may go on without reaching PostgreSQL [default: 12s].
    #[arg(long, value_name = "DURATION", env = "SEXTON_LEASE", value_parser = sexton_time::parse_duration)]
    lease: Option<jiff::SignedDuration>,
    /// How long commands go on without a server that reaches the database [default: 5m].
    #[arg(long, value_name = "DURATION", env = "SEXTON_LOST_AFTER", value_parser = sexton_time::parse_duration)]
    lost_after: Option<jiff::SignedDuration>,
    /// Whether commands go on when the server stops [default: true, except in a container or under
    /// systemd].
    #[arg(long, value_name = "BOOL", env = "SEXTON_OUTLIVE", hide_possible_values = true)]
    outlive: Option<bool>,
    /// How long one of several nodes still answers once it is stopped [default: 5s].
    #[arg(long, value_name = "DURATION", env = "SEXTON_LINGER", value_parser = sexton_time::parse_duration)]
    linger: Option<jiff::SignedDuration>,
    /// How long ended runs are kept, or `forever` [default: 30d].
    #[arg(long, value_name = "DURATION", env = "SEXTON_RETENTION", value_parser = Retention::parse)]
    retention: Option<jiff::SignedDuration>,
    /// The configuration file [default: sexton.toml, if there is one].
    #[arg(long, value_name = "FILE", env = "SEXTON_CONFIG")]
    config: Option<PathBuf>,
    /// What to log: a level, or levels by module.
    #[arg(long, value_name = "FILTER", env = "SEXTON_LOG", default_value = "info")]
    log: Targets,
    /// `json` writes one object a line.
    #[arg(long, value_name = "FORMAT", env = "SEXTON_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn role(text: &str) -> Result<NodeRole, &'static str> {
    text.parse().map_err(|_| "expected all, api or worker")
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(Iterator::min);
    found.ok_or_else(|| "expected a host and a port, such as 127.0.0.1:7370".into())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = if args.demo { Config::default() } else { load::config(args.config.as_deref())? };
    let config = Config {
        workflows: args.workflows.or(file.workflows),
        listen: args.listen.unwrap_or(file.listen),
        public_url: args.public_url.or(file.public_url),
        data: args.data.unwrap_or(file.data),
        database: args.database.or(file.database),
        slots: args.slots.unwrap_or(file.slots),
        labels: args.labels.unwrap_or(file.labels),
        pass_env: args.pass_env.unwrap_or(file.pass_env),
        run_as: args.run_as.or(file.run_as),
        grace: args.grace.or(file.grace),
        role: args.role.unwrap_or(file.role),
        lease: args.lease.unwrap_or(file.lease),
        lost_after: args.lost_after.unwrap_or(file.lost_after),
        outlive: args.outlive.or(file.outlive),
        linger: args.linger.unwrap_or(file.linger),
        retention: Retention {
            runs: args.retention.unwrap_or(file.retention.runs),
            ..file.retention
        },
        json_log: args.log_format == LogFormat::Json,
        ..file
    };
    let (config, _demo_data) = match args.demo {
        true => sexton_server::demo::prepare(config).map(|(config, data)| (config, Some(data)))?,
        false => (config, None),
    };
    config.validate().map_err(|error| WrongUsage(format!("{error:#}")))?;
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match args.log_format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // The MCP library logs several lines for each request.
    let levels = args.log.with_target("rmcp", LevelFilter::ERROR);
    tracing_subscriber::registry().with(lines).with(levels).init();
    crate::allocator::give_back_freed_memory()?;
    sexton_server::serve(config, sexton_steps::supervisor::command(crate::SUPERVISOR)?)?;
    Ok(ExitCode::SUCCESS)
}
