//! The workers of a forecast: every execution succeeds, and takes its usual time.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sexton_workflow::{Policy, Step, StepKind, Wait, is_template};

use super::History;
use crate::lifecycle::max_parallel;
use crate::sim::player::Workers;
use crate::{ItemPage, Outcome, Report, RunId, Stage, Start, WaitFor, WorkflowId, after};

/// A step that is past its usual time is taken to need as much again as it is over, within these
/// bounds. So the warning comes just before the work stops fitting, and not just after.
pub(super) const OVERRUN: (SignedDuration, SignedDuration) =
    (SignedDuration::from_secs(3), SignedDuration::from_secs(45));
/// Each place of a step executes at most this many items. More are played in batches.
const MAX_ROUNDS: u32 = 10;

/// Whether only its history tells how long a step takes. The core itself plays the others.
pub(super) fn takes_its_usual_time(step: &Step) -> bool {
    match &step.kind {
        StepKind::Wait(wait) => matches!(wait, Wait::File { .. } | Wait::Probe { .. }),
        StepKind::Workflow(child) => is_template(&child.name),
        StepKind::Approval(_) => true,
        _ => step.is_action(),
    }
}

/// Asks what would happen if a workflow's run for a date were this much later.
pub(super) struct Delay {
    pub workflow: WorkflowId,
    pub date: Date,
    pub by: SignedDuration,
    /// The executions that are running at this instant bear it.
    pub since: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct UsualWorkers {
    /// By the workflow's id less one. Those that are missing have none.
    pub histories: Vec<Arc<History>>,
    /// No step ends before this.
    pub stalled_until: Option<Timestamp>,
    pub delays: Vec<Delay>,
    /// How many real items each played item stands for, where that is more than one.
    batches: HashMap<(RunId, usize), f64>,
}

impl UsualWorkers {
    fn history(&self, workflow: WorkflowId) -> Option<&History> {
        self.histories.get(workflow as usize - 1).map(|history| &**history)
    }

    /// When an execution that is under way ends.
    pub fn end_of(
        &mut self,
        (workflow, date): (WorkflowId, Date),
        (step, is_item): (&Step, bool),
        began: Timestamp,
        now: Timestamp,
    ) -> Timestamp {
        let usual = self.history(workflow).and_then(|it| it.usual_time(step, is_item));
        let end = match after(began, usual.unwrap_or_default()) {
            end if end < now => after(now, now.duration_since(end).clamp(OVERRUN.0, OVERRUN.1)),
            end => end,
        };
        self.hold_up((workflow, date), end, now)
    }

    fn hold_up(&mut self, run: (WorkflowId, Date), end: Timestamp, now: Timestamp) -> Timestamp {
        let mut end = self.stalled_until.map_or(end, |until| until.max(end));
        for delay in self.delays.iter_mut().filter(|it| (it.workflow, it.date) == run) {
            if *delay.since.get_or_insert(now) == now {
                end = after(end, delay.by);
            }
        }
        end
    }

    /// Makes the page for `count` more items of a step, from position `first`. Returns how many
    /// items it has: fewer, if each stands for a batch.
    pub fn list(
        &mut self,
        run: (RunId, usize),
        step: &Step,
        policy: &Policy,
        first: u32,
        count: u32,
    ) -> (u32, ItemPage) {
        let played = count.min(max_parallel(policy, step) * MAX_ROUNDS);
        if played < count {
            self.batches.insert(run, f64::from(count) / f64::from(played));
        }
        (played, ItemPage { first, values: Value::from(vec![Value::Null; played as usize]).into() })
    }

    /// Whether a step's `if` is true. One that reads what is not known goes as it usually does.
    fn will_execute(&self, start: &Start) -> bool {
        let (step, is_item) = (start.step(), start.execution.item.is_some());
        let condition =
            step.for_each.as_ref().filter(|_| !is_item).map_or(&step.condition, |it| &it.condition);
        let Some(condition) = condition else { return true };
        let is_known = !is_item && !start.needs_values();
        let known = is_known.then(|| start.scope.condition(condition).ok()).flatten();
        let is_skipped =
            self.history(start.workflow_id).is_some_and(|it| it.is_usually_skipped(step, is_item));
        known.unwrap_or(!is_skipped && !matches!(step.kind, StepKind::Stop(_)))
    }

    fn outcome(&mut self, start: &Start) -> (Outcome, Option<SignedDuration>) {
        let (id, step) = (start.execution, start.step());
        let (history, done) =
            (self.history(start.workflow_id), Outcome::Succeeded(Default::default()));
        let batch = self.batches.get(&(id.run, id.step)).filter(|_| id.item.is_some());
        let outcome = match (&step.for_each, &step.kind) {
            _ if matches!(start.stage, Stage::Save(_)) => done,
            _ if !self.will_execute(start) => Outcome::Skipped,
            (Some(for_each), _) if id.item.is_none() => {
                let written = for_each.list.as_array().map(|list| list.len() as u32);
                let count = written.or(history.and_then(|it| it.usual_items(step))).unwrap_or(1);
                let (total, page) =
                    self.list((id.run, id.step), step, &start.workflow.policy, 0, count);
                Outcome::Waits(WaitFor::Items { total, pages: vec![page] })
            }
            _ if takes_its_usual_time(step) || batch.is_some() => {
                let usual = history
                    .and_then(|it| it.usual_time(step, id.item.is_some()))
                    .unwrap_or_default();
                return (done, Some(batch.map_or(usual, |batch| usual.mul_f64(*batch))));
            }
            (_, StepKind::Stop(message)) => Outcome::StopRun(message.clone()),
            (_, StepKind::Wait(Wait::Workflows(_))) => Outcome::Waits(WaitFor::Workflows),
            (_, StepKind::Wait(_)) => Outcome::Waits(WaitFor::Time),
            (_, StepKind::Workflow(child)) => {
                Outcome::Waits(WaitFor::Child { workflow: child.name.clone(), inputs: None })
            }
            _ => done,
        };
        (outcome, None)
    }
}

impl Workers for UsualWorkers {
    fn execute(&mut self, start: Start, now: Timestamp) -> (Timestamp, Report) {
        let (outcome, takes) = self.outcome(&start);
        let run = (start.workflow_id, start.scope.run.date);
        let end = takes.map_or(now, |takes| self.hold_up(run, after(now, takes), now));
        (end, Report { outcome, usage: None })
    }
}
