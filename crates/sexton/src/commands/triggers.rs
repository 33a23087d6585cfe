use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use sexton_core::{ObstacleKind, TriggerStatus, TriggerView};
use sexton_server::api::triggers::TriggerDetail;

use super::{pause, workflows};
use crate::client::{Client, ServerArgs};
use crate::confirm::Confirm;
use crate::exit::WrongUsage;
use crate::load::Source;
use crate::local_time;
use crate::output::{self, Output, safe};
use crate::status::Tone;

const KINDS: &[&str] = sexton_workflow::TriggerKind::NAMES;
const STATES: [&str; 5] = ["active", "paused", "disabled", "needs_attention", "ended"];

/// List and show triggers, and attach them outside a workflow's file.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton triggers
  sexton triggers list --state disabled
  sexton triggers show report morning
  echo 'cron: \"0 18 * * 5\"' | sexton triggers attach report - --id friday
  sexton triggers delete report friday")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List triggers; this is the default.
    List(Filter),
    /// Show a trigger's state and settings.
    Show {
        workflow: String,
        /// [default: its only trigger]
        trigger: Option<String>,
    },
    /// Add a trigger, or replace an attached one.
    Attach {
        workflow: String,
        /// One trigger, as it would stand under `on:`; `-` is standard input.
        file: PathBuf,
        /// Its id. An attached trigger that has this id is replaced.
        #[arg(long)]
        id: Option<String>,
        /// [default: that of the trigger it replaces, else schedule]
        #[arg(long, value_parser = KINDS.to_vec())]
        kind: Option<String>,
    },
    /// Delete an attached trigger, and the history of its runs.
    Delete {
        workflow: String,
        trigger: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

#[derive(Default, clap::Args)]
struct Filter {
    /// Only this workflow's.
    workflow: Option<String>,
    /// Only this project's.
    #[arg(long)]
    project: Option<String>,
    #[arg(long, value_parser = KINDS.to_vec())]
    kind: Option<String>,
    #[arg(long, value_parser = STATES)]
    state: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    match args.action.unwrap_or(Action::List(Filter::default())) {
        Action::List(Filter { workflow, project, kind, state }) => {
            workflow.iter().try_for_each(|name| workflows::get(&client, name).map(drop))?;
            let call = client.get(&["triggers"]).query("workflow", &workflow);
            let all = call.query("project", project).query("kind", kind).query("state", state);
            let all: Vec<TriggerView> = all.all()?;
            output.list(&all, "No trigger was found.", |all| table(all, workflow.is_none()))
        }
        Action::Show { workflow, trigger } => {
            let detail = find(&client, &workflow, trigger)?;
            output.result(&detail, || describe(&detail))
        }
        Action::Attach { workflow, file, id, kind } => {
            let call = match &id {
                Some(id) => client.put(&["workflows", &workflow, "triggers", id]),
                None => client.post(&["workflows", &workflow, "triggers"]),
            };
            let source = Source::read(&file)?;
            let detail: TriggerDetail = source.send(call.query("kind", kind))?;
            output::warnings(&source, &detail.warnings);
            output.result(&detail, || describe(&detail))
        }
        Action::Delete { workflow, trigger, confirm } => {
            let view = find(&client, &workflow, Some(trigger))?.trigger;
            let id = &view.id;
            ensure!(view.attached, "`{id}` is declared in the workflow's file; remove it there");
            let stops = match view.started_runs {
                0 => String::new(),
                runs => format!(" This stops {} in progress.", output::count(runs as usize, "run")),
            };
            confirm.ask(&format!("Delete {workflow}/{id}, and all its runs?{stops}"))?;
            client.delete(&["workflows", &workflow, "triggers", id]).done()?;
            output.done(&view, format!("Deleted {workflow}/{id}."))
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Fetches the trigger with this id. Without an id, the workflow must have exactly one trigger.
pub fn find(client: &Client, workflow: &str, id: Option<String>) -> Result<TriggerDetail> {
    let id = match id {
        Some(id) => id,
        None => match &workflows::get(client, workflow)?.workflow.triggers[..] {
            [] => bail!("{workflow} has no trigger; `sexton submit` runs it without one"),
            [only] => only.id.clone(),
            several => {
                let ids = several.iter().map(|it| &*it.id).collect::<Vec<_>>().join(", ");
                bail!(WrongUsage(format!("name one of the triggers of {workflow}: {ids}")))
            }
        },
    };
    client.get(&["workflows", workflow, "triggers", &id]).send()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The trigger's own state, unless it is active and something else keeps it from starting runs.
fn state(trigger: &TriggerView) -> (Tone, String) {
    match trigger
        .obstacle
        .as_ref()
        .map(|it| it.kind)
        .filter(|_| trigger.state == TriggerStatus::Active)
    {
        None => (trigger.state.into(), trigger.state.to_string()),
        Some(
            kind @ (ObstacleKind::WorkflowPaused
            | ObstacleKind::ProjectPaused
            | ObstacleKind::InstallationPaused),
        ) => (Tone::Waiting, kind.to_string()),
        Some(kind) => (Tone::Failed, kind.to_string()),
    }
}

pub fn table(triggers: &[TriggerView], with_workflow: bool) -> String {
    let row = |it: &TriggerView| {
        let name = if with_workflow { format!("{}/{}", it.workflow, it.id) } else { it.id.clone() };
        let (next, last) = (local_time::show(it.next_run), or_dash(it.last_outcome));
        let (tone, state) = state(it);
        (tone, [name, state, next, last, it.description.clone()])
    };
    output::status_table(["TRIGGER", "STATE", "NEXT RUN", "LAST", "WHEN"], triggers.iter().map(row))
}

fn describe(detail: &TriggerDetail) -> String {
    let it = &detail.trigger;
    let origin = if it.attached { "attached" } else { "from the workflow's file" };
    let outcomes = it.outcomes.iter().rev().take(5).map(ToString::to_string).collect::<Vec<_>>();
    let backfill = it.backfill.as_ref();
    let facts = output::fields([
        ("Name", it.name.clone()),
        ("Kind", Some(format!("{}, {origin}", it.kind))),
        ("When", Some(it.description.clone())),
        ("Stopped", it.message.clone().or(it.obstacle.as_ref().map(|it| it.message.clone()))),
        ("Paused", it.pause.as_ref().map(pause::describe)),
        (
            "Pause booked",
            it.booked_pauses
                .iter()
                .map(|booked| {
                    let time =
                        booked.run_time.map(|time| format!("{}, ", sexton_time::format_time(time)));
                    time.unwrap_or_default() + &pause::describe_booking(&booked.pause)
                })
                .reduce(|all, next| format!("{all}; {next}")),
        ),
        ("Next run", it.next_run.map(local_time::show_with_distance)),
        ("Latest runs", Some(outcomes.join(", "))),
        ("Failures in a row", (it.failures > 0).then(|| it.failures.to_string())),
        (
            "Backfill",
            backfill.map(|it| format!("{} of {} begun, by {}", it.begun, it.total, it.by)),
        ),
        ("Settings", output::yaml(&detail.definition)),
        ("Policy", output::yaml(&detail.effective_policy)),
    ]);
    let (tone, state) = state(it);
    let (workflow, id, style) = (safe(&it.workflow), safe(&it.id), tone.style());
    let mut text = format!("{workflow}/{id}: {style}{state}{style:#}\n{facts}");
    if !it.run_times.is_empty() {
        let rows = it.run_times.iter().map(|it| {
            let (time, next) = (sexton_time::format_time(it.time), local_time::show(it.next_run));
            (Tone::from(it.state), [time, it.state.to_string(), next, or_dash(it.last_outcome)])
        });
        text += "\n\n";
        text += &output::status_table(["RUN TIME", "STATE", "NEXT RUN", "LAST"], rows);
    }
    text
}
