use std::process::ExitCode;

use anyhow::Result;
use sexton_core::PauseScope;
use sexton_server::api::windows::ProjectView;

use super::pause::{describe, describe_all_booked};
use crate::client::ServerArgs;
use crate::output::Output;

/// List projects, and which of them are paused.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sexton projects\n  sexton projects --json")]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let projects: Vec<ProjectView> = args.server.connect()?.get(&["projects"]).all()?;
    let row = |project: &ProjectView| {
        let paused = project.pause.as_ref().map_or("-".into(), |it| match it.scope {
            PauseScope::Installation => format!("with the installation, {}", describe(&it.pause)),
            _ => describe(&it.pause),
        });
        let booked = describe_all_booked(&project.booked_pauses);
        [project.name.clone(), paused, booked.unwrap_or("-".into())]
    };
    output.rows(&projects, "There is no workflow yet.", &["PROJECT", "PAUSED", "BOOKED"], row)?;
    Ok(ExitCode::SUCCESS)
}
