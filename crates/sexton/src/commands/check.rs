use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sexton_workflow::{LocalBundle, Problem, Workflow, file_warnings, find_loop, yaml};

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
    let mut findings = Findings::new(output);
    let sources = findings.read(&args.paths)?;
    let mut valid = Vec::new();
    for source in &sources {
        if let Some(document) = findings.keep(source.workflow(&calendars))? {
            findings.warn(source, &document.warnings);
            findings.check_files(source, false)?;
            valid.push((source, document.workflow));
        }
    }
    let workflows = valid.iter().map(|(source, workflow)| WorkflowFile::of(source, workflow));
    findings.check_together(&workflows.collect::<Vec<_>>());

    let printed = output.result(&findings.report, || {
        format!("Checked {}: {}.", count(findings.files, "file"), findings.totals())
    });
    if findings.fails(args.strict) {
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}

/// Collects the problems of several files, and prints each as it is found.
pub struct Findings {
    pub report: Report,
    files: usize,
    output: Output,
}

/// What the checks across files need to know of a valid workflow.
pub struct WorkflowFile<'a> {
    pub source: &'a Source,
    pub name: &'a str,
    pub follows: Vec<&'a str>,
    pub calls: Vec<&'a str>,
}

impl<'a> WorkflowFile<'a> {
    pub fn of(source: &'a Source, workflow: &'a Workflow) -> Self {
        let follows = workflow.follows().map(|(_, upstream)| upstream).collect();
        let calls = workflow.calls().map(|(_, child)| child).collect();
        Self { source, name: &workflow.name, follows, calls }
    }
}

impl Findings {
    pub fn new(output: Output) -> Self {
        Self { report: Report::default(), files: 0, output }
    }

    /// Reads these files and the workflow files in these folders, each once.
    pub fn read(&mut self, paths: &[PathBuf]) -> Result<Vec<Source>> {
        let mut seen = HashSet::new();
        let mut files = workflow_files(paths)?;
        files.retain(|path| seen.insert(std::path::absolute(path).unwrap_or(path.clone())));
        self.files = files.len();
        files.iter().filter_map(|path| self.keep(Source::read(path)).transpose()).collect()
    }

    /// Records an invalid file's errors and returns `None`. Any other error is passed on.
    fn keep<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        result.map(Some).or_else(|error| {
            let Invalid { file, problems } = error.downcast()?;
            self.fail(&file, &problems);
            Ok(None)
        })
    }

    /// Reads the files that a valid workflow lists. Unless it `is_sent`, a workflow with no `files`
    /// may run beside its own file, and so needs none.
    pub fn check_files(&mut self, source: &Source, is_sent: bool) -> Result<Option<LocalBundle>> {
        let Some(files) = self.keep(source.files())? else { return Ok(None) };
        if is_sent || files.is_some() {
            self.warn(source, &file_warnings(&source.text, files.as_ref().map(|it| &it.bundle)));
        }
        Ok(files)
    }

    pub fn fails(&self, strict: bool) -> bool {
        !self.report.errors.is_empty() || (strict && !self.report.warnings.is_empty())
    }

    pub fn totals(&self) -> String {
        match (self.report.errors.len(), self.report.warnings.len()) {
            (0, 0) => "no problems".into(),
            (errors, warnings) => {
                format!("{}, {}", count(errors, "error"), count(warnings, "warning"))
            }
        }
    }

    pub fn check_together(&mut self, workflows: &[WorkflowFile]) {
        check_names(workflows, self);
        check_loop(workflows, |it| &it.follows, ("on.after", "after"), self);
        check_loop(workflows, |it| &it.calls, ("steps", "calls"), self);
    }

    pub fn fail(&mut self, source: &Source, problems: &[Problem]) {
        self.report.errors.extend(Finding::all(source, problems));
        if !self.output.json {
            output::errors(source, problems);
        }
    }

    pub fn warn(&mut self, source: &Source, problems: &[Problem]) {
        self.report.warnings.extend(Finding::all(source, problems));
        if !self.output.json {
            output::warnings(source, problems);
        }
    }

    /// Records an error that involves several files, at the key `path` of one of them.
    fn fail_at(&mut self, source: &Source, path: &str, code: &str, message: &str) {
        let located = yaml::read(&source.text, |root| root.descend(path).fail::<()>(code, message));
        if let Err(problems) = located {
            self.fail(source, &problems);
        }
    }
}

fn check_names(workflows: &[WorkflowFile], findings: &mut Findings) {
    let mut owners = HashMap::new();
    for WorkflowFile { source, name, .. } in workflows {
        let first = *owners.entry(name).or_insert(&source.path);
        if *first != source.path {
            let message = format!("the workflow in {} is also named `{name}`", first.display());
            findings.fail_at(source, "name", "repeated_name", &message);
        }
    }
}

/// Looks for a loop in one kind of link between workflows, which stands at `path` and reads as `verb`.
fn check_loop<'a>(
    workflows: &[WorkflowFile<'a>],
    links: impl for<'b> Fn(&'b WorkflowFile<'a>) -> &'b Vec<&'a str>,
    (path, verb): (&str, &str),
    findings: &mut Findings,
) {
    let pairs = workflows.iter().flat_map(|it| links(it).iter().map(|other| (it.name, *other)));
    let Some(names) = find_loop(pairs) else { return };
    let chain: Vec<_> = names.iter().chain(&names[..1]).map(|name| format!("`{name}`")).collect();
    let message = format!("these would run in a loop: {}", chain.join(&format!(" {verb} ")));
    if let Some(WorkflowFile { source, .. }) = workflows.iter().find(|it| it.name == names[0]) {
        findings.fail_at(source, path, "cycle", &message);
    }
}
