use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sexton_workflow::folder_warnings;

use crate::calendar_args::CalendarArgs;
use crate::findings::{Findings, WorkflowFile};
use crate::output::{Output, count};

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
    let mut findings = Findings::new(output);
    let sources = findings.read(&args.paths)?;
    let mut valid = Vec::new();
    for source in &sources {
        if let Some(document) = findings.keep(source.workflow(&calendars))? {
            findings.warn(source, &document.warnings);
            // With no `files`, it may run beside its own file, and so needs none.
            if document.workflow.files.is_empty() {
                findings.warn(source, &folder_warnings(&source.text, &source.path));
            } else {
                findings.keep_files(source, source.checked_files())?;
            }
            valid.push((source, document.workflow));
        }
    }
    let workflows = valid.iter().map(|(source, workflow)| WorkflowFile::of(source, workflow));
    let workflows: Vec<_> = workflows.collect();
    findings.check_together(&workflows);
    // One file says nothing of the others, and a file with errors may be the one that is joined.
    let is_whole = args.paths.iter().any(|path| path.is_dir()) && valid.len() == sources.len();
    if is_whole || args.calendars.from_server {
        let client =
            args.calendars.from_server.then(|| args.calendars.server.connect()).transpose()?;
        findings.check_joins(&workflows, client.as_ref())?;
        client.iter().try_for_each(|client| findings.check_runners(&valid, client))?;
    }

    let printed = output.result(&findings.report, || {
        format!("Checked {}: {}.", count(findings.files, "file"), findings.totals())
    });
    if findings.fails(args.strict) {
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}
