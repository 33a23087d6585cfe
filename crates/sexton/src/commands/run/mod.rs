mod approval;
mod children;
mod drive;
mod gateway;
mod screen;
mod storage;
mod vars;

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use jiff::civil::Date;
use serde::Serialize;
use sexton_core::{Input, Rules, RunView, Save};
use sexton_workflow::{Policy, Step, StepKind, Values, Wait, WindowEdit, Workflow};

use self::drive::Order;
use crate::calendar_args::CalendarArgs;
use crate::exit::{WrongUsage, wrong_inputs};
use crate::load::{self, Source};
use crate::output::{self, Output};
use crate::{local_time, status};

/// Run a workflow's steps once, now, with live output.
///
/// Retries, budgets and time limits apply; triggers, `confirm` and the run window do not. A secret
/// is read from the environment variable of its name. The workflows that it calls are looked for
/// in its folder.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton run report.yaml
  sexton run report.yaml --input day=2027-03-05 --input 'tickers=[NOK, ERIC]'
  REPORT_TOKEN=... sexton run report.yaml --config sexton.toml")]
pub struct Args {
    /// A workflow file (`-` is standard input).
    file: PathBuf,
    /// A value for one of the workflow's inputs.
    #[arg(short, long = "input", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// The date that the run is for [default: today, or what the workflow's `date` gives].
    #[arg(long, value_parser = local_time::date)]
    date: Option<Date>,
    /// Skip this step, as if its `if` were false.
    #[arg(long, value_name = "STEP")]
    skip: Vec<String>,
    /// Approve every `approval` step without asking.
    #[arg(long)]
    approve: bool,
    #[command(flatten)]
    vars: vars::VarArgs,
    /// A folder to copy the steps' artifacts into.
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// The server's settings, for their `providers`, `runners` and `pass_env` [default: sexton.toml, if it exists].
    #[arg(long, value_name = "FILE", env = "SEXTON_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    calendars: CalendarArgs,
}

#[derive(Serialize)]
struct Ran {
    #[serde(flatten)]
    run: RunView,
    /// By step.
    outputs: Values,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let calendars = Arc::new(args.calendars.load()?);
    let source = Source::read(&args.file)?;
    let document = source.workflow(&calendars)?;
    output::warnings(&source, &document.warnings);
    let file = std::path::absolute(&args.file).context("cannot find the current folder")?;
    let mut workflows = children::with_children(file, document.workflow, &calendars)?;
    for id in &args.skip {
        skip(id, workflows.iter_mut().map(|(_, workflow)| workflow))?;
    }
    let storage = storage::LocalStorage::new(&source, &mut workflows, args.artifacts)?;
    let deploy = |(file, workflow)| Save {
        file: Some(file),
        ..Save::deploying(Arc::new(ungated(workflow)), WindowEdit::Keep)
    };
    let saves: Vec<_> = workflows.into_iter().map(deploy).collect();
    let steps = || saves.iter().flat_map(|save| &save.workflow.steps);
    steps().try_for_each(|step| check_step(step, args.approve))?;
    let workflow = &saves[0].workflow;
    let inputs = sexton_workflow::parse_inputs(&workflow.inputs, &args.inputs)
        .and_then(|given| workflow.fit_inputs(&given));
    let inputs = inputs.map_err(wrong_inputs)?;
    let order = Order {
        secrets: secrets(steps())?,
        vars: args.vars.load(&workflow.project, &args.calendars)?,
        config: load::config(args.config.as_deref())?,
        saves,
        submit: Input::Submit { inputs, date: args.date, by: "the command line".into() },
        approves: args.approve,
        rules: Rules { calendars, ..Rules::default() },
        storage,
        screen: screen::Screen::new(output.json),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ran = runtime.block_on(drive::drive(order))?;
    if output.json {
        output::json(&ran)?;
    } else {
        output::styled_note(status::summary(&ran.run));
    }
    Ok(status::exit_code(&ran.run))
}

/// The workflow without all that decides whether, when and where a run starts.
fn ungated(workflow: Workflow) -> Workflow {
    let policy = Policy { confirm: None, start_within: None, ..(*workflow.policy).clone() };
    Workflow { triggers: Vec::new(), runs_on: Vec::new(), policy: policy.into(), ..workflow }
}

/// The condition of a skipped step.
const NEVER: &str = "false";

fn skip<'a>(id: &str, workflows: impl Iterator<Item = &'a mut Workflow>) -> Result<()> {
    let mut is_found = false;
    for step in workflows.flat_map(|workflow| &mut workflow.steps).filter(|step| step.id == id) {
        (step.condition, step.for_each, is_found) = (Some(NEVER.into()), None, true);
    }
    ensure!(is_found, WrongUsage(format!("there is no step `{id}` to skip")));
    Ok(())
}

/// Refuses a step that would wait for ever, before any step has done its work.
fn check_step(step: &Step, approves: bool) -> Result<()> {
    let id = &step.id;
    let problem = match &step.kind {
        _ if step.condition.as_deref() == Some(NEVER) => return Ok(()),
        StepKind::Wait(Wait::Workflows(_)) => {
            format!("step {id} waits for other workflows, which takes a server; pass --skip {id}")
        }
        StepKind::Approval(_) if !approves && !std::io::stdin().is_terminal() => {
            format!("step {id} needs approval, and there is no terminal to ask at; pass --approve")
        }
        _ => return Ok(()),
    };
    Err(WrongUsage(problem).into())
}

/// Every secret that a step reads. One that is missing is better found before the first step.
fn secrets<'a>(steps: impl Iterator<Item = &'a Step>) -> Result<Vec<(String, String)>> {
    let names: BTreeSet<_> = steps.flat_map(|step| &step.secrets).collect();
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for name in names {
        match std::env::var(name) {
            Ok(secret) => found.push((name.clone(), secret)),
            Err(_) => missing.push(name.as_str()),
        }
    }
    if missing.is_empty() {
        return Ok(found);
    }
    let message = format!(
        "without a server, secrets come from environment variables; set {}",
        missing.join(", ")
    );
    Err(WrongUsage(message).into())
}
