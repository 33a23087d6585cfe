//! How a command ends: 0 is success, 1 an invalid workflow or a failed run, 2 wrong usage.

use std::io;
use std::process::ExitCode;

use sexton_workflow::Problems;

use crate::client::Refused;
use crate::load::Invalid;
use crate::output::{self, Output};

/// An error in how the command was called, such as a file that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

/// Prints a command's error, if any, and returns its exit code.
pub fn finish(result: anyhow::Result<ExitCode>, output: Output) -> ExitCode {
    let error = match result {
        Ok(code) => return code,
        Err(error) => error,
    };
    if error.is::<output::Closed>() {
        return ExitCode::SUCCESS;
    }
    match error.downcast_ref::<Invalid>() {
        Some(invalid) => {
            if output.json {
                // If this cannot be written, the exit code still reports the failure.
                let _: anyhow::Result<()> = output::json(&invalid.report());
            }
            output::errors(&invalid.file, &invalid.problems);
        }
        None => {
            if let Some(problem) = Refused::of(&error).filter(|_| output.json) {
                let _: anyhow::Result<()> = output::json(problem);
            }
            output::error(&format!("{error:#}"));
        }
    }
    // An invalid value with no line number came from a flag, which makes it wrong usage.
    let wrong_value = Refused::of(&error).is_some_and(|problem| {
        problem.status == 422 && problem.errors.iter().all(|error| error.line == 0)
    });
    ExitCode::from(if error.is::<WrongUsage>() || wrong_value { 2 } else { 1 })
}

/// Builds the error for a file that was named on the command line and cannot be read.
pub fn unreadable(path: &std::path::Path, error: &io::Error) -> WrongUsage {
    WrongUsage(format!("cannot read {}: {error}", path.display()))
}

/// Builds the error for `--input` values that do not fit.
pub fn wrong_inputs(problems: Problems) -> WrongUsage {
    WrongUsage(format!("{problems} (see --input)"))
}
