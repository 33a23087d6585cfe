//! The `sexton` command line.

#[allow(dead_code)]
mod client;
mod commands;
#[allow(dead_code)]
mod confirm;
mod exit;
mod host;
mod load;
#[allow(dead_code)]
mod local_time;
mod output;
mod secret_input;
mod service_fields;
mod subject;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A workflow scheduler that knows the calendar.
#[derive(Parser)]
#[command(version, max_term_width = 100, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print results as JSON.
    #[arg(long, global = true, display_order = 900)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(commands::init::Args),
    Serve(commands::serve::Args),
    Copy(commands::copy::Args),
    People(commands::people::Args),
    Tokens(commands::tokens::Args),
    Audit(commands::audit::Args),
    Whoami(commands::whoami::Args),
    Check(commands::check::Args),
    Simulate(commands::simulate::Args),
    Run(commands::run::Args),
    Import(commands::import::Args),
    Schema(commands::schema::Args),
    Allowances(commands::allowances::Args),
    Inbox(commands::inbox::Args),
    Messages(commands::messages::Args),
    Providers(commands::providers::Args),
    Secrets(commands::secrets::Args),
    Targets(commands::targets::Args),
    Usage(commands::usage::Args),
    Completions(commands::completions::Args),
    Next(commands::next::Args),
    Why(commands::why::Args),
    Calendars(commands::calendars::Args),
}

/// The hidden subcommand with which this program supervises its own steps' processes.
const SUPERVISOR: &str = "__supervisor";

fn main() -> ExitCode {
    // It forks, so it comes before anything that could start a thread.
    if std::env::args_os().nth(1).is_some_and(|argument| argument == SUPERVISOR) {
        sexton_steps::supervisor::main();
    }
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    let result = match cli.command {
        Command::Init(args) => commands::init::run(args, output),
        Command::Serve(args) => commands::serve::run(args),
        Command::People(args) => commands::people::run(args, output),
        Command::Tokens(args) => commands::tokens::run(args, output),
        Command::Audit(args) => commands::audit::run(args, output),
        Command::Whoami(args) => commands::whoami::run(args, output),
        Command::Copy(args) => commands::copy::run(args, output),
        Command::Check(args) => commands::check::run(args, output),
        Command::Simulate(args) => commands::simulate::run(args, output),
        Command::Run(args) => commands::run::run(args, output),
        Command::Import(args) => commands::import::run(args, output),
        Command::Schema(args) => commands::schema::run(args),
        Command::Allowances(args) => commands::allowances::run(args, output),
        Command::Inbox(args) => commands::inbox::run(args, output),
        Command::Messages(args) => commands::messages::run(args, output),
        Command::Providers(args) => commands::providers::run(args, output),
        Command::Secrets(args) => commands::secrets::run(args, output),
        Command::Targets(args) => commands::targets::run(args, output),
        Command::Usage(args) => commands::usage::run(args, output),
        Command::Completions(args) => commands::completions::run(args),
        Command::Next(args) => commands::next::run(args, output),
        Command::Why(args) => commands::why::run(args, output),
        Command::Calendars(args) => commands::calendars::run(args, output),
    };
    exit::finish(result, output)
}
