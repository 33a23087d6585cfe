//! Gate 4: a person says yes.

use sexton_time::format_duration;
use sexton_workflow::Status;

use super::Ruling;
use crate::{
    Decision, Ending, Gate, NoticeKind, Reason, Result, Run, RunId, Verdict, after, conflict,
};

impl Decision<'_> {
    pub(super) fn approval(&mut self, run: &mut Run) -> Result<Ruling> {
        if !run.policy.confirm() || run.approved {
            return Ok(Ruling::Pass);
        }
        let deadline = after(self.now, run.policy.confirm_within());
        run.status = Status::AwaitingApproval;
        run.approve_by = Some(deadline);
        run.wake_at = crate::earlier(run.wake_at, run.approve_by);
        let body = format!("Run {} starts only if somebody approves it by {deadline:.0}.", run.id);
        self.notify(
            NoticeKind::Approval,
            run.trigger.as_deref(),
            Some(run.id),
            "needs approval",
            body,
        );
        Ok(Ruling::Wait(Reason::Approval, "It waits for somebody to approve it.".into()))
    }

    pub(crate) fn answer_approval(&mut self, id: RunId, approved: bool, by: &str) -> Result<()> {
        // A deadline that has just passed wins, whether or not the run has been woken yet.
        self.change(id, |this, run| match run.status {
            Status::AwaitingApproval => this.lapse(run).map(drop),
            _ => Ok(()),
        })?;
        self.change(id, |this, run| {
            if run.status != Status::AwaitingApproval {
                return conflict(format!("run {id} is {}, not awaiting approval", run.status));
            }
            if !approved {
                let ending =
                    Ending::new(Status::Rejected, Reason::Approval, format!("Rejected by {by}."));
                return this.turn_away(run, Gate::Approval, ending);
            }
            run.note(Gate::Approval, Verdict::Passed, this.now, format!("Approved by {by}."));
            (run.status, run.approved, run.approve_by) = (Status::Queued, true, None);
            (run.reason, run.message) = (None, None);
            this.lapse(run).map(drop)
        })
    }

    pub(super) fn expire(&mut self, run: &mut Run) -> Result<()> {
        let within = format_duration(run.policy.confirm_within());
        let message = format!("Nobody approved it within {within}.");
        self.turn_away(run, Gate::Approval, Ending::new(Status::Expired, Reason::Approval, message))
    }
}
