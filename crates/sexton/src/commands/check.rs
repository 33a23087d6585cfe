use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sexton_workflow::{Problem, Workflow, find_after_loop, yaml};

use crate::load::{CalendarArgs, Finding, Invalid, Report, Source, workflow_files};
use crate::output::{self, Output, count};

/// Check workflow files for errors and warnings.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sexton check report.yaml\n  sexton check workflows/ --json")]
pub struct Args {
    /// Workflow files, or folders of them; `-` is standard input.
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// Fail on warnings too.
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    calendars: CalendarArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let calendars = args.calendars.load()?;
    let files = workflow_files(&args.paths)?;
    let mut findings = Findings { report: Report::default(), output };
    let mut valid = Vec::new();
    for path in &files {
        match Source::read(path).and_then(|source| Ok((source.workflow(&calendars)?, source))) {
            Ok((document, source)) => {
                findings.warn(&source, &document.warnings);
                valid.push((source, document.workflow));
            }
            Err(error) => {
                let Invalid { source, problems } = error.downcast()?;
                findings.fail(&source, &problems);
            }
        }
    }
    check_names(&valid, &mut findings);
    check_loops(&valid, &mut findings);

    let (errors, warnings) = (findings.report.errors.len(), findings.report.warnings.len());
    let printed = output.result(&findings.report, || {
        let files = count(files.len(), "file");
        match (errors, warnings) {
            (0, 0) => format!("Checked {files}: no problems."),
            _ => format!(
                "Checked {files}: {}, {}.",
                count(errors, "error"),
                count(warnings, "warning")
            ),
        }
    });
    if errors > 0 || (args.strict && warnings > 0) {
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}

struct Findings {
    report: Report,
    output: Output,
}

impl Findings {
    fn fail(&mut self, source: &Source, problems: &[Problem]) {
        self.report.errors.extend(Finding::all(source, problems));
        if !self.output.json {
            output::errors(source, problems);
        }
    }

    fn warn(&mut self, source: &Source, problems: &[Problem]) {
        self.report.warnings.extend(Finding::all(source, problems));
        if !self.output.json {
            output::warnings(source, problems);
        }
    }

    /// An error that only the files together have, at a key of one of them.
    fn fail_at(&mut self, source: &Source, path: &str, code: &str, message: &str) {
        let located = yaml::read(&source.text, |root| root.descend(path).fail::<()>(code, message));
        if let Err(problems) = located {
            self.fail(source, &problems);
        }
    }
}

fn check_names(workflows: &[(Source, Workflow)], findings: &mut Findings) {
    let mut owners = HashMap::new();
    for (source, Workflow { name, .. }) in workflows {
        let first = *owners.entry(name).or_insert(&source.path);
        if *first != source.path {
            let message = format!("the workflow in {} is also named `{name}`", first.display());
            findings.fail_at(source, "name", "repeated_name", &message);
        }
    }
}

fn check_loops(workflows: &[(Source, Workflow)], findings: &mut Findings) {
    let pairs = workflows.iter().flat_map(|(_, workflow)| workflow.follows());
    let Some(names) = find_after_loop(pairs) else { return };
    let chain = names.iter().chain(&names[..1]).map(|name| format!("`{name}`"));
    let message =
        format!("these would run in a loop: {}", chain.collect::<Vec<_>>().join(" after "));
    if let Some((source, _)) = workflows.iter().find(|(_, workflow)| workflow.name == names[0]) {
        findings.fail_at(source, "on.after", "cycle", &message);
    }
}
