//! A run from its start to its end: steps, retries, budgets and stopping.
//!
//! Each function works on one run that the caller has taken, and touches no other run and no
//! trigger's schedule. What reaches further leaves as a [`FollowUp`](crate::decision::FollowUp).
//!
//! - A step is marked as running only when a worker is free for it. Steps of a run that are
//!   running at the same time share one node.
//! - A run ends only when none of its steps is running. Until then a stopped run keeps its place,
//!   and the first reason to stop it stands.
//! - `end` gives back all that `start` took: the place in a group, and reservations.
//! - If a node dies, its steps count as interrupted. The run is retried at once if it has retries
//!   left, unless an interrupted or failed step has `retry: false`.

mod budget;
mod end;
mod notices;
mod places;
mod start;
mod steps;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use sexton_time::format_duration;
use sexton_workflow::{Backoff, Policy, RunScope, Scope, Status, Step, TriggerScope, Workflow};

use crate::{
    Action, Decision, Ending, ExecutionId, Reason, Result, Run, Start, StepState, StepStatus,
    after, earlier, steps_of,
};

/// How soon to look again at a run whose next step must start on another node.
const HAND_OVER: SignedDuration = SignedDuration::from_millis(200);

impl Decision<'_> {
    /// Starts a run's due retry, model calls and ready steps, and sets its wake-up.
    pub(crate) fn advance(&mut self, run: &mut Run) -> Result<()> {
        if !run.status.is_started() || run.stopping.is_some() || self.time_out(run)? {
            return Ok(());
        }
        (run.wake_at, run.wants_worker) = (deadline(run), false);
        let workflow = self.definition(run.revision)?;
        if let Some(retry_at) = run.retry_at {
            if retry_at > self.now {
                run.wake_at = earlier(run.wake_at, run.retry_at);
                return Ok(());
            }
            if !self.has_worker() {
                run.wants_worker = true;
                return Ok(());
            }
            begin_attempt(run);
        }
        self.grant_calls(run)?;
        if run.status == Status::Running && run.stopping.is_none() {
            self.start_steps(run, &workflow);
        }
        Ok(())
    }

    fn start_steps(&mut self, run: &mut Run, workflow: &std::sync::Arc<Workflow>) {
        // The run's node is going down, so the remaining steps wait for the next attempt.
        if run.count_steps(StepStatus::Interrupted) > 0 {
            return;
        }
        let monitor = run.monitor.clone();
        let mut running = run.count_steps(StepStatus::Running);
        for (index, step) in steps_of(workflow, monitor.as_deref()).iter().enumerate() {
            if !is_ready(run, index, step) {
                continue;
            }
            if let Some(at) = run.steps[index].not_before.filter(|at| *at > self.now) {
                run.wake_at = earlier(run.wake_at, Some(at));
            } else if running >= run.policy.max_parallel_steps() as usize {
                continue;
            } else if run.node.is_some_and(|node| node != self.node.id) {
                // Steps that run at the same time share a node, and with it their files.
                run.wake_at = earlier(run.wake_at, Some(after(self.now, HAND_OVER)));
            } else if self.has_worker() {
                running += 1;
                let start = Start {
                    execution: self.begin_step(run, index),
                    workflow: workflow.clone(),
                    monitor: monitor.clone(),
                    scope: self.scope(run, workflow),
                    data_apart: run.data_apart,
                    model: run.model.clone().or_else(|| workflow.model.clone()),
                    time_limit: step.time_limit(&run.policy),
                    schema_gating: run.policy.schema_gating(),
                    folder: self.loaded.state.folder(),
                    continues: run.continues.clone(),
                };
                self.effects.actions.push(Action::Start(Box::new(start)));
            } else {
                run.wants_worker = true;
            }
        }
    }

    fn begin_step(&mut self, run: &mut Run, index: usize) -> ExecutionId {
        self.node.workers -= 1;
        (run.node, run.reason, run.message) = (Some(self.node.id), None, None);
        let step = &mut run.steps[index];
        step.status = StepStatus::Running;
        step.executions += 1;
        (step.started_at, step.not_before, step.error) = (Some(self.now), None, None);
        ExecutionId { run: run.id, step: index, number: step.executions }
    }

    /// What a run's templates see, except outputs and secrets.
    pub(crate) fn scope(&self, run: &Run, workflow: &Workflow) -> Scope {
        let state = &self.loaded.state;
        let attached =
            state.owner(run.queue).and_then(|index| state.triggers[index].attached.as_ref());
        let declared =
            || workflow.triggers.iter().find(|found| Some(&found.id) == run.trigger.as_ref());
        let trigger = attached.or_else(declared);
        let zone = match trigger.and_then(|trigger| trigger.schedule()) {
            Some(schedule) => Some(schedule.zone().clone()),
            None => workflow.timezone.as_deref().and_then(|name| sexton_time::zone(name).ok()),
        };
        Scope {
            inputs: run.inputs.clone(),
            trigger: TriggerScope {
                id: run.trigger.clone(),
                kind: trigger.map_or("manual", |trigger| (&trigger.kind).into()),
                scheduled_for: run.scheduled_for,
                shifted_from: run.stands_for.first().copied(),
                stands_for: run.stands_for.clone(),
                payload: run.payload.clone(),
                event: run.event.clone(),
            },
            run: RunScope { id: run.id, attempt: run.attempts },
            zone: zone.map_or(TimeZone::UTC, |zone| zone.time_zone().clone()),
            calendars: self.rules.calendars.clone(),
            ..Scope::default()
        }
    }

    /// Stops a started run that has reached its time limit. Returns whether it had reached it.
    pub(crate) fn time_out(&mut self, run: &mut Run) -> Result<bool> {
        let (Some(limit), true) =
            (run.policy.timeout, deadline(run).is_some_and(|at| at <= self.now))
        else {
            return Ok(false);
        };
        let message = format!("It reached its time limit of {}.", format_duration(limit));
        self.stop(run, Ending::new(Status::TimedOut, Reason::Timeout, message))?;
        Ok(true)
    }

    /// After a step has ended: ends the attempt if nothing in it can still run.
    pub(crate) fn conclude(&mut self, run: &mut Run) -> Result<()> {
        self.to_advance.push(run.id);
        if run.status.is_ended() || run.count_steps(StepStatus::Running) > 0 {
            return Ok(());
        }
        run.node = None;
        if let Some(ending) = run.stopping.take() {
            return self.end(run, Some(ending));
        }
        let (workflow, monitor) = (self.definition(run.revision)?, run.monitor.clone());
        let steps = steps_of(&workflow, monitor.as_deref());
        let with =
            |status| steps.iter().zip(&run.steps).filter(move |(_, state)| state.status == status);
        let ending = if let Some((step, _)) = with(StepStatus::Interrupted).next() {
            let message = format!("The server stopped while step {} was running.", step.id);
            Ending::new(Status::Interrupted, Reason::ServerStopped, message)
        } else if steps.iter().enumerate().any(|(index, step)| is_ready(run, index, step)) {
            return Ok(());
        } else if let Some((step, state)) = with(StepStatus::Failed).next() {
            let error = state.error.as_deref().unwrap_or_default();
            Ending::new(
                Status::Failed,
                Reason::StepFailed,
                format!("Step {} failed: {error}", step.id),
            )
        } else {
            self.to_advance.pop();
            return self.end(run, None);
        };
        let mut broken = with(StepStatus::Failed).chain(with(StepStatus::Interrupted));
        if run.attempts > run.policy.retries() || broken.any(|(step, _)| step.at_most_once) {
            return self.end(run, Some(ending));
        }
        let wait = match ending.status {
            Status::Interrupted => SignedDuration::ZERO,
            _ => retry_delay(&run.policy, run.attempts),
        };
        let asked = with(StepStatus::Failed).filter_map(|(_, state)| state.not_before).max();
        (run.status, run.retry_at) = (Status::Retrying, asked.max(Some(after(self.now, wait))));
        (run.reason, run.message) = (Some(ending.reason), Some(ending.message));
        Ok(())
    }
}

fn deadline(run: &Run) -> Option<Timestamp> {
    Some(after(run.started_at?, run.policy.timeout?))
}

/// Whether a step is still to be executed, and everything that it needs is done.
fn is_ready(run: &Run, index: usize, step: &Step) -> bool {
    matches!(run.steps[index].status, StepStatus::Pending | StepStatus::Throttled)
        && step.needs.iter().all(|need| run.steps[*need].status.is_done())
}

/// A retry keeps the steps that have succeeded.
fn begin_attempt(run: &mut Run) {
    (run.status, run.retry_at) = (Status::Running, None);
    run.attempts += 1;
    for step in run.steps.iter_mut().filter(|step| !step.status.is_done()) {
        *step = StepState {
            executions: step.executions,
            not_executed: step.not_executed,
            not_before: step.not_before,
            ..StepState::default()
        };
    }
}

/// The wait before retry `n`, counted from 1.
pub(crate) fn retry_delay(policy: &Policy, n: u32) -> SignedDuration {
    let factor = match policy.backoff() {
        Backoff::Fixed => Some(1),
        Backoff::Linear => i32::try_from(n).ok(),
        Backoff::Exponential => 2_i32.checked_pow(n - 1),
    };
    policy.retry_delay().saturating_mul(factor.unwrap_or(i32::MAX)).min(policy.max_retry_delay())
}
