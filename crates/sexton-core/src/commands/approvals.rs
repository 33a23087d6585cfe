//! Answers to requests for approval: of a whole run under `confirm`, or of an `approval` step.

use serde_json::json;
use sexton_workflow::{Approvers, Output, Status, Step, StepKind, fit};

use crate::gates::Verdict;
use crate::{
    ApprovalAnswer, Awaited, Decision, Ending, Gate, Outcome, Reason, Refusal, Result, Run, RunId,
    TaskId, conflict,
};

impl Run {
    /// Why somebody with this name and these groups may not approve, or else not reject, a request
    /// of this run. Their role is the server's to check.
    pub fn why_no_answer(
        &self,
        approvers: &Approvers,
        (name, groups): (&str, &[String]),
        approves: bool,
    ) -> Option<String> {
        if !approvers.include(name, groups) {
            Some(format!("only {} may answer for run {}", approvers.by.join(" or "), self.id))
        } else if approves && !approvers.asker && self.asked_by.as_deref() == Some(name) {
            Some(format!("you asked for run {}, so somebody else must approve it", self.id))
        } else {
            None
        }
    }
}

impl ApprovalAnswer {
    /// "Approved by ana.", with the comment if there is one.
    fn describe(&self) -> String {
        let verb = if self.approved { "Approved" } else { "Rejected" };
        let comment = self.comment.as_ref().map_or(".".into(), |comment| format!(": {comment}"));
        format!("{verb} by {}{comment}", self.by)
    }

    fn check(&self, approvers: &Approvers, run: &Run) -> Result<()> {
        let why = run.why_no_answer(approvers, (&self.by, &self.groups), self.approved);
        why.filter(|_| !self.is_scripted).map_or(Ok(()), |why| Err(Refusal::Forbidden(why).into()))
    }

    /// The request that it answers. If the run has several, the answer must say which.
    fn request(&self, run: &Run, steps: &[Step]) -> Result<TaskId> {
        let named = |task: &TaskId| match task.item {
            Some(item) => format!("{} (item {item})", steps[task.step].id),
            None => steps[task.step].id.clone(),
        };
        let asking = run.tasks().filter(|(task, state)| {
            matches!(state.awaited(), Some(Awaited::Approval { .. }))
                && self.step.as_ref().is_none_or(|id| *id == steps[task.step].id)
                && self.item.is_none_or(|item| task.item == Some(item))
                && self.execution.is_none_or(|number| number == state.executions)
        });
        match &asking.map(|(task, _)| task).take(5).collect::<Vec<_>>()[..] {
            [] if self.execution.is_some() => conflict(format!(
                "that request of run {} has been answered, or has expired",
                run.id
            )),
            [] => conflict(format!("that step of run {} does not await approval", run.id)),
            [task] => Ok(*task),
            [task, ..] if self.is_scripted => Ok(*task),
            several => {
                let names = several.iter().map(named).collect::<Vec<_>>().join(", ");
                conflict(format!("run {} awaits several approvals; name one of {names}", run.id))
            }
        }
    }
}

impl Decision<'_> {
    pub(crate) fn answer_approval(&mut self, id: RunId, answer: &ApprovalAnswer) -> Result<()> {
        // An expiry that has just passed wins, whether or not the run has been woken yet.
        self.change(id, |this, run| match run.status {
            Status::AwaitingApproval => this.end_if_overdue(run).map(drop),
            _ if run.awaits_approval => this.catch_up(run).map(drop),
            _ => Ok(()),
        })?;
        self.change(id, |this, run| match run.status {
            Status::AwaitingApproval
                if answer.step.is_none() && answer.execution.unwrap_or(0) == 0 =>
            {
                this.confirm(run, answer)
            }
            _ if run.awaits_approval => this.answer_step(run, answer),
            Status::AwaitingApproval => conflict(format!("run {id} has not started its steps")),
            status => conflict(format!("run {id} is {status}, not awaiting approval")),
        })
    }

    fn confirm(&mut self, run: &mut Run, answer: &ApprovalAnswer) -> Result<()> {
        run.policy.approvers.iter().try_for_each(|approvers| answer.check(approvers, run))?;
        fit("the approval", &Default::default(), &answer.inputs).map_err(Refusal::Invalid)?;
        if !answer.approved {
            let verdict = Verdict::end(Status::Rejected, Reason::Approval, answer.describe());
            return self.apply_verdict(run, Gate::Approval, verdict).map(drop);
        }
        self.apply_verdict(run, Gate::Approval, Verdict::PassWithNote(answer.describe()))?;
        (run.status, run.approved, run.approve_by) = (Status::Queued, true, None);
        (run.reason, run.message) = (None, None);
        self.end_if_overdue(run).map(drop)
    }

    fn answer_step(&mut self, run: &mut Run, answer: &ApprovalAnswer) -> Result<()> {
        let workflow = self.definition(run.revision)?;
        let task = answer.request(run, &workflow.steps)?;
        let step = &workflow.steps[task.step];
        let StepKind::Approval(approval) = &step.kind else { return Ok(()) };
        answer.check(&approval.approvers, run)?;
        if answer.approved {
            let inputs = match fit("the approval", &approval.inputs, &answer.inputs) {
                Err(_) if answer.is_scripted && answer.inputs.is_empty() => Default::default(),
                fitted => fitted.map_err(Refusal::Invalid)?,
            };
            let (by, at, comment) = (&answer.by, self.now, &answer.comment);
            let output = json!({ "by": by, "at": at, "comment": comment, "inputs": inputs });
            self.succeed(run, task, step, Output::Value(output).into())?;
        } else {
            let message = answer.describe();
            let outcome = Outcome::Failed { reason: Outcome::REJECTED, message: message.clone() };
            self.record(run, task, step, outcome)?;
            self.stop(run, Ending::new(Status::Rejected, Reason::Approval, message))?;
        }
        self.conclude(run)
    }
}
