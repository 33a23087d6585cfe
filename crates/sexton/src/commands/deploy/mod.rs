mod apply;
mod draw;
mod files;
mod plan;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::Value;
use sexton_server::api::previews::{DeployPreview, WorkflowPreview};
use sexton_workflow::LocalBundle;

pub use self::draw::draw_changes;
use crate::client::{Call, Client, ServerArgs};
use crate::confirm::Confirm;
use crate::findings::{Findings, WorkflowFile};
use crate::load::{Report, Source};
use crate::output::{self, Output};
use crate::progress;

const CHANGES_SHOWN: usize = 10;

/// Send workflow files to a server, and show which upcoming runs and triggers change.
///
/// All of the files are deployed at one instant, or none of them. A file that has not changed
/// makes no new version, and pauses stay as they are. What a workflow lists under `files` is sent too.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton deploy report.yaml
  sexton deploy workflows/ --dry-run
  sexton deploy workflows/ --prune finance --yes")]
pub struct Args {
    /// Workflow files, or folders of them; `-` is standard input.
    #[arg(required = true, value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// Only show what would change.
    #[arg(long)]
    dry_run: bool,
    /// Save them as drafts, and deploy none. A run window in them applies at once.
    #[arg(long)]
    draft: bool,
    /// Undeploy the workflows of this project that are not among the files.
    #[arg(long, value_name = "PROJECT", conflicts_with = "draft")]
    prune: Option<String>,
    /// Let a file move its workflow to another project.
    #[arg(long = "move")]
    may_move: bool,
    /// Fail on warnings too.
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Action {
    New,
    Changed,
    Unchanged,
    Undeployed,
}

#[derive(Serialize)]
struct Item {
    name: String,
    file: Option<String>,
    action: Action,
    /// The main version after the deploy. In a dry run, the current main version.
    version: Option<u32>,
    changes: Option<DeployPreview>,
    /// Whether the file sets or removes the live run window.
    changes_window: bool,
    /// How its `files` differ from the main version's, or with `--draft` from the draft's.
    files: Vec<sexton_workflow::FileChange>,
    /// Why the action failed.
    error: Option<String>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    report: &'a Report,
    workflows: &'a [Item],
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let mut findings = Findings::new(output);
    let files = check(&client, &args.paths, &mut findings)?;
    if findings.fails(args.strict) {
        if output.json {
            output::json(&Outcome { report: &findings.report, workflows: &[] })?;
        }
        bail!("nothing was deployed, as the files have {}", findings.totals());
    }
    let planned = progress::each("Compared", &files, |file| plan::item(&client, file, &args));
    let mut items = planned.into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(project) = &args.prune {
        let left_out = plan::left_out(&client, project, &files, &args.paths)?;
        if !left_out.is_empty() && !args.dry_run {
            let names: Vec<_> = left_out.iter().map(|item| &*item.name).collect();
            args.confirm.ask(&format!("Undeploy {}?", names.join(", ")))?;
        }
        items.extend(left_out);
    }
    let mut applied = Ok(());
    if !args.dry_run {
        let listed = files.iter().filter_map(|file| file.listed.as_ref());
        files::send(&client, listed).context("nothing was deployed")?;
        applied = apply::all(&client, &files, &mut items, &args);
    }
    if applied.is_ok() || output.json {
        let outcome = Outcome { report: &findings.report, workflows: &items };
        applied = applied.and(output.result(&outcome, || draw::describe(&items, &args)));
    }
    applied.map(|()| ExitCode::SUCCESS)
}

struct File {
    source: Source,
    name: String,
    project: String,
    follows: Vec<String>,
    joins: Vec<String>,
    calls: Vec<String>,
    run_window: Option<Value>,
    /// What it lists under `files`.
    listed: Option<LocalBundle>,
}

impl File {
    fn bundle(&self) -> Option<String> {
        self.listed.as_ref().map(|local| local.bundle.id())
    }
}

/// Has the server check the files, as only the server knows its calendars and limits.
fn check(client: &Client, paths: &[PathBuf], findings: &mut Findings) -> Result<Vec<File>> {
    let sources = findings.read(paths)?;
    let answers = progress::each("Checked", &sources, |source| {
        let call = client.post(&["preview", "workflow"]).query("default_name", source.stem());
        source.send::<WorkflowPreview>(call)
    });
    let mut files = Vec::new();
    for (source, answer) in sources.into_iter().zip(answers) {
        let WorkflowPreview {
            errors,
            warnings,
            name,
            project,
            follows,
            joins,
            calls,
            run_window,
            ..
        } = answer?;
        findings.fail(&source, &errors);
        findings.warn(&source, &warnings);
        if let Some((name, project)) = name.zip(project) {
            let listed = findings.check_files(&source)?;
            files.push(File { source, name, project, follows, joins, calls, run_window, listed });
        }
    }
    let workflows = files.iter().map(|file| WorkflowFile {
        source: &file.source,
        name: &file.name,
        follows: file.follows.iter().map(String::as_str).collect(),
        joins: file.joins.iter().map(String::as_str).collect(),
        calls: file.calls.iter().map(String::as_str).collect(),
    });
    let workflows: Vec<_> = workflows.collect();
    findings.check_together(&workflows);
    if !findings.fails(false) {
        findings.check_joins(&workflows, Some(client))?;
    }
    Ok(files)
}

/// Starts a request for what a deploy would change. Add a file's text or a `version`.
pub fn preview<'a>(client: &'a Client, name: &str) -> Call<'a> {
    client.post(&["workflows", name, "deploy-preview"]).query("limit", CHANGES_SHOWN)
}
