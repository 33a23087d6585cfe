mod deadlines;
mod script;
mod timeline;
mod totals;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use sexton_core::sim::{Failure, Scenario, SimulatedDeadline, Simulation, Totals};
use sexton_core::{Rules, RunView, Save, TriggerView};
use sexton_preview::Preview;
use sexton_time::Zone;
use sexton_workflow::Document;

use crate::calendar_args::CalendarArgs;
use crate::exit::WrongUsage;
use crate::findings::{Findings, WorkflowFile};
use crate::load::{self, Source};
use crate::output::{self, Output};
use crate::{local_time, subject};

/// Play workflows on a virtual clock: what would run, wait, be skipped, and cost.
///
/// No step is executed. Each one succeeds after a second, unless a flag or the scenario says
/// otherwise.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton simulate report.yaml
  sexton simulate report.yaml --from 2027-12-01 --until 2028-01-01 --takes 40m --cost 0.12
  sexton simulate report.yaml --takes fetch=5m --takes summary=30s
  sexton simulate report.yaml --scenario outage.yaml
  sexton simulate workflows/ --takes prices/load=40m")]
pub struct Args {
    /// Workflow files, or folders of them, to play together; `-` is standard input.
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// A file that scripts how steps behave, and events such as outages and approvals.
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// When the workflow is deployed: a date, a local time, or a time with an offset [default: now].
    #[arg(long, value_name = "TIME", conflicts_with = "scenario")]
    from: Option<String>,
    /// Stop before this time, or after this long [default: 30d].
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    #[command(flatten)]
    script: script::ScriptArgs,
    /// The zone to read and show times in [default: the workflow's].
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
    /// Show every run on a line of its own.
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    calendars: CalendarArgs,
}

#[derive(Serialize)]
struct SimulationReport {
    runs: Vec<RunView>,
    triggers: Vec<TriggerView>,
    deadlines: Vec<SimulatedDeadline>,
    totals: Totals,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let calendars = Arc::new(args.calendars.load()?);
    let mut files = load::workflow_files(&args.paths)?;
    // A scenario may lie in the folder that it plays.
    let real = |path: &PathBuf| path.canonicalize().ok();
    files.retain(|file| {
        args.scenario.as_ref().is_none_or(|it| real(it).is_none() || real(it) != real(&file.path))
    });
    let (mut sources, mut documents) = (Vec::new(), Vec::new());
    for file in &files {
        let source = sources.push_mut(file.read()?);
        let document = documents.push_mut(source.workflow(&calendars)?);
        if !output.json {
            output::warnings(source, &document.warnings);
        }
    }
    let workflows: Vec<_> = documents.iter().map(|document| &document.workflow).collect();
    let mut findings = Findings::new(output);
    let files = sources.iter().zip(&workflows).map(|(source, it)| WorkflowFile::of(source, it));
    let files: Vec<_> = files.collect();
    findings.check_together(&files);
    if args.paths.iter().any(|path| path.is_dir()) && !args.calendars.from_server {
        findings.check_joins(&files, None)?;
    }
    if findings.fails(false) {
        output.result(&findings.report, || findings.totals())?;
        return Ok(ExitCode::FAILURE);
    }
    let last_resort = || documents.first().map(|it| subject::preview(it, &calendars).zone());
    let zone = args.tz.clone().or_else(|| Preview::zone_of(&workflows)).or_else(last_resort);
    let zone = zone.unwrap_or_else(Zone::utc);

    let mut scenario = match &args.scenario {
        Some(path) => Source::read(path)?.parse(|text| {
            Scenario::read(text, &workflows, &zone, &load::context("", &calendars))
        })?,
        None => {
            Scenario::starting(local_time::instant(args.from.as_deref().unwrap_or("now"), &zone)?)
        }
    };
    if let Some(until) = &args.until {
        scenario.until = local_time::until(until, scenario.from, &zone)?;
    }
    args.script.apply(&workflows, &mut scenario)?;

    let deploy = |it: &Document| Save::deploying(it.workflow.clone().into(), it.run_window.clone());
    let deploys = documents.iter().map(deploy).collect();
    let simulation =
        match Simulation::run(deploys, Rules { calendars, ..Rules::default() }, &scenario) {
            Err(error @ Failure::TooLong(_)) => return Err(WrongUsage(error.to_string()).into()),
            played => played?,
        };
    let runs: Vec<_> = simulation.runs().collect();
    let totals = Totals::of(&runs, &simulation, scenario.until);
    let played = SimulationReport {
        runs,
        triggers: simulation.triggers(),
        deadlines: simulation.due_deadlines(),
        totals,
    };
    output.result(&played, || {
        let timeline = timeline::draw(&played.runs, &simulation, &scenario, &zone, args.all);
        let totals = totals::draw(&played.totals, &played.triggers, &zone);
        format!("{timeline}\n{totals}{}", deadlines::draw(&played.deadlines, &zone))
    })?;
    let remarks = simulation.remarks.iter().map(|remark| remark.in_words(&zone));
    remarks.chain(scenario.gaps(&workflows)).for_each(|remark| output::note(&remark));
    Ok(ExitCode::SUCCESS)
}
