mod timeline;
mod totals;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use jiff::SignedDuration;
use serde::Serialize;
use sexton_core::sim::{Failure, Scenario, ScriptedExecution, Simulation};
use sexton_core::{Rules, RunView, Save, TriggerView};
use sexton_time::{Zone, parse_duration};
use sexton_workflow::{Cost, Document, Workflow};

use self::totals::Totals;
use crate::exit::WrongUsage;
use crate::load::{self, CalendarArgs, Source};
use crate::output::{self, Output};
use crate::{local_time, subject};

/// Play a workflow on a virtual clock: what would run, wait, be skipped, and cost.
///
/// No step is executed. Each one succeeds after a second, unless a flag or the scenario says
/// otherwise.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton simulate report.yaml
  sexton simulate report.yaml --from 2027-12-01 --until 2028-01-01 --takes 40m --cost 0.12
  sexton simulate report.yaml --takes fetch=5m --takes summary=30s
  sexton simulate report.yaml --scenario outage.yaml")]
pub struct Args {
    /// A workflow file (`-` is standard input).
    file: PathBuf,
    /// A file that scripts how steps behave, and events such as outages and approvals.
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// When the workflow is deployed: a date, a local time, or a time with an offset [default: now].
    #[arg(long, value_name = "TIME", conflicts_with = "scenario")]
    from: Option<String>,
    /// Stop before this time, or after this long [default: 30d].
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// How long a run takes, or with `STEP=` one of its steps.
    #[arg(long, value_name = "[STEP=]DURATION", value_parser = |text: &str| for_step(text, duration))]
    takes: Vec<(Option<String>, SignedDuration)>,
    /// What a run costs in US dollars, or with `STEP=` one of its steps.
    #[arg(long, value_name = "[STEP=]USD", value_parser = |text: &str| for_step(text, dollars))]
    cost: Vec<(Option<String>, Cost)>,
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
    totals: Totals,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let calendars = Arc::new(args.calendars.load()?);
    let source = Source::read(&args.file)?;
    let document = source.workflow(&calendars)?;
    if !output.json {
        output::warnings(&source, &document.warnings);
    }
    let zone = args.tz.clone().unwrap_or_else(|| zone_of(&document, &calendars));
    let workflow = Arc::new(document.workflow);

    let mut scenario = match &args.scenario {
        Some(path) => Source::read(path)?.parse(|text| {
            Scenario::read(text, &[&workflow], &zone, &load::context(&workflow.name, &calendars))
        })?,
        None => {
            Scenario::starting(local_time::instant(args.from.as_deref().unwrap_or("now"), &zone)?)
        }
    };
    if let Some(until) = &args.until {
        scenario.until = local_time::until(until, scenario.from, &zone)?;
    }
    args.script(&workflow, &mut scenario)?;

    let deploy = Save::deploying(workflow.clone(), document.run_window);
    let simulation =
        match Simulation::run(vec![deploy], Rules { calendars, ..Rules::default() }, &scenario) {
            Err(error @ Failure::TooLong(_)) => return Err(WrongUsage(error.to_string()).into()),
            played => played?,
        };
    let runs: Vec<_> = simulation.runs().collect();
    let totals = Totals::of(&runs, &simulation, scenario.until);
    let played = SimulationReport { runs, triggers: simulation.triggers(), totals };
    output.result(&played, || {
        let timeline = timeline::draw(&played.runs, &simulation, &scenario, &zone, args.all);
        let totals = played.totals.draw(&played.triggers, &zone);
        format!("{timeline}\n{totals}")
    })?;
    for remark in &simulation.remarks {
        let at = zone.rfc3339(remark.at);
        output::note(&format!("The event at {at} had no effect: {}.", remark.message));
    }
    if workflow.triggers.iter().all(|it| it.schedule().is_none()) && scenario.events.is_empty() {
        output::note("This workflow has no schedule. Start runs with the events of a --scenario.");
    }
    Ok(ExitCode::SUCCESS)
}

fn zone_of(document: &Document, calendars: &sexton_time::Calendars) -> Zone {
    let named = document.workflow.timezone.as_deref().and_then(|name| name.parse().ok());
    named.unwrap_or_else(|| subject::preview(document, calendars).zone())
}

impl Args {
    /// Writes `--takes` and `--cost` into the scenario.
    fn script(&self, workflow: &Workflow, scenario: &mut Scenario) -> Result<()> {
        let steps = &workflow.steps;
        // A duration or cost for the whole run goes to the step that is least likely to be skipped
        // or to time out.
        let carrier = steps.iter().max_by_key(|step| {
            (
                step.condition.is_none(),
                step.time_limit(&workflow.policy).unwrap_or(SignedDuration::MAX),
            )
        });
        let mut set =
            |step: &Option<String>, change: &dyn Fn(&mut ScriptedExecution, bool)| match step {
                Some(id) if steps.iter().any(|step| step.id == *id) => {
                    scenario.change_step(id, |take| change(take, true));
                    Ok(())
                }
                Some(id) => {
                    let ids: Vec<_> = steps.iter().map(|step| step.id.as_str()).collect();
                    Err(WrongUsage(format!(
                        "there is no step `{id}`; the steps are {}",
                        ids.join(", ")
                    )))
                }
                None => {
                    for step in steps {
                        let carries = carrier.is_some_and(|carrier| carrier.id == step.id);
                        scenario.change_step(&step.id, |take| change(take, carries));
                    }
                    Ok(())
                }
            };
        for (step, takes) in &self.takes {
            set(step, &|take, carries| {
                take.takes = if carries { *takes } else { SignedDuration::ZERO }
            })?;
        }
        for (step, cost) in &self.cost {
            set(step, &|take, carries| take.usage.cost = if carries { *cost } else { Cost(0) })?;
        }
        Ok(())
    }
}

fn for_step<T>(
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<(Option<String>, T), String> {
    match text.split_once('=') {
        Some((step, value)) => Ok((Some(step.into()), parse(value)?)),
        None => Ok((None, parse(text)?)),
    }
}

fn duration(text: &str) -> Result<SignedDuration, String> {
    parse_duration(text).map_err(|error| error.message)
}

fn dollars(text: &str) -> Result<Cost, String> {
    let cost = text.trim().trim_matches('$').parse().ok().and_then(Cost::from_dollars);
    cost.ok_or_else(|| "expected US dollars, such as 0.12".into())
}
