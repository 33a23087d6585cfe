mod apply;
mod check;
mod draw;
mod files;
mod plan;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use sexton_server::api::previews::{DeployPreview, PreviewBatch};
use sexton_server::api::workflows::DeployBatch;
use sexton_workflow::LocalBundle;

pub use self::draw::draw_changes;
use crate::client::ServerArgs;
use crate::confirm::Confirm;
use crate::findings::Findings;
use crate::load::{Report, Source};
use crate::output::{self, Output};

pub const CHANGES_SHOWN: usize = PreviewBatch::MAX_CHANGES;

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
    let (files, comparisons) = check::all(&client, &args, output, &mut findings)?;
    if findings.fails(args.strict) {
        if output.json {
            output::json(&Outcome { report: &findings.report, workflows: &[] })?;
        }
        bail!("nothing was deployed, as the files have {}", findings.totals());
    }
    let mut items = plan::items(&client, &files, comparisons, &args)?;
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
        files::send(&client, &files).context("nothing was deployed")?;
        applied = apply::all(&client, &files, &mut items, &args);
    }
    if applied.is_ok() || output.json {
        let outcome = Outcome { report: &findings.report, workflows: &items };
        applied = applied.and(output.result(&outcome, || draw::describe(&items, &args)));
    }
    applied.map(|()| ExitCode::SUCCESS)
}

/// A workflow file with no errors.
struct File {
    source: Source,
    name: String,
    project: String,
    follows: Vec<String>,
    joins: Vec<String>,
    /// Those of `joins` that are not on the server.
    unknown_joins: Vec<String>,
    calls: Vec<String>,
    /// What it lists under `files`.
    listed: Option<LocalBundle>,
    /// The id of the stored files that those replace.
    replaced_bundle: Option<String>,
}

impl File {
    fn bundle(&self) -> Option<String> {
        self.listed.as_ref().map(|local| local.bundle.id())
    }

    fn changes_bundle(&self) -> bool {
        self.bundle() != self.replaced_bundle
    }
}

/// Splits workflows, in their order, over requests of `most` workflows and the server's most bytes.
fn in_requests<T: Serialize>(all: impl Iterator<Item = T>, most: usize) -> Result<Vec<Vec<T>>> {
    /// Room for what a request has beside its workflows.
    const FRAME: usize = 1 << 10;
    let (mut requests, mut filled) = (Vec::<Vec<T>>::new(), FRAME);
    for workflow in all {
        let bytes = serde_json::to_vec(&workflow)?.len() + 1;
        filled += bytes;
        match requests.last_mut() {
            Some(last) if last.len() < most && filled <= DeployBatch::MAX_BYTES => {
                last.push(workflow)
            }
            _ => {
                requests.push(vec![workflow]);
                filled = FRAME + bytes;
            }
        }
    }
    Ok(requests)
}
