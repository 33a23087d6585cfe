//! The part of an execution that only renders templates: `if`, `for_each`, the steps that steer a
//! run, `save` and `match`.
//!
//! Templates may be slow, so a decision never renders these. A worker does, and so does the
//! simulator, with the same two functions.

use serde_json::Value;
use sexton_workflow::{
    Admission, MAX_ITEMS, Named, Output, PackedJson, PackedOutput, Scope, Step, StepKind,
    TemplateError, Trigger, TriggerKind, Wait,
};

use crate::{ItemPage, Outcome, Poll, RunId, Stage, WaitFor};

/// A page of a list ends at this many values, or with the value that passes this many bytes.
const PAGE_VALUES: usize = 128;
const PAGE_BYTES: usize = 32 << 10;

/// Hides secrets in a value that is about to be stored.
pub type Masker<'a> = &'a dyn Fn(&mut Value);

/// Begins an execution. `None` means that the caller is to execute [`Step::action`], or look for
/// the step's file, and pass the outcome to [`finish`].
pub fn begin(
    step: &Step,
    stage: &Stage,
    scope: &mut Scope,
    schema_gating: bool,
    mask: Masker<'_>,
) -> Result<Option<Outcome>, TemplateError> {
    if let Some(for_each) = step.for_each.as_ref().filter(|_| scope.item.is_none()) {
        return Ok(Some(match (stage, &for_each.condition) {
            (Stage::Save(output), _) => save(step, scope, output.clone(), mask)?,
            (_, Some(condition)) if !scope.condition(condition)? => Outcome::Skipped,
            (Stage::Refuse(run), _) => already_begun(step, *run),
            _ => list(masked(scope.json(&for_each.list)?, mask)),
        }));
    }
    let mut admission = match stage {
        Stage::Begin | Stage::Refuse(_) => scope.admit(step, schema_gating)?,
        Stage::Poll(_) | Stage::Save(_) => scope.bind(step, schema_gating)?,
    };
    if let (Admission::Run, StepKind::Wait(Wait::Probe { probe, .. })) = (&admission, &step.kind) {
        admission = scope.bind(probe, schema_gating)?;
    }
    match (admission, stage) {
        (Admission::Skip, _) => Ok(Some(Outcome::Skipped)),
        (Admission::InvalidInputs(problems), _) => {
            let message = format!("its inputs do not fit what it expects: {problems}");
            Ok(Some(Outcome::Failed { reason: Outcome::SCHEMA_GATING, message }))
        }
        (_, Stage::Save(output)) => save(step, scope, output.clone(), mask).map(Some),
        (_, Stage::Refuse(run)) => Ok(Some(already_begun(step, *run))),
        _ => steer(step, scope, mask),
    }
}

pub(crate) fn already_begun(step: &Step, run: RunId) -> Outcome {
    let message = format!(
        "it has `retry: false`, and run {run} has begun it for the same slot; \
         rerun with `--repeat {0}` to execute it again, or with `--mark-done {0}` to go on",
        step.id
    );
    Outcome::Failed { reason: "already_begun", message }
}

/// Completes the outcome of a step's action, with the `save` or the `match` that goes with it.
pub fn finish(
    step: &Step,
    monitor: Option<&Trigger>,
    scope: &Scope,
    outcome: Outcome,
    mask: Masker<'_>,
) -> Result<Outcome, TemplateError> {
    match (outcome, &step.kind, monitor.map(|trigger| &trigger.kind)) {
        (outcome, StepKind::Wait(Wait::Probe { matches, .. }), _) => {
            Ok(probed(outcome, matches.as_deref(), scope))
        }
        (Outcome::Succeeded(output), _, Some(TriggerKind::Monitor(monitor))) => {
            Ok(Outcome::Probed { judgement: scope.judge(monitor, &output)?, output })
        }
        (Outcome::Succeeded(output), ..) if scope.item.is_none() && !step.save.is_empty() => {
            save(step, scope, output, mask)
        }
        (outcome, ..) => Ok(outcome),
    }
}

/// Whether [`finish`] may render anything.
pub fn renders_at_finish(step: &Step, monitor: Option<&Trigger>) -> bool {
    monitor.is_some() || !step.save.is_empty() || matches!(step.kind, StepKind::Wait(_))
}

fn steer(step: &Step, scope: &Scope, mask: Masker<'_>) -> Result<Option<Outcome>, TemplateError> {
    let text = |template: &str| {
        let text = masked(scope.text(template)?.trim().into(), mask);
        Ok::<_, TemplateError>(shortened(text.as_str().unwrap_or_default()))
    };
    Ok(Some(match &step.kind {
        StepKind::Stop(message) => Outcome::StopRun(text(message)?),
        StepKind::Wait(Wait::For(_) | Wait::Until(_)) => Outcome::Waits(WaitFor::Time),
        StepKind::Wait(Wait::Workflows(_)) => Outcome::Waits(WaitFor::Workflows),
        StepKind::Approval(approval) => {
            let message = approval.message.as_deref().map(text).transpose()?;
            Outcome::Waits(WaitFor::Approval { message })
        }
        StepKind::Workflow(child) => {
            let inputs = PackedJson::from(masked(scope.values(&child.inputs)?.into(), mask));
            match Named::Workflow.check(&text(&child.name)?) {
                Err(problem) => Outcome::Failed { reason: "template", message: problem.message },
                Ok(workflow) => too_large("its inputs", inputs.json())
                    .unwrap_or(Outcome::Waits(WaitFor::Child { workflow, inputs: Some(inputs) })),
            }
        }
        StepKind::Outputs(templates) => {
            let output = Output::Value(masked(scope.values(templates)?.into(), mask));
            let output = PackedOutput::from(output);
            too_large("the workflow's `outputs`", output.json())
                .unwrap_or(Outcome::Succeeded(output))
        }
        _ => return Ok(None),
    }))
}

fn masked(mut value: Value, mask: Masker<'_>) -> Value {
    mask(&mut value);
    value
}

/// A message is stored with its run, which every list reads.
fn shortened(text: &str) -> String {
    const MAX_CHARS: usize = 4000;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn too_large(what: &str, json: &str) -> Option<Outcome> {
    (json.len() > Output::MAX_BYTES).then(|| Outcome::Failed {
        reason: "too_large",
        message: format!(
            "{what} come to {} bytes, and the limit is {}; pass on a file's name instead",
            json.len(),
            Output::MAX_BYTES
        ),
    })
}

fn save(
    step: &Step,
    scope: &Scope,
    output: PackedOutput,
    mask: Masker<'_>,
) -> Result<Outcome, TemplateError> {
    let values = scope.save(&step.save, &output)?.into_iter();
    let values: Vec<(String, PackedJson)> =
        values.map(|(name, value)| (name, masked(value, mask).into())).collect();
    let refusal =
        values.iter().find_map(|(_, value)| too_large("the values to save", value.json()));
    // The items keep their own outputs, so the list is not stored again.
    let output = if step.for_each.is_some() { PackedOutput::of_items() } else { output };
    Ok(refusal.unwrap_or(Outcome::Saves { output, values }))
}

/// Turns what `for_each` gave into pages of items.
fn list(value: Value) -> Outcome {
    let failed = |message| Outcome::Failed { reason: "for_each", message };
    let values: Vec<Value> = match value {
        Value::Array(values) => values,
        Value::String(text) => {
            let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
            lines.map(Value::from).collect()
        }
        other => {
            let kind = match other {
                Value::Object(_) => "a map".into(),
                other => format!("`{other}`"),
            };
            return failed(format!("`for_each` gave {kind}, which is neither a list nor text"));
        }
    };
    if values.len() > MAX_ITEMS {
        let count = values.len();
        return failed(format!("`for_each` gave {count} items, and the limit is {MAX_ITEMS}"));
    }
    let (mut pages, mut page, mut bytes) = (Vec::new(), Vec::new(), 0);
    let total = values.len() as u32;
    for (end, value) in (1..).zip(values) {
        bytes += value.to_string().len();
        page.push(value);
        if page.len() == PAGE_VALUES || bytes > PAGE_BYTES || end == total {
            let first = end - page.len() as u32;
            pages.push(ItemPage { first, values: Value::from(std::mem::take(&mut page)).into() });
            bytes = 0;
        }
    }
    Outcome::Waits(WaitFor::Items { total, pages })
}

/// What a wait's probe means. Whatever keeps it from matching counts as not yet.
fn probed(outcome: Outcome, matches: Option<&str>, scope: &Scope) -> Outcome {
    let (note, at_least) = match outcome {
        Outcome::Succeeded(output) => {
            match matches.map_or(Ok(true), |it| scope.matches(it, &output)) {
                Ok(true) => return Outcome::Waits(WaitFor::Poll(Poll::Matched(output))),
                Ok(false) => ("the last probe did not match".into(), None),
                Err(error) => (format!("the last probe did not match: {error}"), None),
            }
        }
        Outcome::Failed { message, .. } => (format!("the last probe failed: {message}"), None),
        Outcome::RetryLater { message, wait, .. } => {
            (format!("the last probe failed: {message}"), Some(wait))
        }
        Outcome::RateLimited { retry_after, .. } => {
            ("the last probe was rate limited".into(), retry_after)
        }
        other => return other,
    };
    Outcome::Waits(WaitFor::Poll(Poll::NotYet { note, at_least }))
}
