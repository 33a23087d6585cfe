//! The checks of several workflow files, which `check`, `deploy` and `simulate` share.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::de::IgnoredAny;
use sexton_server::api::runners::{RunnerDetail, RunnerStatus};
use sexton_steps::Runner;
use sexton_workflow::{LocalBundle, Problem, Workflow, find_loop, yaml};

use crate::client::Client;
use crate::load::{CheckedFiles, Finding, Invalid, Report, Source, workflow_files};
use crate::output::{self, Output, count};

/// Collects the problems of several files, and prints each as it is found.
pub struct Findings {
    pub report: Report,
    /// How many files have been read.
    pub files: usize,
    output: Output,
}

/// What the checks across files need to know of a valid workflow.
pub struct WorkflowFile<'a> {
    pub source: &'a Source,
    pub name: &'a str,
    pub follows: Vec<&'a str>,
    pub joins: Vec<&'a str>,
    pub calls: Vec<&'a str>,
}

impl<'a> WorkflowFile<'a> {
    pub fn of(source: &'a Source, workflow: &'a Workflow) -> Self {
        let follows = workflow.follows().map(|(_, upstream)| upstream).collect();
        let joins = workflow.joins().map(String::as_str).collect();
        let calls = workflow.calls().map(|(_, child)| child).collect();
        Self { source, name: &workflow.name, follows, joins, calls }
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
        files.retain(|it| seen.insert(std::path::absolute(&it.path).unwrap_or(it.path.clone())));
        self.files = files.len();
        files.iter().filter_map(|file| self.keep(file.read()).transpose()).collect()
    }

    /// Records an invalid file's errors and returns `None`. Any other error is passed on.
    pub fn keep<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        result.map(Some).or_else(|error| {
            let Invalid { file, problems } = error.downcast()?;
            self.fail(&file, &problems);
            Ok(None)
        })
    }

    /// Records the problems of the files that a valid workflow lists, and returns those files.
    pub fn keep_files(
        &mut self,
        source: &Source,
        checked: Result<CheckedFiles>,
    ) -> Result<Option<LocalBundle>> {
        let (files, warnings) = self.keep(checked)?.unwrap_or_default();
        self.warn(source, &warnings);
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

    /// Refuses a join on a workflow that is neither among these nor on the server.
    pub fn check_joins(
        &mut self,
        workflows: &[WorkflowFile],
        server: Option<&Client>,
    ) -> Result<()> {
        let mut known: HashSet<_> = workflows.iter().map(|it| it.name).collect();
        for (source, name) in
            workflows.iter().flat_map(|it| it.joins.iter().map(|name| (it.source, *name)))
        {
            let find = |client: &Client| client.get(&["workflows", name]).find::<IgnoredAny>();
            if known.contains(name) || server.map(find).transpose()?.flatten().is_some() {
                known.insert(name);
                continue;
            }
            let Problem { path, code, mut message, .. } = Problem::unknown_join(name);
            message.extend(server.is_none().then_some("; if it is on the server, pass --server"));
            self.fail_at(source, &path, &code, &message);
        }
        Ok(())
    }

    /// Refuses a runner that the server lacks, that the project may not use, or that is not ready.
    pub fn check_runners(
        &mut self,
        workflows: &[(&Source, Workflow)],
        server: &Client,
    ) -> Result<()> {
        if workflows.iter().all(|(_, workflow)| workflow.placements().next().is_none()) {
            return Ok(());
        }
        let known = server.get(&["runners"]).all::<RunnerDetail>()?.into_iter().map(|it| {
            (it.name, Runner { kind: it.kind, projects: it.projects, ..Runner::default() })
        });
        let (known, mut tried): (HashMap<_, _>, _) = (known.collect(), HashSet::new());
        for (source, workflow) in workflows {
            let mut said = HashSet::new();
            for (path, placement) in workflow.placements() {
                let name = &placement.runner;
                let problem = match Runner::admit(known.get(name), placement, &workflow.project) {
                    Ok(_) if tried.insert(name) => {
                        server.get(&["runners", name, "status"]).send::<RunnerStatus>()?.problem
                    }
                    admitted => admitted.err(),
                };
                if let Some(message) = problem.filter(|it| said.insert(it.clone())) {
                    self.fail_at(source, &path, "unfit_runner", &message);
                }
            }
        }
        Ok(())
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
