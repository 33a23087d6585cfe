//! The `sexton` command line.

mod allocator;
mod calendar_args;
mod client;
mod commands;
mod confirm;
mod exit;
mod findings;
mod help;
mod host;
mod limit_args;
mod load;
mod local_time;
mod output;
mod progress;
mod secret_input;
mod service_fields;
mod status;
mod subject;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::output::Output;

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
    Mcp(commands::mcp::Args),
    Check(commands::check::Args),
    Simulate(commands::simulate::Args),
    Run(commands::run::Args),
    Deploy(commands::deploy::Args),
    Undeploy(commands::undeploy::Args),
    Rollback(commands::rollback::Args),
    Workflows(commands::workflows::Args),
    Projects(commands::projects::Args),
    Triggers(commands::triggers::Args),
    State(commands::state::Args),
    Pause(commands::pause::PauseArgs),
    Resume(commands::pause::ResumeArgs),
    Window(commands::window::Args),
    Submit(commands::runs::submit::SubmitArgs),
    RunNow(commands::runs::submit::RunNowArgs),
    Backfill(commands::backfill::Args),
    Runs(commands::runs::Args),
    Logs(commands::runs::logs::Args),
    Artifacts(commands::artifacts::Args),
    Approve(commands::runs::answer::ApproveArgs),
    Reject(commands::runs::answer::RejectArgs),
    Cancel(commands::runs::act::CancelArgs),
    Rerun(commands::runs::rerun::Args),
    Plan(commands::plan::Args),
    Backup(commands::backup::BackupArgs),
    Restore(commands::backup::RestoreArgs),
    Import(commands::import::Args),
    Schema(commands::schema::Args),
    Allowances(commands::allowances::Args),
    Inbox(commands::inbox::Args),
    Messages(commands::messages::Args),
    Providers(commands::providers::Args),
    Secrets(commands::secrets::Args),
    Vars(commands::vars::Args),
    Targets(commands::targets::Args),
    Usage(commands::usage::Args),
    Completions(commands::completions::Args),
    Next(commands::next::Args),
    Why(commands::why::Args),
    Blackouts(commands::blackouts::Args),
    Nodes(commands::nodes::Args),
    Runners(commands::runners::Args),
    Calendars(commands::calendars::Args),
}

/// The hidden subcommand with which this program supervises its own steps' processes.
const SUPERVISOR: &str = "__supervisor";

fn main() -> ExitCode {
    // The supervisor forks, so it must start before anything that could start a thread.
    if std::env::args_os().nth(1).is_some_and(|argument| argument == SUPERVISOR) {
        sexton_steps::supervisor::main();
    }
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = Output { json: cli.json };
    let result = match cli.command {
        Command::Init(args) => commands::init::run(args, output),
        Command::Serve(args) => commands::serve::run(args),
        Command::People(args) => commands::people::run(args, output),
        Command::Tokens(args) => commands::tokens::run(args, output),
        Command::Audit(args) => commands::audit::run(args, output),
        Command::Whoami(args) => commands::whoami::run(args, output),
        Command::Mcp(args) => commands::mcp::run(args),
        Command::Copy(args) => commands::copy::run(args, output),
        Command::Check(args) => commands::check::run(args, output),
        Command::Simulate(args) => commands::simulate::run(args, output),
        Command::Run(args) => commands::run::run(args, output),
        Command::Deploy(args) => commands::deploy::run(args, output),
        Command::Undeploy(args) => commands::undeploy::run(args, output),
        Command::Rollback(args) => commands::rollback::run(args, output),
        Command::Workflows(args) => commands::workflows::run(args, output),
        Command::Projects(args) => commands::projects::run(args, output),
        Command::Triggers(args) => commands::triggers::run(args, output),
        Command::State(args) => commands::state::run(args, output),
        Command::Pause(args) => commands::pause::pause(args, output),
        Command::Resume(args) => commands::pause::resume(args, output),
        Command::Window(args) => commands::window::run(args, output),
        Command::Submit(args) => commands::runs::submit::submit(args, output),
        Command::RunNow(args) => commands::runs::submit::run_now(args, output),
        Command::Backfill(args) => commands::backfill::run(args, output),
        Command::Runs(args) => commands::runs::run(args, output),
        Command::Logs(args) => commands::runs::logs::run(args, output),
        Command::Artifacts(args) => commands::artifacts::run(args, output),
        Command::Approve(args) => commands::runs::answer::approve(args, output),
        Command::Reject(args) => commands::runs::answer::reject(args, output),
        Command::Cancel(args) => commands::runs::act::cancel(args, output),
        Command::Rerun(args) => commands::runs::rerun::run(args, output),
        Command::Plan(args) => commands::plan::run(args, output),
        Command::Backup(args) => commands::backup::backup(args, output),
        Command::Restore(args) => commands::backup::restore(args, output),
        Command::Import(args) => commands::import::run(args, output),
        Command::Schema(args) => commands::schema::run(args),
        Command::Allowances(args) => commands::allowances::run(args, output),
        Command::Inbox(args) => commands::inbox::run(args, output),
        Command::Messages(args) => commands::messages::run(args, output),
        Command::Providers(args) => commands::providers::run(args, output),
        Command::Secrets(args) => commands::secrets::run(args, output),
        Command::Vars(args) => commands::vars::run(args, output),
        Command::Targets(args) => commands::targets::run(args, output),
        Command::Usage(args) => commands::usage::run(args, output),
        Command::Completions(args) => commands::completions::run(args),
        Command::Next(args) => commands::next::run(args, output),
        Command::Why(args) => commands::why::run(args, output),
        Command::Blackouts(args) => commands::blackouts::run(args, output),
        Command::Runners(args) => commands::runners::run(args, output),
        Command::Nodes(args) => commands::nodes::run(args, output),
        Command::Calendars(args) => commands::calendars::run(args, output),
    };
    exit::finish(result, output)
}
