use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use sexton_core::forecast::{DeadlineState, DeadlineView, PlannedRun};
use sexton_server::api::plan::PlanView;

use crate::client::ServerArgs;
use crate::local_time;
use crate::output::{self, Output, safe};
use crate::status::Tone;

/// Show a date's runs, past and expected, with their deadlines and critical paths.
///
/// Times after `~` are forecast, from how long each step usually takes.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sexton plan
  sexton plan report --date 2027-03-05
  sexton plan --late prices=40m")]
pub struct Args {
    /// Only this workflow, and those on its way.
    workflow: Option<String>,
    /// [default: that of the first deadline which is at risk or under way, else today]
    #[arg(long, value_parser = local_time::date)]
    date: Option<Date>,
    /// Only this project's workflows, and those on their way.
    #[arg(long, conflicts_with = "workflow")]
    project: Option<String>,
    /// Ask what would happen if a workflow's run took this much longer.
    #[arg(long, value_name = "WORKFLOW=DURATION")]
    late: Vec<String>,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let call =
        client.get(&["plan"]).query("date", args.date).query("zone", local_time::zone().name());
    let call = call.query("workflow", args.workflow).query("project", args.project);
    let view: PlanView = call.query("late", args.late.join(",")).send()?;
    output.result(&view, || describe(&view))?;
    if view.more_workflows {
        output::note("There are more workflows than a plan takes; choose some with --project.");
    }
    if !view.plan.shortened.is_empty() {
        output::note(&format!(
            "Only some of the runs of {} are listed.",
            view.plan.shortened.join(", ")
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(view: &PlanView) -> String {
    let title =
        format!("Plan for {} ({})", view.date.strftime("%a %-d %b %Y"), local_time::zone().name());
    if view.plan.runs.is_empty() {
        return format!("{title}\nNo run is on record or expected.");
    }
    let header = ["WORKFLOW", "STATUS", "RUN", "START", "END", "AFTER", "NOTE"];
    let mut parts = vec![
        title,
        output::status_table(header, view.plan.runs.iter().map(|it| run_row(view, it))),
    ];
    if !view.plan.deadlines.is_empty() {
        let header = ["DEADLINE OF", "STATE", "DUE", "END", "CRITICAL PATH"];
        parts.push(output::status_table(
            header,
            view.plan.deadlines.iter().map(|it| deadline_row(view, it)),
        ));
    }
    let messages =
        view.plan.deadlines.iter().filter_map(|it| Some((&it.workflow, it.message.as_ref()?)));
    parts
        .extend(messages.map(|(workflow, message)| safe(&format!("{workflow}: {message}")).into()));
    parts.join("\n\n")
}

/// A time of day, with its day if that is not the plan's.
fn clock(view: &PlanView, at: Timestamp) -> String {
    let local = local_time::zone().local(at);
    local.strftime(if local.date() == view.date { "%R" } else { "%a %-d %b %R" }).to_string()
}

fn past_or_forecast(view: &PlanView, at: Option<Timestamp>) -> String {
    at.map_or("-".into(), |at| {
        format!("{}{}", if at >= view.now { "~" } else { "" }, clock(view, at))
    })
}

fn run_row(view: &PlanView, it: &PlannedRun) -> (Tone, [String; 7]) {
    let (tone, status) = match (it.status, it.starts_at) {
        (Some(status), _) => (status.into(), status.to_string()),
        (None, Some(_)) => (Tone::Idle, "expected".into()),
        (None, None) => (Tone::NotRun, "blocked".into()),
    };
    let unknown = (!it.unknown_steps.is_empty())
        .then(|| format!("no history for {}", it.unknown_steps.join(", ")));
    let why = it
        .message
        .as_ref()
        .and_then(|it| it.lines().next())
        .map(|it| it.trim_end_matches('.').to_owned());
    let notes = [it.parent.as_ref().map(|it| format!("called by {it}")), why, unknown];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let (start, end) = (past_or_forecast(view, it.starts_at), past_or_forecast(view, it.ends_at));
    let run = it.run.map_or("-".into(), |id| id.to_string());
    (tone, [it.workflow.clone(), status, run, start, end, it.after.join(", "), notes])
}

fn deadline_row(view: &PlanView, it: &DeadlineView) -> (Tone, [String; 5]) {
    let tone = match it.state {
        DeadlineState::OnTrack | DeadlineState::Met => Tone::Running,
        DeadlineState::AtRisk => Tone::NotRun,
        DeadlineState::Missed => Tone::Failed,
    };
    let (due, end) = (clock(view, it.due), past_or_forecast(view, it.expected_end));
    (tone, [it.workflow.clone(), it.state.to_string(), due, end, it.critical_path.join(" > ")])
}
