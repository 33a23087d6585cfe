//! What the end of an execution means for its step.

use jiff::SignedDuration;
use sexton_time::format_duration;
use sexton_workflow::{PackedOutput, Step, StepKind};

use crate::state::{CallState, OpenCall};
use crate::{
    Change, Decision, Execution, Outcome, Reason, Report, Result, Run, Settlement, StepStatus,
    TaskId, after, steps_of,
};

/// The wait after an HTTP 429 that names none.
const THROTTLE_WAIT: SignedDuration = SignedDuration::from_mins(5);
/// This many HTTP 429s in a row fail the step.
const MAX_THROTTLES: u32 = 12;
/// The longest that a failed step's reply can put off its retry.
const LONGEST_ASKED_WAIT: SignedDuration = SignedDuration::from_hours(24);

/// Describes a rate-limited reply, in words that follow "it was".
fn put_off(answer: Option<String>) -> String {
    answer.map_or("answered with HTTP 429".into(), |answer| format!("turned away ({answer})"))
}

impl Decision<'_> {
    /// Ends a run's executions without waiting for their reports.
    pub(crate) fn abandon_executions(&mut self, run: &mut Run) -> Result<()> {
        let running = run.tasks().filter(|(_, state)| state.status == StepStatus::Running);
        for task in running.map(|(task, _)| task).collect::<Vec<_>>() {
            self.finish_task(run, task, Report { outcome: Outcome::Stopped, usage: None })?;
        }
        Ok(())
    }

    /// Takes a worker's report on a task, and charges its usage.
    pub(crate) fn finish_task(
        &mut self,
        run: &mut Run,
        task: TaskId,
        report: Report,
    ) -> Result<()> {
        let (workflow, monitor) = (self.definition(run.revision)?, run.monitor.clone());
        let step = &steps_of(&workflow, monitor.as_deref())[task.step];
        let cut_short = report.outcome == Outcome::OverBudget;
        self.charge_open_calls(run, task, "Its step ended first.", |_| true)?;
        let (execution, state) = (run.execution(task), run.task_mut(task));
        state.command = None;
        let (call, started_at) = (state.call.take(), state.started_at.unwrap_or(self.now));
        let only_steers = !step.is_action() || task.is_list(step);
        // After a `stop`, no step begins to wait, but items that are under way are finished.
        let is_halted = run.stop_message.is_some() && !step.finally && step.for_each.is_none();
        match report.outcome {
            Outcome::Waits(_) | Outcome::StopRun(_) if run.stopping.is_some() => {
                self.record(run, task, step, Outcome::Stopped)?
            }
            Outcome::Waits(_) if is_halted => self.close_task(run, task)?,
            Outcome::Waits(wanted) => self.wait_on(run, task, step, wanted)?,
            Outcome::StopRun(message) => {
                self.record(run, task, step, Outcome::Succeeded(PackedOutput::default()))?;
                self.halt(run, message)?;
            }
            Outcome::Stopped if only_steers && run.stopping.is_none() => self.undo_start(run, task),
            outcome => self.record(run, task, step, outcome)?,
        }
        let Some(CallState { call, reserved }) = call.map(|state| *state) else {
            return report.usage.map_or(Ok(()), |usage| self.charge(run, None, usage));
        };
        let Some(reserved) = reserved else { return Ok(()) };
        let (node, model) = (self.node.id, call.model.clone());
        let open = OpenCall { ticket: 0, node, model, reserved, started_at };
        let (usage, cut) = (report.usage, cut_short.then_some(call));
        self.settle_call(run, execution, open, Settlement { usage, cut, ..Settlement::default() })
    }

    /// For an execution that a crash has cut short, and that can safely be made again.
    fn undo_start(&mut self, run: &mut Run, task: TaskId) {
        let state = run.task_mut(task);
        if state.wait.is_some() {
            state.status = StepStatus::Waiting;
        } else {
            (state.status, state.started_at) = (StepStatus::Pending, None);
            count_as_not_executed(run, task);
        }
    }

    /// Ends a task that has begun, and will not get to its end as the run stops here.
    pub(super) fn close_task(&mut self, run: &mut Run, task: TaskId) -> Result<()> {
        let (id, attempt, now) = (run.execution(task), run.attempts, self.now);
        let state = run.task_mut(task);
        let has_failed = state.status == StepStatus::Pending && state.error.is_some();
        let status = if has_failed { StepStatus::Failed } else { StepStatus::Stopped };
        (state.status, state.not_before) = (status, None);
        let child = state.wait.take().and_then(|wait| wait.child());
        let Some(started_at) = state.started_at.take() else { return self.release_item(run, task) };
        let (reason, message, output) = Default::default();
        let execution = Execution {
            id,
            attempt,
            status,
            started_at,
            ended_at: now,
            reason,
            message,
            output,
            child,
        };
        self.add_execution(run, execution)
    }

    /// Ends a task's execution.
    pub(crate) fn record(
        &mut self,
        run: &mut Run,
        task: TaskId,
        step: &Step,
        outcome: Outcome,
    ) -> Result<()> {
        let outcome = match outcome {
            Outcome::Saves { output, values } => {
                let date = self.date_of(run)?;
                self.effects.changes.push(Change::SetState { run: run.id, date, values });
                Outcome::Succeeded(output)
            }
            outcome => outcome,
        };
        let gated = matches!(outcome, Outcome::Failed { reason: Outcome::SCHEMA_GATING, .. });
        let has_waited = run.task(task).is_some_and(|state| state.wait.is_some());
        if (gated || outcome == Outcome::Skipped) && !has_waited {
            count_as_not_executed(run, task);
            self.unclaim(run, step, task)?;
        }
        let mut execution = self.apply_outcome(run, task, step, outcome);
        let has_succeeded = execution.status == StepStatus::Succeeded;
        if let Some(marked) = run.task_mut(task).marked.take_if(|_| has_succeeded) {
            (execution.output, execution.message) = (Some(marked.output), Some(marked.message));
            execution.reason = Some(Outcome::MARKED_DONE);
        }
        if matches!(step.kind, StepKind::Outputs(_)) && run.parent.is_some() {
            run.outputs.clone_from(&execution.output);
        }
        self.add_execution(run, execution)
    }

    fn add_execution(&mut self, run: &mut Run, execution: Execution) -> Result<()> {
        self.count_item(run, &execution)?;
        self.effects.executions.push(execution);
        Ok(())
    }

    fn apply_outcome(
        &self,
        run: &mut Run,
        task: TaskId,
        step: &Step,
        outcome: Outcome,
    ) -> Execution {
        let (id, attempt, is_stopping) =
            (run.execution(task), run.attempts, run.stopping.is_some());
        let will_retry = attempt <= run.policy.retries() && !step.finally && task.item.is_none();
        let tries = step.attempts.unwrap_or(run.policy.step_attempts());
        let (state, mut says) = (run.task_mut(task), None);
        let throttled = matches!(outcome, Outcome::RateLimited { .. });
        state.throttles = if throttled { state.throttles + 1 } else { 0 };
        let asked_wait = match outcome {
            Outcome::RetryLater { wait, .. } if wait.is_positive() => {
                Some(wait.min(LONGEST_ASKED_WAIT))
            }
            _ => None,
        };
        let failed = |reason, message: &str| {
            (StepStatus::Failed, Some(reason), Some(message.to_owned()), None)
        };
        let (status, reason, message, mut output) = match outcome {
            Outcome::Succeeded(output)
            | Outcome::Probed { output, .. }
            | Outcome::Saves { output, .. } => (StepStatus::Succeeded, None, None, Some(output)),
            Outcome::Skipped => (StepStatus::Skipped, None, None, Some(PackedOutput::default())),
            Outcome::Failed { reason, message } | Outcome::RetryLater { reason, message, .. } => {
                failed(reason, &message)
            }
            Outcome::OverBudget => failed("over_budget", "too little was left for its whole reply"),
            Outcome::RateLimited { answer, .. } if step.at_most_once => failed(
                "rate_limited",
                &format!("it was {}, and `retry: false` forbids another try", put_off(answer)),
            ),
            Outcome::RateLimited { answer, .. } if state.throttles >= MAX_THROTTLES => failed(
                "rate_limited",
                &format!("it was {} {MAX_THROTTLES} times in a row", put_off(answer)),
            ),
            Outcome::RateLimited { retry_after, answer } => {
                let wait = retry_after.unwrap_or(THROTTLE_WAIT);
                state.not_before = Some(after(self.now, wait));
                let (id, what, wait) = (&step.id, put_off(answer), format_duration(wait));
                let message = format!("Step {id} was {what}, and waits {wait}.");
                says = Some((Reason::Throttled, message.clone()));
                (StepStatus::Throttled, Some("rate_limited"), Some(message), None)
            }
            Outcome::Stopped if !is_stopping => (StepStatus::Interrupted, None, None, None),
            Outcome::Stopped | Outcome::Waits(_) | Outcome::StopRun(_) => {
                (StepStatus::Stopped, None, None, None)
            }
        };
        state.status = status;
        if status == StepStatus::Failed {
            (state.failures, state.throttles) = (state.failures + 1, 0);
            state.error.clone_from(&message);
            let is_final = is_stopping || reason == Some(Outcome::REJECTED);
            // A list's tries are those of its items.
            let may_repeat = !step.at_most_once && !is_final && !task.is_list(step);
            if may_repeat && state.failures < tries {
                let wait = asked_wait.max(step.attempt_delay).filter(SignedDuration::is_positive);
                (state.status, state.not_before) =
                    (StepStatus::Pending, wait.map(|wait| after(self.now, wait)));
                says = wait.map(|wait| {
                    let (reason, why) = match asked_wait == Some(wait) {
                        true => (Reason::Throttled, "as its reply asked"),
                        false => (Reason::StepFailed, "for its next try"),
                    };
                    (
                        reason,
                        format!(
                            "Step {} failed, and waits {} {why}.",
                            step.id,
                            format_duration(wait)
                        ),
                    )
                });
            } else if step.allow_failure && !is_final {
                state.is_allowed_failure = true;
                let has_list = state.items.is_some();
                output = Some(if has_list { PackedOutput::of_items() } else { Default::default() });
            } else if may_repeat && will_retry {
                state.not_before = asked_wait.map(|wait| after(self.now, wait));
            }
        }
        let child = state.wait.take().and_then(|wait| wait.child());
        let (started_at, ended_at) = (state.started_at.take().unwrap_or(self.now), self.now);
        if says.is_some() && !step.finally {
            (run.reason, run.message) = says.unzip();
        }
        Execution { id, attempt, status, started_at, ended_at, reason, message, output, child }
    }
}

/// Leaves a task's latest execution out of the count that people see, as it did nothing.
fn count_as_not_executed(run: &mut Run, task: TaskId) {
    run.task_mut(task).not_executed += 1;
    if let Some(items) = run.steps[task.step].items.as_mut().filter(|_| task.item.is_some()) {
        items.executions -= 1;
    }
}
