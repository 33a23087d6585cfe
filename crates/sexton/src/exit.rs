//! How a command ends: 0 is success, 1 an invalid workflow or a failed run, 2 wrong usage.

use std::io;
use std::process::ExitCode;

use crate::client::Refused;
use crate::load::Invalid;
use crate::output::{self, Output};

/// An error in how the command was called, such as a file that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

/// Says why a command failed, if it did, and gives its exit code.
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
                // The exit code says it all if this cannot be written.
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
    // A value that the server cannot take came from a flag, unless it has a line in a file.
    let wrong_value = Refused::of(&error).is_some_and(|problem| {
        problem.status == 422 && problem.errors.iter().all(|error| error.line == 0)
    });
    ExitCode::from(if error.is::<WrongUsage>() || wrong_value { 2 } else { 1 })
}

/// The error of a file that the command was told to read, and cannot.
pub fn unreadable(path: &std::path::Path, error: &io::Error) -> WrongUsage {
    WrongUsage(format!("cannot read {}: {error}", path.display()))
}
