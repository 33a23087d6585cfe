//! The simulator's workers, which follow the scenario's script.
//!
//! Templates are really rendered, so `if`, `for_each` and `stop` act as they would. What a scenario
//! does not script is unknown, and so are secrets: a template that needs either is passed over, and
//! its step goes ahead as plainly as it can.

use std::collections::HashMap;

use jiff::Timestamp;
use sexton_time::format_duration;
use sexton_workflow::{Output, PackedJson, Step, StepKind, Wait};

use super::player::Workers;
use super::{Scenario, ScriptedExecution, ScriptedResult};
use crate::{ExecutionId, ItemPage, Outcome, Poll, Report, Stage, Start, WaitFor, after, control};

pub(super) struct ScriptedWorkers<'a> {
    scenario: &'a Scenario,
    /// How often each step of each workflow has been executed.
    counts: HashMap<i64, HashMap<String, usize>>,
    /// When each wait for a file or a probe ends, and how.
    arrivals: HashMap<ExecutionId, (Timestamp, &'a ScriptedExecution)>,
}

impl Workers for ScriptedWorkers<'_> {
    fn execute(&mut self, mut start: Start, now: Timestamp) -> (Timestamp, Report) {
        let mut scope = std::mem::take(&mut start.scope);
        let (step, steps) = (start.step(), &start.workflow.steps);
        for ((_, output), read) in scope.outputs.iter_mut().zip(start.reads()) {
            if output.is_null() && steps[*read].is_action() && !steps[*read].allow_failure {
                // Reading an output that was cut is an error, which stands for not knowing.
                *output = Output::Cut { head: String::new(), bytes: 0 }.into();
            }
        }
        let begun = control::begin(step, &start.stage, &mut scope, start.schema_gating, &|_| {});
        if let Some(outcome) = begun.unwrap_or_else(|_| without_templates(step, &start)) {
            return (now, Report { outcome, usage: None });
        }
        if matches!(step.kind, StepKind::Wait(_)) {
            return (now, self.poll(&start, now));
        }
        let scripted = self.next_script(&start);
        if let Some(limit) = start.time_limit.filter(|limit| scripted.takes > *limit) {
            let message = format!("it ran past its time limit of {}", format_duration(limit));
            let outcome = Outcome::Failed { reason: "step_timeout", message };
            return (after(now, limit), Report { outcome, usage: None });
        }
        let (monitor, outcome) = (start.monitor.as_deref(), scripted.outcome());
        let outcome = match &outcome {
            Outcome::Succeeded(_) if scripted.output.is_none() && monitor.is_some() => {
                // A probe whose output is not scripted finds nothing.
                Outcome::Skipped
            }
            _ => match control::finish(step, monitor, &scope, outcome.clone(), &|_| {}) {
                Err(error) if monitor.is_some() => {
                    Outcome::Failed { reason: "template", message: error.0 }
                }
                finished => finished.unwrap_or(outcome),
            },
        };
        (after(now, scripted.takes), Report { outcome, usage: Some(scripted.usage) })
    }
}

impl<'a> ScriptedWorkers<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self { scenario, counts: HashMap::new(), arrivals: HashMap::new() }
    }

    /// A script's `takes` says how long a file or a probe is waited for.
    fn poll(&mut self, start: &Start, now: Timestamp) -> Report {
        let (at, scripted) = self.arrivals.remove(&start.execution).unwrap_or_else(|| {
            let scripted = self.next_script(start);
            (after(now, scripted.takes), scripted)
        });
        if at > now {
            self.arrivals.insert(start.execution, (at, scripted));
            return Report {
                outcome: Outcome::Waits(WaitFor::Poll(Poll::NotBefore(at))),
                usage: None,
            };
        }
        let outcome = match scripted.outcome() {
            Outcome::Succeeded(output) => Outcome::Waits(WaitFor::Poll(Poll::Matched(output))),
            other => other,
        };
        Report { outcome, usage: Some(scripted.usage) }
    }

    fn next_script(&mut self, start: &Start) -> &'a ScriptedExecution {
        let (id, counts) = (&start.step().id, self.counts.entry(start.workflow_id).or_default());
        let count = match counts.get_mut(id) {
            Some(count) => count,
            None => counts.entry(id.clone()).or_default(),
        };
        let script = self.scenario.script_of(&start.workflow.name, id);
        *count += 1;
        script.get(*count - 1).or(script.last()).unwrap_or(&self.scenario.usual)
    }
}

impl ScriptedExecution {
    fn outcome(&self) -> Outcome {
        let (reason, message) = ("scripted", || "the scenario says so".into());
        match (self.result, self.retry_after) {
            (ScriptedResult::Succeed, _) => Outcome::Succeeded(
                self.output.clone().map(Output::Value).unwrap_or_default().into(),
            ),
            (ScriptedResult::Fail, Some(wait)) => {
                Outcome::RetryLater { reason, message: message(), wait }
            }
            (ScriptedResult::Fail, None) => Outcome::Failed { reason, message: message() },
            (ScriptedResult::RateLimited, retry_after) => {
                Outcome::RateLimited { retry_after, answer: None }
            }
        }
    }
}

/// How an execution begins whose templates cannot be rendered. A list then has one item, and a
/// child's inputs are not checked.
fn without_templates(step: &Step, start: &Start) -> Option<Outcome> {
    Some(match (&start.stage, &step.kind) {
        (Stage::Save(_), _) if step.for_each.is_some() => {
            Outcome::Succeeded(sexton_workflow::PackedOutput::of_items())
        }
        (Stage::Save(output), _) => Outcome::Succeeded(output.clone()),
        (Stage::Refuse(run), _) => control::already_begun(step, *run),
        _ if start.execution.task().is_list(step) => {
            let values = PackedJson::from(serde_json::json!([null]));
            Outcome::Waits(WaitFor::Items { total: 1, pages: vec![ItemPage { first: 0, values }] })
        }
        (_, StepKind::Stop(message)) => Outcome::StopRun(message.clone()),
        (_, StepKind::Wait(Wait::For(_) | Wait::Until(_))) => Outcome::Waits(WaitFor::Time),
        (_, StepKind::Wait(Wait::Workflows(_))) => Outcome::Waits(WaitFor::Workflows),
        (_, StepKind::Approval(approval)) => {
            Outcome::Waits(WaitFor::Approval { message: approval.message.clone() })
        }
        (_, StepKind::Workflow(child)) => {
            Outcome::Waits(WaitFor::Child { workflow: child.name.clone(), inputs: None })
        }
        (_, StepKind::Outputs(_)) => {
            Outcome::Succeeded(Output::Cut { head: String::new(), bytes: 0 }.into())
        }
        _ => return None,
    })
}
