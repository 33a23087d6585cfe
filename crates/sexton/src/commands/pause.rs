//! `pause` and `resume`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sexton_core::Pause;
use sexton_server::api::pauses::{PauseRequest, PauseView};
use sexton_server::api::projects::ProjectView;
use sexton_server::api::windows::Unpaused;
use sexton_server::api::workflows::WorkflowView;

use super::{triggers, window};
use crate::client::{Call, Client, ServerArgs};
use crate::confirm::Confirm;
use crate::local_time;
use crate::output::{self, Output, count};

/// Pause a workflow, a trigger, a project or everything.
///
/// A paused workflow or project still gets its runs, and holds them until it is resumed. A paused
/// trigger or run time makes none, and does not catch up. Runs in progress finish.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton pause report --why 'The ledger is being migrated' --for 2h
  sexton pause report morning --until 'tomorrow 12:00'
  sexton pause report morning --run-time 09:00
  sexton pause --project finance
  sexton pause --all --why 'Incident 412'
  sexton pause --all --from '2027-01-09 22:00' --until '2027-01-10 04:00'")]
pub struct PauseArgs {
    #[command(flatten)]
    subject: Subject,
    /// The reason, for those who find it paused.
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    /// Book the pause for this time.
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Resume by itself at this time.
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Resume by itself after this long.
    #[arg(long = "for", value_name = "DURATION", conflicts_with = "until")]
    #[arg(value_parser = sexton_time::parse_duration)]
    length: Option<SignedDuration>,
    #[command(flatten)]
    server: ServerArgs,
}

/// End a pause, or reactivate a disabled trigger.
///
/// Pauses that are booked for later stay. It never lifts a run window; `sexton window lift` does.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton resume report
  sexton resume report morning
  sexton resume --project finance
  sexton resume --all
  sexton resume --all --from '2027-01-09 22:00'")]
pub struct ResumeArgs {
    #[command(flatten)]
    subject: Subject,
    /// Only cancel the pause that is booked for this time.
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
struct Subject {
    #[arg(required_unless_present_any = ["project", "all"], conflicts_with_all = ["project", "all"])]
    workflow: Option<String>,
    /// Only this trigger of the workflow.
    trigger: Option<String>,
    /// Only this one of the schedule's run times.
    #[arg(long, value_name = "HH:MM", requires = "workflow", conflicts_with_all = ["project", "all"])]
    run_time: Option<String>,
    /// Every workflow of this project.
    #[arg(long, conflicts_with = "all")]
    project: Option<String>,
    /// Pause the whole installation; or resume it, and every project and workflow.
    #[arg(long)]
    all: bool,
}

impl Subject {
    /// Returns the subject's name and the request that applies `action` to it.
    fn call<'a>(&self, client: &'a Client, action: &str) -> Result<(String, Call<'a>)> {
        Ok(match (&self.workflow, &self.project) {
            (Some(name), _) if self.is_workflow() => {
                (name.clone(), client.post(&["workflows", name, action]))
            }
            (Some(name), _) => {
                let id = triggers::find(client, name, self.trigger.clone())?.trigger.id;
                let at = self.run_time.as_ref().map_or(String::new(), |at| format!(" at {at}"));
                let call = client.post(&["workflows", name, "triggers", &id, action]);
                (format!("{name}/{id}{at}"), call.query("run_time", &self.run_time))
            }
            (_, Some(name)) => {
                (format!("the project {name}"), client.post(&["projects", name, action]))
            }
            (None, None) => ("the whole installation".into(), client.post(&[action])),
        })
    }

    fn is_workflow(&self) -> bool {
        self.workflow.is_some() && self.trigger.is_none() && self.run_time.is_none()
    }
}

pub fn pause(args: PauseArgs, output: Output) -> Result<ExitCode> {
    let (from, now) = (args.from.as_deref().map(local_time::read).transpose()?, Timestamp::now());
    let until = match args.length {
        Some(length) => Some(from.unwrap_or(now).checked_add(length)?),
        None => args.until.as_deref().map(local_time::read).transpose()?,
    };
    let (client, request) = (args.server.connect()?, PauseRequest { why: args.why, from, until });
    let (name, call) = args.subject.call(&client, "pause")?;
    let mut answer: Value = call.json(&request).send()?;
    if args.subject.all {
        answer = serde_json::to_value(client.get(&["projects"]).all::<ProjectView>()?)?;
    }
    let end = |show: fn(Timestamp) -> String| until.map_or("it is resumed".into(), show);
    let sentence = match from.filter(|from| *from > now).map(local_time::show_with_distance) {
        Some(from) => {
            format!("Booked a pause of {name} from {from} until {}.", end(local_time::show))
        }
        None => format!("Paused {name} until {}.", end(local_time::show_with_distance)),
    };
    output.done(&answer, sentence)?;
    Ok(ExitCode::SUCCESS)
}

pub fn resume(args: ResumeArgs, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let (name, call) = args.subject.call(&client, "resume")?;
    match args.from.as_deref().map(local_time::read).transpose()? {
        Some(from) => {
            let answer: Value = call.query("from", from).send()?;
            let from = local_time::show(from);
            output.done(&answer, format!("Canceled the pause of {name} from {from}."))?;
        }
        None if !args.subject.all => {
            let answer: Value = call.send()?;
            output.done(&answer, format!("Resumed {name}."))?;
            if args.subject.is_workflow() {
                note_other_holds(&serde_json::from_value(answer)?);
            } else if args.subject.project.is_some()
                && let Some(PauseView { pause, .. }) =
                    serde_json::from_value::<ProjectView>(answer)?.pause
            {
                output::note(&format!("The installation is still paused {}", describe(&pause)));
            }
        }
        None => {
            args.confirm.ask("End every pause of a workflow or a project, whoever set it?")?;
            let all: Unpaused = client.post(&["runs", "unpause"]).send()?;
            let [projects, workflows] = [(&all.projects, "project"), (&all.workflows, "workflow")]
                .map(|(names, thing)| count(names.len(), thing));
            output.done(&all, format!("Resumed {projects} and {workflows}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints what still holds a workflow's runs, after one hold was lifted.
pub fn note_other_holds(view: &WorkflowView) {
    if let Some(pause) = &view.pause {
        output::note(&format!("It is still paused {}", describe(pause)));
    }
    if let Some(PauseView { scope, pause }) = &view.project_pause {
        output::note(&format!("Its {scope} is still paused {}", describe(pause)));
    }
    if let Some(booked) = view.booked_pauses.first() {
        output::note(&format!("A pause is still booked: {}", describe_booked(booked)));
    }
    if let Some(state) = view.window.as_ref().filter(|it| !it.open_now && it.lift.is_none()) {
        output::note(&format!("Its run window is still {}", window::describe(state)));
    }
}

/// Says who paused, when and why, as words to follow "paused".
pub fn describe(pause: &Pause) -> String {
    let mut text = format!("by {} {}", pause.by, local_time::relative(pause.since));
    text.extend(pause.until.map(|until| format!(", until {}", local_time::show(until))));
    text.extend(pause.why.as_ref().map(|why| format!(": {why}")));
    text
}

/// Says when a booked pause holds, who booked it, and why.
pub fn describe_booking(pause: &Pause) -> String {
    let until = pause.until.map_or("it is resumed".into(), local_time::show);
    let why = pause.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    format!("from {} until {until}, by {}{why}", local_time::show(pause.since), pause.by)
}

fn describe_booked(PauseView { scope, pause }: &PauseView) -> String {
    format!("the {scope}, {}", describe_booking(pause))
}

/// Lists booked pauses; `None` if there is none.
pub fn describe_all_booked(booked: &[PauseView]) -> Option<String> {
    booked.iter().map(describe_booked).reduce(|all, next| format!("{all}; {next}"))
}
