//! What the end of an execution means for its step.

use jiff::SignedDuration;
use sexton_time::format_duration;
use sexton_workflow::{PackedOutput, Step};

use crate::{
    Decision, Execution, ExecutionId, Outcome, Reason, Report, Result, Run, StepStatus, after,
    steps_of,
};

/// The wait after an HTTP 429 that names none.
const THROTTLE_WAIT: SignedDuration = SignedDuration::from_mins(5);
/// This many HTTP 429s in a row fail the step.
const MOST_THROTTLES: u32 = 12;
/// The longest that a failed step's reply can put off its retry.
const LONGEST_ASKED_WAIT: SignedDuration = SignedDuration::from_hours(24);

/// Describes a rate-limited reply, in words that follow "it was".
fn put_off(answer: Option<String>) -> String {
    answer.map_or("answered with HTTP 429".into(), |answer| format!("turned away ({answer})"))
}

impl Decision<'_> {
    /// Ends a run's running steps without waiting for their reports.
    pub(crate) fn abandon_steps(&mut self, run: &mut Run) -> Result<()> {
        for index in 0..run.steps.len() {
            if run.steps[index].status == StepStatus::Running {
                self.finish_step(run, index, Report { outcome: Outcome::Stopped, usage: None })?;
            }
        }
        Ok(())
    }

    /// Records how a step's execution ended, and charges its usage.
    pub(crate) fn finish_step(
        &mut self,
        run: &mut Run,
        index: usize,
        report: Report,
    ) -> Result<()> {
        let (workflow, monitor) = (self.definition(run.revision)?, run.monitor.clone());
        let step = &steps_of(&workflow, monitor.as_deref())[index];
        let cut_short = report.outcome == Outcome::OverBudget;
        let execution = self.record_outcome(run, index, step, report.outcome);
        self.effects.executions.push(execution);

        let call = run.steps[index].call.take();
        self.settle_step(run, call, report.usage, cut_short.then_some(&step.id))
    }

    fn record_outcome(
        &self,
        run: &mut Run,
        index: usize,
        step: &Step,
        outcome: Outcome,
    ) -> Execution {
        let state = &mut run.steps[index];
        let throttled = matches!(outcome, Outcome::RateLimited { .. });
        state.throttles = if throttled { state.throttles + 1 } else { 0 };
        let gated = matches!(outcome, Outcome::Failed { reason: Outcome::SCHEMA_GATING, .. });
        state.not_executed += u32::from(gated || outcome == Outcome::Skipped);
        let asked_wait = match outcome {
            Outcome::RetryLater { wait, .. } if wait.is_positive() => {
                Some(wait.min(LONGEST_ASKED_WAIT))
            }
            _ => None,
        };
        let failed = |reason, message: &str| {
            (StepStatus::Failed, Some(reason), Some(message.to_owned()), None)
        };
        let (status, reason, message, output) = match outcome {
            Outcome::Succeeded(output) => (StepStatus::Succeeded, None, None, Some(output)),
            Outcome::Skipped => (StepStatus::Skipped, None, None, Some(PackedOutput::default())),
            Outcome::Failed { reason, message } | Outcome::RetryLater { reason, message, .. } => {
                failed(reason, &message)
            }
            Outcome::OverBudget => failed("over_budget", "too little was left for its whole reply"),
            Outcome::RateLimited { answer, .. } if step.at_most_once => failed(
                "rate_limited",
                &format!("it was {}, and `retry: false` forbids another try", put_off(answer)),
            ),
            Outcome::RateLimited { answer, .. } if state.throttles >= MOST_THROTTLES => failed(
                "rate_limited",
                &format!("it was {} {MOST_THROTTLES} times in a row", put_off(answer)),
            ),
            Outcome::RateLimited { retry_after, answer } => {
                let wait = retry_after.unwrap_or(THROTTLE_WAIT);
                state.not_before = Some(after(self.now, wait));
                let (id, what, wait) = (&step.id, put_off(answer), format_duration(wait));
                let message = format!("Step {id} was {what}, and waits {wait}.");
                (run.reason, run.message) = (Some(Reason::Throttled), Some(message.clone()));
                (StepStatus::Throttled, Some("rate_limited"), Some(message), None)
            }
            Outcome::Stopped if run.stopping.is_some() => (StepStatus::Stopped, None, None, None),
            Outcome::Stopped => (StepStatus::Interrupted, None, None, None),
        };
        state.status = status;
        if status == StepStatus::Failed {
            (state.failures, state.throttles) = (state.failures + 1, 0);
            state.error.clone_from(&message);
            let tries = step.attempts.unwrap_or(run.policy.step_attempts());
            let may_repeat = !step.at_most_once && run.stopping.is_none();
            if may_repeat && (state.failures < tries || run.attempts <= run.policy.retries()) {
                state.not_before = asked_wait.map(|wait| after(self.now, wait));
            }
            if may_repeat && state.failures < tries {
                state.status = StepStatus::Pending;
                if let Some(wait) = asked_wait.map(format_duration) {
                    let message =
                        format!("Step {} failed, and waits {wait} as its reply asked.", step.id);
                    (run.reason, run.message) = (Some(Reason::Throttled), Some(message));
                }
            }
        }
        Execution {
            id: ExecutionId { run: run.id, step: index, number: state.executions },
            attempt: run.attempts,
            status,
            started_at: state.started_at.take().unwrap_or(self.now),
            ended_at: self.now,
            reason,
            message,
            output,
        }
    }
}
