//! Asks for confirmation before an action that cannot be undone.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use crate::exit::WrongUsage;
use crate::output;

/// Flatten it into the `Args` of a command that asks.
#[derive(Clone, Copy, clap::Args)]
pub struct Confirm {
    /// Do not ask first.
    #[arg(long, short)]
    yes: bool,
}

impl Confirm {
    /// Fails unless the user agrees. Without a terminal, only `--yes` agrees.
    pub fn ask(self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(WrongUsage(format!("{question} Pass --yes to go ahead.")).into());
        }
        eprint!("{} [y/N] ", output::safe(question));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "nothing was changed"
        );
        Ok(())
    }
}
