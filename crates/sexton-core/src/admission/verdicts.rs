//! The one place where the gates' verdicts are carried out.

use sexton_workflow::Status;

use crate::gates::{GateNotice, Verdict, Wait};
use crate::state::GateOutcome;
use crate::{Decision, Ending, Gate, NoticeKind, Phase, Reason, Resource, Result, Run, earlier};

impl Decision<'_> {
    /// Does all that a verdict says. Returns whether the run goes on to the next check.
    pub(crate) fn apply_verdict(
        &mut self,
        run: &mut Run,
        gate: Gate,
        verdict: Verdict,
    ) -> Result<bool> {
        let goes_on = verdict.passes();
        match verdict {
            Verdict::Pass => {}
            Verdict::PassWithNote(message) => {
                run.note(gate, GateOutcome::Passed, self.now, message)
            }
            Verdict::CatchUp => {
                run.in_turn = true;
                if let Some(index) = self.loaded.state.owner(run.queue) {
                    self.loaded.state.triggers[index].catching_up = true;
                }
            }
            Verdict::CountBlocked { slots, notify } => {
                self.loaded.state.stats_mut(run.queue).blocked = slots;
                self.send(run, notify);
            }
            Verdict::ReplaceWaiting => self.replace_waiting(run)?,
            Verdict::ReplaceStarted => {
                for id in self.runs_in(run.queue, &Phase::GOING)? {
                    // The run is judged again by the next decision, which stops the rest.
                    if self.is_at_change_limit() {
                        break;
                    }
                    self.change(id, |this, old| this.stop(old, Ending::replaced_by(run.id)))?;
                }
            }
            Verdict::Wait(wait) => self.wait(run, gate, wait),
            Verdict::Hold { until } => self.waits.until = earlier(self.waits.until, until),
            Verdict::AskApproval { by, notify } => {
                (run.status, run.approve_by) = (Status::AwaitingApproval, Some(by));
                run.wake_at = earlier(run.wake_at, run.approve_by);
                let wait = Wait::new(Reason::Approval, "It waits for somebody to approve it.");
                self.wait(run, gate, Wait { notify: Some(notify), ..wait });
            }
            Verdict::End(ending) => {
                run.note(gate, GateOutcome::Ended, self.now, ending.message.clone());
                self.end(run, Some(ending))?;
            }
        }
        Ok(goes_on)
    }

    fn wait(&mut self, run: &mut Run, gate: Gate, wait: Wait) {
        let Wait { reason, message, until, resource, waiter, wake, is_replacing, notify } = wait;
        self.waits.until = earlier(self.waits.until, until);
        self.waits.worker |= reason == Reason::NoWorker;
        // A workflow can be on only one wait list. A group's takes precedence over an allowance's.
        if self.waits.resource.is_none() || matches!(resource, Some(Resource::Group(_))) {
            self.waits.resource.clone_from(&resource);
        }
        self.waits.waiters.extend(waiter.filter(|_| self.waits.resource == resource));
        self.effects.wake.extend(wake);
        if let Some(queue) = self.loaded.state.queues.get_mut(&run.queue) {
            queue.replacing |= is_replacing;
            queue.starvation_notified |=
                notify.as_ref().is_some_and(|it| it.kind == NoticeKind::NoWorker);
        }
        self.send(run, notify);
        // A run that goes on waiting for the same reason is not written again.
        if run.reason != Some(reason) {
            run.note(gate, GateOutcome::Waited, self.now, message.clone());
            (run.reason, run.message) = (Some(reason), Some(message));
        }
    }

    fn send(&mut self, judged: &Run, notice: Option<GateNotice>) {
        if let Some(GateNotice { kind, run, what, body }) = notice {
            self.notify(kind, judged.trigger.as_deref(), Some(run), what, body);
        }
    }
}
