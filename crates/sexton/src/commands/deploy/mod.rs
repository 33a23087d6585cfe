mod apply;
mod files;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::Value;
use sexton_preview::Change;
use sexton_server::api::previews::{DeployPreview, TriggerEffect, WorkflowPreview};
use sexton_server::api::workflows::{self as api, WorkflowDetail, WorkflowView};
use sexton_workflow::{Listing, LocalBundle};

use super::check::{Findings, WorkflowFile};
use super::workflows::warn_if_watched;
use crate::client::{Call, Client, ServerArgs};
use crate::confirm::Confirm;
use crate::exit::WrongUsage;
use crate::load::{Report, Source};
use crate::local_time;
use crate::output::{self, Output, safe};
use crate::progress;

const CHANGES_SHOWN: usize = 10;
/// Every run of a new workflow is a change, so only its first few are shown.
const FIRST_RUNS_SHOWN: usize = 3;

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
    /// How its `files` differ from the draft's.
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
    let planned = progress::each("Compared", &files, |file| plan(&client, file, &args));
    let mut items = planned.into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(project) = &args.prune {
        let left_out = left_out(&client, project, &files, &args.paths)?;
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
        applied = applied.and(output.result(&outcome, || describe(&items, &args)));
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

/// Starts a request for what a deploy would change. Add a file's text or a
/// `version`.
pub fn preview<'a>(client: &'a Client, name: &str) -> Call<'a> {
    client.post(&["workflows", name, "deploy-preview"]).query("limit", CHANGES_SHOWN)
}

pub fn draw_changes(preview: &DeployPreview) -> String {
    draw(preview, CHANGES_SHOWN).join("\n")
}

fn draw(
    DeployPreview { changes, has_schedules, triggers, .. }: &DeployPreview,
    most: usize,
) -> Vec<String> {
    let mut lines = Vec::new();
    for trigger in triggers {
        let style = match trigger.effect {
            TriggerEffect::Removed | TriggerEffect::Stopped => AnsiColor::Red.on_default(),
            TriggerEffect::Reactivated | TriggerEffect::StaysPaused => Style::new(),
        };
        lines.push(format!("  {style}{}{style:#}", safe(&trigger.message)));
    }
    if !has_schedules && changes.slots.is_empty() {
        return lines;
    }
    for slot in changes.slots.iter().take(most) {
        let (color, sign) = match slot.change {
            Some(Change::Removed) => (AnsiColor::Red, '-'),
            _ => (AnsiColor::Green, '+'),
        };
        let (style, at) =
            (color.on_default(), local_time::slot(slot.at.instant(), local_time::zone()));
        let mut about = slot.trigger.clone();
        about.extend(slot.note.as_ref().map(|note| format!("; {note}")));
        lines.push(format!("  {style}{sign} {at}  {}{style:#}", safe(&about)));
    }
    lines.push(match changes.slots.len() {
        slots if slots == CHANGES_SHOWN || slots > most => "  …".to_owned(),
        0 => format!("  No schedule's times change before {}.", changes.until.0.date()),
        _ => format!("  No other run changes before {}.", changes.until.0.date()),
    });
    lines
}

fn plan(client: &Client, file: &File, args: &Args) -> Result<Item> {
    let (File { source, name, project, .. }, bundle, draft) = (file, file.bundle(), args.draft);
    let stored: Option<WorkflowDetail> = client.get(&["workflows", name]).find()?;
    let from = stored.as_ref().map(|stored| &stored.workflow.project);
    if let Some(from) = from.filter(|from| *from != project && !args.may_move) {
        bail!(
            "nothing was deployed, as {} would move `{name}` from the project `{from}` to `{project}`; if that is meant, add `--move`",
            source.path.display()
        );
    }
    let version = stored.as_ref().and_then(|stored| stored.workflow.version);
    let main = |version: u32| {
        client.get(&["workflows", name, "versions", &version.to_string()]).send::<api::Source>()
    };
    let action = match (&stored, version) {
        (None, _) => Action::New,
        (Some(stored), _) if stored.bundle != bundle => Action::Changed,
        // The stored draft includes the live run window. A file may leave that out, so the next arm
        // compares the file with the main version too.
        (Some(stored), _) if stored.source == source.text => {
            if draft || !stored.workflow.draft_differs {
                Action::Unchanged
            } else {
                Action::Changed
            }
        }
        (Some(stored), Some(version)) if !stored.workflow.draft_differs && !sets_window(source) => {
            if main(version)?.source == source.text {
                Action::Unchanged
            } else {
                Action::Changed
            }
        }
        _ => Action::Changed,
    };
    let previews = !draft && action != Action::Unchanged;
    stored.iter().filter(|_| previews).for_each(|stored| warn_if_watched(&stored.workflow));
    let preview = || source.send(preview(client, name).query("bundle", &bundle));
    let changes = previews.then(preview).transpose()?;
    // A deploy replaces the main version's files, which a draft may have changed already.
    let before = match &stored {
        Some(stored) if draft || !stored.workflow.draft_differs => stored.bundle.clone(),
        _ => version.map(main).transpose()?.and_then(|main| main.bundle),
    };
    let files = match before == bundle {
        true => Vec::new(),
        false => files::changes(client, before.as_deref(), file.listed.as_ref())?,
    };
    let changes_window =
        stored.is_some_and(|stored| stored.run_window != file.run_window) && sets_window(source);
    let file = Some(source.path.display().to_string());
    Ok(Item {
        name: name.clone(),
        file,
        action,
        version,
        changes,
        changes_window,
        files,
        error: None,
    })
}

fn sets_window(source: &Source) -> bool {
    let read =
        sexton_workflow::yaml::read(&source.text, |root| Some(root.child("run_window").is_some()));
    read.is_ok_and(|(sets, _)| sets)
}

/// Returns what `--prune` undeploys: the project's deployed workflows that come neither from these
/// files nor from a watched folder.
fn left_out(
    client: &Client,
    project: &str,
    files: &[File],
    paths: &[PathBuf],
) -> Result<Vec<Item>> {
    // The wrong folder must not empty a project.
    if !files.iter().any(|file| file.project == project) {
        bail!(WrongUsage(format!("--prune: none of these files is in the project `{project}`")));
    }
    let mut names: HashSet<_> = files.iter().map(|file| file.name.clone()).collect();
    // A badly damaged file is skipped as not a workflow. Its workflow must not be undeployed for
    // that.
    let sent: HashSet<_> = files.iter().map(|file| &file.source.path).collect();
    let listed = paths.iter().flat_map(|path| Listing::of(path, |_| {})).flat_map(|it| it.files);
    let passed_over = listed.filter(|path| !sent.contains(path));
    names.extend(passed_over.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())));
    let mut views: Vec<WorkflowView> =
        client.get(&["workflows"]).query("project", project).all()?;
    views.retain(|it| it.version.is_some() && it.file.is_none() && !names.contains(&it.name));
    let item = |WorkflowView { name, version, .. }| Item {
        name,
        file: None,
        action: Action::Undeployed,
        version,
        changes: None,
        changes_window: false,
        files: Vec::new(),
        error: None,
    };
    Ok(views.into_iter().map(item).collect())
}

fn describe(items: &[Item], args: &Args) -> String {
    let (bold, mut blocks) = (Style::new().bold(), Vec::new());
    for item in items.iter().filter(|it| it.action != Action::Unchanged) {
        let mut block = format!("{bold}{}{bold:#}: ", safe(&item.name));
        block += &item.action.to_string();
        let version = item.version.filter(|_| !args.dry_run && !args.draft);
        block.extend(version.map(|version| format!(", now version {version}")));
        let most = if item.action == Action::New { FIRST_RUNS_SHOWN } else { CHANGES_SHOWN };
        let mut lines = vec![block];
        lines.extend(item.changes_window.then(|| "  The run window changes at once.".into()));
        lines.extend(files::draw(&item.files));
        lines.extend(item.changes.iter().flat_map(|changes| draw(changes, most)));
        blocks.push(lines.join("\n"));
    }
    let actions = [Action::New, Action::Changed, Action::Unchanged, Action::Undeployed];
    let totals = actions.into_iter().filter_map(|action| {
        let number = items.iter().filter(|it| it.action == action).count();
        (number > 0).then(|| format!("{number} {action}"))
    });
    let verb = match (args.dry_run, args.draft) {
        (true, _) => "A dry run, so nothing was done",
        (_, true) => "Saved as drafts",
        _ => "Deployed",
    };
    let totals = totals.collect::<Vec<_>>().join(", ");
    blocks.extend((!totals.is_empty()).then(|| format!("{verb}: {totals}.")));
    blocks.join("\n\n")
}
