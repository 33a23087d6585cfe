use std::process::ExitCode;

use anyhow::Result;

use crate::output;

/// Print the JSON Schema of workflow files, for an editor's completion.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sexton schema > .sexton-schema.json\n\n\
    Then start each workflow file with this line:\n  \
    # yaml-language-server: $schema=.sexton-schema.json")]
pub struct Args {
    /// Print the API's OpenAPI document instead.
    #[arg(long)]
    openapi: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.openapi {
        output::json(&sexton_server::api::openapi_document())?;
    } else {
        output::json(sexton_workflow::json_schema())?;
    }
    Ok(ExitCode::SUCCESS)
}
