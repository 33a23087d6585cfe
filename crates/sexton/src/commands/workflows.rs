use std::process::ExitCode;

use anyhow::Result;
use sexton_server::api::workflows::{
    DeployRequest, ForkRequest, SavedWorkflow, Version, WorkflowDetail, WorkflowView,
};

use super::{pause, triggers, window};
use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output, safe};
use crate::status::Tone;

/// List, show, export, fork and delete workflows.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton workflows
  sexton workflows list --project finance --held
  sexton workflows show report
  sexton workflows export report --version 3 > report.yaml
  sexton workflows fork report report-emea")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List workflows; this is the default.
    List(Filter),
    /// Show a workflow's state, triggers and steps.
    Show { workflow: String },
    /// List the versions that have been deployed.
    Versions { workflow: String },
    /// Print a workflow as a file, with its live run window.
    Export {
        workflow: String,
        /// This version, and not the draft.
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Copy a workflow to a new one, which is not deployed.
    Fork {
        workflow: String,
        new_name: String,
        /// This version, and not the draft.
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Deploy the draft that is saved on the server.
    Deploy { workflow: String },
    /// Delete a workflow, with its versions, triggers and history.
    Delete {
        workflow: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

#[derive(Default, clap::Args)]
struct Filter {
    /// Part of the name.
    search: Option<String>,
    /// Only this project's.
    #[arg(long)]
    project: Option<String>,
    /// Only those that are paused, or have runs held.
    #[arg(long)]
    held: bool,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List(Filter::default())) {
        Action::List(Filter { search, project, held }) => {
            let call = client.get(&["workflows"]).query("search", search).query("project", project);
            let views: Vec<WorkflowView> = call.query("held", held).all()?;
            output.list(&views, "No workflow was found.", table)
        }
        Action::Show { workflow } => {
            let detail = get(&client, &workflow)?;
            output.result(&detail, || describe(&detail))
        }
        Action::Versions { workflow } => {
            let main = get(&client, &workflow)?.workflow.version;
            let row = |it: &Version| {
                let mark = if Some(it.version) == main { "main" } else { "" };
                let deployed = local_time::show(it.deployed_at);
                let restored = it.restored.as_ref().map(|restored| {
                    let how = match restored.from {
                        Some(from) if from > it.version => format!("rolled back from {from}"),
                        _ => "made main again".into(),
                    };
                    format!("({how} by {}, {})", restored.by, local_time::show(restored.at))
                });
                let note = format!("{mark} {}", restored.unwrap_or_default()).trim().to_owned();
                let by = it.deployed_by.clone().unwrap_or("-".into());
                [it.version.to_string(), deployed, by, it.saved_by.clone(), note]
            };
            let header = ["VERSION", "DEPLOYED", "DEPLOYED BY", "SAVED BY", ""];
            let versions: Vec<Version> = client.get(&["workflows", &workflow, "versions"]).all()?;
            output.rows(&versions, "It has never been deployed.", &header, row)
        }
        Action::Export { workflow, version } => {
            let call = client.get(&["workflows", &workflow, "export"]).query("version", version);
            let source = call.response()?.text()?;
            match output.json {
                true => output::json(&serde_json::json!({ "source": source })),
                false => output::file(&source),
            }
        }
        Action::Fork { workflow, new_name, version } => {
            let call = client.post(&["workflows", &workflow, "fork"]);
            let saved: SavedWorkflow =
                call.json(&ForkRequest { name: new_name, version }).send()?;
            output.done(&saved, format!("Saved {} as a draft.", saved.workflow.name))
        }
        Action::Deploy { workflow } => make_main(&client, &workflow, None, output),
        Action::Delete { workflow, confirm } => {
            let view = get(&client, &workflow)?.workflow;
            confirm.ask(&format!("Delete {}, its triggers and all its runs?", view.name))?;
            client.delete(&["workflows", &workflow]).done()?;
            output.done(&view, format!("Deleted {}.", view.name))
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

pub fn get(client: &Client, name: &str) -> Result<WorkflowDetail> {
    client.get(&["workflows", name]).send()
}

/// Deploys a version, or else the draft.
pub fn make_main(client: &Client, name: &str, version: Option<u32>, output: Output) -> Result<()> {
    let call = client
        .post(&["workflows", name, "deploy"])
        .json(&DeployRequest { version, revision: None });
    let view: WorkflowView = call.send()?;
    warn_if_watched(&view.name, view.file.as_deref());
    output.done(&view, format!("{} runs version {}.", view.name, view.version.unwrap_or(0)))
}

pub fn warn_if_watched(name: &str, watched_file: Option<&str>) {
    if let Some(file) = watched_file {
        output::note(&format!(
            "warning: {name} comes from {file}, whose next change replaces this"
        ));
    }
}

fn state(view: &WorkflowView) -> (Tone, &'static str) {
    if view.unreadable.is_some() {
        return (Tone::Failed, "unreadable");
    }
    if view.missing_file.is_some() {
        return (Tone::Failed, "file missing");
    }
    let closed = view.window.as_ref().is_some_and(|it| !it.open_now && it.lift.is_none());
    let stopped = view.triggers.iter().any(|it| Tone::from(it.state) == Tone::Failed);
    match () {
        () if stopped => (Tone::Failed, "needs_attention"),
        () if view.pause.is_some() || view.project_pause.is_some() => (Tone::Waiting, "paused"),
        () if view.version.is_none() => (Tone::Idle, "draft"),
        () if closed => (Tone::Waiting, "window_closed"),
        () => (Tone::Running, "deployed"),
    }
}

fn version(view: &WorkflowView) -> String {
    match view.version {
        Some(version) if view.draft_differs => format!("{version} (draft differs)"),
        Some(version) => version.to_string(),
        None => "-".into(),
    }
}

fn activity(view: &WorkflowView) -> String {
    let waiting = view.waiting_runs.saturating_sub(view.held_runs);
    let counts = [(view.started_runs, "running"), (waiting, "waiting"), (view.held_runs, "held")];
    let counts = counts.iter().filter(|(runs, _)| *runs > 0);
    counts.map(|(runs, word)| format!("{runs} {word}")).collect::<Vec<_>>().join(", ")
}

fn table(views: &[WorkflowView]) -> String {
    let row = |view: &WorkflowView| {
        let (tone, state) = state(view);
        let next = local_time::show(view.triggers.iter().filter_map(|it| it.next_run).min());
        let (name, project) = (view.name.clone(), view.project.clone());
        (tone, [name, state.into(), project, version(view), next, activity(view)])
    };
    let header = ["WORKFLOW", "STATE", "PROJECT", "VERSION", "NEXT RUN", "RUNS"];
    output::status_table(header, views.iter().map(row))
}

fn describe(detail: &WorkflowDetail) -> String {
    let view = &detail.workflow;
    let (style, state) = (state(view).0.style(), state(view).1);
    let inputs = detail.inputs.keys().cloned().collect::<Vec<_>>().join(", ");
    let wider = match view.project_pause.as_ref().map(|it| it.scope) {
        Some(sexton_core::PauseScope::Installation) => "All paused",
        _ => "Project paused",
    };
    let facts = output::fields([
        ("Description", view.description.clone()),
        ("Project", Some(view.project.clone())),
        ("Version", Some(version(view))),
        ("File", view.file.clone()),
        ("Paused", view.pause.as_ref().map(pause::describe)),
        ("Pause booked", pause::describe_all_booked(&view.booked_pauses)),
        (wider, view.project_pause.as_ref().map(|it| pause::describe(&it.pause))),
        ("Run window", view.window.as_ref().map(window::describe)),
        ("Runs", Some(activity(view))),
        ("Inputs", Some(inputs)),
        ("Model", detail.model.clone()),
        ("Policy", output::yaml(&detail.policy)),
    ]);
    let steps = detail.steps.iter().map(|it| [it.id.clone(), it.kind.clone(), it.needs.join(", ")]);
    let mut parts = vec![format!("{}: {style}{state}{style:#}\n{facts}", safe(&view.name))];
    parts.extend((!view.triggers.is_empty()).then(|| triggers::table(&view.triggers, false)));
    parts.push(output::table(&["STEP", "KIND", "AFTER"], steps));
    parts.join("\n\n")
}
