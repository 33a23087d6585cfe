use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use crate::{Cli, output};

/// Print a script that teaches a shell to complete sexton's commands.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    sexton completions bash > ~/.local/share/bash-completion/completions/sexton\n  \
    sexton completions fish > ~/.config/fish/completions/sexton.fish")]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "sexton", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end())?;
    Ok(ExitCode::SUCCESS)
}
