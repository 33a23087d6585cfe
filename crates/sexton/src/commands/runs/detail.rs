//! Formats one run in full, with its gates and steps.

use serde_json::Value;
use sexton_core::{GateNote, GateOutcome, RunView, StepView};
use sexton_server::api::runs::{ExecutionView, RunDetail};

use crate::local_time;
use crate::output::{self, safe};
use crate::status::{self, Tone, painted};

/// How much of an output or a payload is shown; `--json` has the whole.
const EXCERPT: usize = 160;

pub fn describe(detail: &RunDetail) -> String {
    let run = &detail.run;
    let mut cause = super::cause(run).unwrap_or(<&str>::from(run.cause).into());
    cause.extend(run.asked_by.as_ref().map(|by| format!(", by {by}")));
    let slots = run.stands_for.iter().flatten().map(|at| local_time::show(*at));
    let facts = output::fields([
        ("Why", run.message.clone()),
        ("Stopping", detail.stopping.then(|| "It waits for its steps to end.".into())),
        ("Waits until", run.waits_until.map(local_time::show_with_distance)),
        ("Asks", Some(run.steps.iter().filter_map(request).collect::<Vec<_>>().join("\n"))),
        ("Project", Some(run.project.clone())),
        ("Version", Some(run.version.map_or("the draft".into(), |number| number.to_string()))),
        ("Trigger", run.trigger.clone()),
        ("Cause", Some(cause)),
        ("Date", Some(run.date.to_string())),
        ("Scheduled for", Some(local_time::show_with_distance(run.scheduled_for))),
        ("Stands for", Some(slots.collect::<Vec<_>>().join("\n"))),
        ("Missed slots", run.count.map(|slots| slots.to_string())),
        ("Started", run.started_at.map(local_time::show)),
        ("Ended", run.ended_at.map(local_time::show)),
        ("Took", status::took(run.started_at, run.ended_at)),
        ("Attempts", (run.attempts > 1).then(|| run.attempts.to_string())),
        ("Model", detail.model.clone()),
        ("Spent", Some(status::spent(run).join("; "))),
        ("Inputs", output::yaml(&Value::Object(detail.inputs.clone()))),
        ("Event", detail.event.clone()),
        ("Payload", detail.payload.as_ref().map(excerpt)),
        ("Policy", output::yaml(&detail.policy)),
    ]);
    let title = format!("Run {} of {}: {}", run.id, safe(&run.workflow), painted(run.status));
    let gates = detail.gates.iter().map(gate);
    let gates = output::status_table(["GATE", "VERDICT", "AT", "WHY"], gates);
    let executed = |id: &str| detail.executions.iter().any(|execution| execution.step == id);
    let unreached = run.steps.iter().filter(|step| !executed(&step.id)).map(|step| {
        let [started, took, result] = ["-", "-", ""].map(String::from);
        (Tone::from(step.status), [step.id.clone(), step.status.to_string(), started, took, result])
    });
    let steps = detail.executions.iter().map(|it| execution(it, run)).chain(unreached);
    let steps = output::status_table(["STEP", "STATUS", "STARTED", "TOOK", "RESULT"], steps);
    format!("{title}\n{facts}\n\n{gates}\n\n{steps}")
}

fn gate(note: &GateNote) -> (Tone, [String; 4]) {
    let tone = match note.verdict {
        GateOutcome::Passed => Tone::Running,
        GateOutcome::Waited => Tone::Waiting,
        GateOutcome::Ended => Tone::NotRun,
    };
    let at = local_time::show(note.at);
    (tone, [note.gate.to_string(), note.verdict.to_string(), at, note.message.clone()])
}

/// What a step asks its approver, with the inputs to give.
fn request(step: &StepView) -> Option<String> {
    let approval = step.wait.as_ref()?.approval.as_ref()?;
    let mut text = approval.message.clone().unwrap_or(format!("Approve {}?", step.id));
    text.extend(approval.inputs.keys().map(|name| format!(" [--input {name}=…]")));
    Some(text)
}

fn execution(it: &ExecutionView, run: &RunView) -> (Tone, [String; 5]) {
    let step = match it.execution {
        0 => format!("{} (kept)", it.step),
        1 => it.step.clone(),
        number => format!("{} (try {number})", it.step),
    };
    let took = status::took(Some(it.started_at), it.ended_at).unwrap_or_default();
    let view = run.steps.iter().find(|step| step.id == it.step);
    let wait = view.and_then(|step| step.wait.as_ref()).filter(|_| it.ended_at.is_none());
    let items = view.and_then(|step| step.items.as_ref()).map(super::items::tally);
    let output = it.output.as_ref().filter(|output| !output.is_null()).map(excerpt);
    let child = it.child.map(|run| format!("run {run}"));
    let output = child.into_iter().chain(output).collect::<Vec<_>>().join(": ");
    let waits = wait.map(|wait| format!("for {}", wait.what));
    let result = it.message.clone().or(waits).or(items).unwrap_or(output);
    (it.status.into(), [step, it.status.to_string(), local_time::show(it.started_at), took, result])
}

pub fn excerpt(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', " "));
    sexton_net::shorten(&text, EXCERPT)
}
