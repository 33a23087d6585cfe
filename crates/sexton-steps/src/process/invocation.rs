//! What a step's command is, wherever it runs: its words and its variables.

use std::path::Path;

use sexton_workflow::{Step, StepKind};

use super::interpreter;
use crate::Job;
use crate::job::Failure;

/// A longer script goes into a file, well before the system's limit on an argument.
const LONGEST_INLINE: usize = 32 << 10;

#[derive(Default)]
pub struct Invocation<'s> {
    /// Whether the words go after the default shell and its flags.
    pub in_shell: bool,
    pub words: Vec<String>,
    /// A script to write to a file, whose path is then the last word.
    pub script: Option<&'s str>,
    /// Python would import from the folder of that file, and not from where it works.
    pub is_python: bool,
}

impl<'s> Invocation<'s> {
    pub fn of(job: &Job, step: &'s Step) -> Result<Self, Failure> {
        let (script, shell) = match &step.kind {
            StepKind::Run { script, shell, .. } => (script, interpreter::of(script, shell)),
            StepKind::Command { argv, .. } => {
                let render = |word: &String| Ok(job.scope.text(word)?.into_owned());
                let words = argv.iter().map(render).collect::<Result<_, Failure>>()?;
                return Ok(Self { words, ..Self::default() });
            }
            _ => unreachable!("these start no process"),
        };
        let (in_shell, is_python) = (shell.is_empty(), interpreter::is_python(&shell));
        let mut words: Vec<String> = shell.iter().copied().map(Into::into).collect();
        let mut file = None;
        match shell.last() {
            // The last word is `$0`, which the shell puts before its error messages.
            None if script.len() <= LONGEST_INLINE => {
                words.extend(["-c", "--", script, &step.id].map(Into::into));
            }
            // A flag such as that of `sh -ec` takes the script's text, and not a file.
            Some(flag)
                if flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c') =>
            {
                words.push(script.clone());
            }
            _ => file = Some(script.as_str()),
        }
        Ok(Self { in_shell, words, script: file, is_python })
    }
}

/// The step's `working_dir`, rendered.
pub fn working_dir(job: &Job, step: &Step) -> Result<String, Failure> {
    Ok(match &step.kind {
        StepKind::Run { working_dir: Some(wanted), .. }
        | StepKind::Command { working_dir: Some(wanted), .. } => job.scope.text(wanted)?.into(),
        _ => ".".into(),
    })
}

/// Returns the step's `env` followed by Sexton's own variables, which the step cannot override.
pub fn variables(job: &Job, step: &Step) -> Result<Vec<(String, String)>, Failure> {
    let scope = &job.scope;
    let at = scope.trigger.scheduled_for;
    let own = [
        ("SEXTON_RUN_ID", scope.run.id.to_string()),
        (
            "SEXTON_SCHEDULED_FOR",
            format!("{:.0}", at.display_with_offset(scope.zone.to_offset(at))),
        ),
        ("SEXTON_ATTEMPT", scope.run.attempt.to_string()),
    ];
    let given = step.env.iter().map(|(name, value)| Ok((name.clone(), scope.text(value)?.into())));
    // First, as a workflow may have had a variable of this name before Sexton did.
    let date = [Ok(("SEXTON_DATE".into(), scope.run.date.to_string()))];
    date.into_iter().chain(given).chain(own.map(|(name, value)| Ok((name.into(), value)))).collect()
}

/// The variables that go after those, and name files where the command runs.
pub fn paths(run_dir: &Path, output: &Path, usage: &Path) -> [(String, String); 3] {
    [("SEXTON_RUN_DIR", run_dir), ("SEXTON_OUTPUT", output), ("SEXTON_USAGE", usage)]
        .map(|(name, path)| (name.into(), path.to_string_lossy().into()))
}

/// The value that a variable ends up with.
pub fn last<'e>(env: &'e [(String, String)], wanted: &str) -> Option<&'e str> {
    env.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
}
