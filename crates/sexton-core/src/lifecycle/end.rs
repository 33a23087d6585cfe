//! Stopping a run, ending it, and counting its outcome for its trigger.

use sexton_workflow::Status;

use crate::decision::FollowUp;
use crate::{Action, Cause, Decision, Ending, ExecutionId, QueueKind, Result, Run, StepStatus};

/// How many outcomes a trigger remembers, for showing at a glance.
const RECENT_OUTCOMES: usize = 10;

impl Decision<'_> {
    /// Tells a run's running steps to stop, or ends the run at once if there are none.
    pub(crate) fn stop(&mut self, run: &mut Run, ending: Ending) -> Result<()> {
        if run.stopping.is_some() || run.status.is_ended() {
            return Ok(());
        }
        let (Some(node), 1..) = (run.node, run.count_steps(StepStatus::Running)) else {
            return self.end(run, Some(ending));
        };
        for (index, step) in run.steps.iter().enumerate() {
            if step.status == StepStatus::Running {
                let execution = ExecutionId { run: run.id, step: index, number: step.executions };
                self.effects.actions.push(Action::Stop { execution, node });
            }
        }
        (run.reason, run.message) = (Some(ending.reason), Some(ending.message.clone()));
        (run.stopping, run.wake_at, run.wants_worker) = (Some(ending), None, false);
        Ok(())
    }

    /// Ends a run that has no step running. With no ending, it has succeeded.
    pub(crate) fn end(&mut self, run: &mut Run, ending: Option<Ending>) -> Result<()> {
        if run.status.is_waiting() {
            self.note_hold(run);
        }
        (run.status, run.reason, run.message) = match ending {
            Some(Ending { status, reason, message }) => (status, Some(reason), Some(message)),
            None => (Status::Succeeded, None, None),
        };
        run.ended_at = Some(self.now);
        (run.wake_at, run.retry_at, run.approve_by, run.delayed_until) = (None, None, None, None);
        (run.node, run.wants_worker) = (None, false);
        for step in &mut run.steps {
            step.not_before = None;
            if step.status == StepStatus::Throttled {
                step.status = StepStatus::Stopped;
            } else if step.status == StepStatus::Pending && step.error.is_some() {
                step.status = StepStatus::Failed;
            }
        }
        if run.started_at.is_some() {
            self.free_place(run)?;
            self.update_reservation(run)?;
        }
        if run.started_at.is_some() && run.queue.kind() == QueueKind::Live {
            self.loaded.state.stats_mut(run.queue).blocked = 0;
        }
        self.notify_of_end(run);
        self.count_outcome(run);
        Ok(())
    }

    fn count_outcome(&mut self, run: &Run) {
        let state = &mut self.loaded.state;
        let owner = state.owner(run.queue);
        let failures = match owner {
            // Counted apart, or a healthy probe would hide the failures of the runs that it starts.
            Some(index) if run.cause == Cause::Probe => &mut state.triggers[index].probe_failures,
            _ => &mut state.stats_mut(run.queue).failures,
        };
        *failures = match run.status {
            Status::Succeeded => 0,
            status => failures.saturating_add(status.is_failure().into()),
        };
        let failures = *failures;
        if run.cause != Cause::Probe || run.status != Status::Succeeded {
            let outcomes = &mut state.stats_mut(run.queue).outcomes;
            if outcomes.len() == RECENT_OUTCOMES {
                outcomes.pop_front();
            }
            outcomes.push_back(run.status);
        }
        let Some(index) = owner else { return };
        for time in &run.run_times {
            if let Some(time) = state.triggers[index].run_times.get_mut(time) {
                time.last_outcome = Some(run.status);
            }
        }
        let most = run.policy.disable_after();
        if run.status.is_failure() && most > 0 && failures >= most {
            let what =
                if failures == 1 { "A run".into() } else { format!("{failures} runs in a row") };
            let why = format!("{what} failed (`disable_after`).");
            self.follow_ups.push(FollowUp::DisableTrigger { index, why });
        }
    }
}
