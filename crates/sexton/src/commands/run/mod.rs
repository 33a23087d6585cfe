mod drive;
mod screen;
mod storage;
mod vars;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use serde::Serialize;
use sexton_core::{Rules, RunView, Save};
use sexton_workflow::{LocalBundle, Policy, Values, WindowEdit, Workflow, file_warnings};

use self::drive::Order;
use crate::exit::WrongUsage;
use crate::load::{self, CalendarArgs, Source};
use crate::output::{self, Output};
use crate::status;

/// Run a workflow's steps once, now, with live output.
///
/// Retries, budgets and time limits apply; triggers, approval and the run window do not. A secret
/// is read from the environment variable of its name.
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
    #[command(flatten)]
    vars: vars::VarArgs,
    /// A folder to copy the steps' artifacts into.
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// The server's settings, for their `providers` and `pass_env` [default: sexton.toml, if it exists].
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
    let files = source.files()?;
    let bundle = files.as_ref().map(|local| local.bundle.id());
    if let Some(LocalBundle { bundle, .. }) = &files {
        output::warnings(&source, &file_warnings(&source.text, Some(bundle)));
    }
    let workflow = Arc::new(Workflow { bundle, ..ungated(document.workflow) });
    let has_artifacts = workflow.steps.iter().any(|step| !step.artifacts.is_empty());
    if has_artifacts && args.artifacts.is_none() {
        output::note("Artifacts are not kept; use --artifacts DIR for that.");
    }
    let inputs = sexton_workflow::parse_inputs(&workflow.inputs, &args.inputs)
        .and_then(|given| workflow.fit_inputs(&given));
    let inputs = inputs.map_err(|problems| WrongUsage(format!("{problems} (see --input)")))?;
    let file = std::path::absolute(&args.file).context("cannot find the current folder")?;
    let order = Order {
        secrets: secrets(&workflow)?,
        vars: args.vars.load(&workflow.project, &args.calendars)?,
        config: load::config(args.config.as_deref())?,
        save: Save { file: Some(file), ..Save::deploying(workflow, WindowEdit::Keep) },
        rules: Rules { calendars, ..Rules::default() },
        inputs,
        storage: storage::LocalStorage { files: files.unwrap_or_default(), artifacts: args.artifacts },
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

/// Every secret that a step reads. One that is missing is better found before the first step.
fn secrets(workflow: &Workflow) -> Result<Vec<(String, String)>> {
    let names: BTreeSet<_> = workflow.steps.iter().flat_map(|step| &step.secrets).collect();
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
