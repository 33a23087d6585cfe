use std::process::ExitCode;

use anyhow::Result;
use sexton_server::api::access::Me;
use sexton_workflow::Rights;

use crate::client::ServerArgs;
use crate::output::{self, Output};

/// Show which server you reach, as whom, and with which role.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  SEXTON_URL=https://sexton.example.com SEXTON_TOKEN=... sexton whoami"
)]
pub struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let me: Me = client.get(&["me"]).send()?;
    let (name, url) = (output::safe(&me.name), client.url());
    let rights = Rights { role: me.role, grants: me.grants.clone() };
    output.result(&me, || format!("{name}, with the role {rights}, at {url}"))?;
    Ok(ExitCode::SUCCESS)
}
