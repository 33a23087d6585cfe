//! Which notice a run's end causes, and which targets get it.

use sexton_workflow::Status;

use crate::{Cause, Decision, NoticeKind, Reason, Run};

impl Decision<'_> {
    pub(super) fn notify_of_end(&mut self, run: &Run) {
        let state = &mut self.loaded.state;
        let is_probe = run.cause == Cause::Probe;
        let (kind, what) = match (run.status, run.reason) {
            (Status::Succeeded, _) => {
                let stats = state.stats_mut(run.queue);
                // A successful probe is no recovery while the runs that the monitor starts are
                // failing.
                if !stats.alerted || (is_probe && stats.failures > 0) {
                    return;
                }
                stats.alerted = false;
                (NoticeKind::Recovered, "succeeded")
            }
            (Status::Failed, _) if is_probe => (NoticeKind::DeadLetter, "could not probe"),
            (Status::Failed, _) => (NoticeKind::DeadLetter, "failed"),
            (Status::TimedOut, _) => (NoticeKind::DeadLetter, "timed out"),
            (Status::OverBudget, Some(Reason::Allowance)) => {
                (NoticeKind::DeadLetter, "was stopped by an allowance")
            }
            (Status::OverBudget, _) => (NoticeKind::DeadLetter, "went over its budget"),
            (Status::Interrupted, _) => (NoticeKind::DeadLetter, "was interrupted"),
            (Status::Missed, _) => (NoticeKind::Missed, "missed its time"),
            (Status::Refused, _) => (NoticeKind::Refused, "was refused by an allowance"),
            (Status::Expired, _) => (NoticeKind::Expired, "was not approved in time"),
            (_, Some(Reason::QueueFull)) => (NoticeKind::QueueFull, "has a full queue"),
            (_, Some(Reason::NoCoverage)) => (NoticeKind::Coverage, "has run out of calendar"),
            (_, Some(Reason::Inputs))
                if state
                    .owner(run.queue)
                    .is_some_and(|index| state.triggers[index].is_active()) =>
            {
                (NoticeKind::TriggerStopped, "could not start a run")
            }
            (_, Some(Reason::Stopped)) => return,
            _ if run.policy.alert.is_none() => return,
            (Status::Canceled, _) => (NoticeKind::Alert, "was canceled"),
            (Status::Replaced, _) => (NoticeKind::Alert, "was replaced"),
            _ => (NoticeKind::Alert, "did not run"),
        };
        let mut targets = run.policy.alert();
        if matches!(kind, NoticeKind::DeadLetter | NoticeKind::Recovered) {
            targets.extend(run.policy.dead_letter());
        }
        state.stats_mut(run.queue).alerted |= kind != NoticeKind::Recovered;
        let attempts = match run.attempts {
            0 | 1 => String::new(),
            attempts => format!(" after {attempts} attempts"),
        };
        let body = format!(
            "Run {}, for {:.0}, ended {}{attempts}. {}",
            run.id,
            run.scheduled_for,
            run.status,
            run.message.as_deref().unwrap_or_default()
        );
        self.notify(kind, run.trigger.as_deref(), Some(run.id), what, body.trim_end().into())
            .targets = targets;
    }
}
